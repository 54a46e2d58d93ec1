"""The selection scores. Each maps a terms × classes table to one number a term; higher is better."""

import functools
import re
import traceback
from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import ndtri, rel_entr

from textcat_spark.core.arrays import ratio
from textcat_spark.errors import UserError
from textcat_spark.selection.contingency import Contingency

Score = Callable[[Contingency], np.ndarray]
SCORES: dict[str, Score] = {}
LN_2 = np.log(2)


def named_score(name: str) -> Callable[[Score], Score]:
    """Make a function available as `--method name`, and as a column of `scores/`."""
    built_in = name in SCORES and SCORES[name].__module__ == __name__
    if built_in or name in ("term", "rfe") or not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise UserError(f"A score cannot be named {name!r}: use a new name of small letters, digits and _.")
    return lambda score: SCORES.update({name: score}) or score


def apply(scores: Mapping[str, Score], table: Contingency) -> dict[str, np.ndarray]:
    """Each score's column, rounded to 40 bits so that the order of a sum cannot break a tie."""
    columns = {}
    for name, score in scores.items():
        fraction, exponent = np.frexp(_checked(name, score, table))
        columns[name] = np.ldexp(np.round(fraction * 2**40), exponent - 40)
    return columns


def _checked(name: str, score: Score, table: Contingency) -> np.ndarray:
    """A user's score may fail, even one that is not the chosen method: `scores/` has a column for each."""
    try:
        values = np.asarray(score(table), float)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[:2][-1]
        fault = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise UserError(f"The score {name!r} failed at {frame.filename}:{frame.lineno} with {fault}") from error
    rule = f"The score {name!r} must return one finite number for each term"
    if values.size != len(table.d):
        raise UserError(f"{rule}, but gave shape {values.shape} for {len(table.d)}. Take a max or sum with axis=1.")
    if not np.isfinite(values).all():
        raise UserError(f"{rule}, but gave NaN or infinity. Look for a division by 0 or a logarithm of 0.")
    return values.ravel()


def _of_exclusive_classes(score: Score) -> Score:
    """With several labels, such a score is its best value for one label against the other documents."""

    @functools.wraps(score)
    def general(t: Contingency) -> np.ndarray:
        if not t.multi_label:
            return score(t)
        (problems, terms), best = t.two_class_problems, np.zeros(len(t.d))
        if problems:
            best[terms] = -np.inf
            np.maximum.at(best, terms, score(problems).ravel())
        return best

    return general


def _log2_where_present(values: np.ndarray) -> np.ndarray:
    return np.log2(values, out=np.zeros_like(values), where=values > 0)


def _lead(t: Contingency, values: np.ndarray) -> np.ndarray:
    """Each row's largest value less its second largest."""
    if t.n.ndim == 2:  # a label against the rest, of which only the label's lead counts
        return values[:, 0] - values[:, 1]
    top_two = np.partition(values, max(values.shape[1] - 2, 0), axis=1)[:, -2:]
    return top_two[:, -1] - top_two[:, 0]


def signed_chi(t: Contingency) -> np.ndarray:
    """(AD − BC) / √[(A+C)(B+D)]. A term points to the class where this is highest."""
    return (t.A * t.N - t.d * t.n) * ratio(1, np.sqrt(t.n * (t.N - t.n)))


def _chi_squared(t: Contingency) -> np.ndarray:
    return signed_chi(t) ** 2 * ratio(t.N, t.d * (t.N - t.d))


@named_score("df")
def document_frequency(t: Contingency) -> np.ndarray:
    return t.d


@named_score("ig")
@_of_exclusive_classes
def information_gain(t: Contingency) -> np.ndarray:
    """H(C) − P(t)·H(C|t) − P(t̄)·H(C|t̄), summed as two divergences, which cancels far less."""
    absent = rel_entr(ratio(t.C, t.N - t.d), t.p_class).sum(axis=1, keepdims=True)
    return np.maximum(expected_cross_entropy(t) + (1 - t.p_term) * absent / LN_2, 0)


@named_score("chi")
def chi_squared(t: Contingency) -> np.ndarray:
    """N(AD − BC)² / [(A+B)(C+D)(A+C)(B+D)], for the best class."""
    return _chi_squared(t).max(axis=1)


