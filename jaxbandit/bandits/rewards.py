"""How rewards are drawn and added up in the compiled loop.

A step's reward is split into `draw`, which is carried to the next iteration, and `entry`, which is
cheap enough to repeat for every arm.
"""

import abc
import dataclasses
import math
from typing import Any, NamedTuple, Self, dataclass_transform

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int, Shaped

from jaxbandit.bandits.luck import Luck
from jaxbandit.numerics.precision import AnyArray

#: Each arm's items and rewards so far, in a form that suits the family. Ledgers can be subtracted.
Ledger = tuple[Shaped[Array, "arms lanes"], ...]
#: What a step has drawn: an array over the lanes, or a tuple of them.
Drawn = Any


class Demand(NamedTuple):
    """What a job asks of its rewards.

    Attributes:
        single: Every step is one item.
        squares: The policy reads sums of squares.
        drifts: The means change with time. Then only `draw` may depend on them, and the draws for
            the parts of a batch must add up.
        is_kept: Draws are kept for later steps, so they should be small.
        size: The largest mean, over the least sd.
    """

    horizon: int
    single: bool
    squares: bool = False
    drifts: bool = False
    is_kept: bool = False
    size: float = math.inf


def static() -> Any:
    """Declare a field of `Rewards` that is resolved while tracing."""
    return dataclasses.field(metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
class Rewards(abc.ABC):
    """One point's arms, as a pytree. The defaults are for a ledger of counts and whole totals.

    Every array in it has one value for each arm, and the methods work element by element. So they
    serve for all the arms, as columns, and for the one arm that each lane has played.
    """

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))

    @abc.abstractmethod
    def at(self, means: Float[AnyArray, "..."]) -> Self:
        """The same arms at other means, which a prior or drift gives in the compiled loop."""

    @abc.abstractmethod
    def draw(self, luck: Luck, items: Array) -> Drawn:
        """Draw one step's reward, or the noise that it is made from."""

    @property
    def draws_by_arm(self) -> bool:
        """Whether `draw` depends on the arm played."""
        return True

    @property
    def loops_over_items(self) -> bool:
        """Whether a batch costs as much as its items."""
        return False

    def nothing(self, lanes: int) -> Drawn:
        """What stands for a draw in a step with no items."""
        return jnp.zeros(lanes, jnp.int32)

    def empty(self, arms: int, lanes: int) -> Ledger:
        return (jnp.zeros((arms, lanes), jnp.int32),) * 2

    def entry(self, items: Array, drawn: Drawn) -> tuple[Array, ...]:
        """What a step would add to the ledger of any arm that got its items."""
        return items, drawn

    def added(self, ledger: Ledger, entry: Ledger) -> Ledger:
        return jax.tree.map(jnp.add, ledger, entry)

    def read(self, ledger: Ledger) -> tuple[Int[Array, "arms lanes"], Shaped[Array, "arms lanes"]]:
        """Each arm's count and total."""
        return ledger[0], ledger[1]

    def read_squares(self, ledger: Ledger) -> Float[Array, "arms lanes"] | None:
        """Each arm's sum of squared rewards, if that is kept."""
        return None
