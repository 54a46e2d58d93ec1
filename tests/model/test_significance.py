import pytest
from scipy.stats import binomtest

from textcat_spark.model.significance import paired_p_value, wilson_interval


@pytest.mark.parametrize(("wins", "losses"), [(0, 1), (0, 6), (7, 7), (30, 12), (4900, 5100)])
def test_the_paired_test_and_the_interval_equal_scipys(wins, losses):
    oracle = binomtest(wins, wins + losses)
    assert paired_p_value(wins, losses) == pytest.approx(oracle.pvalue)
    interval = wilson_interval(wins / (wins + losses), wins + losses)
    assert interval == pytest.approx(list(oracle.proportion_ci(method="wilson")), abs=1e-9)


def test_models_that_never_differ_show_no_difference():
    assert paired_p_value(0, 0) == 1
