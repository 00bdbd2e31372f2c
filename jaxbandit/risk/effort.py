"""How finely each evaluator searches a parameter set, and with how many replications."""

from typing import NamedTuple

import numpy as np

from jaxbandit.model.sweep import Sweep
from jaxbandit.risk.evaluator import replication_work

#: Enough gaps for a smooth line. At this share each, a curve costs twice its worst case's figure.
CURVE_GAPS, CURVE_SHARE = 48, 1 / 25

# About a second on two cores.
_DEFAULT_WORK = 8e8
_FREE_WORK = _DEFAULT_WORK / 10
# These give a standard error under 0.1%, which is less than a search's own shortfall.
_MOST_BY_DEFAULT = 2e6


class Round(NamedTuple):
    """A stencil around each of the highest `peaks`, with steps in level and gap cut by `shrink`."""

    peaks: int
    share: float
    shrink: tuple[float, float]


class Effort(NamedTuple):
    """A coarse lattice, then rounds on finer stencils. Shares are of the replications.

    Attributes:
        stencil: Its levels and gaps.
        ridge_density: Tuning tracks this many times the lattice's gaps.
    """

    levels: int
    gaps_per_octave: int
    coarse_share: float
    stencil: tuple[int, int]
    rounds: tuple[Round, ...]
    ridge_density: int
    curve_tries_all_levels: bool


# Points cost next to nothing here. Each stencil reaches most of the way to the last one's
# neighbours, and three rounds place a gap within 0.2%, where regret is flat to 1e-5.
EXACT = Effort(
    levels=33,
    gaps_per_octave=6,
    coarse_share=0,
    stencil=(5, 7),
    rounds=tuple(Round(peaks, 0, (3, 4)) for peaks in (12, 8, 4)),
    ridge_density=2,
    curve_tries_all_levels=True,
)

# The shares give the lattice and each round one to three times the final estimate's work. The
# stencils stay wide, so that later rounds can undo what noise chose in earlier ones.
SIMULATED = Effort(
    levels=13,
    gaps_per_octave=3,
    coarse_share=1 / 250,
    stencil=(3, 5),
    rounds=(Round(8, 1 / 150, (1, 2)), Round(3, 1 / 40, (1.5, 1.4)), Round(1, 1 / 9, (1.5, 1.4))),
    ridge_density=1,
    curve_tries_all_levels=False,
)

BY_METHOD = {"exact": EXACT, "simulate": SIMULATED}


def default_replications(sweep: Sweep) -> int:
    """For a final estimate. It has at least 16 times the fewest that a searched point gets."""
    affordable = round(_DEFAULT_WORK / replication_work(sweep), -3)
    return int(np.clip(affordable, 16 * fewest_replications(sweep), _MOST_BY_DEFAULT))


def free_share(sweep: Sweep, replications: int) -> float:
    """The share of them that a round of a search can have with no wait that shows."""
    return min(
        CURVE_SHARE, _FREE_WORK / max(1, replications * sweep.size * replication_work(sweep))
    )


def fewest_replications(sweep: Sweep) -> int:
    """For one point of a search: 16, 64 or 256, which are widths of the engine's blocks.

    A rare loss matters down to a chance of about sqrt(arms / N), the worst case's share of the
    horizon, and should show a dozen times. So with very many arms, where a replication is dear,
    few are needed. Ten milliseconds' worth is always affordable.
    """
    needed = 12 * np.sqrt(sweep.schedule.horizon / sweep.bandit.arms)
    return int(4 ** np.clip(round(np.log2(max(needed, 1e7 / replication_work(sweep))) / 2), 2, 4))
