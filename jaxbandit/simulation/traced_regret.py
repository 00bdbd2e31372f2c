"""Mean regret by simulation as one pure function, for use inside a user's own program."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation.kernel import PointInputs
from jaxbandit.simulation.layout import Layout, local_hardware
from jaxbandit.simulation.rewards import check_resolution, rewards_of


def simulated_regret(
    bound: BoundPolicy,
    means: np.ndarray,
    values: dict[str, np.ndarray],
    key: Array,
    replications: int,
) -> Array:
    """At [points, arms] means, with parameter `values` by point. An unusable choice gives NaN."""
    check_resolution(bound, means)
    count, arms = means.shape
    layout = Layout.of(local_hardware(), count, replications, arms, steps=1, times=1)
    blocks = np.resize(np.arange(count), (math.ceil(count / layout.points), layout.points))
    gaps = means.max(axis=1, keepdims=True) - means
    values = {name: value[blocks] for name, value in values.items()}
    points = PointInputs(values, rewards_of(bound, means[blocks]), gaps[blocks] == 0)
    words = jax.random.bits(key, (2,), jnp.uint32)
    regret = _mean_regret(*narrow((bound, points, gaps[blocks])), words, replications, layout)
    return regret.ravel()[:count]


@jax.jit(static_argnums=(4, 5))
def _mean_regret(
    bound: BoundPolicy,
    points: PointInputs,
    gaps: Array,
    key: Array,
    replications: int,
    layout: Layout,
) -> Array:
    steps = jnp.int32(bound.problem.schedule.steps)

    def one_point(point: PointInputs, gaps: Array, first: Array) -> Array:
        numbers = first + jnp.arange(layout.lanes, dtype=jnp.int32)
        lanes = point.lanes(bound, key, numbers)
        run = lanes.advance(lanes.begin(), jnp.int32(0), steps, layout.unroll)
        counts, _ = lanes.rewards.read(run.ledger)
        regret = jnp.where(
            counts.sum(0) == bound.problem.horizon, (gaps[:, None] * counts).sum(0), jnp.nan
        )
        return jnp.where(numbers < replications, regret, 0).sum() / replications

    def one_block(block: tuple[PointInputs, Array]) -> Array:
        firsts = jnp.arange(0, replications, layout.lanes, dtype=jnp.int32)
        parts = lax.map(lambda first: jax.vmap(one_point, (0, 0, None))(*block, first), firsts)
        return parts.sum(axis=0)

    return lax.map(one_block, (points, gaps))
