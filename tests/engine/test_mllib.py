import numpy as np
import pytest
from py4j.protocol import Py4JJavaError
from pyspark.ml.classification import NaiveBayesModel
from pyspark.ml.linalg import Vectors

from textcat_spark.engine.mllib import fit_naive_bayes, naive_bayes_files, warming_up
from textcat_spark.engine.rdd import beside, spread


def test_a_model_fitted_beside_other_jobs_is_saved_by_the_end_or_its_fault_is_raised(spark, tmp_path):
    rows = [(0, np.array([3.0, 1.0]), 1), (1, np.array([0.0, 1.0]), 2)]
    fit = (lambda: rows), "multinomial", 1, (tmp_path / "model").as_uri()
    with warming_up(), beside(lambda _: fit_naive_bayes(*fit)):
        assert spread([1, 2]).map(str).collect() == ["1", "2"]
    model = NaiveBayesModel.load(str(tmp_path / "model"))
    assert np.exp(model.theta.toArray()) == pytest.approx(np.array([[4 / 6, 2 / 6], [1 / 4, 3 / 4]]))
    assert np.exp(model.pi.toArray()) == pytest.approx([2 / 5, 3 / 5])
    with pytest.raises(Py4JJavaError, match="already exists"), beside(lambda _: fit_naive_bayes(*fit)) as again:
        again.result()


@pytest.mark.parametrize("nb_type", ["complement", "bernoulli"])
def test_mllib_loads_the_files_of_a_large_model_as_it_does_its_own(spark, tmp_path, nb_type):
    rows = [(0, np.array([1.0, 1.0, 0.0]), 1), (1, np.array([0.0, 1.0, 1.0]), 2)]
    pi, theta = fit_naive_bayes(lambda: rows, nb_type, 2, (tmp_path / "theirs").as_uri())
    for name, data in naive_bayes_files(pi, theta, nb_type, 2).items():
        (tmp_path / "ours" / name).parent.mkdir(parents=True)
        (tmp_path / "ours" / name).write_bytes(data)
    ours, theirs = (NaiveBayesModel.load(str(tmp_path / name)) for name in ("ours", "theirs"))
    assert (ours.getModelType(), ours.getSmoothing()) == (nb_type, 2)
    assert np.array_equal(ours.theta.toArray(), theirs.theta.toArray()) and ours.pi == theirs.pi
    document = Vectors.sparse(3, {2: 1})
    assert ours.predictRaw(document).toArray() == pytest.approx(theirs.predictRaw(document).toArray())
