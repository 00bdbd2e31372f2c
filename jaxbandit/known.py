"""Knowledge that follows the grid, for parameters such as `NoMR(eta=known.within_gap(0.5))`.

Any function of one vector of true means will do. These can also be saved and typed on the
command line.
"""

import dataclasses

import numpy as np

from jaxbandit.utils import checks

__all__ = ["Known", "best_mean", "gap", "within_gap"]


@dataclasses.dataclass(frozen=True)
class Known:
    """`of_best` times the best mean, plus `of_gap` times its lead over the second best."""

    name: str
    of_best: float
    of_gap: float

    def __call__(self, means: np.ndarray) -> float:
        second, best = np.sort(means)[-2:]
        return self.of_best * best + self.of_gap * (best - second)

    def __repr__(self) -> str:
        return self.name


best_mean = Known("best_mean", 1, 0)
gap = Known("gap", 0, 1)


def within_gap(fraction: float) -> Known:
    """The level this fraction of the way from the second-best mean up to the best."""
    fraction = checks.real("fraction", fraction)
    return Known(f"within_gap({fraction:g})", 1, fraction - 1)
