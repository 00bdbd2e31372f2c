"""Mean regret by simulation as one pure function, for use inside a user's own program."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.bandits import Bandit
from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.centring import check_resolution
from jaxbandit.model.regret import gaps_of, regret_of
from jaxbandit.numerics.precision import narrow
from jaxbandit.simulation.kernel import PointInputs
from jaxbandit.simulation.layout import Layout, local_hardware


def simulated_regret(
    bound: BoundPolicy, bandit: Bandit, values: dict[str, np.ndarray], key: Array, replications: int
) -> Array:
    """At each of the bandit's points, with parameter `values` by point. NaN for a bad choice."""
    means = bandit.points
    check_resolution(bound, means)
    count, arms = means.shape
    layout = Layout.of(local_hardware(), count, replications, arms, steps=1, times=1)
    blocks = np.resize(np.arange(count), (math.ceil(count / layout.points), layout.points))
    values = {name: value[blocks] for name, value in values.items()}
    inputs = bound, PointInputs.of(bound, bandit, means[blocks], values), gaps_of(means)[blocks]
    words = jax.random.bits(key, (2,), jnp.uint32)
    return _mean_regret(*narrow(inputs), words, replications, layout).ravel()[:count]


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
        block = point.block(bound, key, numbers)
        state = block.advance(block.begin(), jnp.int32(0), steps, layout.unroll)
        counts, _ = block.rewards.read(state.ledger)
        regret = jnp.where(
            counts.sum(0) == bound.problem.horizon,
            regret_of(gaps, counts.astype(jnp.float32)),
            jnp.nan,
        )
        return jnp.where(numbers < replications, regret, 0).sum() / replications

    def one_block(inputs: tuple[PointInputs, Array]) -> Array:
        firsts = jnp.arange(0, replications, layout.lanes, dtype=jnp.int32)
        parts = lax.map(lambda first: jax.vmap(one_point, (0, 0, None))(*inputs, first), firsts)
        return parts.sum(axis=0)

    return lax.map(one_block, (points, gaps))
