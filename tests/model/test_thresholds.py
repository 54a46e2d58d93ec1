import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score

from textcat_spark.classifiers.calibration import Calibration
from textcat_spark.counts.terms import Classes
from textcat_spark.model.coverage import Coverage
from textcat_spark.model.model import Model, Scored
from textcat_spark.model.thresholds import Thresholds

LABELS = ["easy", "hard", "noise"]


def draw(size, seed):
    """Scores that are too sure of one class, and mean nothing for another, so that no one threshold would do."""
    rng = np.random.default_rng(seed)
    truth, scores = rng.integers(3, size=size), rng.normal(size=(size, 3)) * [1, 2, 1]
    scores[np.arange(size), truth] += np.array([4, 5, -1])[truth]
    return scores, np.where(scores.argmax(axis=1) == 2, rng.integers(3, size=size), truth)


def scored(scores, thresholds, truth=()):
    model = Model(Classes.of(dict.fromkeys(LABELS, 1)), None, None, None, thresholds=thresholds)
    return Scored(
        model,
        pa.table({"label": pa.array([LABELS[n] for n in truth], pa.string())}),
        sparse.csr_array(np.ones((len(scores), 1))),
        scores,
    )


def fit(scores, truth, labels, precision):
    winners = scores.argmax(axis=1)
    return Thresholds.fit(winners, Calibration()(scores).max(axis=1), winners == truth, labels, precision)


@pytest.mark.parametrize("seed", range(3))
def test_each_class_reaches_its_precision_on_new_documents(seed):
    thresholds = fit(*map(np.concatenate, zip(draw(6000, seed), draw(6000, seed + 10), strict=True)), LABELS, 0.9)
    scores, truth = draw(200_000, 99)
    found = scored(scores, thresholds)
    assert set(thresholds.lowest) == {"easy", "hard"} and not found.accepted[found.winners == 2].any()
    for number in (0, 1):
        assert 0.89 < np.mean(truth[found.accepted & (found.winners == number)] == number) < 0.93


def test_a_few_right_answers_or_a_tie_prove_nothing():
    def fitted(right, wrong):
        truth = np.array([0] * right + [1] * wrong)
        return fit(np.tile([1.0, 0], (right + wrong, 1)), truth, ["a", "b"], 0.95).lowest

    assert fitted(5, 0) == fitted(500, 100) == {} and list(fitted(500, 5)) == ["a"]


def test_average_precision_and_the_curve_survive_being_summed_in_pieces():
    (scores, truth), thresholds = draw(3000, 1), Thresholds(0.9, {"easy": 0.8})
    pieces = [Coverage.of(scored(scores[rows], thresholds, truth[rows])) for rows in (slice(1000), slice(1000, None))]
    whole, figures = scored(scores, thresholds), (pieces[0] + pieces[1]).figures(dict.fromkeys(LABELS))
    for number, own in enumerate(figures["per_class"].values()):
        expected = average_precision_score(truth == number, whole.probabilities[:, number])
        assert own["average_precision"] == pytest.approx(expected, abs=0.002)
    assert len(figures["curve"]["threshold"]) == 20
    for threshold, coverage, precision in zip(*figures["curve"].values(), strict=True):
        above = whole.confidence >= threshold
        assert (coverage, precision) == pytest.approx((above.mean(), np.mean((truth == whole.winners)[above])))
