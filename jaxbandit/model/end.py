"""`End`: how one replication turned out, which is what a statistic is a function of."""

import dataclasses

from jax import Array
from jaxtyping import Float, Int

from jaxbandit.bandits import Bandit


@dataclasses.dataclass(frozen=True)
class End:
    """One replication at the horizon, in 64-bit numbers.

    Attributes:
        counts, totals: Each arm's items and total reward.
        means: Each arm's sample mean; NaN if it got no items.
        true_means: This replication's; if they change with time, those of the last period.
        sd: The bandit's.
        regret: The sum over the items of their arms' gaps to the best mean.
        leader: The arm committed to, or else the one with the largest sample mean. A tie is drawn.
        stopped_at: The items used when the policy committed; the horizon if it never did.
    """

    counts: Int[Array, " arms"]
    totals: Float[Array, " arms"]
    means: Float[Array, " arms"]
    true_means: Float[Array, " arms"]
    regret: Float[Array, ""]
    leader: Int[Array, ""]
    stopped_at: Int[Array, ""]
    sd: Float[Array, " arms"]
    distribution: type[Bandit]

    @property
    def variances(self) -> Float[Array, " arms"]:
        """The variance of one reward of each arm, were its sample mean the true one."""
        if not self.distribution.variance:
            raise ValueError(
                f"{self.distribution.__name__} must define variance for this statistic"
            )
        return self.distribution.variance(self.means, self.sd)
