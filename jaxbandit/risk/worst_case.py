"""`worst_case`: the largest regret over a parameter set, and where it lies."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from jaxbandit.model.bandit import Bandit
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.parameter_set import ParameterSet, check_set, regret_unit
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep, check_single, following
from jaxbandit.recursion.exact import checked_worse_arm, exact
from jaxbandit.recursion.recursions import Recursion, recursion_for
from jaxbandit.risk.coverage import Coverage
from jaxbandit.risk.evaluate import by_method, exact_is_quicker, run_work
from jaxbandit.simulation.simulate import checked_replications, simulate
from jaxbandit.utils import checks
from jaxbandit.utils.progress import progress_bar

_CURVE_GAPS, _CURVE_SHARE = 48, 1 / 25


@dataclasses.dataclass(frozen=True, eq=False)
class WorstCase:
    """`method` is "exact" or "simulate"; `replications` is zero for the first."""

    regret: float
    regret_se: float
    scaled_regret: float
    scaled_regret_se: float
    means: np.ndarray
    method: str
    replications: int


class _Round(NamedTuple):
    """A stencil around each of the highest `peaks`, with steps in level and gap cut by `shrink`."""

    peaks: int
    share: float
    shrink: tuple[float, float]


class _Effort(NamedTuple):
    """A coarse lattice, then rounds on finer stencils. Shares are of the replications."""

    levels: int
    gaps_per_octave: int
    coarse_share: float
    stencil: tuple[int, int]
    rounds: tuple[_Round, ...]


_EXACT = _Effort(33, 6, 0, (5, 7), tuple(_Round(peaks, 0, (3, 4)) for peaks in (12, 8, 4)))
# The stencils stay wide, so that later rounds can undo what noise chose in earlier ones.
_NOISY_ROUNDS = (
    _Round(8, 1 / 150, (1, 2)),
    _Round(3, 1 / 40, (1.5, 1.4)),
    _Round(1, 1 / 9, (1.5, 1.4)),
)
_SIMULATED = _Effort(13, 3, 1 / 250, (3, 5), _NOISY_ROUNDS)


def worst_case(
    policy: Policy,
    over: ParameterSet,
    *,
    horizon: int,
    batch_size: Any = 1,
    method: str = "auto",
    replications: int | None = None,
    seed: int = 0,
) -> WorstCase:
    """Search the set from coarse to fine, following several peaks.

    By simulation, the figure comes from `replications` new ones at the means found, because the
    largest of many noisy estimates is too high. The search costs a few times as much again. By
    default there are as many as take a second or so.

    With more than two arms the search covers one best arm with all, half or one of the others a
    gap below it, and the rest as low as the set allows.
    """
    if isinstance(policy, Mapping):
        raise TypeError("worst_case takes one policy; risk_curve compares a dict of them")
    search = Search(policy, over, horizon, batch_size, replications, seed)
    with progress_bar("searching"):
        return by_method(method, search.prefers_exact, search.exactly, search.by_simulation)


def default_replications(bound: BoundPolicy) -> int:
    return int(np.clip(round(8e8 / run_work(bound), -3), 16 * _fewest_replications(bound), 2e6))


def _fewest_replications(bound: BoundPolicy) -> int:
    """For one point of a search: 16, 64 or 256, which are widths of the engine's blocks.

    A rare loss matters down to a chance of about sqrt(arms / N), the worst case's share of the
    horizon. So with very many arms, where a replication is dear, few are needed.
    """
    needed = 12 * np.sqrt(bound.problem.horizon / bound.problem.arms)
    return int(4 ** np.clip(round(np.log2(max(needed, 1e7 / run_work(bound))) / 2), 2, 4))


class Search:
    """The search for one policy's worst case, by either evaluator."""

    def __init__(
        self,
        policy: Policy,
        over: ParameterSet,
        horizon: int,
        batch_size: Any,
        replications: int | None,
        seed: int,
    ) -> None:
        check_single(policy, "worst_case")
        check_set(over)
        schedule = Schedule.of(horizon, batch_size)
        self._policy, self._seed = policy, checks.seed(seed)
        self._settings: dict[str, Any] = {"horizon": schedule.horizon, "batch_size": batch_size}
        self._unit = regret_unit(over.sd, schedule.horizon)
        self.coverage = Coverage(over, policy, schedule.horizon)
        # On the whole lattice, so that knowledge which follows the means is checked everywhere.
        lattice = self.coverage.bandit(self.coverage.lattice(*_SIMULATED[:2]))
        self._bound = Sweep(policy, lattice, schedule).bound(0, 0)
        self.replications = checked_replications(replications, default_replications(self._bound))
        self._surveys: dict[tuple[bool, int], tuple[np.ndarray, np.ndarray]] = {}

    def prefers_exact(self) -> bool:
        passes = 1 if self.coverage.over.family == "bernoulli" else 1 + len(_EXACT.rounds)
        return not following(self._policy) and exact_is_quicker(
            self._bound, passes, simulated_runs=5 * self.replications
        )

    def exactly(self) -> WorstCase:
        bandit, regret = self._peak(exactly=True)
        return WorstCase(regret, 0.0, regret / self._unit, 0.0, bandit.means, "exact", 0)

    def by_simulation(self) -> WorstCase:
        bandit, _ = self._peak(exactly=False)
        result = self._simulate(bandit, self.replications, self._seed)
        regret, error = float(result.regret), float(result.regret_se)
        scaled = regret / self._unit, error / self._unit
        return WorstCase(regret, error, *scaled, bandit.means, "simulate", self.replications)

    def ridge(self, exactly: bool) -> Bandit:
        """At each gap of a coarse lattice: the worst means, and those at the middle level."""
        lattice, regret = self._survey(exactly, 2 if exactly else 1)
        ridge = [_worst_by_gap(lattice, regret)]
        if self.coverage.has_level:  # Where a good policy's peaks usually lie, unlike a poor one's.
            ridge.append(lattice[0, lattice.shape[1] // 2])
        return self.coverage.bandit(np.concatenate(ridge))

    def along_gaps(self, exactly: bool) -> xr.Dataset:
        """The result at the worst means of each gap; by simulation, from new replications."""
        if exactly:
            tried = self.coverage.lattice(_EXACT.levels, 1)[:, :, :1].repeat(_CURVE_GAPS, axis=2)
        else:
            tried = self._near_the_ridge()
        low, high = self.coverage.limits[:, 1]
        tried[..., 2] = np.linspace(low, high, _CURVE_GAPS)
        positions = _worst_by_gap(tried, self._judge(tried, exactly, _SIMULATED.coarse_share))
        bandit = self.coverage.bandit(positions)
        bandit.axes = {"gap": self.coverage.gaps(positions)}
        if exactly:
            return exact(self._policy, bandit, **self._settings)
        return self._simulate(bandit, self._share(_CURVE_SHARE), self._seed)

    def _near_the_ridge(self) -> np.ndarray:
        """By a curve's gaps: the worst at the coarse gaps on either side, and levels nearby."""
        coarse = _worst_by_gap(*self._survey(exactly=False, density=1))
        between = np.linspace(0, len(coarse) - 1, _CURVE_GAPS)
        sides = coarse[np.stack([np.floor(between), np.ceil(between)]).astype(int)]
        shifts = np.array([-0.4, 0, 0.4] if self.coverage.has_level else [0])
        nearby = sides + np.outer(shifts / (_SIMULATED.levels - 1), [0, 1, 0])[:, None, None]
        nearby[..., 1] = nearby[..., 1].clip(0, 1)
        return nearby

    def _survey(self, exactly: bool, density: int) -> tuple[np.ndarray, np.ndarray]:
        """A lattice of positions, with `density` times the usual gaps, and the regret there."""
        effort, key = _EXACT if exactly else _SIMULATED, (exactly, density)
        if key not in self._surveys:
            lattice = self.coverage.lattice(effort.levels, density * effort.gaps_per_octave)
            self._surveys[key] = lattice, self._judge(lattice, exactly, effort.coarse_share)
        return self._surveys[key]

    def _peak(self, exactly: bool) -> tuple[Bandit, float]:
        coverage, effort = self.coverage, _EXACT if exactly else _SIMULATED
        lattice, regret = self._survey(exactly, 1)
        around = sliding_window_view(np.pad(regret, ((0, 0), (1, 1), (1, 1))), (3, 3), axis=(1, 2))
        is_peak = regret >= around.max(axis=(-2, -1))
        peaks, heights = lattice[is_peak], regret[is_peak]

        sizes = np.array([effort.stencil[0] if coverage.has_level else 1, effort.stencil[1]])
        offsets = np.indices(sizes.tolist()).reshape(2, -1).T - sizes // 2
        step = np.array([1 / (effort.levels - 1), lattice[0, 0, 1, 2] - lattice[0, 0, 0, 2]])
        for kept, share, shrink in effort.rounds:
            step = step / shrink
            # Always the same number, so that one compilation serves every policy's search.
            highest = np.resize(peaks[np.argsort(-heights)[:kept]], (kept, 3))
            stencils = highest[:, None].repeat(len(offsets), axis=1)
            stencils[..., 1:] = (stencils[..., 1:] + offsets * step).clip(*coverage.limits)
            regret = self._judge(stencils, exactly, share)
            peaks, heights = stencils[np.arange(kept), regret.argmax(axis=1)], regret.max(axis=1)
        # Of mirror images that differ by rounding, name the one whose first arm is best.
        best = np.argmax(heights * (1 - 2e-4 * (peaks[:, 0] > 0)))
        return coverage.bandit(peaks[best]), float(heights.max())

    def _judge(self, positions: np.ndarray, exactly: bool, share: float) -> np.ndarray:
        """The regret at these positions; by simulation, from this share of the replications."""
        bandit = self.coverage.bandit(positions)
        if not exactly:
            # The final estimate must not reuse the search's luck.
            return self._simulate(bandit, self._share(share), self._seed ^ 2**63).regret.values
        if following(self._policy):
            return exact(self._policy, bandit, **self._settings).regret.values
        worse = checked_worse_arm(self._recursion, bandit.points)[0].reshape(positions.shape[:-1])
        return worse * np.ptp(bandit.means, axis=-1) * self._settings["horizon"]

    @functools.cached_property
    def _recursion(self) -> Recursion:
        return recursion_for(self._bound)

    def _share(self, share: float) -> int:
        return max(_fewest_replications(self._bound), round(share * self.replications))

    def _simulate(self, bandit: Bandit, count: int, seed: int) -> xr.Dataset:
        return simulate(self._policy, bandit, replications=count, seed=seed, **self._settings)


def _worst_by_gap(positions: np.ndarray, regret: np.ndarray) -> np.ndarray:
    """From positions [..., gaps, 3], the one with the most regret at each gap."""
    gaps = regret.shape[-1]
    return positions.reshape(-1, gaps, 3)[regret.reshape(-1, gaps).argmax(axis=0), np.arange(gaps)]
