"""The true means in the compiled loop, when a prior draws them or they change with time."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int, UInt32

from jaxbandit.bandits import Bandit
from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Drawn, Rewards, static
from jaxbandit.model.schedule import Schedule
from jaxbandit.numerics import generator, samplers
from jaxbandit.numerics.fusion import stored
from jaxbandit.numerics.over_arms import largest, of_arm
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.numerics.programs import Digested
from jaxbandit.utils import checks


@dataclasses.dataclass(frozen=True)
class Course:
    """One tile's means, with no lanes' axis unless they come from a prior.

    Attributes:
        shift: What to add to them for the means of the rewards that the policy sees.
        starts: The items before each period, and then the horizon.
        splits_steps: A step may lie in several periods.
    """

    means: Float[Array, "periods arms *lanes"]
    best: Float[Array, " periods *lanes"]
    shift: Float[Array, ""]
    starts: Int[Array, " periods+1"]
    splits_steps: bool

    @property
    def drifts(self) -> bool:
        return len(self.means) > 1

    def at(self, item: Array) -> tuple[Float[Array, " arms *lanes"], Float[Array, "*lanes"]]:
        """The means for the item with this number, counted from zero, and the best of them."""
        period = self._period(item) if self.drifts else 0
        return _row(self.means, period), _row(self.best, period)

    def draw(self, played: Rewards, arm: Array, items: Array, luck: Luck) -> tuple[Drawn, Array]:
        """A step's reward and its regret, where the means drift."""

        def part(luck: Luck, items: Array) -> tuple[Drawn, Array]:
            mean, gap = self._of_arm(arm, luck.first_item)
            return played.at(mean + self.shift).draw(luck, items), items * gap

        if not self.splits_steps:
            return part(luck, items)
        zeros = played.nothing(len(arm)), jnp.zeros(len(arm), jnp.float32)
        return self._summed(
            lambda at, n: part(luck.from_item(at), n), luck.first_item, items, zeros
        )

    def loss(self, arm: Array, first_item: Array, items: Array) -> Float[Array, " lanes"]:
        """The regret of giving these items to each lane's arm."""
        zeros = jnp.zeros(len(arm), jnp.float32)
        return self._summed(lambda at, n: n * self._of_arm(arm, at)[1], first_item, items, zeros)

    def _of_arm(self, arm: Array, item: Array) -> tuple[Array, Array]:
        means, best = self.at(item)
        mean = of_arm(means, arm)
        return mean, best - mean

    def _summed(self, part: Callable[..., Any], first_item: Array, items: Array, zeros: Any) -> Any:
        """The sum of `part(first_item, items)` over the periods that some items lie in."""
        stop = first_item + items

        def add(carry: tuple[Array, Any]) -> tuple[Array, Any]:
            item, total = carry
            until = jnp.minimum(self.starts[self._period(item) + 1], stop)
            return until, jax.tree.map(jnp.add, total, part(item, until - item))

        return lax.while_loop(lambda carry: carry[0] < stop, add, (first_item, zeros))[1]

    def _period(self, item: Array) -> Array:
        # The exact product of the item and the periods has no room in 32 bits.
        periods = len(self.means)
        guess = jnp.clip((item * (periods / self.starts[-1])).astype(jnp.int32), 0, periods - 1)
        period = guess + (_row(self.starts, guess + 1) <= item) - (_row(self.starts, guess) > item)
        return stored(jnp.minimum(period, periods - 1))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Courses:
    """Every course that a bandit's replications can take. All its tiles share one copy.

    Attributes:
        instances: As in `Variation`, less their point's `level`; None if a `sampler` draws them.
    """

    instances: Float[AnyArray, "instances periods arms"] | None
    starts: Int[AnyArray, " periods+1"]
    sampler: Digested | None = static()
    valid: checks.Range = static()
    is_prior: bool = static()
    splits_steps: bool = static()

    @classmethod
    def of(cls, bandit: Bandit, schedule: Schedule, has_own_stages: bool) -> "Courses | None":
        if not (variation := bandit.variation):
            return None
        if (periods := variation.periods) > schedule.horizon:
            raise ValueError(
                f"the means have {periods:,} periods, but the horizon is only {schedule.horizon:,}"
            )
        starts = -(-np.arange(periods + 1) * schedule.horizon // periods)
        splits = has_own_stages or schedule.reaching(starts)[1].any()
        instances = None
        if not variation.function:
            instances = jnp.asarray(variation.instances - level(bandit)[:, None], jnp.float32)
        drawing = variation.sampler(), bandit.valid_means, variation.is_prior
        return cls(instances, starts.astype(np.int32), *drawing, bool(splits))

    def course(
        self, point: Array, shift: Array, key: UInt32[Array, " 2"], replications: Array
    ) -> Course:
        words = generator.words(key, generator.PRIOR_STREAM, replications, jnp.int32(0))
        if self.sampler:
            means = jax.vmap(self.sampler.function, -1, -1)(jnp.stack(words))
            means = jnp.where(self.valid.holds(means), means, jnp.nan)
        elif self.is_prior:
            instances = jnp.asarray(self.instances)
            means = jnp.moveaxis(instances[samplers.below(words[0], len(instances))], 0, -1)
        else:
            means = jnp.asarray(self.instances)[point]
        return Course(
            means, largest(means.swapaxes(0, 1)), shift, jnp.asarray(self.starts), self.splits_steps
        )


def level(bandit: Bandit) -> Float[np.ndarray, "points 1"]:
    """What is taken off each point's table of means, so that float32 keeps their gaps."""
    is_tabled = bandit.variation and not bandit.variation.function
    return bandit.points.max(axis=-1, keepdims=True) * bool(
        is_tabled and bandit.distribution.shiftable
    )


def _row(array: Array, index: Array | int) -> Array:
    return lax.dynamic_index_in_dim(array, index, 0, False, allow_negative_indices=False)
