"""One model, and the same answers from every way of using it."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest
from pyspark.ml import PipelineModel
from samples import ROOT, SAMPLE, SEGMENTED, corpus, frame, parquet, table

from textcat_spark import UserError, load_model, open_run, predict, train, udf
from textcat_spark.cli.summary import print_summary
from textcat_spark.ml import TextClassifier, TextClassifierModel

ROWS = [*corpus(60, seed=9, signal=0.1), ("blank", "ant", ""), ("null", "bee", None), ("new", "cat", "未见过的 words")]
TEXTS = [text for *_, text in ROWS]
COLUMNS = ("prediction", "probability", "known_terms", "accepted")


@pytest.fixture(scope="module")
def run(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    data = parquet(folder / "corpus.parquet", corpus(900, signal=0.15))
    settings = {"method": "chi", "top_k": 80, "weighting": "tfidf", "nb_type": "multinomial", "smoothing": 0.1}
    return train(data, folder / "run", **SEGMENTED, **settings, ngrams=True, min_precision=0.9, top_n=2)


@pytest.fixture(scope="module")
def answers(run):
    found = load_model(run).predict(TEXTS)
    assert 10 < sum(answer["accepted"] for answer in found) < 55
    assert not any(answer["accepted"] for answer in found[-3:])
    return found


def test_the_metrics_describe_what_was_accepted(run):
    rows, figures = table(run, "predictions"), run.metrics["thresholds"]
    for label, own in figures["per_class"].items():
        predicted = [row for row in rows if row["prediction"] == label]
        right = [row["label"] == label for row in predicted if row["accepted"]]
        assert all(
            row["accepted"] == (row["probability"] >= own["threshold"]) for row in predicted if row["known_terms"]
        )
        assert (own["coverage"], own["precision"]) == (len(right) / len(predicted), sum(right) / len(right))
    assert run.metrics["top_n"]["accuracy"] == sum(row["label"] in row["top_labels"] for row in rows) / len(rows)


def test_the_command_the_function_and_the_stage_agree(spark, run, answers, tmp_path, capsys):
    def in_order(rows):
        by_id = {row["id"]: row for row in rows}
        return [by_id[name] for name, *_ in ROWS]

    data = frame(spark, ROWS)
    predict(run, data, tmp_path / "out")
    assert [
        {name: row[name] for name in COLUMNS} for row in in_order(table(tmp_path / "out", "predictions"))
    ] == answers
    written, accepted = open_run(tmp_path / "out"), sum(answer["accepted"] for answer in answers)
    print_summary(written)
    assert written.manifest["predicted"]["accepted"] == accepted
    assert f"; {len(ROWS) - accepted} are for review" in capsys.readouterr().out

    spark.udf.register("route", udf(run))
    assert [row.v.asDict() for row in in_order(data.selectExpr("id", "route(text) as v").collect())] == answers

    PipelineModel([TextClassifierModel.from_run(run, probabilityCol="probability")]).save(str(tmp_path / "saved"))
    staged = in_order(PipelineModel.load(str(tmp_path / "saved")).transform(data).collect())
    assert [answer | {"known_terms": 0} for answer in answers] == [
        {name: row.asDict().get(name, 0) for name in COLUMNS} for row in staged
    ]
    assert load_model(next((tmp_path / "saved" / "stages").iterdir())).predict(TEXTS) == answers


def test_the_function_labels_a_stream(spark, run, answers, tmp_path):
    parquet(tmp_path / "a.parquet", ROWS)
    stream = spark.readStream.schema("id string, text string").parquet(str(tmp_path))
    routed = stream.select(udf(run, top_n=1)("text").alias("v")).select("v.*")
    routed.writeStream.format("memory").queryName("routed").trigger(availableNow=True).start().awaitTermination()
    found = spark.table("routed").collect()
    assert [(row.top_labels, row.accepted) for row in found] == [([a["prediction"]], a["accepted"]) for a in answers]


@pytest.mark.skipif(pyspark.__version__ < "4", reason="pyspark 3.5 has no Connect server")
def test_the_function_works_through_a_connect_server(run, answers, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    server = [Path(pyspark.__file__).with_name("bin") / "spark-submit", "--master", "local[1]"]
    server += [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    server += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    client = f"""
