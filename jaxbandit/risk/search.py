"""The search over a parameter set: a coarse lattice, then finer stencils around its peaks."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from jaxbandit.bandits import Bandit, ParameterSet
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep
from jaxbandit.risk import effort
from jaxbandit.risk.coverage import Coverage
from jaxbandit.risk.evaluator import Estimate, Evaluator, Result, Simulation, with_evaluator
from jaxbandit.utils import checks, placement
from jaxbandit.utils.progress import progress_bar

# The search's draws, so that the final estimate does not reuse its luck.
_SEARCH_SALT = 2**63
# Mirror images of a bandit differ by rounding, which is under this share of the regret.
_ROUNDING = 2e-4


class Peak(NamedTuple):
    """The worst bandit found, and an unbiased estimate of the regret there."""

    bandit: Bandit
    regret: float
    regret_se: float


class SearchProblem:
    """A policy on a parameter set, checked and bound once for all searches of it."""

    def __init__(self, policy: Policy, over: ParameterSet, schedule: Schedule) -> None:
        self.coverage = Coverage(over, policy, schedule.horizon)
        # On a whole lattice, so that knowledge which follows the means is checked everywhere.
        lattice = self.coverage.lattice(effort.SIMULATED.levels, effort.SIMULATED.gaps_per_octave)
        self.sweep = Sweep(policy, self.coverage.bandit(lattice), schedule)

    def simulation(self, replications: int | None, seed: int) -> Simulation:
        default = effort.default_replications(self.sweep)
        return Simulation.of(checks.replications(replications, default), checks.seed(seed))

    def searched(
        self, task: Callable[["Search"], Result], method: str, simulation: Simulation
    ) -> Result:
        def search(evaluator: Evaluator) -> Result:
            with placement.planning(evaluator.replications and work(evaluator)):
                return task(Search(self, evaluator))

        def work(evaluator: Evaluator) -> float:
            return evaluator.search_work(self.sweep)

        return with_evaluator(search, method, simulation, work)


class Search:
    """One evaluator's search of a problem. Positions are those of `Coverage`."""

    def __init__(self, problem: SearchProblem, evaluator: Evaluator) -> None:
        self.coverage, self.sweep, self.evaluator = problem.coverage, problem.sweep, evaluator
        self._effort = effort.BY_METHOD[evaluator.method]
        self._survey = functools.cache(self._surveyed)

    def peak(self) -> Peak:
        passes = self.evaluator.search_passes(self.sweep)
        with progress_bar("searching", passes) as meter:
            with meter.part():
                lattice, regret = self._survey(1)
            with meter.part(0.8 * (passes - 1)):
                peaks, heights = self._climb(lattice, regret)
            # Of mirror images, name the one whose first arm is best.
            best = np.argmax(heights * (1 - _ROUNDING * (peaks[:, 0] > 0)))
            bandit, found = self.coverage.bandit(peaks[best]), Estimate(heights.max(), np.zeros(()))
            with meter.part(0.2 * (passes - 1)):
                confirmed = self.evaluator.confirmed(self.sweep.on(bandit), found)
        return Peak(bandit, *map(float, confirmed))

    def ridge(self) -> Bandit:
        """At each gap of a coarse lattice: the worst means, and those at the middle level."""
        lattice, regret = self._survey(self._effort.ridge_density)
        ridge = [_worst_by_gap(lattice, regret)]
        if self.coverage.has_level:  # Where a good policy's peaks usually lie, unlike a poor one's.
            ridge.append(lattice[0, lattice.shape[1] // 2])
        return self.coverage.bandit(np.concatenate(ridge))

    def along_gaps(self) -> xr.Dataset:
        """The result at the worst means of each gap; by simulation, from new replications."""
        if self._effort.curve_tries_all_levels:
            levels = self.coverage.lattice(self._effort.levels, 1)[:, :, :1]
            tried = levels.repeat(effort.CURVE_GAPS, axis=2)
        else:
            tried = self._near_the_ridge()
        low, high = self.coverage.limits[:, 1]
        tried[..., 2] = np.linspace(low, high, effort.CURVE_GAPS)
        with progress_bar("searching") as meter:
            with meter.part(0.4):
                distinct, places = np.unique(tried.reshape(-1, 3), axis=0, return_inverse=True)
                # Whole blocks, so that the search's compiled program serves here too.
                distinct = np.resize(distinct, (-(-len(distinct) // 16) * 16, 3))
                regret = self._regret(distinct, self._effort.coarse_share)
                positions = _worst_by_gap(tried, regret[places.reshape(tried.shape[:-1])])
            bandit = self.coverage.bandit(positions, {"gap": self.coverage.gaps(positions)})
            with meter.part(0.6):
                return self._with_share(effort.CURVE_SHARE).dataset(self.sweep.on(bandit))

    def _climb(self, lattice: np.ndarray, regret: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a lattice's local peaks: the highest positions found, and their regret."""
        around = sliding_window_view(np.pad(regret, ((0, 0), (1, 1), (1, 1))), (3, 3), axis=(1, 2))
        is_peak = regret >= around.max(axis=(-2, -1))
        peaks, heights = lattice[is_peak], regret[is_peak]
        step = np.array([1 / (self._effort.levels - 1), lattice[0, 0, 1, 2] - lattice[0, 0, 0, 2]])
        levels, gaps = self._effort.stencil
        sizes = np.array([levels if self.coverage.has_level else 1, gaps])
        offsets = np.indices(sizes.tolist()).reshape(2, -1).T - sizes // 2
        with progress_bar("searching", len(self._effort.rounds)) as meter:
            for most, share, shrink in self._effort.rounds:
                step, kept = step / shrink, math.ceil(most * self.coverage.distinct_share)
                # Always the same number, so that searches share their compilations.
                highest = np.resize(peaks[np.argsort(-heights)[:kept]], (kept, 3))
                tried = highest[:, None].repeat(len(offsets), axis=1)
                tried[..., 1:] = (tried[..., 1:] + offsets * step).clip(*self.coverage.limits)
                with meter.part():
                    regret = self._regret(tried, share)
                peaks, heights = tried[np.arange(kept), regret.argmax(axis=1)], regret.max(axis=1)
        return peaks, heights

    def _near_the_ridge(self) -> np.ndarray:
        """For each gap of a curve: the worst positions at the coarse gaps on either side of it.

        Each comes with a slightly higher and a slightly lower level.
        """
        coarse = _worst_by_gap(*self._survey(1))
        between = np.linspace(0, len(coarse) - 1, effort.CURVE_GAPS)
        sides = coarse[np.stack([np.floor(between), np.ceil(between)]).astype(int)]
        # Under half a level apart, so that they fill the space between the lattice's levels.
        shifts = np.array([-0.4, 0, 0.4] if self.coverage.has_level else [0])
        nearby = sides + np.outer(shifts / (self._effort.levels - 1), [0, 1, 0])[:, None, None]
        nearby[..., 1] = nearby[..., 1].clip(0, 1)
        return nearby

    def _surveyed(self, density: int) -> tuple[np.ndarray, np.ndarray]:
        """A lattice of positions, with `density` times the usual gaps, and the regret there."""
        lattice = self.coverage.lattice(self._effort.levels, density * self._effort.gaps_per_octave)
        return lattice, self._regret(lattice, self._effort.coarse_share)

    def _regret(self, positions: np.ndarray, share: float) -> np.ndarray:
        sweep = self.sweep.on(self.coverage.bandit(positions))
        share = max(share, effort.free_share(sweep, self.evaluator.replications))
        return self._with_share(share).adjusted(salt=_SEARCH_SALT).estimate(sweep).regret

    def _with_share(self, share: float) -> Evaluator:
        wanted = round(share * self.evaluator.replications)
        return self.evaluator.adjusted(max(effort.fewest_replications(self.sweep), wanted))


def _worst_by_gap(positions: np.ndarray, regret: np.ndarray) -> np.ndarray:
    """From positions [..., gaps, 3], the one with the most regret at each gap."""
    gaps = regret.shape[-1]
    return positions.reshape(-1, gaps, 3)[regret.reshape(-1, gaps).argmax(axis=0), np.arange(gaps)]
