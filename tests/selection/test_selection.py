import math
from collections import Counter
from statistics import NormalDist

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blocks, corpus, plain_counts
from scipy import sparse
from scipy.stats import chi2_contingency

from textcat_spark import UserError, register_score
from textcat_spark.core import parts
from textcat_spark.core.parts import LocalParts
from textcat_spark.counts.terms import Classes, TermCounts, count_terms
from textcat_spark.selection.scores import SCORES
from textcat_spark.selection.vocabulary import Selector, Vocabulary
from textcat_spark.settings import ThresholdSettings


def selector(rows, pieces=1, **thresholds):
    classes = Classes.of(Counter(label for _, label, _ in rows))
    terms = (pieces - 1) * parts.TASK_BYTES // 10  # enough to need several shards
    return Selector(count_terms(blocks(rows, pieces), classes, terms), classes, ThresholdSettings(**thresholds))


def from_cells(sizes, **df):
    classes = Classes.of({f"c{i}": size for i, size in enumerate(sizes)})
    counts = TermCounts(
        pa.array(list(df)), sparse.csr_array(np.array([[*row, *[0] * 2 * len(row)] for row in df.values()]))
    )
    return Selector(LocalParts([counts]), classes, ThresholdSettings(min_df=1))


def scores(chooser):
    return {row.pop("term"): row for row in pa.concat_tables(chooser.all_scores().collect()).to_pylist()}


def scalar_scores(term, cells, sizes):
    """The definitions, one number at a time."""
    log, N, m = math.log2, sum(sizes.values()), len(sizes)
    A, S, Q = ({c: cells.get((term, c), (0, 0, 0))[i] for c in sizes} for i in range(3))
    d = sum(A.values())
    P = {c: n / N for c, n in sizes.items()}
    four = {c: (A[c], d - A[c], n - A[c], N - n - d + A[c]) for c, n in sizes.items()}
    held = [c for c in sizes if A[c]]

    def entropy(counts):
        return -sum(x / sum(counts) * log(x / sum(counts)) for x in counts if x)

    def chi(a, b, c, e):
        divisor = (a + b) * (c + e) * (a + c) * (b + e)
        return N * (a * e - b * c) ** 2 / divisor if divisor else 0

    def lead(values):
        return sorted(values)[-1] - sorted(values)[-2]

    def quantile(rate):
        return NormalDist().inv_cdf(min(max(rate, 0.0005), 0.9995))

    f = {c: S[c] / n for c, n in sizes.items()}
    mean = sum(f.values()) / m
    between = math.sqrt(sum((x - mean) ** 2 for x in f.values()) / (m - 1)) / mean

    def discrimination(c, n):
        if not A[c]:
            return 0
        within = math.sqrt(max(Q[c] / n - f[c] ** 2, 0)) / (n * f[c] / math.sqrt(n - 1)) if n > 1 else 0
        return A[c] / n * between * (1 - within)

    tokens = {c: sum(cell[1] for (_, label), cell in cells.items() if label == c) for c in sizes}
    joint = [P[c] * (1 + S[c]) / (len({t for t, _ in cells}) + tokens[c]) for c in sizes]
    absent = [n - A[c] for c, n in sizes.items()]
    return {
        "df": d,
        "ig": entropy(list(sizes.values())) - d / N * entropy(list(A.values())) - (1 - d / N) * entropy(absent),
        "chi": max(chi(*four[c]) for c in sizes),
        "chi_avg": sum(P[c] * chi(*four[c]) for c in sizes),
        "ece": d / N * sum(A[c] / d * log(A[c] / d / P[c]) for c in held),
        "mi": max(log((A[c] + m * P[c]) / (d + m) / P[c]) for c in sizes),
        "mi_avg": sum(P[c] * log(A[c] / d / P[c]) for c in held),
        "ece_printed": d / N * sum(A[c] / d * log(A[c] / d / (d / N)) for c in held),
        "mi_printed": sum(P[c] * log(A[c] / d / (d / N)) for c in held),
        "cdw": lead([discrimination(c, n) for c, n in sizes.items()]),
        "cdw_posterior": lead([x / sum(joint) for x in joint]),
        "odds_ratio": max(log((a + 0.5) * (e + 0.5) / ((b + 0.5) * (c + 0.5))) for a, b, c, e in four.values()),
        "tfidf": sum(S.values()) * log(N / d),
        "bns": max(abs(quantile(a / (a + c)) - quantile(b / (b + e))) for a, b, c, e in four.values()),
        "gini": sum((A[c] / n * A[c] / d) ** 2 for c, n in sizes.items()),
        "dfs": sum(a / d / (c / (a + c) + b / (b + e) + 1) for a, b, c, e in four.values()),
    }


TEXTS = st.lists(st.sampled_from("pqrstu"), min_size=1, max_size=8).map(" ".join)
ROWS = st.lists(st.tuples(st.just(""), st.sampled_from("abcd"), TEXTS), min_size=2, max_size=25).filter(
    lambda rows: len({row[1] for row in rows}) > 1
)


