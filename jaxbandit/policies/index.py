"""Deterministic index policies. Below, n is an arm's items, m its sample mean, t the time."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Policy
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.policies.recovery import recovers_at_once


class UCB(Policy):
    """The largest m + r sqrt(c ln t / n), with r = 1 for rewards of 0 and 1, or else sd.

    With r = 1 the default is UCB1.
    """

    c: float = param(2.0, low=0, smooth=True)

    shift_invariant = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        return Choice(upper_confidence_bounds(seen, seen.n, seen.totals, seen.t, self.c))

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        # With a smaller bonus than KL-UCB's, a long lapse is likely enough to add to the regret.
        return np.where(self.c >= (0.5 if problem.distribution.binary else 2), 0, np.inf)


def upper_confidence_bounds(seen: Seen, n: Array, totals: Array, time: Array, c: float) -> Array:
    """`UCB`'s scores, from these items and totals."""
    reach = 1 if seen.distribution.binary else seen.sd
    return (totals + reach * jnp.sqrt(c * jnp.log(time) * n)) / n


class UCBV(Policy):
    """The largest m + sqrt(2 v ln t / n) + 3 b ln t / n, with v the sample variance.

    b is `range`, the greatest reward less the least. It is needed only if the family has no such
    limits. Recalled: Audibert, Munos and Szepesvari (2009) was not at hand.
    """

    range: float | None = param(None, low=0, tune=False)

    shift_invariant = needs_squares = True
    _advice = "; give it a range to assume, as in UCBV(range=4)"

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        limits: Any = seen.problem.reward_range
        b, radius = (
            limits[1] - limits[0] if self.range is None else self.range,
            jnp.log(seen.t) / seen.n,
        )
        return Choice(seen.means + jnp.sqrt(2 * seen.variances * radius) + 3 * b * radius)

    @property
    def needs(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("reward_range",) if self.range is None else ()

    recovery_time = recovers_at_once


class MOSS(Policy):
    """The largest m + sd sqrt((4 / n) max(ln(N / (K n)), 0)), for K arms and horizon N."""

    shift_invariant = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        scarcity = jnp.maximum(jnp.log(seen.horizon / seen.arms / seen.n), 0)
        return Choice(seen.means + seen.sd * jnp.sqrt(4 * scarcity / seen.n))

    recovery_time = recovers_at_once


class KLUCB(Policy):
    """The largest q with n KL(m, q) <= ln t, in the family's own divergence."""

    shift_invariant = True
    needs = ("upper_bound",)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        return Choice(seen.distribution.upper_bound(seen.means, jnp.log(seen.t) / seen.n, seen.sd))

    recovery_time = recovers_at_once


class IMED(Policy):
    """The smallest n KL(m, max m) + ln n, in the family's own divergence."""

    shift_invariant = True
    needs = ("divergence",)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        means = seen.means
        divergence = seen.distribution.divergence(means, means.max(), seen.sd)
        return Choice(-seen.n * divergence - jnp.log(seen.n))

    recovery_time = recovers_at_once
