"""`expected_regret`: regret as a pure, differentiable function of a policy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core import checks
from jaxbandit.core.bandits import Bandit, check_bandit
from jaxbandit.core.grid import check_single, follow, following
from jaxbandit.core.policy import Policy, defines, fields, params, unchecked_replace
from jaxbandit.core.schedule import Schedule
from jaxbandit.core.setup import bind
from jaxbandit.engine.estimator import simulated_regret
from jaxbandit.engine.simulation import DEFAULT_REPLICATIONS, MOST_REPLICATIONS
from jaxbandit.recursion.evaluators import NotExactError, recursion_for
from jaxbandit.search.perturbation import Values, slope_only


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

    Without a key it is exact, for the policies that `exact` takes, with stage sizes left as real
    numbers. With a key it is simulated, for any policy. An unusable policy gives NaN.

    On Gaussian arms the exact recursion differentiates parameters declared `smooth`. All other
    derivatives are those of the expectation averaged over +-`smoothing` of the parameter.
    """
    check_single(policy, "expected_regret")
    check_bandit(bandit)
    schedule = Schedule.of(horizon, batch_size)
    smoothing = checks.real("smoothing", smoothing, checks.Range(0, 1, False, False))
    if key is None and replications is not None:
        raise ValueError(f"replications={replications} needs a key; without one the regret is exact")
    count = checks.whole("replications", replications or DEFAULT_REPLICATIONS, high=MOST_REPLICATIONS)
    known = {name: follow(policy, name, bandit.points) for name in following(policy)}
    if known and (key is None or defines(policy, "for_horizon", "schedule", "prepare")):
        raise NotExactError("expected_regret cannot follow the true means with this policy and no key")
    fixed = unchecked_replace(policy, {name: values[0] for name, values in known.items()})

    # Only traced numbers can be differentiated. The rest stay concrete, so they can be checked.
    traced = {
        name: value.astype(jnp.float32)
        for name, value in fields(policy).items()
        if isinstance(value, jax.core.Tracer) and jnp.issubdtype(value.dtype, jnp.floating)
    }

    def regret(values: Values, key: Array | None) -> Array:
        real_sizes = key is None and (bandit.family == "gaussian" or bool(values))
        at = unchecked_replace(fixed, values)
        setup = bind(at, bandit.family, bandit.sd, schedule, whole=not real_sizes)
        if key is not None:
            return simulated_regret(setup, bandit.points, known, key, count)
        share, _ = recursion_for(setup, pure=True).worse_arm(bandit.points)
        return share * (np.ptp(bandit.points, axis=1) * schedule.horizon).astype(np.float32)

    smooth = smooth_params(policy, bandit.family) if key is None else set()
    declared = params(policy)
    ranges = {name: declared[name].valid if name in declared else checks.FINITE for name in traced}

    def differentiable(values: Values, key: Array | None) -> Array:
        rough = {name: value for name, value in values.items() if name not in smooth}
        others = {name: value for name, value in values.items() if name in smooth}
        return regret(others | lax.stop_gradient(rough), key) + slope_only(
            lambda rough, rest: differentiable(rough | rest[0], rest[1]),
            rough,
            (others, key),
            ranges=ranges,
            smoothing=smoothing,
            shape=(len(bandit.points),),
        )

    return differentiable(traced, key).reshape(bandit.means.shape[:-1])


def smooth_params(policy: Policy, family: str) -> set[str]:
    """The parameters that the exact recursion differentiates itself."""
    return {name for name, each in params(policy).items() if each.smooth and family == "gaussian"}
