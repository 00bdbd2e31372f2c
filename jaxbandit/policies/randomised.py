"""Randomised policies that need no knowledge of the means."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Noise, Outcome, Policy
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.policies.recovery import recovers_at_once


class Thompson(Policy):
    """The largest draw from each arm's posterior.

    With n items, total s and sample mean m, that is Beta(1 + s, 1 + n - s) for Bernoulli arms,
    with no opening round, and N(m, sd^2 / n) for Gaussian ones.
    """

    shift_invariant = True
    needs = ("posterior_scores",)

    def opens(self, problem: Problem) -> bool:
        return not problem.distribution.has_prior

    def noise(self, problem: Problem) -> Noise:
        return Noise(normal=problem.arms * problem.distribution.posterior_normals)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        draw = seen.distribution.posterior_scores
        return Choice(draw(seen.counts, seen.totals, seen.sd, noise.normal))

    recovery_time = recovers_at_once


class EpsilonGreedy(Policy):
    """Any arm, uniformly, with probability epsilon; otherwise the largest sample mean."""

    epsilon: float = param(low=0, high=1)

    shift_invariant = True

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        means = seen.means
        leading = (means == means.max()).astype(jnp.float32)
        weights = self.epsilon / seen.arms * leading.sum() + (1 - self.epsilon) * leading
        return Choice(jnp.zeros(seen.arms), weights=weights)

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        # An arm is explored every K / epsilon items, and a few of those undo a bad start.
        return np.divide(5 * problem.arms, self.epsilon)


class MirrorDescent(Policy):
    """Draw an arm with probability p proportional to exp(-L / (beta sd sqrt(t))), for 0/1 rewards.

    The arm's failures over p are added to its L. There is no opening round. Recalled: Kolnogorov
    (2016) names the method in his Remark 1, and the papers that he cites were not at hand.
    """

    beta: float = param(2.2, above=0)

    needs = ("binary",)

    def opens(self, problem: Problem) -> bool:
        return False

    def init(self, problem: Problem) -> Array:
        return jnp.zeros(problem.arms)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        return Choice(jnp.zeros(seen.arms), weights=self._weights(seen))

    def update(self, seen: Seen, prepared: None, outcome: Outcome) -> Array:
        weights = self._weights(seen)
        loss = (outcome.items - outcome.total) * weights.sum() / weights
        return seen.state + jnp.where(jnp.arange(seen.arms) == outcome.arm, loss, 0)

    def _weights(self, seen: Seen) -> Array:
        rate = lax.rsqrt(seen.t) / (self.beta * seen.sd)
        return jnp.exp((seen.state.min() - seen.state) * rate)
