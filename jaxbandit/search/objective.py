"""`expected_regret`: regret as a pure, differentiable function of a policy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.bandits import Bandit, check_bandit
from jaxbandit.core.grid import check_single, follow, following
from jaxbandit.core.policy import Policy, defines, fields, params, unchecked_replace
from jaxbandit.core.schedule import Schedule
from jaxbandit.core.setup import bind
from jaxbandit.engine.estimator import simulated_regret
from jaxbandit.engine.simulation import checked_replications
from jaxbandit.recursion.evaluators import NotExactError, recursion_for
from jaxbandit.search.derivatives import Values, differentiable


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
    function = differentiable(regret, smooth, ranges, smoothing)
    return function(traced, key).reshape(bandit.means.shape[:-1])


def smooth_params(policy: Policy, family: str) -> set[str]:
    """The parameters that the exact recursion differentiates itself."""
    return {name for name, each in params(policy).items() if each.smooth and family == "gaussian"}
