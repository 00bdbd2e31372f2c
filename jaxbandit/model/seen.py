"""What a policy may know: the problem and its own observations, never the true means."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int, PyTree, Shaped

from jaxbandit.bandits import Bandit, family_named
from jaxbandit.model.schedule import Schedule
from jaxbandit.numerics.precision import AnyArray

# A GPU's division may be two units off in the last place, which is this share of a float32.
_DIVISION_ERROR = 3e-7


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Problem:
    """What is known before the first item.

    Attributes:
        family: The name of the rewards' family.
        sd: One per arm, as the bandit gives it.
        distribution: The bandit's class, which says what the family can do.
        delay: The items that start after a batch before its outcome shows; None with no delay.
        reward_range: The least and the greatest reward, if there are such.
    """

    family: str = dataclasses.field(metadata={"static": True})
    sd: Float[AnyArray, " arms"]
    schedule: Schedule
    distribution: type[Bandit] = dataclasses.field(default=Bandit, metadata={"static": True})
    delay: int | None = None
    reward_range: Float[AnyArray, " 2"] | None = None

    def __post_init__(self) -> None:
        if self.distribution is Bandit:
            object.__setattr__(self, "distribution", family_named(self.family))

    @property
    def arms(self) -> int:
        return len(self.sd)

    @property
    def horizon(self) -> int:
        return self.schedule.horizon


class More(NamedTuple):
    """What only some policies and bandits have, for each arm. `Seen` has a property for each."""

    squares: Float[Array, " arms"] | None = None
    pending: Int[Array, " arms"] | None = None
    recent: tuple[Int[Array, " arms"], Shaped[Array, " arms"]] | None = None


NO_MORE = More()


@dataclasses.dataclass(frozen=True)
class Seen:
    """One replication so far.

    Attributes:
        counts: Outcomes per arm, exactly (int32). Formulas should use `n`, which cannot overflow.
        totals: Reward per arm: int32 for rewards of 0 and 1, and otherwise float32.
        step: The number of steps so far.
        items: The number of items so far, with those whose outcomes are pending.
        state: The policy's own, from `init` and `update`.
    """

    problem: Problem
    counts: Int[Array, " arms"]
    totals: Shaped[Array, " arms"]
    step: Int[Array, ""]
    items: Int[Array, ""]
    state: PyTree = None
    more: More = NO_MORE

    @property
    def family(self) -> str:
        return self.problem.family

    @property
    def distribution(self) -> type[Bandit]:
        return self.problem.distribution

    @property
    def arms(self) -> int:
        return self.problem.arms

    @property
    def sd(self) -> Float[Array, " arms"]:
        """The scale of each arm's rewards, as far as the family lets a policy know it."""
        return self.distribution.told_sd(self.totals, self.outcomes, jnp.asarray(self.problem.sd))

    @property
    def horizon(self) -> Float[Array, ""]:
        """The horizon N, as a float."""
        return jnp.asarray(self.problem.horizon, jnp.float32)

    @property
    def t(self) -> Float[Array, ""]:
        """The items so far plus one, as a float."""
        return jnp.asarray(self.items, jnp.float32) + 1

    @property
    def n(self) -> Float[Array, " arms"]:
        """Outcomes per arm, as floats."""
        return self.counts.astype(jnp.float32)

    @property
    def means(self) -> Float[Array, " arms"]:
        """Sample means; NaN for an untried arm."""
        return self.totals.astype(jnp.float32) / self.n

    @property
    def squares(self) -> Float[Array, " arms"]:
        """Each arm's sum of squared rewards. The policy must set `needs_squares`."""
        if self.more.squares is not None:
            return self.more.squares
        if self.distribution.binary:
            return self.totals.astype(jnp.float32)
        raise ValueError("a policy that reads sums of squares must set needs_squares = True")

    @property
    def variances(self) -> Float[Array, " arms"]:
        """Each arm's mean squared deviation from its sample mean, from `squares`."""
        return jnp.maximum(self.squares / self.n - self.means**2, 0)

    @property
    def recent(self) -> "Seen":
        """The same, with the counts and totals of the policy's `recent_items` alone.

        A batch stays whole, until that many outcomes have shown after it.
        """
        if self.more.recent is None:
            raise ValueError("a policy that reads seen.recent must define recent_items")
        counts, totals = self.more.recent
        return dataclasses.replace(
            self, counts=counts, totals=totals, more=More(None, self.pending)
        )

    @property
    def pending(self) -> Int[Array, " arms"]:
        """Items per arm whose outcomes have not shown yet."""
        return jnp.zeros_like(self.counts) if self.more.pending is None else self.more.pending

    @property
    def started(self) -> Int[Array, " arms"]:
        """Items per arm, whether or not their outcomes have shown."""
        return self.counts if self.more.pending is None else self.counts + self.more.pending

    @property
    def outcomes(self) -> Int[Array, ""]:
        """The number of items whose outcomes have shown."""
        return self.items if self.more.pending is None else self.counts.sum(dtype=jnp.int32)

    @property
    def lag(self) -> Int[Array, " arms"]:
        """The items by which each arm trails the most played. As scores, these alternate."""
        return self.started.max() - self.started

    def excess(self, level: float | Array) -> Float[Array, " arms"]:
        """Sample means minus `level`, with 4 of 5 against 0.8 exactly zero on any hardware."""
        excess = self.means - level
        return jnp.where(jnp.abs(excess) <= _DIVISION_ERROR * jnp.abs(level), 0, excess)


def observe(
    problem: Problem,
    counts: Array,
    totals: Array,
    step: Array,
    state: PyTree = None,
    items: Array | None = None,
    more: More = NO_MORE,
) -> Seen:
    """What a policy sees before a step. `items`, the sum of the counts, may be known for less."""
    items = counts.sum(dtype=counts.dtype) if items is None else items
    return Seen(problem, counts, totals, step, items, state, more)
