"""Each night: count the day's labelled documents, retrain on all days, and label the day's new documents.

docs/scheduling.md describes the folders and the Airflow Variables. Needs Airflow 3.
"""

from datetime import UTC, datetime

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.common.compat.sdk import AirflowException, AirflowFailException
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from airflow.timetables.interval import CronDataIntervalTimetable

HOME = "{{ var.value.textcat_home }}"
DATA = "{{ var.value.textcat_data }}"
DAY = "{{ ds }}"


class TextcatOperator(SparkSubmitOperator):
    def execute(self, context):
        try:
            return super().execute(context)
        except AirflowException as error:
            # The same documents would fail the gate again. Status 2 is retried: a partition may be late.
            if "Error code is: 3." in str(error):
                raise AirflowFailException("The model failed its gate. The earlier model stays in use.") from error
            raise


def job(command: str, *arguments: str, **options) -> TextcatOperator:
    return TextcatOperator(
        task_id=command,
        name=f"textcat-{command}-{DAY}",
        conn_id="spark_default",
        application=f"{HOME}/jobs/{command}.py",
        properties_file="{{ var.value.get('textcat_spark_conf', '') }}",
        # A job can die after it has published. Without --overwrite its retry would be refused.
        application_args=[*arguments, "--overwrite"],
        **options,
    )


with DAG(
    "textcat_nightly",
    # With a data interval, `ds` is the day that has just ended. With a plain cron string it would be today.
    schedule=CronDataIntervalTimetable("0 2 * * *", timezone="UTC"),
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,  # the model that finishes last is the one in use
    default_args={"retries": 2},
    doc_md=__doc__,
):
    count = job("count", f"{DATA}/labelled/{DAY}", "--output", f"{DATA}/counts/{DAY}")
    train = job(
        "train",
        *(f"{DATA}/counts", "--output", f"{DATA}/models/{DAY}"),
        *("--refit", "--baseline", f"{DATA}/models"),
        *("--min-macro-f1", "{{ var.value.get('textcat_min_macro_f1', 0.8) }}"),
        *("--keep-runs", "{{ var.value.get('textcat_keep_runs', 14) }}"),
    )
    # Other jobs wait for these labels, and `models` stands for its newest good run whatever happened tonight.
    predict = job(
        "predict",
        *(f"{DATA}/models", f"{DATA}/incoming/{DAY}", "--output", f"{DATA}/predictions/{DAY}"),
        trigger_rule="all_done",
    )
    count >> train >> predict
    # Airflow judges a night by its last tasks. Without this one, a good predict would hide a failed train.
    [train, predict] >> EmptyOperator(task_id="all_succeeded")
