"""How much of a measured figure may be chance."""

import numpy as np
from scipy import special

LEVEL = 0.05  # of every test and interval


def paired_p_value(wins: int, losses: int) -> float:
    """McNemar's exact test, two-sided, from the documents that only one of two models gets right."""
    return min(1.0, 2 * float(special.bdtr(min(wins, losses), wins + losses, 0.5))) if wins != losses else 1.0


def wilson_interval(share: float, size: float) -> list[float]:
    """The lowest and highest true shares that `share` of `size` independent documents leaves plausible."""
    pull = special.ndtri(LEVEL / 2) ** 2 / size
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.clip(np.array([share + pull / 2 - reach, share + pull / 2 + reach]) / (1 + pull), 0, 1).tolist()
