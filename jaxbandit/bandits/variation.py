"""Means that are drawn anew for each replication, change with time, or both."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, PRNGKeyArray

from jaxbandit.numerics.generator import as_key
from jaxbandit.numerics.programs import Digested
from jaxbandit.utils import checks

#: A period is found from its item by a float32 product, which must be off by less than one.
MOST_PERIODS = 1_000_000
#: The means of one replication under a prior, which every lane holds.
MOST_DRAWN_MEANS = 100_000
# A trial of a prior's function shows its mean and its range, and most of its mistakes.
_TRIAL_DRAWS, _TRIAL_VALUES = 4096, 2**20

Prior = Callable[[PRNGKeyArray], Any]


@dataclasses.dataclass(frozen=True, eq=False)
class Variation:
    """An instance is every arm's mean in each of some equal periods.

    Attributes:
        instances: With a prior, those that it draws from, or a trial of its `function`. Without
            one, they are those of the grid's points.
    """

    instances: Float[np.ndarray, "instances periods arms"]
    is_prior: bool
    function: Prior | None = None

    @classmethod
    def of_prior(cls, source: Any, valid: checks.Range) -> "Variation":
        function = source if callable(source) else None
        rows = _trial(source) if function else source
        rows = checks.reals("the prior's means", rows, valid)
        if rows.ndim not in (2, 3) or rows.shape[-1] < 2:
            wanted, shape = (
                ("return means", rows.shape[1:]) if function else ("have rows", rows.shape)
            )
            raise ValueError(
                f"a prior must {wanted} of shape [arms] or [periods, arms], for two or more arms; "
                f"got shape {shape}"
            )
        _check_size(rows[0].size)
        checks.values_fit("the prior", rows.size, "use fewer rows")
        return cls(rows.reshape(len(rows), -1, rows.shape[-1]), True, function)

    @classmethod
    def over_time(cls, means: Float[np.ndarray, "... periods arms"]) -> "Variation":
        if means.ndim < 2 or means.shape[-1] < 2:
            raise ValueError(
                "over_time needs means of shape [periods, arms], for two or more arms; "
                f"got shape {means.shape}"
            )
        checks.whole("the number of periods", means.shape[-2], high=MOST_PERIODS)
        checks.values_fit("over_time", means.size, "use fewer periods or points")
        return cls(means.reshape(-1, *means.shape[-2:]), False)

    @property
    def periods(self) -> int:
        return self.instances.shape[1]

    @property
    def description(self) -> str:
        """What sets these means apart from fixed ones."""
        parts = ["are drawn from a prior"] * self.is_prior
        return " and ".join(parts + ["change with time"] * (self.periods > 1 or not parts))

    @property
    def source(self) -> str:
        """The prior in a few words."""
        if self.function:
            return getattr(self.function, "__name__", type(self.function).__name__)
        return f"{len(self.instances):,} instances"

    def sampler(self) -> Digested | None:
        """The function as it is traced now, from a key's two words to [periods, arms]."""
        return self.function and _digested(self.function, self.instances.shape[1:])


def _check_size(means: int) -> None:
    if means > MOST_DRAWN_MEANS:
        raise ValueError(
            f"a prior can give {MOST_DRAWN_MEANS:,} means to a replication, got {means:,}; "
            "use fewer periods"
        )


def _digested(function: Prior, shape: tuple[int, ...] | None = None) -> Digested:
    def draw(words: Array) -> Array:
        try:
            means = jnp.asarray(function(as_key(words)), jnp.float32)
        except (TypeError, ValueError) as error:
            error.add_note(
                "A prior's function is compiled by JAX. It takes a key, and draws with jax.random."
            )
            raise
        return means if shape is None else means.reshape(shape)

    return Digested.of("the prior", draw, np.zeros(2, np.uint32))


def _trial(function: Prior) -> np.ndarray:
    sampler = _digested(function)
    size = jax.eval_shape(sampler.function, np.zeros(2, np.uint32)).size
    _check_size(size)
    count = min(_TRIAL_DRAWS, _TRIAL_VALUES // max(size, 1))
    return _drawn(sampler, np.random.default_rng(0).integers(2**32, size=(count, 2), dtype="u4"))


@jax.jit(static_argnums=0)
def _drawn(sampler: Digested, words: np.ndarray) -> Any:
    return jax.vmap(sampler.function)(words)
