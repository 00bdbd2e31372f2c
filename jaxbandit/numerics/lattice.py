"""The lattice of two arms' counts that a schedule can reach, for the recursions."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Int, Shaped

from jaxbandit.numerics.precision import AnyArray

#: The lattice is built on the host, in about a second and 200 MB at this size.
MOST_STATES = 5_000_000


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Lattice:
    """A stride gives `more` items to the arm chosen and `less` to the other.

    Usually it is one step, with `less` zero. Steps in which the policy is known to alternate are
    joined, since no decision lies between them. Layer i holds the states before stride i, sorted
    by the first arm's count and padded with copies of the last.

    Attributes:
        step: The stride's first step.
        items: The items so far.
        first: The first arm's count.
        children: The state reached by choosing each arm.
        parents: The reverse: where each state comes from, or -1.
        even: The number of leading strides that treat both arms alike.
    """

    step: Int[AnyArray, " strides"]
    more: Shaped[AnyArray, " strides"]
    less: Shaped[AnyArray, " strides"]
    items: Shaped[AnyArray, " layers"]
    first: Shaped[AnyArray, "layers width"]
    children: Int[AnyArray, "strides 2 width"]
    parents: Int[AnyArray, "strides 2 width"]
    even: int = dataclasses.field(metadata={"static": True})

    @property
    def counts(self) -> Shaped[Array, "layers width 2"]:
        return jnp.stack([self.first, self.items[:, None] - self.first], axis=-1)

    @property
    def moves(self) -> Shaped[Array, "strides 2 2"]:
        """For each choice, the items that each arm gets."""
        return jnp.stack([self.more, self.less, self.less, self.more], axis=-1).reshape(-1, 2, 2)


class TooManyStatesError(ValueError):
    cause = f"these batches reach over {MOST_STATES:,} pairs of counts, the limit of the recursions"

    def __init__(self) -> None:
        super().__init__(f"{self.cause}; use fewer batches, or fewer different sizes")


def check_states(states: int) -> None:
    if states > MOST_STATES:
        raise TooManyStatesError


def lattice_from(step: np.ndarray, more: np.ndarray, less: np.ndarray) -> Lattice:
    layers = [np.zeros(1, np.int64)]
    for gains in zip(more, less, strict=True):
        layer = layers[-1]
        layers.append(
            layer + gains[0] if gains[0] == gains[1] else np.union1d(*np.add.outer(gains, layer))
        )
        check_states(len(layers[-1]) * len(step))
    width = max(map(len, layers))
    first = np.stack([layer[np.minimum(np.arange(width), len(layer) - 1)] for layer in layers])
    children = np.zeros((len(step), 2, width), np.int32)
    parents = np.full_like(children, -1)
    for stride, gains in enumerate(zip(more, less, strict=True)):
        children[stride] = np.searchsorted(layers[stride + 1], np.add.outer(gains, first[stride]))
        real = len(layers[stride])
        parents[stride, [[0], [1]], children[stride, :, :real]] = np.arange(real)
    items = np.r_[0, np.cumsum(more + less)]
    even = int(np.argmin(np.r_[more == less, False]))
    lattice = Lattice(step, more, less, items, first, children, parents, even)
    return jax.tree.map(lambda array: array.astype(np.int32), lattice)
