"""`expected_regret`: regret as a pure, differentiable function of a policy."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model.bandit import Bandit, check_bandit
from jaxbandit.model.binding import bind, own_schedule
from jaxbandit.model.parameters import parameters, unchecked_replace
from jaxbandit.model.policy import Policy, defines
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import check_single, follow, following
from jaxbandit.recursion.recursions import NotExactError, recursion_for, traced_stages
from jaxbandit.risk.derivatives import Values, differentiable
from jaxbandit.simulation.simulate import checked_replications
from jaxbandit.simulation.traced_regret import simulated_regret
from jaxbandit.utils import checks


def expected_regret(
    policy: Policy,
    bandit: Bandit,
    *,
    horizon: int,
    batch_size: Any = 1,
    key: Array | None = None,
    replications: int | None = None,
    smoothing: float = 0.1,
) -> Array:
    """Regret in the shape of the bandit's grid. Use `jit`, `vmap` and `grad` on the policy.

    Without a key it is exact, for the policies that `exact` takes, on Gaussian arms with stage
    sizes left as real numbers. With a key it is simulated, for any policy. An unusable policy
    gives NaN.

    On Gaussian arms the exact recursion differentiates parameters declared `smooth`. All other
    derivatives are those of the expectation averaged over +-`smoothing` of the parameter.
    """
    check_single(policy, "expected_regret")
    check_bandit(bandit)
    schedule = Schedule.of(horizon, batch_size)
    smoothing = checks.real("smoothing", smoothing, checks.Range(0, 1, False, False))
    if key is None and replications is not None:
        raise ValueError(
            f"replications={replications} needs a key; without one the regret is exact"
        )
    count = checked_replications(replications)
    known = {name: follow(policy, name, bandit.points) for name in following(policy)}
    if known and (key is None or defines(policy, "for_horizon", "schedule", "prepare")):
        raise NotExactError(
            "expected_regret cannot follow the true means with this policy and no key"
        )
    fixed = unchecked_replace(policy, {name: values[0] for name, values in known.items()})

    # Only traced numbers can be differentiated. The rest stay concrete, so they can be checked.
    numbers = parameters(policy)
    traced = {
        name: value.astype(jnp.float32)
        for name, (_, value, _) in numbers.items()
        if isinstance(value, jax.core.Tracer) and jnp.issubdtype(value.dtype, jnp.floating)
    }

    def regret(values: Values, key: Array | None) -> Array:
        at = unchecked_replace(fixed, values)
        if key is not None:
            bound = bind(at, bandit.family, bandit.sd, schedule)
            return simulated_regret(bound, bandit.points, known, key, count)
        return _exact_regret(at, bandit, schedule)

    if key is None and bandit.family == "bernoulli" and defines(policy, "schedule"):
        own = own_schedule(fixed.for_horizon(schedule.horizon), schedule.horizon, whole=True)
        if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(own)):
            return _on_host(fixed, bandit, schedule)(traced).reshape(bandit.means.shape[:-1])
    smooth = smooth_params(policy, bandit.family) if key is None else set()
    ranges = {name: numbers[name].declared.valid for name in traced}
    function = differentiable(regret, smooth, ranges, smoothing)
    return function(traced, key).reshape(bandit.means.shape[:-1])


def _exact_regret(policy: Policy, bandit: Bandit, schedule: Schedule) -> Array:
    bound = bind(policy, bandit.family, bandit.sd, schedule, whole=bandit.family == "bernoulli")
    share, _ = recursion_for(bound, pure=True).worse_arm(bandit.points)
    return share * (np.ptp(bandit.points, axis=1) * schedule.horizon).astype(np.float32)


def _on_host(policy: Policy, bandit: Bandit, schedule: Schedule) -> Callable[[Values], Array]:
    """The Bernoulli recursion's shapes depend on the stage sizes, so traced ones must wait."""

    def concrete(values: Values) -> np.ndarray:
        # By way of text, so that 0.05 is 0.05 again and its stages round as they do without `jit`.
        plain = {name: np.asarray(x).astype(str).astype(float)[()] for name, x in values.items()}
        try:
            return np.asarray(_exact_regret(unchecked_replace(policy, plain), bandit, schedule))
        except ValueError:
            return np.full(len(bandit.points), np.nan, np.float32)

    @jax.custom_jvp
    def regret(values: Values) -> Array:
        shape = jax.ShapeDtypeStruct((len(bandit.points),), jnp.float32)
        return jax.pure_callback(concrete, shape, values, vmap_method="sequential")

    @regret.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        raise traced_stages()

    return regret


def smooth_params(policy: Policy, family: str) -> set[str]:
    """The parameters that the exact recursion differentiates itself."""
    smooth = {name for name, each in parameters(policy).items() if each.declared.smooth}
    return smooth if family == "gaussian" else set()
