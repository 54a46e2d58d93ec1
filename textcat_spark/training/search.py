"""Find good settings on folds in memory: vary one group of settings at a time, and keep the best."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from textcat_spark.model.metrics import Outcomes, averages
from textcat_spark.selection.methods import RANKINGS
from textcat_spark.training.calibrating import calibrate
from textcat_spark.training.folds import Fold, Trial
from textcat_spark.training.learner import PLAIN_WEIGHTINGS
from textcat_spark.training.space import Point, Space

# On a large corpus these take as long as the rest of the job, so they must gain this much quality.
PRICE_OF_A_PASS, PRICE_OF_A_RANKING = 0.001, 0.005
PRICE_OF_FEWER_TERMS = 0.002  # on a sample, which has a use for fewer than the whole corpus has
NEARLY_ALL = 0.9
_SIZES = [round(digits * 10**power) for power in range(7) for digits in (1, 1.5, 2, 3, 5, 7)]  # for --max-loss


@dataclass(frozen=True)
class Result:
    point: Point
    method: str  # as asked for: the point has the first method where it makes no difference
    terms: int
    documents: int
    accuracy: float
    micro_f1: float  # the same, with one label for each document
    macro_f1: float
    curve: list["Result"] = field(default_factory=list)  # the methods and sizes that it was chosen among

    @property
    def quality(self) -> float:
        """Macro-F1 has half the say, so that accuracy is not bought by abandoning small classes."""
        return (self.micro_f1 + self.macro_f1) / 2

    @property
    def row(self) -> dict[str, Any]:
        return {"method": self.method, "top_k": self.terms, "accuracy": self.accuracy, "macro_f1": self.macro_f1}


def side_by_side[T, U](pool: ThreadPoolExecutor, function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """One fold may take long where there are many classes, and only the main thread hears a signal to stop."""
    return [function(items[0])] if len(items) == 1 else list(pool.map(function, items))


class Search:
    def __init__(
        self,
        space: Space,
        folds: list[Fold],
        pool: ThreadPoolExecutor,
        is_sample: bool,
        is_large: bool,
        at_least_one: bool,
    ) -> None:
        self._folds, self._pool, self._is_sample, self._is_large = folds, pool, is_sample, is_large
        self._space, self._largest = space, max(space.values["top_k"])
        self._at_least_one = at_least_one
        self._results: dict[Trial, Result] = {}

    def run(self) -> Result:
        space = self._space
        found: list[tuple[Result, Space]] = []
        for branch in space.branches():
            if not found or self._merit(found[0][0])[0] < 1 - PRICE_OF_A_PASS * self._is_large:  # else it cannot win
                found.append((self._climb(branch), branch))
        best, branch = max(found, key=lambda each: self._merit(each[0])[0])
        return best if space.settings.max_loss is None else self._smallest(branch, best, space.settings.max_loss)

    def _climb(self, space: Space) -> Result:
        best, curve = self._measure(space, space.start), list[Result]()
        for names in space.steps():
            results = [self._measure(space, point) for point in space.around(best.point, names)]
            best, curve = max([best, *results], key=self._merit), results if "top_k" in names else curve
        return replace(best, curve=curve)

    def _smallest(self, space: Space, best: Result, loss: float) -> Result:
        """With the best model's settings, walk each method down from the smallest size that is good enough."""
        curve = [self._measure(space, point) for point in space.around(best.point, ["method", "top_k"])]

        def good(results: Iterable[Result]) -> list[Result]:
            floor = max(result.micro_f1 for result in curve) - loss - 1e-12
            return [result for result in results if result.micro_f1 >= floor]

        for method in space.values["method"]:
            smallest = min(result.terms for result in good(curve))
            for size in (size for size in reversed(_SIZES) if size < smallest):
                curve.append(self._measure(space, best.point | {"method": method, "top_k": size}))
                if not good(curve[-1:]):
                    break
        return replace(min(good(curve), key=lambda result: (result.terms, -result.micro_f1)), curve=curve)

    def _price(self, point: Point) -> float:
        price = PRICE_OF_A_PASS * point.get("reweight", 0) + PRICE_OF_A_RANKING * (point["method"] in RANKINGS)
        return price * self._is_large + PRICE_OF_FEWER_TERMS * (self._is_sample and point["top_k"] < self._largest)

    def _merit(self, result: Result) -> tuple[float, bool]:
        # Of equals, plain counts win: with idf, a rare term can outweigh one that marks the class.
        return result.quality - self._price(result.point), result.point["weighting"] in PLAIN_WEIGHTINGS

    def _measure(self, space: Space, point: Point) -> Result:
        """A cut among the rarest terms keeps only those of some classes, and would not fall there in the final fit.

        So a size that holds nearly all the candidates stands for all, as does any size with single-document terms.
        """
        min_df = space.trial(point).min_df
        candidates = max(fold.candidates(min_df) for fold in self._folds)
        if not space.chooses_size or not (min_df or point["top_k"] >= NEARLY_ALL * candidates):
            return self._validate(space, point, min(point["top_k"], candidates))
        size = max(space.values["top_k"]) if self._is_large else space.every_term
        whole = self._validate(space, point | {"method": space.start["method"], "top_k": size}, min(size, candidates))
        return replace(whole, method=point["method"])

    def _validate(self, space: Space, point: Point, terms: int) -> Result:
        trial = space.trial(point)

        def outcomes(fold: Fold) -> Outcomes:
            pieces = fold.validate(trial)
            if space.settings.multi_label and pieces:  # each trial is judged at its own best threshold
                model = calibrate(pieces, pieces[0].model.classes, self._at_least_one, None).apply(pieces[0].model)
                pieces = [replace(piece, model=model) for piece in pieces]
            return sum(map(Outcomes.of, pieces), Outcomes())

        if trial not in self._results:
            found = sum(side_by_side(self._pool, outcomes, self._folds), Outcomes())
            figures = averages(found)
            accuracy, micro_f1, macro_f1 = (figures[name] for name in ("accuracy", "micro_f1", "macro_f1"))
            self._results[trial] = Result(point, point["method"], terms, found.documents, accuracy, micro_f1, macro_f1)
        return self._results[trial]
