"""The decision boundary of any two-armed policy, read off its own rule."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from jaxbandit.model.bandit import sd_of
from jaxbandit.model.binding import bind
from jaxbandit.model.picking import chances
from jaxbandit.model.policy import Noise, Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import Seen
from jaxbandit.model.sweep import check_single

_MOST_COUNTS = 100
_LEADS = np.linspace(-5, 5, 1001, dtype=np.float32)


def decision_map(
    policy: Policy, *, horizon: int, batch_size: Any = 1, family: str | None = None, sd: Any = 1.0
) -> xr.DataArray:
    """By the arms' counts: the lead, in standard errors, from which the first arm is played.

    For a randomised rule it is the mean of that lead, and Bernoulli rates are near 1/2.
    """
    check_single(policy, "boundary")
    family = family or policy.families[-1]
    bound = bind(policy, family, sd_of(family, sd, 2), Schedule.of(horizon, batch_size))
    if bound.has_noise or bound.has_state:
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

        def first_chance(lead: Any) -> Array:
            totals = counts * lead * errors / jnp.sqrt(errors.sum()) * jnp.array([1, -1])
            if family == "bernoulli":
                totals = jnp.clip(jnp.round(counts / 2 + totals).astype(counts.dtype), 0, counts)
            seen = Seen(problem, counts, totals, step, counts.sum())
            return chances(bound.consult(seen, Noise(None, None), opening=False))[0]

        return _LEADS[-1] * (1 - 2 * jax.vmap(first_chance)(_LEADS).mean())

    leads = jax.jit(lambda *states: jax.lax.map(needed, states))(counts, steps)
    leads = np.where(counts.sum(axis=1) < horizon, leads, np.nan).reshape(len(axis), -1)
    return xr.DataArray(leads, coords={"items_1": axis, "items_2": axis})
