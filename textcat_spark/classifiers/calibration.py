"""Turn any classifier's scores into probabilities that match how often it is right."""

from dataclasses import dataclass

import numpy as np

# Below this many validation documents a fit would be noise, and the scores are used as they are.
MIN_DOCUMENTS = 20
_MAX_CELLS = 200_000


@dataclass(frozen=True)
class Calibration:
    """softmax(−sharpness · gap^power / spread^damping), where gap is a class's distance from the best score.

    Naive Bayes grows surer with a document's length whether or not it is right: dividing by the document's
    mean gap, its spread, undoes that. The order of the classes never changes.
    """

    sharpness: float = 1.0
    power: float = 1.0
    damping: float = 0.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(self._logits(*_gaps(scores)))  # the best class's logit is 0, so nothing overflows
        return odds / odds.sum(axis=1, keepdims=True)

    def _logits(self, gaps: np.ndarray, spread: np.ndarray) -> np.ndarray:
        return gaps**self.power * (-self.sharpness / spread**self.damping)

    @staticmethod
    def fit(folds: list[tuple[np.ndarray, np.ndarray]]) -> "Calibration":
        """From each fold's documents × classes scores and true class numbers (-1 for a class it lacked)."""
        from scipy.optimize import minimize  # slow to import, and prediction does not need it

        documents = sum(len(truth) for _, truth in folds)
        if documents < MIN_DOCUMENTS:
            return Calibration()
        limit = max(1000, _MAX_CELLS // folds[0][0].shape[1]) // len(folds)
        gaps = [_gaps(np.asfortranarray(scores[:limit])) for scores, _ in folds]
        right = np.concatenate([(scores.argmax(axis=1) == truth)[:limit] for scores, truth in folds])
        # Platt's targets: a validation set without mistakes does not prove certainty.
        targets = np.where(right, 1 - 1 / (len(right) + 2), 0)

        def candidate(point: np.ndarray) -> Calibration:
            return Calibration(float(np.exp(point[0])), float(point[1]), float(point[2]))

        logs = [(np.log(np.where(gap > 0, gap, 1)), np.log(spread[:, 0])) for gap, spread in gaps]

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            """The log loss of the top probability, which is the one that users threshold on, and its gradient."""
            pieces = []
            for fold, (log_gaps, log_spread) in zip(gaps, logs, strict=True):
                logits = candidate(point)._logits(*fold)
                odds = np.exp(logits)
                slopes = odds * logits
                slope = slopes.sum(axis=1)
                pieces.append([odds.sum(axis=1), slope, (slopes * log_gaps).sum(axis=1), -slope * log_spread])
            sums, *derivatives = np.hstack(pieces)
            others = sums - 1 + 1e-12
            value = np.mean(np.log(sums) - (1 - targets) * np.log(others))
            return float(value), np.mean(derivatives * (1 / sums - (1 - targets) / others), axis=1)

        start, bounds = np.array([1.0, 1.0, 0.9]), [(-8, 8), (0.25, 2), (0, 2)]
        return candidate(minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x)


def _gaps(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gaps = scores.max(axis=1, keepdims=True) - scores
    return gaps, np.maximum(gaps.mean(axis=1, keepdims=True), 1e-12)