@named_score("chi_avg")
def average_chi_squared(t: Contingency) -> np.ndarray:
    return (t.p_class * _chi_squared(t)).sum(axis=1)


@named_score("ece")
@_of_exclusive_classes
def expected_cross_entropy(t: Contingency) -> np.ndarray:
    """P(t) Σ P(c|t) log[P(c|t) / P(c)]: how far seeing the term moves the class distribution."""
    return t.p_term * rel_entr(t.p_class_given_term, t.p_class).sum(axis=1, keepdims=True) / LN_2


@named_score("mi")
@_of_exclusive_classes
def mutual_information(t: Contingency) -> np.ndarray:
    """max log[P(c|t) / P(c)], with P(c|t) smoothed towards P(c) so that rare terms don't win."""
    smoothed = (t.A + t.m * t.p_class) / (t.d + t.m)
    return np.log2((smoothed / t.p_class).max(axis=1))


@named_score("mi_avg")
def average_mutual_information(t: Contingency) -> np.ndarray:
    """Σ P(c) log[P(c|t) / P(c)] over the classes that hold the term."""
    return (t.p_class * _log2_where_present(t.p_class_given_term / t.p_class)).sum(axis=1)


@named_score("ece_printed")
def expected_cross_entropy_as_printed(t: Contingency) -> np.ndarray:
    """`ece` with P(t) as the divisor, as the CDW paper prints it."""
    return t.p_term * rel_entr(t.p_class_given_term, t.p_term).sum(axis=1, keepdims=True) / LN_2


@named_score("mi_printed")
def mutual_information_as_printed(t: Contingency) -> np.ndarray:
    """`mi_avg` with P(t) as the divisor, as the CDW paper prints it."""
    return (t.p_class * _log2_where_present(t.p_class_given_term / t.p_term)).sum(axis=1)


@named_score("cdw")
@_of_exclusive_classes
def class_discriminating_words(t: Contingency) -> np.ndarray:
    """The best class's lead in P(t|c) · DI_ac · (1 − DI_ic): uneven between classes, even within one."""
    frequency = t.S / t.n
    mean = frequency.mean(axis=1, keepdims=True)
    between = np.sqrt(ratio(((frequency - mean) ** 2).sum(axis=1, keepdims=True), t.m - 1)) / mean
    within = ratio(np.sqrt(np.maximum(t.Q / t.n - frequency**2, 0) * (t.n - 1)), t.S)
    return _lead(t, t.p_term_given_class * between * (1 - within))


@named_score("cdw_posterior")
@_of_exclusive_classes
def posterior_lead(t: Contingency) -> np.ndarray:
    """The best class's lead in P(c|t), by Bayes' rule from smoothed token counts."""
    joint = t.p_class * (1 + t.S) / (t.vocabulary_size + t.class_tokens)
    return _lead(t, joint) / joint.sum(axis=1)


@named_score("odds_ratio")
def odds_ratio(t: Contingency) -> np.ndarray:
    return np.log2(((t.A + 0.5) * (t.D + 0.5) / ((t.B + 0.5) * (t.C + 0.5))).max(axis=1))


@named_score("tfidf")
def total_tfidf(t: Contingency) -> np.ndarray:
    return t.occurrences * np.log2(t.N / t.d)


@named_score("bns")
def bi_normal_separation(t: Contingency) -> np.ndarray:
    """max |Φ⁻¹(A/n) − Φ⁻¹(B/(N−n))|, with both rates kept off 0 and 1."""
    inside, outside = (np.clip(rate, 0.0005, 0.9995) for rate in (t.A / t.n, t.B * ratio(1, t.N - t.n)))
    separation, differ = np.zeros_like(inside), inside != outside  # Φ⁻¹ is slow, and rare terms clip both alike
    separation[differ] = np.abs(ndtri(inside[differ]) - ndtri(outside[differ]))
    return separation.max(axis=1)


@named_score("gini")
def gini_index(t: Contingency) -> np.ndarray:
    return ((t.p_term_given_class * t.p_class_given_term) ** 2).sum(axis=1)


@named_score("dfs")
def distinguishing_feature_selector(t: Contingency) -> np.ndarray:
    return (t.p_class_given_term / (t.C / t.n + t.B * ratio(1, t.N - t.n) + 1)).sum(axis=1)
