"""What `tune` minimises: a worst case over a set, or the mean over a bandit's grid."""

import abc
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.bandits import Bandit, ParameterSet
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep
from jaxbandit.risk.evaluator import Estimate, Evaluator
from jaxbandit.risk.search import Peak, Search, SearchProblem

# The draws on which policies are compared, so that the final estimate does not reuse their luck.
_COMPARISON_SALT = 2**62
# A large grid's points get at least these, since a shared path of noise does not average out.
_FEWEST_PER_POINT = 1000
# At first, peaks within this share of the highest count with it, so that none is a surprise.
_FIRST_SOFTNESS = 0.03


class _Precision(NamedTuple):
    """Shares of the regret that an evaluator can tell apart.

    Attributes:
        softness: What the soft maximum sharpens to.
        excess: A worst case that tops the tracked means by more than this has left them.
    """

    softness: float
    excess: float


# By simulation, both are about the noise of one step of the descent.
_PRECISION = {"exact": _Precision(6e-4, 0.003), "simulate": _Precision(0.015, 0.02)}


class Objective(abc.ABC):
    """The number to minimise, as one evaluator finds it. Sizes are whole."""

    def __init__(self, schedule: Schedule, evaluator: Evaluator) -> None:
        self.schedule, self.evaluator = schedule, evaluator
        self._comparing = evaluator.adjusted(salt=_COMPARISON_SALT)

    @abc.abstractmethod
    def measure(self, policy: Policy) -> Peak:
        """The objective, and the bandit that it is taken on. Every policy gets the same noise."""

    @abc.abstractmethod
    def tracked(self, policy: Policy, earlier: Bandit | None) -> Bandit:
        """The means at which the descent follows the regret."""

    @abc.abstractmethod
    def summary(self, regret: Array, done: Array) -> tuple[Array, Array]:
        """From the tracked regrets: a smooth logarithm of the objective, and the objective."""

    @abc.abstractmethod
    def _sweep(self, policy: Policy, bandit: Bandit) -> Sweep: ...

    def has_moved(self, policy: Policy, tracked: Bandit, measured: Peak) -> bool:
        """Whether the worst means now lie away from the tracked ones."""
        return False

    def confirmed(self, policy: Policy, measured: Peak) -> Peak:
        """Measure the winner again: it looks too good on the replications that chose it."""
        bandit, found = measured.bandit, Estimate(*map(np.array, measured[1:]))
        evaluator = _spread_over(bandit, self.evaluator)
        return _mean(bandit, evaluator.confirmed(self._sweep(policy, bandit), found))

    def _compared(self, policy: Policy, bandit: Bandit) -> Estimate:
        return _spread_over(bandit, self._comparing).estimate(self._sweep(policy, bandit))


class MeanRegret(Objective):
    def __init__(self, start: Sweep, evaluator: Evaluator) -> None:
        super().__init__(start.schedule, evaluator)
        self._start = start

    def measure(self, policy: Policy) -> Peak:
        return _mean(self._start.bandit, self._compared(policy, self._start.bandit))

    def tracked(self, policy: Policy, earlier: Bandit | None) -> Bandit:
        return self._start.bandit

    def summary(self, regret: Array, done: Array) -> tuple[Array, Array]:
        return jnp.log(regret.mean() + 1e-30), regret.mean()

    def _sweep(self, policy: Policy, bandit: Bandit) -> Sweep:
        is_start = policy is self._start.policies[0]
        return self._start if is_start else Sweep(policy, bandit, self.schedule)


class WorstRegret(Objective):
    def __init__(self, start: SearchProblem, evaluator: Evaluator) -> None:
        super().__init__(start.sweep.schedule, evaluator)
        self._start, self._precision = start, _PRECISION[evaluator.method]
        # A policy is measured, tracked and checked in turn, all from one search.
        self._search = functools.lru_cache(2)(self._new_search)

    def measure(self, policy: Policy) -> Peak:
        return self._search(policy).peak()

    def tracked(self, policy: Policy, earlier: Bandit | None) -> Bandit:
        ridge = self._search(policy).ridge()
        if earlier is None:
            return ridge
        return ridge.with_means(np.unique(np.r_[earlier.points, ridge.points], axis=0))

    def summary(self, regret: Array, done: Array) -> tuple[Array, Array]:
        softness = _FIRST_SOFTNESS * (self._precision.softness / _FIRST_SOFTNESS) ** done
        logs = jnp.log(jnp.maximum(regret, 1e-30))
        return softness * jax.nn.logsumexp(logs / softness), regret.max()

    def has_moved(self, policy: Policy, tracked: Bandit, measured: Peak) -> bool:
        regret, error = self._compared(policy, tracked)
        noise = np.hypot(error[regret.argmax()], measured.regret_se)
        return bool(measured.regret > regret.max() * (1 + self._precision.excess) + 3 * noise)

    def _sweep(self, policy: Policy, bandit: Bandit) -> Sweep:
        return self._search(policy).sweep.on(bandit)

    def _new_search(self, policy: Policy) -> Search:
        problem, over = self._start, self._start.coverage.over
        if policy is not problem.sweep.policies[0]:
            problem = SearchProblem(policy, over, self.schedule)
        return Search(problem, self._comparing)


def objective_for(
    policy: Policy, over: ParameterSet | Bandit, schedule: Schedule
) -> tuple[Sweep, Callable[[Evaluator], Objective]]:
    """The policy on a sample of what it is tuned for, and the objective for any evaluator."""
    if isinstance(over, Bandit):
        sweep = Sweep(policy, over, schedule)
        return sweep, functools.partial(MeanRegret, sweep)
    problem = SearchProblem(policy, over, schedule)
    return problem.sweep, functools.partial(WorstRegret, problem)


def _spread_over(bandit: Bandit, evaluator: Evaluator) -> Evaluator:
    total = evaluator.replications
    return evaluator.adjusted(max(total // len(bandit.points), min(total, _FEWEST_PER_POINT)))


def _mean(bandit: Bandit, estimate: Estimate) -> Peak:
    # Points share their noise, so the mean of their errors is an upper bound.
    return Peak(bandit, float(estimate.regret.mean()), float(estimate.regret_se.mean()))
