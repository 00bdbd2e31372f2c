"""Regret as a function of a policy whose numbers are being traced, by either evaluator."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.bandits import Bandit, check_fixed
from jaxbandit.model.binding import bind, own_schedule
from jaxbandit.model.parameters import parameters, unchecked_replace
from jaxbandit.model.policy import Policy, defines
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import follow, following
from jaxbandit.recursion.recursions import (
    NotExactError,
    is_smooth_on,
    recursion_for,
    traced_stages,
)
from jaxbandit.risk.derivatives import Regret, Values, differentiable
from jaxbandit.simulation.inputs import Scenario
from jaxbandit.simulation.traced_regret import simulated_regret


def by_recursion(policy: Policy, bandit: Bandit, schedule: Schedule, smoothing: float) -> Array:
    for name in following(policy):
        raise NotExactError(f"with no key, expected_regret cannot have {name} follow the means")
    check_fixed(bandit, "with no key, expected_regret", NotExactError)
    whole = not is_smooth_on(bandit)

    def regret(values: Values, _: None) -> Array:
        bound = bind(unchecked_replace(policy, values), bandit, schedule, whole=whole)
        return jnp.asarray(recursion_for(bound, pure=True).expectations(bandit.points).regret)

    if whole and defines(policy, "schedule"):
        own = own_schedule(policy.for_horizon(schedule.horizon), schedule.horizon, whole)
        if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(own)):
            return _on_host(regret, _traced_values(policy), bandit)
    return _with_derivatives(regret, policy, bandit, smooth_params(policy, bandit), smoothing, None)


def by_simulation(
    policy: Policy,
    bandit: Bandit,
    schedule: Schedule,
    smoothing: float,
    key: Array,
    replications: int,
) -> Array:
    known = {name: follow(policy, name, bandit).ravel() for name in following(policy)}
    if known and defines(policy, "for_horizon", "schedule", "prepare"):
        raise NotExactError("expected_regret cannot follow the true means with this policy")
    fixed = unchecked_replace(policy, {name: values[0] for name, values in known.items()})

    with jax.ensure_compile_time_eval():
        scenario = Scenario.of(bandit, schedule, policy)

    def regret(values: Values, key: Array) -> Array:
        bound = bind(unchecked_replace(fixed, values), bandit, schedule)
        return simulated_regret(bound, bandit, scenario, known, key, replications)

    return _with_derivatives(regret, policy, bandit, (), smoothing, key)


def smooth_params(policy: Policy, bandit: Bandit) -> set[str]:
    """The parameters that the recursion differentiates itself.

    Those of a held policy are not among them: it cannot speak for the rule that holds it.
    """
    own = {name: each for name, each in parameters(policy).items() if "." not in each.path}
    return {name for name, each in own.items() if each.declared.smooth and is_smooth_on(bandit)}


def _traced_values(policy: Policy) -> Values:
    """Only these can be differentiated. The rest stay concrete, so that they can be checked."""
    return {
        name: value.astype(jnp.float32)
        for name, (_, value, _) in parameters(policy).items()
        if isinstance(value, jax.core.Tracer) and jnp.issubdtype(value.dtype, jnp.floating)
    }


def _with_derivatives(
    regret: Regret,
    policy: Policy,
    bandit: Bandit,
    smooth: Collection[str],
    smoothing: float,
    key: Array | None,
) -> Array:
    ranges = {name: each.declared.valid for name, each in parameters(policy).items()}
    function = differentiable(regret, smooth, ranges, smoothing)
    return function(_traced_values(policy), key).reshape(bandit.means.shape[:-1])


def _on_host(regret: Regret, values: Values, bandit: Bandit) -> Array:
    """A recursion on whole sizes has shapes that depend on them, so traced ones must wait."""
    shape = bandit.means.shape[:-1]

    def concrete(values: Values) -> np.ndarray:
        # By way of text, so that 0.05 is 0.05 again and its stages round as they do without `jit`.
        plain = {name: np.asarray(x).astype(str).astype(float)[()] for name, x in values.items()}
        try:
            return np.reshape(regret(plain, None), shape)
        except ValueError:
            return np.full(shape, np.nan, np.float32)

    @jax.custom_jvp
    def deferred(values: Values) -> Array:
        result = jax.ShapeDtypeStruct(shape, jnp.float32)
        return jax.pure_callback(concrete, result, values, vmap_method="sequential")

    @deferred.defjvp
    def _(*_: object) -> tuple[Array, Array]:
        raise traced_stages()

    return deferred(values)
