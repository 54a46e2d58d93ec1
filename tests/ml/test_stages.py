import shutil

import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import StringIndexer
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from samples import SEGMENTED, corpus, frame, parquet, verdicts

from textcat_spark import UserError
from textcat_spark.ml import Segmenter, TermSelector, TextClassifier

TEXTBOOK = {"method": "chi", "topK": 60, "weighting": "tf", "nbType": "multinomial", "smoothing": 1}


def test_a_pipeline_feeds_mllib_and_survives_a_move(spark, tmp_path):
    (tmp_path / "words.txt").write_text("hot pot\n酸汤鱼火锅\n", "utf-8")
    rows = [("1", "eat", "The Hot Pot, hot pot 酸汤鱼火锅"), ("2", "play", "ball game"), ("3", "play", None)]
    data = frame(spark, rows)
    stages = [
        Segmenter(userDict=str(tmp_path / "words.txt")),
        StringIndexer(inputCol="label", outputCol="index", stringOrderType="alphabetAsc"),
        TermSelector(inputCol="terms", labelCol="index", minDf=1, topK=3),
        NaiveBayes(labelCol="index"),
    ]
    Pipeline(stages=stages).fit(data).save(str(tmp_path / "saved"))
    (tmp_path / "words.txt").unlink()
    model = PipelineModel.load(str(shutil.move(tmp_path / "saved", tmp_path / "moved")))
    first, second, third = model.transform(data).orderBy("id").collect()
    assert (first.terms, third.terms) == (["hot pot", "hot pot", "酸汤鱼火锅"], [])
    assert model.stages[2].vocabulary == ["ball", "game", "hot pot"]
    assert [list(row.features) for row in (first, second, third)] == [[0, 0, 2], [1, 1, 0], [0, 0, 0]]
    assert (first.prediction, second.prediction) == (0, 1)


def test_the_classifier_equals_train_after_saving_and_on_a_stream(spark, trained, tmp_path):
    tested = verdicts(trained)
    training = frame(spark, [row for row in corpus() if row[0] not in tested])
    Pipeline(stages=[TextClassifier(**SEGMENTED, **TEXTBOOK)]).fit(training).save(str(tmp_path / "saved"))
    (tmp_path / "in").mkdir()
    parquet(tmp_path / "in" / "a.parquet", [row for row in corpus() if row[0] in tested])
    stream = spark.readStream.schema(training.schema).parquet(str(tmp_path / "in"))
    labelled = PipelineModel.load(str(tmp_path / "saved")).transform(stream)
    query = labelled.writeStream.format("memory").queryName("labelled").trigger(availableNow=True).start()
    query.awaitTermination()
    assert {row.id: (row.prediction, round(row.confidence, 6)) for row in spark.table("labelled").collect()} == tested


def test_cross_validator_tunes_a_stage(spark):
    data = frame(spark, corpus(signal=0.4)).selectExpr("text", "double(ascii(label) - 97) as label")
    stage = TextClassifier(**SEGMENTED, method="ig", classifier="knn", neighbours=5)
    grid = ParamGridBuilder().addGrid(stage.topK, [1, 40]).build()
    evaluator = MulticlassClassificationEvaluator(metricName="accuracy")
    tuned = CrossValidator(estimator=stage, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=0).fit(data)
    assert tuned.avgMetrics[0] < 0.75 < tuned.avgMetrics[1]


def test_mistakes_are_named(spark):
    with pytest.raises(UserError, match=r"no parameter 'top_k'.* topK"):
        TermSelector(top_k=5)
    with pytest.raises(UserError, match="no column 'body'"):
        Segmenter(inputCol="body").transform(frame(spark, corpus(3)))
