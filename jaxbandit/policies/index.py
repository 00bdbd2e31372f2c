"""Deterministic index policies. Below, n is an arm's items, m its sample mean, t the time."""

import jax.numpy as jnp

from jaxbandit.core.policy import Choice, Noise, Policy, param
from jaxbandit.core.seen import Seen
from jaxbandit.policies.divergence import divergence, upper_bound


class UCB(Policy):
    """The largest m + r sqrt(c ln t / n), with r = 1 for Bernoulli arms and sd for Gaussian ones.

    The default on Bernoulli arms is UCB1.
    """

    c: float = param(2.0, low=0, smooth=True)

    shift_invariant = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        reach = 1 if seen.family == "bernoulli" else seen.sd
        return Choice((seen.totals + reach * jnp.sqrt(self.c * jnp.log(seen.t) * seen.n)) / seen.n)


class MOSS(Policy):
    """The largest m + sd sqrt((4 / n) max(ln(N / (K n)), 0)), for K arms and horizon N."""

    shift_invariant = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        scarcity = jnp.maximum(jnp.log(seen.horizon / seen.arms / seen.n), 0)
        return Choice(seen.means + seen.sd * jnp.sqrt(4 * scarcity / seen.n))


class KLUCB(Policy):
    """The largest q with n KL(m, q) <= ln t, in the family's own divergence."""

    shift_invariant = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        return Choice(upper_bound(seen, jnp.log(seen.t) / seen.n))


class IMED(Policy):
    """The smallest n KL(m, max m) + ln n, in the family's own divergence."""

    shift_invariant = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        means = seen.means
        return Choice(-seen.n * divergence(seen, means, means.max()) - jnp.log(seen.n))
