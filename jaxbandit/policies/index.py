"""Deterministic index policies. Below, n is an arm's items, m its sample mean, t the time."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Noise, Policy
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.policies.recovery import recovers_at_once


class UCB(Policy):
    """The largest m + r sqrt(c ln t / n), with r = 1 for rewards of 0 and 1, or else sd.

    With r = 1 the default is UCB1.
    """

    c: float = param(2.0, low=0, smooth=True)

    shift_invariant = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        reach = 1 if seen.distribution.binary else seen.sd
        return Choice((seen.totals + reach * jnp.sqrt(self.c * jnp.log(seen.t) * seen.n)) / seen.n)

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        # With a smaller bonus than KL-UCB's, a long lapse is likely enough to add to the regret.
        return np.where(self.c >= (0.5 if problem.distribution.binary else 2), 0, np.inf)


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
