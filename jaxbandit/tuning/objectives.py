"""What `tune` minimises: a worst case over a set, or the mean over a bandit's grid."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.bandit import Bandit, of_family
from jaxbandit.model.parameter_set import ParameterSet, check_set
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep, following
from jaxbandit.risk.coverage import Coverage
from jaxbandit.risk.evaluate import evaluate, exact_is_quicker
from jaxbandit.risk.worst_case import Search, default_replications
from jaxbandit.simulation.simulate import checked_replications
from jaxbandit.utils import checks

# A descent's cost in runs of the policy, as a multiple of one measurement's; and in exact passes.
_SIMULATED_COST, _EXACT_PASSES = 20, 100


class Measure(NamedTuple):
    regret: float
    regret_se: float
    at: Bandit


class Goal(abc.ABC):
    """`settings` holds the horizon and batch size, as keywords."""

    def __init__(
        self,
        policy: Policy,
        sample: Bandit,
        horizon: int,
        batch_size: Any,
        replications: int | None,
        seed: int,
    ) -> None:
        schedule = Schedule.of(horizon, batch_size)
        self.family, self.sd = sample.family, sample.sd
        self.horizon, self.seed = schedule.horizon, seed
        self.settings: dict[str, Any] = {"horizon": self.horizon, "batch_size": batch_size}
        self._policy, self._bound = policy, Sweep(policy, sample, schedule).bound(0, 0)
        self._replications = checked_replications(replications, default_replications(self._bound))

    def prefers_exact(self) -> bool:
        runs = _SIMULATED_COST * self._replications
        return not following(self._policy) and exact_is_quicker(
            self._bound, _EXACT_PASSES, 10 * runs
        )

    def step_replications(self, tracked: Bandit) -> int:
        return 512 * max(1, round(self._replications / 8 / len(tracked.points) / 512))

    def afresh(self, policy: Policy, measured: Measure) -> Measure:
        """The winner of a comparison looks too good on the replications that chose it."""
        return self._mean(policy, measured.at, exactly=False, seed=self.seed)

    @abc.abstractmethod
    def measure(self, policy: Policy, exactly: bool) -> Measure:
        """The goal in whole sizes. By simulation, every policy gets the same noise."""

    @abc.abstractmethod
    def tracked(self, policy: Policy, exactly: bool, earlier: Bandit | None) -> Bandit:
        """The means at which the descent follows the regret."""

    @abc.abstractmethod
    def summary(self, regret: Array, done: Array, exactly: bool) -> tuple[Array, Array]:
        """From the tracked regrets: a smooth logarithm of the goal, and the goal."""

    def has_moved(self, policy: Policy, tracked: Bandit, measured: Measure, exactly: bool) -> bool:
        return False

    def _mean(self, policy: Policy, bandit: Bandit, exactly: bool, seed: int) -> Measure:
        regret, error = self._regrets(policy, bandit, exactly, seed)
        # Points share their noise, so the mean of their errors is an upper bound.
        return Measure(float(regret.mean()), float(error.mean()), bandit)

    def _regrets(
        self, policy: Policy, bandit: Bandit, exactly: bool, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        replications = max(self._replications // len(bandit.points), min(self._replications, 1000))
        method = "exact" if exactly else "simulate"
        result = evaluate(
            policy, bandit, method=method, replications=replications, seed=seed, **self.settings
        )
        return result.regret.values, result.regret_se.values

    @property
    def _comparison_seed(self) -> int:
        return self.seed ^ 2**62


class MeanGoal(Goal):
    def __init__(self, policy: Policy, bandit: Bandit, *rest: Any) -> None:
        super().__init__(policy, bandit, *rest)
        self._bandit = bandit

    def measure(self, policy: Policy, exactly: bool) -> Measure:
        return self._mean(policy, self._bandit, exactly, self._comparison_seed)

    def tracked(self, policy: Policy, exactly: bool, earlier: Bandit | None) -> Bandit:
        return self._bandit

    def summary(self, regret: Array, done: Array, exactly: bool) -> tuple[Array, Array]:
        return jnp.log(regret.mean() + 1e-30), regret.mean()


class WorstGoal(Goal):
    def __init__(self, policy: Policy, over: ParameterSet, horizon: int, *rest: Any) -> None:
        check_set(over)
        coverage = Coverage(over, policy, checks.whole("horizon", horizon))
        super().__init__(policy, coverage.bandit(coverage.lattice(3, 1)), horizon, *rest)
        self._over = over

    def measure(self, policy: Policy, exactly: bool) -> Measure:
        search = self._search(policy)
        worst = search.exactly() if exactly else search.by_simulation()
        return Measure(worst.regret, worst.regret_se, of_family(self.family, worst.means, self.sd))

    def tracked(self, policy: Policy, exactly: bool, earlier: Bandit | None) -> Bandit:
        means = self._search(policy).ridge(exactly).points
        if earlier is not None:
            means = np.unique(np.r_[earlier.points, means], axis=0)
        return of_family(self.family, means, self.sd)

    def summary(self, regret: Array, done: Array, exactly: bool) -> tuple[Array, Array]:
        # Peaks within about this share of the highest count with it. Noise sets a floor.
        softness = 0.03 * (0.02 if exactly else 0.5) ** done
        logs = jnp.log(jnp.maximum(regret, 1e-30))
        return softness * jax.nn.logsumexp(logs / softness), regret.max()

    def has_moved(self, policy: Policy, tracked: Bandit, measured: Measure, exactly: bool) -> bool:
        regret, error = self._regrets(policy, tracked, exactly, self._comparison_seed)
        noise = np.hypot(error[regret.argmax()], measured.regret_se)
        return bool(measured.regret > regret.max() * (1.003 if exactly else 1.02) + 3 * noise)

    def _search(self, policy: Policy) -> Search:
        count, seed = self._replications, self._comparison_seed
        return Search(policy, self._over, replications=count, seed=seed, **self.settings)
