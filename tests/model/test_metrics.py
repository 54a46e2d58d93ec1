from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports import measured, outcomes
from sklearn.metrics import accuracy_score, confusion_matrix, precision_recall_fscore_support

from textcat_spark.model.metrics import averages, intervals


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("bcde")), min_size=1, max_size=60))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_metrics_equal_scikit_learn(pairs):
    truth, predicted = zip(*pairs, strict=True)
    found = measured(Counter(pairs))
    assert found["accuracy"] == pytest.approx(accuracy_score(truth, predicted))
    assert found["confusion"]["rows"] == confusion_matrix(truth, predicted).tolist()
    for average in ("macro", "micro", "weighted"):
        expected = precision_recall_fscore_support(truth, predicted, average=average, zero_division=0)[:3]
        assert [found[f"{average}_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    per_class = np.array([list(figures.values()) for figures in found["per_class"].values()])
    assert (
        pytest.approx(np.array(precision_recall_fscore_support(truth, predicted, average=None, zero_division=0)))
        == per_class.T
    )


def test_the_intervals_hold_the_true_figures_nineteen_times_in_twenty():
    cells = [(label, prediction) for label in "abc" for prediction in "abc"]
    sizes = np.array([60, 3, 2, 5, 18, 2, 3, 1, 6])
    true, rng, held = (
        averages(outcomes(Counter(dict(zip(cells, sizes, strict=True))))),
        np.random.default_rng(0),
        Counter(),
    )
    for drawn in rng.multinomial(400, sizes / 100, size=1000):
        for name, (low, high) in intervals(
            outcomes(+Counter(dict(zip(cells, drawn.tolist(), strict=True)))), 400
        ).items():
            held[name] += low <= true[name] <= high
    assert held == {"accuracy": pytest.approx(950, abs=20), "macro_f1": pytest.approx(950, abs=20)}


def test_many_classes_give_only_the_cells_that_are_filled():
    confusion = measured(Counter({(f"c{n:05}", f"c{n + n % 2:05}"): 2 for n in range(9999)}))["confusion"]
    assert "rows" not in confusion and len(confusion["cells"]) == 9999
    assert confusion["cells"][:2] == [[0, 0, 2], [1, 2, 2]]
