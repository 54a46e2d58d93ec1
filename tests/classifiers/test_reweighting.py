import numpy as np
import pytest
from pyspark.ml.classification import NaiveBayes as MLlibNaiveBayes
from pyspark.ml.classification import NaiveBayesModel
from pyspark.ml.linalg import Vectors
from scipy import sparse
from scipy.special import softmax
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from training_sets import in_task, partitioned

from textcat_spark.classifiers.naive_bayes import NaiveBayes, class_sums
from textcat_spark.settings import FitSettings
from textcat_spark.storage.locations import locate
from textcat_spark.training import mllib_fit

ORACLES = {"multinomial": MultinomialNB, "complement": ComplementNB, "bernoulli": BernoulliNB}


def documents():
    rng = np.random.default_rng(1)
    labels = rng.choice(3, 70, p=[0.6, 0.3, 0.1])
    return (rng.random((70, 9)) < 0.3 + 0.4 * np.eye(3, 9)[labels]).astype(float), labels


def weights_by_the_manual(matrix, labels, nb_type, passes):
    weights, own = np.ones(len(labels)), np.eye(3, dtype=bool)[labels]
    for _ in range(passes):
        prior = np.bincount(labels, weights) + 0.3
        model = ORACLES[nb_type](alpha=0.3, class_prior=prior / prior.sum()).fit(matrix, labels, weights)
        scores = model.predict_joint_log_proba(matrix)
        lead = scores[own].mean() - scores[~own].mean()
        weights = weights + 2 * (1 - softmax(scores * (3 + np.log(2)) / lead, axis=1)[own])
        weights /= weights.mean()
    return weights


@pytest.mark.parametrize("nb_type", ORACLES)
def test_the_model_is_mllibs_with_a_weight_for_each_document(spark, tmp_path, monkeypatch, nb_type):
    matrix, labels = documents()
    weights = weights_by_the_manual(matrix, labels, nb_type, 3)
    assert weights.max() > 3 * weights.min()
    rows = [(float(label), Vectors.dense(row), float(w)) for label, row, w in zip(labels, matrix, weights, strict=True)]
    frame = spark.createDataFrame(rows, ["label", "features", "weight"])
    oracle = MLlibNaiveBayes(modelType=nb_type, smoothing=0.3, weightCol="weight").fit(frame)
    expected = softmax([oracle.predictRaw(row[1]).toArray() for row in rows[:9]], axis=1)

    settings, data = FitSettings(nb_type=nb_type, smoothing=0.3, reweight=3), in_task(matrix, labels)
    sums = class_sums(partitioned(data, monkeypatch, 100), settings)
    for model in (NaiveBayes.fit(data, settings), mllib_fit.fit_sums(sums, settings, None)):
        assert softmax(model.scores(sparse.csr_array(matrix[:9])), axis=1) == pytest.approx(expected, abs=1e-7)


def test_a_model_too_large_for_mllib_to_fit_still_loads_in_it(spark, tmp_path, monkeypatch):
    settings = FitSettings(nb_type="complement", smoothing=0.3, reweight=2)
    sums = class_sums(in_task(*documents()), settings)
    expected, folder = mllib_fit.fit_sums(sums, settings, None), tmp_path / "模 型%20"
    monkeypatch.setattr(mllib_fit, "MLLIB_WEIGHTS", 0)
    mllib_fit.fit_sums(sums, settings, locate(folder).uri)
    assert pytest.approx(expected.weights) == NaiveBayesModel.load(str(folder)).theta.toArray().T


def test_documents_that_say_nothing_leave_the_model_as_it_was():
    data = in_task(np.ones((6, 2)), [0, 1] * 3)
    plain, reweighted = (
        NaiveBayes.fit(data, FitSettings(nb_type="multinomial", smoothing=1, reweight=n)) for n in (0, 5)
    )
    assert reweighted.weights == pytest.approx(plain.weights)
    assert reweighted.bias == pytest.approx(plain.bias)
