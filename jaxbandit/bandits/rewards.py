"""How rewards are drawn and added up in the compiled loop.

A step's reward is split into `draw`, which is carried to the next iteration, and `entry`, which is
cheap enough to repeat for every arm.
"""

import abc
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, Shaped, UInt32

from jaxbandit.numerics.generator import SAMPLER_STREAM
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.numerics.programs import pure_digest

if TYPE_CHECKING:
    from jaxbandit.bandits.bandit import Bandit

#: Each arm's items and rewards so far, in a form that suits the family. Ledgers can be subtracted.
Ledger = tuple[Shaped[Array, "arms lanes"], ...]
#: A step's two random words for each lane, from the stream with this number.
Words = Callable[[int], tuple[UInt32[Array, " lanes"], UInt32[Array, " lanes"]]]


@dataclass_transform(frozen_default=True)
class Rewards(abc.ABC):
    """One point's arms, as a pytree. The defaults are for a ledger of counts and whole totals.

    Every array in it has one value for each arm, and the methods work element by element. So they
    serve for all the arms, as columns, and for the one arm that each lane has played.
    """

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))

    @abc.abstractmethod
    def draw(self, words: Words, items: Array) -> Shaped[Array, " lanes"]:
        """Draw one step's reward, or the noise that it is made from.

        The first word of stream 0 is for this, and so are the streams from `SAMPLER_STREAM` up.
        """

    def nothing(self, lanes: int) -> Shaped[Array, " lanes"]:
        """What stands for a draw in a step with no items."""
        return jnp.zeros(lanes, jnp.int32)

    def empty(self, arms: int, lanes: int) -> Ledger:
        return (jnp.zeros((arms, lanes), jnp.int32),) * 2

    def entry(self, items: Array, drawn: Array) -> tuple[Array, ...]:
        """What a step would add to the ledger of any arm that got its items."""
        return items, drawn

    def added(self, ledger: Ledger, entry: Ledger) -> Ledger:
        return jax.tree.map(jnp.add, ledger, entry)

    def read(self, ledger: Ledger) -> tuple[Int[Array, "arms lanes"], Shaped[Array, "arms lanes"]]:
        """Each arm's count and total."""
        return ledger[0], ledger[1]


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Sampler:
    """A family's function for a step's total. It is known by its program, as a policy's rule is."""

    total: Callable[[Array, Array, Array, Array], Array] = dataclasses.field(compare=False)
    digest: str
    binary: bool


class Sampled(Rewards):
    """Any family, through its own `sample` and `sample_total`."""

    means: Float[AnyArray, "*points arms"]
    sd: Float[AnyArray, "*points arms"]
    sampler: Sampler

    @classmethod
    def of(cls, bandit: "Bandit", means: np.ndarray, single: bool) -> "Sampled":
        name = type(bandit).__name__

        def total(words: Array, mean: Array, sd: Array, items: Array) -> Array:
            key = jax.random.wrap_key_data(words, impl="threefry2x32")
            if single and type(bandit).sample.__qualname__ != "Bandit.sample":
                drawn = bandit.sample(key, mean, sd)
            else:
                drawn = bandit.sample_total(key, mean, sd, items)
            if jnp.shape(drawn):
                raise ValueError(f"{name} must draw one number, got shape {jnp.shape(drawn)}")
            return jnp.where(items > 0, jnp.asarray(drawn, jnp.float32), 0)

        examples: Any = np.zeros(2, np.uint32), np.float32(0), np.float32(1), np.int32(1)
        sampler = Sampler(total, pure_digest(name, total, *examples), bandit.binary)
        sd = np.broadcast_to(bandit.sd, means.shape)
        return cls(means.astype(np.float32), sd.astype(np.float32), sampler)

    def draw(self, words: Words, items: Array) -> Array:
        keys = jnp.stack(words(SAMPLER_STREAM), axis=-1)
        return jax.vmap(self.sampler.total, (0, 0, 0, None))(keys, self.means, self.sd, items)

    def nothing(self, lanes: int) -> Array:
        return jnp.zeros(lanes, jnp.float32)

    def empty(self, arms: int, lanes: int) -> Ledger:
        return jnp.zeros((arms, lanes), jnp.int32), *[jnp.zeros((arms, lanes), jnp.float32)] * 2

    def entry(self, items: Array, drawn: Array) -> tuple[Array, ...]:
        return items, drawn, jnp.zeros_like(drawn)

    def added(self, ledger: Ledger, entry: Ledger) -> Ledger:
        # Kahan's sum. A plain float32 total would stop growing at 2^24 rewards, and a sum of
        # deviations from the mean would part equal totals of whole rewards.
        counts, totals, lost = ledger
        owed = entry[1] + lost
        grown = totals + owed
        return counts + entry[0], grown, owed - (grown - totals)

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        counts, totals, lost = ledger
        return counts, (totals + lost).astype(jnp.int32 if self.sampler.binary else jnp.float32)
