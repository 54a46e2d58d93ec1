from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, confusion_matrix, precision_recall_fscore_support

from textcat_spark.model.metrics import metrics


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("bcde")), min_size=1, max_size=60))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_metrics_equal_scikit_learn(pairs):
    truth, predicted = zip(*pairs, strict=True)
    found = metrics(Counter(pairs))
    assert found["accuracy"] == pytest.approx(accuracy_score(truth, predicted))
    assert found["confusion"]["rows"] == confusion_matrix(truth, predicted).tolist()
    for average in ("macro", "micro", "weighted"):
        expected = precision_recall_fscore_support(truth, predicted, average=average, zero_division=0)[:3]
        assert [found[f"{average}_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    per_class = np.array([list(figures.values()) for figures in found["per_class"].values()])
    assert pytest.approx(np.array(precision_recall_fscore_support(truth, predicted, zero_division=0))) == per_class.T
