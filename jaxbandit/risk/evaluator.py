"""The two ways to a policy's regret behind one interface, and the choice between them."""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self, TypeVar

import numpy as np
import xarray as xr
from jax import Array
from jaxtyping import PRNGKeyArray

from jaxbandit.bandits import Bandit
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep
from jaxbandit.recursion import exact
from jaxbandit.recursion.recursions import NotExactError, Recursion, recursion_for
from jaxbandit.risk import traced
from jaxbandit.simulation import simulate
from jaxbandit.simulation.inputs import step_effort
from jaxbandit.simulation.request import Request
from jaxbandit.utils import checks

METHODS = ("auto", "exact", "simulate")

# An answer with no noise is worth about five seconds' wait.
_PATIENCE = 5e9

Result = TypeVar("Result")


class Estimate(NamedTuple):
    """One policy's regret and its standard error, in the shape of a sweep."""

    regret: np.ndarray
    regret_se: np.ndarray


class Evaluator(abc.ABC):
    """Finds regret. Searches and tuning run on either kind, and take checked arguments.

    Work is counted in units of about a nanosecond of one core.
    """

    method: ClassVar[str]
    #: At each point; zero where there are none.
    replications: int

    @abc.abstractmethod
    def estimate(self, sweep: Sweep) -> Estimate:
        """The regret of a sweep's only policy."""

    @abc.abstractmethod
    def dataset(self, sweep: Sweep) -> xr.Dataset:
        """The labelled result, as users get it."""

    @abc.abstractmethod
    def traced_regret(
        self,
        policy: Policy,
        bandit: Bandit,
        schedule: Schedule,
        key: PRNGKeyArray | None,
        smoothing: float,
    ) -> Array:
        """The regret as a pure function of the policy, which JAX can differentiate."""

    @abc.abstractmethod
    def work(self, sweep: Sweep) -> float:
        """The work of the whole sweep; infinite if this evaluator does not apply."""

    @abc.abstractmethod
    def search_work(self, sweep: Sweep) -> float:
        """The work of a search for the worst case of the sweep's policy."""

    @abc.abstractmethod
    def search_passes(self, sweep: Sweep) -> int:
        """That work, as a multiple of the work on its coarse lattice."""

    def adjusted(self, replications: int | None = None, salt: int = 0) -> Self:
        """With other replications, and for each `salt` with other draws."""
        return self

    def confirmed(self, sweep: Sweep, found: Estimate) -> Estimate:
        """An estimate that has won a comparison, without the luck that may have helped it."""
        return found


class Exact(Evaluator):
    """By recursion, for two arms."""

    method, replications = "exact", 0

    def __init__(self) -> None:
        self._latest: tuple[BoundPolicy, Recursion] | None = None

    def estimate(self, sweep: Sweep) -> Estimate:
        regret = np.reshape(exact.expectations(sweep, self._recursion).regret, sweep.shape)
        return Estimate(regret, np.zeros_like(regret))

    def dataset(self, sweep: Sweep) -> xr.Dataset:
        return exact.dataset(sweep, self._recursion)

    def traced_regret(
        self,
        policy: Policy,
        bandit: Bandit,
        schedule: Schedule,
        key: PRNGKeyArray | None,
        smoothing: float,
    ) -> Array:
        return traced.by_recursion(policy, bandit, schedule, smoothing)

    def work(self, sweep: Sweep) -> float:
        try:
            vetted = exact.vetted(sweep, self._recursion)
        except NotExactError:
            return math.inf
        return sum(recursion.work * passes for recursion, passes in vetted)

    def search_work(self, sweep: Sweep) -> float:
        # Knowledge that follows the means would need a pass for every point tried.
        if exact.passes(sweep, 0) > 1 or math.isinf(work := self.work(sweep)):
            return math.inf
        return work * self.search_passes(sweep)

    def search_passes(self, sweep: Sweep) -> int:
        # The coarse lattice and three finer ones, unless the first pass serves them all.
        return 1 if self._recursion(sweep.bound(0, 0)).is_kept else 4

    def _recursion(self, bound: BoundPolicy) -> Recursion:
        """A search comes back to one policy with new means, and its recursion keeps its work."""
        if self._latest is None or self._latest[0] is not bound:
            self._latest = bound, recursion_for(bound)
        return self._latest[1]


@dataclasses.dataclass(frozen=True)
class Simulation(Evaluator):
    """By Monte Carlo, for any policy and bandit."""

    request: Request

    method = "simulate"

    @classmethod
    def of(cls, replications: int, seed: int) -> "Simulation":
        return cls(Request(replications, seed))

    @property
    def replications(self) -> int:  # type: ignore[override]
        return self.request.first_round

    def estimate(self, sweep: Sweep) -> Estimate:
        regret, error = simulate.regret(sweep, self.request)
        return Estimate(regret.reshape(sweep.shape), error.reshape(sweep.shape))

    def dataset(self, sweep: Sweep) -> xr.Dataset:
        return simulate.dataset(sweep, self.request)

    def traced_regret(
        self,
        policy: Policy,
        bandit: Bandit,
        schedule: Schedule,
        key: PRNGKeyArray | None,
        smoothing: float,
    ) -> Array:
        assert key is not None
        return traced.by_simulation(policy, bandit, schedule, smoothing, key, self.replications)

    def work(self, sweep: Sweep) -> float:
        policies = range(len(sweep.policies))
        return self.replications * sum(
            replication_work(sweep, i) * sweep.own_size(i) for i in policies
        )

    def search_work(self, sweep: Sweep) -> float:
        return replication_work(sweep) * self.replications * self.search_passes(sweep)

    def search_passes(self, sweep: Sweep) -> int:
        # The lattice, each of three rounds of stencils, and the final estimate are about level.
        return 5

    def adjusted(self, replications: int | None = None, salt: int = 0) -> "Simulation":
        return Simulation.of(replications or self.replications, self.request.seed ^ salt)

    def confirmed(self, sweep: Sweep, found: Estimate) -> Estimate:
        return self.estimate(sweep)


def replication_work(sweep: Sweep, index: int = 0) -> int:
    """The work of one replication of a policy: a step of one arm is one unit."""
    bound = sweep.bound(index, 0)
    return int(bound.problem.schedule.steps) * sweep.bandit.arms * step_effort(bound, sweep.bandit)


def with_evaluator(
    task: Callable[[Evaluator], Result],
    method: str,
    simulation: Simulation,
    work: Callable[[Evaluator], float],
) -> Result:
    """Do a task by the method named. "auto" takes `Exact` if it applies and is not much more work.

    Some rules show only in the recursion that it does not fit them. "auto" then simulates.
    """
    checks.one_of("method", method, METHODS)
    for name in simulation.request.outputs_beyond_exact:
        if method == "exact":
            raise NotExactError(f"exact evaluation has no {name}")
        return task(simulation)
    recursion = Exact()
    if method == "exact" or (method == "auto" and work(recursion) < _PATIENCE + work(simulation)):
        try:
            return task(recursion)
        except NotExactError:
            if method == "exact":
                raise
    return task(simulation)
