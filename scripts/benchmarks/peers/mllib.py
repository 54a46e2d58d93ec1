"""MLlib's CountVectorizer, UnivariateFeatureSelector and NaiveBayes: as in the tutorials, or tuned."""

import json
from collections.abc import Iterator

import pyarrow as pa
from pyspark.ml import PipelineModel
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.feature import (
    CountVectorizer,
    CountVectorizerModel,
    IndexToString,
    RegexTokenizer,
    StopWordsRemover,
    StringIndexer,
    UnivariateFeatureSelector,
)
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scripts.benchmarks.peers import common, spark


def english_words(documents: DataFrame) -> DataFrame:
    tokenizer = RegexTokenizer(inputCol="text", outputCol="tokens", pattern=r"\w+", gaps=False)
    # The text is in lower case already, and comparing with case is the cheaper way.
    remover = StopWordsRemover(
        inputCol="tokens", outputCol="words", stopWords=sorted(common.stop_words()), caseSensitive=True
    )
    return remover.transform(tokenizer.transform(documents)).drop("text", "tokens")


def jieba_words(documents: DataFrame) -> DataFrame:
    def segment(text: str) -> list[str]:
        import jieba

        unwanted = common.unwanted()
        return [word for word in jieba.cut(text.lower()) if word not in unwanted]

    return documents.withColumn("words", F.udf(segment, "array<string>")("text")).drop("text")


def rjieba_words(documents: DataFrame) -> DataFrame:
    """One string for each document crosses to the JVM more cheaply than an array of words."""

    def segment(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        cut = common.tokenizer(english=False)
        for batch in batches:
            texts = batch["text"].to_numpy(zero_copy_only=False)
            joined = pa.array([common.joined_words(cut(text)) for text in texts], pa.string())
            yield batch.set_column(batch.schema.get_field_index("text"), "text", joined)

    joined = documents.mapInArrow(segment, documents.schema)
    return joined.withColumn("words", F.split("text", " ")).drop("text")


def fit(train: DataFrame, tuned: bool) -> PipelineModel:
    """From `words` to `predicted`."""
    indexer = StringIndexer(inputCol="label", outputCol="class").fit(train)
    train = indexer.transform(train)
    counter = CountVectorizer(inputCol="words", outputCol="counts", minDF=common.MIN_DF)
    if tuned:  # the χ² test is slow for each candidate, and rare ones are not selected
        counter.setVocabSize(10 * common.TOP_K)
    vectorizer = counter.fit(train)
    counts = vectorizer.transform(train).select("class", "counts")
    if tuned:
        counts = counts.cache()
    selector = UnivariateFeatureSelector(featuresCol="counts", outputCol="features", labelCol="class")
    selector.setFeatureType("categorical").setLabelType("categorical").setSelectionThreshold(common.TOP_K)
    selection = selector.fit(counts)
    bayes = NaiveBayes(labelCol="class", smoothing=1).fit(selection.transform(counts))
    features = [vectorizer, selection]
    if tuned:  # new documents need counts of the selected terms only
        terms = vectorizer.vocabulary
        selected = [terms[index] for index in sorted(selection.selectedFeatures)]
        features = [CountVectorizerModel.from_vocabulary(selected, "words", "features")]
    names = IndexToString(inputCol="prediction", outputCol="predicted", labels=indexer.labels)
    return PipelineModel([*features, bayes, names])


def main() -> None:
    options = common.parser(__doc__)
    options.add_argument("--stock", action="store_true")
    options.add_argument("--model", help="save the pipeline here; with --predictions, load it")
    options.add_argument("--predictions", help="do not train: label the input and write the result here")
    args = options.parse_args()
    documents = spark.start(tuned=not args.stock).read.parquet(args.input)
    words = english_words if args.english else jieba_words if args.stock else rjieba_words
    if args.predictions:
        labelled = PipelineModel.load(args.model).transform(words(documents))
        probability = F.array_max(vector_to_array("probability")).alias("probability")
        labelled = labelled.select("id", "label", F.col("predicted").alias("prediction"), probability)
        labelled.write.parquet(args.predictions)
        return
    segmented = words(documents.select("label", "text", (F.rand(0) < common.TEST_SHARE).alias("test")))
    segmented = segmented.cache()
    model = fit(segmented.where(~F.col("test")), tuned=not args.stock)
    if args.model:
        model.write().overwrite().save(args.model)
    right = (F.col("predicted") == F.col("label")).cast("double")
    print(json.dumps({"accuracy": model.transform(segmented.where("test")).agg(F.avg(right)).first()[0]}))


if __name__ == "__main__":
    main()
