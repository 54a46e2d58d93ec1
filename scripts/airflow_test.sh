#!/usr/bin/env bash
# Run the nightly DAG under Airflow on the sample: a good night, then one that fails its gate.
# Airflow gets an environment of its own, and no server is started. The outputs are left in runs/airflow.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

"$ROOT/scripts/setup.sh"
environment=$ROOT/build/venv-airflow
install_into "$environment" "apache-airflow-core>=3.4,<4" "apache-airflow-providers-apache-spark>=6.4,<7"
activate "$ROOT/.venv" # the operator runs the spark-submit that is on PATH

data=$ROOT/runs/airflow
rm -rf "$data"
export AIRFLOW_HOME=$data/home AIRFLOW__CORE__DAGS_FOLDER=$ROOT/conf/airflow AIRFLOW__CORE__LOAD_EXAMPLES=false
export AIRFLOW_CONN_SPARK_DEFAULT='{"conn_type": "spark", "host": "local[2]"}' SPARK_LOCAL_IP=127.0.0.1
export AIRFLOW_VAR_TEXTCAT_HOME=$ROOT AIRFLOW_VAR_TEXTCAT_DATA=$data
export AIRFLOW_VAR_TEXTCAT_SPARK_CONF=$ROOT/conf/spark-cluster.conf AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY=1

# night DATE HALF GATE: deliver half of the sample as the day's partition, and run the DAG.
night() {
    mkdir -p "$data/labelled/$1" "$data/incoming/$1"
    awk -v half="$2" 'NR == 1 || NR % 2 == half' "$ROOT/sample/news.tsv" >"$data/labelled/$1/news.tsv"
    awk -v half="$2" 'NR == 1 || NR % 2 != half' "$ROOT/sample/news.tsv" >"$data/incoming/$1/news.tsv"
    say "Running the night of $1."
    AIRFLOW_VAR_TEXTCAT_MIN_MACRO_F1=$3 "$environment/bin/airflow" dags test textcat_nightly "$1T02:00:00+00:00" \
        >"$data/$1.log" 2>&1
}

quietly "$environment/bin/airflow" db migrate
night 2025-03-01 0 0.3 || die "The first night failed. See $data/2025-03-01.log."
if night 2025-03-02 1 1; then die "The second night should have failed its gate. See $data/2025-03-02.log."; fi
grep -q "The model failed its gate" "$data/2025-03-02.log" || die "The second night broke. See $data/2025-03-02.log."

python - "$data" <<'PYTHON'
import json, sys
from pathlib import Path


def manifest(run):
    return json.loads(Path(sys.argv[1], run, "manifest.json").read_bytes())


good, failed = manifest("models/2025-03-01"), manifest("models/2025-03-02")
assert good["passed"] and not failed["passed"]
assert len(failed["inputs"]) == 2, "The second night should train on both days' counts."
for day in ("2025-03-01", "2025-03-02"):
    assert manifest(f"predictions/{day}")["model"]["run_id"] == good["run_id"], f"{day} used the wrong model."
print("The first night passed. The second failed its gate, and predicted with the first night's model.")
PYTHON
