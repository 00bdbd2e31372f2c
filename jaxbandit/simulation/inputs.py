"""What a compiled call is given. A tile is one point's lanes in one block."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, Shaped, UInt32

from jaxbandit.bandits import Bandit
from jaxbandit.bandits.rewards import Demand, Rewards
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.centring import largest_mean, offset
from jaxbandit.model.parameters import unchecked_replace
from jaxbandit.model.policy import Policy, defines
from jaxbandit.model.regret import gaps_of
from jaxbandit.model.schedule import Schedule
from jaxbandit.numerics.precision import AnyArray, as_words, narrow
from jaxbandit.simulation.block import Block
from jaxbandit.simulation.course import Courses, level
from jaxbandit.simulation.sparse_block import sparse_if_quicker

#: The name of the axis over which `BlockInputs.map` maps.
TILES = "tiles"


class Scenario(NamedTuple):
    """What all of a bandit's points share. It may be large, so no tile has a copy of its own."""

    courses: Courses | None
    pool: Float[Array, " values"] | None

    @classmethod
    def of(cls, bandit: Bandit, schedule: Schedule, policy: Policy) -> "Scenario":
        pool = None if bandit.pool is None else jnp.asarray(bandit.pool)
        return cls(Courses.of(bandit, schedule, defines(policy, "schedule")), pool)


class PointInputs(NamedTuple):
    """What differs between points: the policy's parameters, the rewards, and the arms' gaps.

    Attributes:
        place, shift: If the means are not fixed, the point's place in the bandit's grid, and its
            `Course.shift`. Then the course has the true gaps.
    """

    values: dict[str, Shaped[AnyArray, "*points"]]
    rewards: Rewards
    best: Bool[AnyArray, "*points arms"]
    gaps: UInt32[AnyArray, "*points arms 2"]
    place: Int[AnyArray, "*points"] | None
    shift: Float[AnyArray, "*points"] | None

    @classmethod
    def of(
        cls, bound: BoundPolicy, bandit: Bandit, places: np.ndarray, values: dict[str, Any]
    ) -> "PointInputs":
        schedule, means = bound.problem.schedule, bandit.points[places]
        demand = Demand(
            schedule.horizon,
            schedule.single,
            squares=bound.keeps_squares,
            drifts=bandit.periods > 1,
            is_kept=bound.lookback.steps > 0,
            size=largest_mean(bound, bandit) / bandit.sd.min(),
        )
        hidden, gaps = offset(bound, means), gaps_of(means)
        rewards = bandit.rewards(means - hidden, demand)
        course = (
            (places, (level(bandit)[places] - hidden)[..., 0]) if bandit.variation else (None,) * 2
        )
        return narrow(cls(values, rewards, gaps == 0, as_words(gaps), *course))

    def block(
        self, bound: BoundPolicy, scenario: Scenario, key: AnyArray, replications: Array
    ) -> Block:
        bound = bound._replace(policy=unchecked_replace(bound.policy, self.values))
        rewards, key, course = self.rewards, jnp.asarray(key), None
        if scenario.courses:
            assert self.place is not None
            assert self.shift is not None
            course = scenario.courses.course(self.place, self.shift, key, replications)
            if not course.drifts:
                rewards = rewards.at(course.means[0] + course.shift)
        return sparse_if_quicker(Block(bound, rewards, key, replications, course, scenario.pool))


def held_by_lanes(bound: BoundPolicy, bandit: Bandit) -> int:
    """The bytes of the largest array that a lane holds for its backlog or its periods."""
    problem, is_prior = bound.problem, bandit.variation and bandit.variation.is_prior
    is_small = (
        bandit.binary and problem.schedule.single and problem.arms < 256 and not bound.has_state
    )
    backlog = (1 if is_small else 4) * (bound.lookback.steps + 1)
    return max(backlog, 4 * bandit.periods * bandit.arms if is_prior and bandit.periods > 1 else 0)


def step_effort(bound: BoundPolicy, bandit: Bandit) -> int:
    """A step's work, as a multiple of the usual. A batch may take a draw by item or by period."""
    schedule = bound.problem.schedule
    if schedule.single:
        return 1
    rewards = bandit.rewards(bandit.points[0], Demand(schedule.horizon, False, bound.keeps_squares))
    draws = schedule.horizon if rewards.loops_over_items else bandit.periods
    # A draw takes about as long as scoring two arms.
    return 1 + 2 * int(draws) // (int(schedule.steps) * bandit.arms) * bool(draws > 1)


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
    scenario: Scenario
    key: UInt32[AnyArray, " 2"]
    points: PointInputs
    first: Int[AnyArray, "*blocks #tiles"]
    filled: Int[AnyArray, "*blocks #tiles"]

    def at(self, index: int | Array) -> "BlockInputs":
        """One of several blocks."""
        tiles = jax.tree.map(lambda leaf: leaf[index], (self.points, self.first, self.filled))
        return BlockInputs(self.bound, self.scenario, self.key, *tiles)

    def map(self, lanes: int, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(tile, *arguments)` for each tile of one block."""

        def one(point: PointInputs, place: tuple[Array, Array], arguments: tuple[Any, ...]) -> Any:
            first, filled = place
            replications = first + jnp.arange(lanes, dtype=jnp.int32)
            block = point.block(self.bound, self.scenario, self.key, replications)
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