@given(ROWS, st.integers(1, 7))
def test_counts_and_scores_equal_plain_python(rows, pieces):
    chooser, cells = selector(rows, pieces, min_df=1), plain_counts(rows)
    found = [row for shard in chooser.table.collect() for row in shard.rows(chooser.totals.classes).to_pylist()]
    assert sorted(tuple(row.values()) for row in found) == sorted((*key, *cell) for key, cell in cells.items())
    for term, row in scores(chooser).items():
        assert row == pytest.approx(scalar_scores(term, cells, Counter(row[1] for row in rows)), rel=1e-9, abs=1e-9)


def test_a_task_that_merges_as_it_goes_gets_the_same_table(monkeypatch):
    expected = scores(selector(corpus()))
    monkeypatch.setattr(parts, "TASK_BYTES", 3000)
    monkeypatch.setattr(parts, "BUCKET_BYTES", 1000)
    monkeypatch.setattr(parts, "PIECE_BYTES", 100)
    assert scores(selector(corpus(), pieces=9)) == expected


@pytest.mark.parametrize("pieces", [1, 2])
def test_documents_without_terms_give_an_empty_vocabulary(pieces):
    chooser = selector([("", "a", " "), ("", "b", " ")], pieces)
    assert len(chooser.choose("chi", 5)) == chooser.totals.n_terms == 0
    assert chooser.look_up(pa.array(["x"]), np.zeros(1)).classes.tolist() == [-1]


def test_worked_values():
    found = scores(from_cells([49 + 141, 27_652 + 774_106], export=[49, 27_652]))["export"]
    assert found["chi"] == pytest.approx(284.28632, abs=1e-5)
    assert found["ig"] == pytest.approx(0.000110535586, abs=1e-12)
    assert found["chi"] == pytest.approx(chi2_contingency([[49, 27_652], [141, 774_106]], correction=False)[0])


def test_the_stronger_of_two_overwhelming_terms_wins():
    chooser = from_cells([5000, 5000], a_weak=[99, 0], strong=[3333, 0])
    assert [round(row["chi"], -2) for row in scores(chooser).values()] == [100, 5000]
    assert chooser.choose("chi", 1).terms.to_pylist() == ["strong"]


def test_huge_counts_do_not_overflow():
    big = 10**10
    found = scores(from_cells([4 * big, 5 * big], t=[3 * big, big]))["t"]
    assert found == pytest.approx(
        scalar_scores("t", {("t", 0): (3 * big,) * 3, ("t", 1): (big,) * 3}, {0: 4 * big, 1: 5 * big})
    )


@pytest.mark.parametrize("round_robin", [False, True])
@pytest.mark.parametrize("method", ["df", "chi", "mi", "cdw"])
def test_ties_at_the_cut_fall_the_same_way_in_any_partitioning(method, round_robin):
    one, seven = (selector(corpus(60), pieces, min_df=1, round_robin=round_robin) for pieces in (1, 7))
    for size in (5, 23, 70):
        assert one.choose(method, size).terms == seven.choose(method, size).terms


def test_terms_rank_by_score_then_frequency_then_spelling():
    chooser = from_cells([10, 10], b=[2, 2], a=[2, 2], c=[5, 5], z=[0, 9])
    vocabulary = chooser.choose("chi", 4)
    assert vocabulary.terms.to_pylist() == ["z", "c", "a", "b"]
    assert vocabulary.classes[0] == 1
    assert chooser.choose("chi", None, min_score=1).terms.to_pylist() == ["z"]


def test_round_robin_gives_a_small_class_its_terms():
    chooser = from_cells([50, 50, 4], a1=[40, 0, 0], a2=[39, 0, 0], b1=[0, 30, 0], b2=[0, 29, 0], c1=[0, 0, 2])
    assert chooser.choose("df", 4).terms.to_pylist() == ["a1", "a2", "b1", "b2"]
    chooser.thresholds = ThresholdSettings(round_robin=True)
    assert chooser.choose("df", 4).terms.to_pylist() == ["a1", "b1", "c1", "a2"]


def test_both_thresholds_are_inclusive():
    rows = [("", "ab"[i % 2], " ".join(f"t{d}" for d in range(i + 1, 11))) for i in range(10)]
    assert set(scores(selector(rows, min_df=3, max_df=0.7))) == {"t3", "t4", "t5", "t6", "t7"}


@pytest.mark.parametrize("name", ["chi", "My score", len])
def test_a_bad_name_for_a_score_is_refused(name):
    with pytest.raises(UserError, match="name"):
        register_score(name)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda table: np.full(len(table.d), np.nan), "gave NaN or infinity"),
        (lambda table: table.A, "gave shape"),
        (lambda table: np.log1p(table.d, out=table.d), "read-only"),
        (lambda table: table.a, r"failed at .*test_selection\.py:\d+ with AttributeError"),
    ],
)
def test_a_bad_score_of_the_users_is_named(monkeypatch, score, message):
    monkeypatch.setitem(SCORES, "broken", score)
    with pytest.raises(UserError, match=f"'broken' .*{message}"):
        selector(corpus(30)).choose("broken", 5)


def test_keywords_are_whole_words_and_phrases():
    terms = pa.array(["#么", "什么", "#什么", "new york", "#python", "c#", "无", "北京"])
    vocabulary = Vocabulary(terms, np.zeros(8), np.ones(8), np.array([0, 0, 0, 1, 1, 1, -1, 0]))
    assert vocabulary.keywords(2).terms.to_pylist() == ["什么", "new york", "#python", "北京"]
