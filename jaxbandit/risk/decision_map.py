"""The decision boundary of any two-armed policy, read off its own rule."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from numpy.typing import ArrayLike

from jaxbandit.bandits import family_named
from jaxbandit.model.binding import bind, usual_families
from jaxbandit.model.picking import chances
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import observe
from jaxbandit.model.sweep import check_single
from jaxbandit.model.transition import choose
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.utils.placement import from_the_cpu

# About a figure's resolution, and steps of a hundredth of a standard error.
_MOST_COUNTS = 100
_LEADS = np.linspace(-5, 5, 1001, dtype=np.float32)


@from_the_cpu
def decision_map(
    policy: Policy,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
    family: str | None = None,
    sd: ArrayLike = 1.0,
) -> xr.DataArray:
    """By the arms' counts: the lead, in standard errors, from which the first arm is played.

    For a randomised rule it is the mean of that lead, and rates of success are near 1/2.
    """
    check_single(policy, "boundary")
    distribution = family_named(family) if family else usual_families(policy)[-1]
    if not distribution.binary and np.isfinite(distribution.valid_means.low):
        raise ValueError(
            f"boundary needs rewards of 0 and 1, or means of either sign; got {family} arms"
        )
    bound = bind(policy, distribution.example(2, sd), Schedule.of(horizon, batch_size))
    if bound.has_noise or bound.has_history:
        raise ValueError(
            f"{type(policy).__name__} has noise or state of its own, so it has no boundary"
        )
    problem, schedule = bound.problem, bound.problem.schedule
    # A range, because a long horizon's steps would not fit in memory.
    ends: Any = range(schedule.batch or 1, schedule.horizon, schedule.batch or 1)
    if schedule.starts is not None:
        ends = np.unique(schedule.sizes().cumsum())[:-1]
    if not len(ends):
        raise ValueError("a single batch leaves no decision to draw")
    axis = np.array(ends[:: -(-len(ends) // _MOST_COUNTS)])
    counts = (
        np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2).astype(np.int32)
    )
    steps, _ = problem.schedule.reaching(np.minimum(counts.sum(axis=1), horizon))

    def needed(state: tuple[Array, Array]) -> Array:
        counts, step = state
        errors = problem.sd**2 / counts

        def first_chance(lead: AnyArray) -> Array:
            totals = counts * lead * errors / jnp.sqrt(errors.sum()) * jnp.array([1, -1])
            if distribution.binary:
                totals = jnp.clip(jnp.round(counts / 2 + totals).astype(counts.dtype), 0, counts)
            return chances(choose(bound, observe(problem, counts, totals, step)))[0]

        return _LEADS[-1] * (1 - 2 * jax.vmap(first_chance)(_LEADS).mean())

    leads = jax.jit(lambda *states: jax.lax.map(needed, states))(counts, steps)
    leads = np.where(counts.sum(axis=1) < horizon, leads, np.nan).reshape(len(axis), -1)
    return xr.DataArray(leads, coords={"items_1": axis, "items_2": axis})
