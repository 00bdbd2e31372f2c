"""What a compiled call is given. A tile is one point's lanes in one block."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Int, Shaped, UInt32

from jaxbandit.bandits import Bandit
from jaxbandit.bandits.rewards import Rewards
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.centring import offset
from jaxbandit.model.parameters import unchecked_replace
from jaxbandit.model.regret import gaps_of
from jaxbandit.numerics.precision import AnyArray, as_words
from jaxbandit.simulation.block import Block
from jaxbandit.simulation.sparse_block import sparse_if_quicker

#: The name of the axis over which `BlockInputs.map` maps.
TILES = "tiles"


class PointInputs(NamedTuple):
    """What differs between points: the policy's parameters, the rewards, and the arms' gaps."""

    values: dict[str, Shaped[AnyArray, "*points"]]
    rewards: Rewards
    best: Bool[AnyArray, "*points arms"]
    gaps: UInt32[AnyArray, "*points arms 2"]

    @classmethod
    def of(
        cls, bound: BoundPolicy, bandit: Bandit, means: np.ndarray, values: dict[str, Any]
    ) -> "PointInputs":
        schedule, centred = bound.problem.schedule, means - offset(bound, means)
        rewards, gaps = bandit.rewards(centred, schedule.horizon, schedule.single), gaps_of(means)
        return cls(values, rewards, gaps == 0, as_words(gaps))

    def block(self, bound: BoundPolicy, key: AnyArray, replications: Array) -> Block:
        policy = unchecked_replace(bound.policy, self.values)
        block = Block(bound._replace(policy=policy), self.rewards, jnp.asarray(key), replications)
        return sparse_if_quicker(block)


class Tile(NamedTuple):
    """One tile, of whose lanes the first `filled` hold replications that were asked for."""

    block: Block
    point: PointInputs
    filled: Int[Array, ""]


class BlockInputs(NamedTuple):
    """The tiles of one block, or with leading axes of several.

    Attributes:
        first, filled: Each tile's first replication, and how many it holds. Where a block has
            one of each, its tiles share their random draws.
    """

    bound: BoundPolicy
    key: UInt32[AnyArray, " 2"]
    points: PointInputs
    first: Int[AnyArray, "*blocks #tiles"]
    filled: Int[AnyArray, "*blocks #tiles"]

    def at(self, index: int | Array) -> "BlockInputs":
        """One of several blocks."""
        tiles = jax.tree.map(lambda leaf: leaf[index], (self.points, self.first, self.filled))
        return BlockInputs(self.bound, self.key, *tiles)

    def map(self, lanes: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(tile, *arguments)` for each tile of one block."""

        def one(point: PointInputs, place: tuple[Array, Array], arguments: tuple[Any, ...]) -> Any:
            first, filled = place
            replications = first + jnp.arange(lanes, dtype=jnp.int32)
            block = point.block(self.bound, self.key, replications)
            return function(Tile(block, point, filled), *arguments)

        def shared(tree: Any) -> tuple[Any, int | None]:
            """With only one value for all tiles it is not mapped, which also traces faster."""
            if all(len(leaf) == 1 for leaf in jax.tree.leaves(tree)):
                return jax.tree.map(lambda leaf: leaf[0], tree), None
            return tree, 0

        values, axes = zip(
            *map(shared, (self.points, (self.first, self.filled), arguments)), strict=True
        )
        return jax.vmap(one, axes, axis_name=TILES, axis_size=len(self.points.best))(*values)


class Slice(NamedTuple):
    """The steps from `start` up to `stop`, and the times to record.

    Attributes:
        marks: For each time, the steps that reach it; the last is the horizon.
        overshoot: The items by which those steps pass the time.
        times: The range of those that concern the slice. It may stop short of the last.
    """

    start: Int[AnyArray, ""]
    stop: Int[AnyArray, ""]
    marks: Int[AnyArray, " times"]
    overshoot: Int[AnyArray, " times"]
    times: Int[AnyArray, " 2"]

    @classmethod
    def of(cls, start: int, stop: int, marks: np.ndarray, overshoot: np.ndarray) -> "Slice":
        first = np.searchsorted(marks, start, "right")
        end = max(np.searchsorted(marks, stop, "right"), np.searchsorted(marks, stop) + 1)
        parts = start, stop, marks, overshoot, [first, end]
        return cls._make(np.asarray(part, np.int32) for part in parts)