import json, socket, time, textcat_spark
from pyspark.sql import SparkSession
while socket.socket().connect_ex(("127.0.0.1", {port})):  # the client's own retries wait four times longer each time
    time.sleep(0.1)
spark = SparkSession.builder.remote("sc://127.0.0.1:{port}").getOrCreate()
spark.udf.register("route", textcat_spark.udf({run.path!r}))
texts = spark.createDataFrame(list(enumerate({TEXTS!r})), "n int, text string").coalesce(1).orderBy("n")
for column in (texts.selectExpr("route(text)"), texts.select(textcat_spark.udf({run.path!r})("text"))):
    print(json.dumps([row[0].asDict() for row in column.collect()]))
"""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    with subprocess.Popen(server, env=environment, cwd=tmp_path) as started:
        try:
            printed = subprocess.check_output([sys.executable, "-c", client], timeout=300, cwd=tmp_path)
        finally:
            started.terminate()
    assert [json.loads(line) for line in printed.splitlines()] == [answers, answers]


def test_a_model_folder_alone_loads_without_pyspark(run, answers, tmp_path):
    alone = shutil.copytree(Path(run) / "model", tmp_path / "alone")
    program = f"""
import json, sys
from textcat_spark import load_model
load_model({str(ROOT / "tests/stored/format-1/knn")!r}).predict("央行")
load_model({str(ROOT / "tests/stored/format-1/c45/model")!r}).predict("央行")
model = load_model({str(alone)!r})
print(json.dumps([model.run_id, model.predict({TEXTS!r})]))
assert "pyspark" not in sys.modules
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", program])) == [run.run_id, answers]


def test_a_model_folder_alone_predicts_files_and_notices_damage(spark, run, answers, tmp_path):
    alone = shutil.copytree(Path(run) / "model", tmp_path / "alone")
    found = predict(alone, parquet(tmp_path / "in.parquet", ROWS), tmp_path / "out").collect()
    assert {row.id: row.accepted for row in found} == {r[0]: a["accepted"] for r, a in zip(ROWS, answers, strict=True)}
    assert found[0].run_id == run.run_id
    for name, old, new in [("model.json", b'"precision": 0.9', b'"precision": 0.8'), ("text.json", b"true", b"null")]:
        whole = (alone / name).read_bytes()
        (alone / name).write_bytes(whole.replace(old, new))
        with pytest.raises(UserError, match=f"damaged: {name}"):
            load_model(alone)
        (alone / name).write_bytes(whole)
    shutil.rmtree(alone / "features")
    with pytest.raises(UserError, match=r"features/.* is missing"):
        load_model(alone)


def test_a_model_holds_no_documents_text(spark, tmp_path):
    train(SAMPLE, tmp_path / "run", classifier="knn", neighbours=5, top_k=500, ngrams=False)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run" / "model").rglob("*") if path.is_file())
    texts = [line.split("\t")[-1] for line in SAMPLE.read_text("utf-8").splitlines()[1:]]
    assert [text for text in texts if text[:12].encode() in stored] == []
    assert str(SAMPLE.parent).encode() not in stored


def test_a_stage_fits_thresholds_and_is_loaded_as_a_run_is(spark, tmp_path):
    stage = TextClassifier(**SEGMENTED, method="chi", topK=60, ngrams=False, minPrecision=0.9, acceptedCol="sure")
    model = stage.fit(frame(spark, corpus(600, signal=0.15)))
    model.save(str(tmp_path / "stage"))
    sure = [row.sure for row in model.transform(frame(spark, ROWS)).collect()]
    assert sure == [answer["accepted"] for answer in load_model(tmp_path / "stage").predict(TEXTS)]
    assert 10 < sum(sure) < 55
