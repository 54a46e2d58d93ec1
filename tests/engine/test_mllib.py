import numpy as np
import pytest
from py4j.protocol import Py4JJavaError
from pyspark.ml.classification import NaiveBayesModel

from textcat_spark.engine.mllib import fit_naive_bayes, warming_up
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
