"""Randomised policies that need no knowledge of the means."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxbandit.model.noise import Noise
from jaxbandit.model.param import param
from jaxbandit.model.policy import Choice, Outcome, Policy
from jaxbandit.model.seen import Problem, Seen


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
        rate = lax.rsqrt(seen.t) / (self.beta * seen.sd)
        return Choice(jnp.zeros(seen.arms), weights=jnp.exp((seen.state.min() - seen.state) * rate))

    def update(self, seen: Seen, prepared: None, outcome: Outcome) -> Array:
        loss = (outcome.items - outcome.total) / outcome.chance
        return seen.state + jnp.where(jnp.arange(seen.arms) == outcome.arm, loss, 0)


class EXP3(Policy):
    """Draw an arm with probability p = (1 - gamma) softmax(S) + gamma / K, for bounded rewards.

    With the reward x scaled to [0, 1], the arm's S grows by gamma x / (K p). There is no opening
    round. Recalled: Auer, Cesa-Bianchi, Freund and Schapire (2002) was not at hand.
    """

    gamma: float = param(above=0, high=1)

    needs = ("reward_range",)

    def opens(self, problem: Problem) -> bool:
        return False

    def init(self, problem: Problem) -> Array:
        return jnp.zeros(problem.arms)

    def choose(self, seen: Seen, prepared: None, noise: Noise) -> Choice:
        weights = jnp.exp(seen.state - seen.state.max())
        mixed = (1 - self.gamma) * weights + self.gamma / seen.arms * weights.sum()
        return Choice(jnp.zeros(seen.arms), weights=mixed)

    def update(self, seen: Seen, prepared: None, outcome: Outcome) -> Array:
        assert seen.problem.reward_range is not None
        low, high = seen.problem.reward_range
        reward = (outcome.total - low * outcome.items) / (high - low)
        gain = self.gamma / seen.arms * reward / outcome.chance
        # Only differences count, and a large common part would swallow the gains in float32.
        played = jnp.arange(seen.arms) == outcome.arm
        return seen.state - seen.state.max() + jnp.where(played, gain, 0)
