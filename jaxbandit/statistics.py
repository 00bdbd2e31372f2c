"""Ready statistics of a replication, for `simulate(..., statistics={"name": function})`."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int
from scipy.special import ndtri

from jaxbandit.model.end import End
from jaxbandit.utils import checks

__all__ = [
    "bias",
    "chosen",
    "regret_above",
    "share",
    "simple_regret",
    "squared_error",
    "stopped_at",
    "wald_test",
]


def simple_regret(end: End) -> Float[Array, ""]:
    """How far the leader's true mean is below the best."""
    return end.true_means.max() - end.true_means[end.leader]


def bias(end: End) -> Float[Array, " arms"]:
    """Each arm's sample mean minus its true mean."""
    return end.means - end.true_means


def squared_error(end: End) -> Float[Array, " arms"]:
    """The square of `bias`, whose mean is each sample mean's mean squared error."""
    return bias(end) ** 2


def share(end: End) -> Float[Array, " arms"]:
    """The share of the items that each arm got."""
    return end.counts / end.counts.sum()


def chosen(end: End) -> Bool[Array, " arms"]:
    """Whether each arm is the leader. Its mean is the chance of ending on that arm."""
    return jnp.arange(len(end.counts)) == end.leader


def stopped_at(end: End) -> Int[Array, ""]:
    """The items used when the policy committed."""
    return end.stopped_at


def regret_above(limit: float) -> Callable[[End], Bool[Array, ""]]:
    """Whether the regret is over `limit`. Its mean is the chance of such a loss."""
    _check_called("regret_above", limit)
    limit = checks.real("limit", limit)
    return lambda end: end.regret > limit


def wald_test(
    alpha: float = 0.05, *, arm: int = 1, control: int = 0, two_sided: bool = False
) -> Callable[[End], Bool[Array, ""]]:
    """Whether the usual z test at level `alpha` finds `arm` better than `control`.

    z is the difference of the sample means over sqrt(v1 / n1 + v0 / n0), with each arm's own
    variance: m (1 - m) for Bernoulli arms, and sd^2 for Gaussian ones. The test takes no account
    of adaptive sampling, so its mean on equal arms is its true size, and on others its power.

    Args:
        two_sided: Reject for a difference either way.
    """
    _check_called("wald_test", alpha)
    alpha = checks.real("alpha", alpha, checks.Range(0, 1, False, False))
    arm, control = checks.whole("arm", arm, low=0), checks.whole("control", control, low=0)
    if arm == control:
        raise ValueError(f"arm and control must differ, got {arm} for both")
    threshold = -ndtri(alpha / 2 if two_sided else alpha)

    def rejects(end: End) -> Array:
        if max(arm, control) >= len(end.counts):
            raise ValueError(f"wald_test compares arms {arm} and {control} of {len(end.counts)}")
        errors = end.variances / end.counts
        z = (end.means[arm] - end.means[control]) / jnp.sqrt(errors[arm] + errors[control])
        return (jnp.abs(z) if two_sided else z) > threshold

    return rejects


def _check_called(name: str, argument: object) -> None:
    if isinstance(argument, End):
        raise TypeError(f"{name} makes a statistic, so call it: {name}(...)")
