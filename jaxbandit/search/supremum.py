"""`worst_case`: the largest regret over a parameter set, and where it lies."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxbandit.core import checks
from jaxbandit.core.bandits import Bandit
from jaxbandit.core.grid import Grid, check_single, following
from jaxbandit.core.policy import Policy
from jaxbandit.core.schedule import Schedule
from jaxbandit.core.sets import ParameterSet, check_set, regret_unit
from jaxbandit.core.setup import Setup
from jaxbandit.engine.simulation import checked_replications, simulate
from jaxbandit.recursion.evaluators import recursion_for
from jaxbandit.recursion.exact_regret import checked_worse_arm, exact
from jaxbandit.search.coverage import Coverage
from jaxbandit.search.methods import by_method, exact_is_quicker

#: The regret at each point of a bandit, given a share of the replications to spend on it.
Judge = Callable[[Bandit, float], np.ndarray]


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


class _Effort(NamedTuple):
    """A coarse lattice, then rounds of (peaks kept, share of replications) on finer stencils."""

    levels: int
    gaps_per_octave: int
    coarse_share: float
    stencil: tuple[int, int]
    rounds: tuple[tuple[int, float], ...]


_EXACT = _Effort(33, 6, 0, (5, 7), ((12, 0), (8, 0), (4, 0)))
_SIMULATED = _Effort(13, 3, 1 / 250, (3, 5), ((8, 1 / 150), (4, 1 / 50), (2, 1 / 20)))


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
    search = Search(policy, over, horizon, batch_size, replications, seed)
    return by_method(method, search.prefers_exact, search.exactly, search.by_simulation)


def default_replications(setup: Setup) -> int:
    return int(np.clip(round(8e8 / _work(setup), -3), 16 * _fewest_replications(setup), 2e6))


def _fewest_replications(setup: Setup) -> int:
    """For one point of a search: 16, 64 or 256, which are widths of the engine's blocks.

    A rare loss matters down to a chance of about sqrt(arms / N), the worst case's share of the
    horizon. So with very many arms, where a replication is dear, few are needed.
    """
    needed = 12 * np.sqrt(setup.problem.horizon / setup.problem.arms)
    return int(4 ** np.clip(round(np.log2(max(needed, 1e7 / _work(setup))) / 2), 2, 4))


def _work(setup: Setup) -> int:
    return int(setup.problem.schedule.steps) * setup.problem.arms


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
        self._setup = Grid(policy, lattice, schedule).setup(0, 0)
        self.replications = checked_replications(replications, default_replications(self._setup))

    def prefers_exact(self) -> bool:
        passes = 1 if self.coverage.over.family == "bernoulli" else 1 + len(_EXACT.rounds)
        return not following(self._policy) and exact_is_quicker(
            self._setup, passes, simulated_runs=5 * self.replications
        )

    def exactly(self) -> WorstCase:
        bandit, regret = self._peak(self._exact_judge(), _EXACT)
        return WorstCase(regret, 0.0, regret / self._unit, 0.0, bandit.means, "exact", 0)

    def by_simulation(self) -> WorstCase:
        return self.estimate(self._peak(self._simulate, _SIMULATED)[0], self._seed)

    def estimate(self, bandit: Bandit, seed: int) -> WorstCase:
        result = simulate(
            self._policy, bandit, replications=self.replications, seed=seed, **self._settings
        )
        regret, error = float(result.regret), float(result.regret_se)
        scaled = regret / self._unit, error / self._unit
        return WorstCase(regret, error, *scaled, bandit.means, "simulate", self.replications)

    def ridge(self, exactly: bool) -> Bandit:
        """At each gap of the coarse lattice: the worst means, and those at the middle level."""
        effort, judge = (_EXACT, self._exact_judge()) if exactly else (_SIMULATED, self._simulate)
        lattice = self.coverage.lattice(
            effort.levels, effort.gaps_per_octave * (2 if exactly else 1)
        )
        lattice = lattice.reshape(-1, *lattice.shape[2:])
        regret = judge(self.coverage.bandit(lattice), effort.coarse_share)
        ridge = [lattice[regret.argmax(axis=0), np.arange(lattice.shape[1])]]
        if self.coverage.has_level:  # Where a good policy's peaks usually lie, unlike a poor one's.
            ridge.append(lattice[effort.levels // 2])
        return self.coverage.bandit(np.concatenate(ridge))

    def _exact_judge(self) -> Judge:
        if following(self._policy):
            return lambda bandit, _: exact(self._policy, bandit, **self._settings).regret.values
        recursion = recursion_for(self._setup)

        def judge(bandit: Bandit, _: float) -> np.ndarray:
            share = checked_worse_arm(recursion, bandit.points)[0].reshape(bandit.means.shape[:-1])
            return share * np.ptp(bandit.means, axis=-1) * self._settings["horizon"]

        return judge

    def _simulate(self, bandit: Bandit, share: float) -> np.ndarray:
        replications = max(_fewest_replications(self._setup), round(share * self.replications))
        seed = self._seed ^ 2**63  # The final estimate must not reuse the search's luck.
        result = simulate(
            self._policy, bandit, replications=replications, seed=seed, **self._settings
        )
        return result.regret.values

    def _peak(self, judge: Judge, effort: _Effort) -> tuple[Bandit, float]:
        coverage = self.coverage
        lattice = coverage.lattice(effort.levels, effort.gaps_per_octave)
        regret = judge(coverage.bandit(lattice), effort.coarse_share)
        around = sliding_window_view(np.pad(regret, ((0, 0), (1, 1), (1, 1))), (3, 3), axis=(1, 2))
        is_peak = regret >= around.max(axis=(-2, -1))
        peaks, heights = lattice[is_peak], regret[is_peak]

        sizes = np.array([effort.stencil[0] if coverage.has_level else 1, effort.stencil[1]])
        offsets = np.indices(sizes.tolist()).reshape(2, -1).T - sizes // 2
        step = np.array([1 / (effort.levels - 1), lattice[0, 0, 1, 2] - lattice[0, 0, 0, 2]])
        for kept, share in effort.rounds:
            step = step / (sizes // 2 + 1)
            # Always the same number, so that one compilation serves every policy's search.
            stencils = np.resize(peaks[np.argsort(-heights)[:kept]], (kept, 3))[:, None].repeat(
                len(offsets), 1
            )
            stencils[..., 1:] = (stencils[..., 1:] + offsets * step).clip(*coverage.limits)
            regret = judge(coverage.bandit(stencils), share)
            peaks, heights = stencils[np.arange(kept), regret.argmax(axis=1)], regret.max(axis=1)
        # Of mirror images that differ by rounding, name the one whose first arm is best.
        best = np.argmax(heights * (1 - 2e-4 * (peaks[:, 0] > 0)))
        return coverage.bandit(peaks[best]), float(heights.max())
