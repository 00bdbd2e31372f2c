"""Policies that change part of another policy."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, PyTree
from numpy.typing import ArrayLike

from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.parameters import parameters
from jaxbandit.model.policy import Choice, Outcome, Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import Problem, Seen

_STATEFUL = "init", "choose", "update"


def _forwarded(name: str) -> Any:
    return property(lambda wrapper: getattr(wrapper.policy, name))


class Wrapper(Policy):
    """A base class that forwards to `policy` whatever a subclass does not override.

    The inner policy's parameters sweep, tune and save under their own names. A subclass with its
    own `choose` keeps a claim of the inner policy, such as `shift_invariant`, only by saying
    `shift_invariant = Wrapper.shift_invariant`.
    """

    policy: Policy

    shift_invariant = _forwarded("shift_invariant")
    alternates = _forwarded("alternates")
    two_arms_only = _forwarded("two_arms_only")
    families = _forwarded("families")
    needs = _forwarded("needs")
    needs_squares = _forwarded("needs_squares")

    def choose(self, seen: Seen, prepared: PyTree, noise: Noise) -> Choice:
        return self.policy.choose(seen, prepared, noise)

    def opens(self, problem: Problem) -> bool:
        return self.policy.opens(problem)

    def noise(self, problem: Problem) -> Noise:
        return self.policy.noise(problem)

    def recent_items(self) -> int | None:
        return self.policy.recent_items()

    def check_problem(self, problem: Problem) -> None:
        self.policy.check_problem(problem)

    def for_horizon(self, horizon: int) -> Self:
        filled = self.policy.for_horizon(horizon)
        return self if filled is self.policy else self.replace(policy=filled)

    def schedule(self, horizon: int, whole: bool) -> Schedule | None:
        return self.policy.schedule(horizon, whole)

    def prepare(self, problem: Problem) -> PyTree:
        return self.policy.prepare(problem)

    def init(self, problem: Problem) -> PyTree:
        return self.policy.init(problem)

    def update(self, seen: Seen, prepared: PyTree, outcome: Outcome) -> PyTree:
        return self.policy.update(seen, prepared, outcome)

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        return self.policy.recovery_time(problem, means)

    def _defines(self, method: str) -> bool:
        is_own = getattr(type(self), method) is not getattr(Wrapper, method)
        return is_own or self.policy._defines(method)

    def __post_init__(self) -> None:
        if not isinstance(self.policy, Policy):
            name = type(self).__name__
            raise TypeError(f"{name} wraps a Policy instance such as UCB(), got {self.policy!r}")
        own = [getattr(type(self), name) is not getattr(Wrapper, name) for name in _STATEFUL]
        if own[0] and self.policy._defines("init") and not all(own):
            raise TypeError(
                f"{type(self).__name__} has state of its own, and so has {self.policy}; override "
                "init, choose and update, and hand that policy its own part of the state"
            )

    def __getattr__(self, name: str) -> Any:
        """The inner policy's parameters, as `tuned.policy.c` or a gradient's `.c`."""
        inner = vars(self).get("policy")
        if isinstance(inner, Policy) and name in (found := parameters(inner)):
            return found[name].value
        raise AttributeError(f"{type(self).__name__} has no {name}")


class BurnIn(Wrapper):
    """Share the first `items` items evenly among the arms, and then follow `policy`.

    In batches, the arms take whole ones in turn until that many items are used.
    """

    items: float = param(low=0)

    shift_invariant, alternates = Wrapper.shift_invariant, Wrapper.alternates
    recovery_time = Wrapper.recovery_time

    def choose(self, seen: Seen, prepared: PyTree, noise: Noise) -> Choice:
        scores, commit, weights = self.policy.choose(seen, prepared, noise)
        early = seen.items < self.items
        return Choice(
            jnp.where(early, seen.lag, scores),
            None if commit is None else jnp.where(early, -jnp.inf, commit),
            None if weights is None else jnp.where(early, 1, weights),
        )
