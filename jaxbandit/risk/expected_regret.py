"""`expected_regret`: regret as a pure, differentiable function of a policy."""

from jax import Array
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit, check_bandit
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import check_single
from jaxbandit.risk.derivatives import SMOOTHING
from jaxbandit.risk.evaluator import Exact, Simulation
from jaxbandit.simulation.request import DEFAULT_REPLICATIONS
from jaxbandit.utils import checks


def expected_regret(
    policy: Policy,
    bandit: Bandit,
    *,
    horizon: int,
    batch_size: ArrayLike = 1,
    key: Array | None = None,
    replications: int | None = None,
    smoothing: float = SMOOTHING,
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
    count = checks.replications(replications, DEFAULT_REPLICATIONS)
    evaluator = Exact() if key is None else Simulation.of(count, seed=0)
    return evaluator.traced_regret(policy, bandit, schedule, key, smoothing)
