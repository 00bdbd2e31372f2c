"""How the horizon is cut into steps. A step gives all its items to one arm."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int, Shaped
from numpy.typing import ArrayLike

from jaxbandit.numerics.precision import AnyArray
from jaxbandit.utils import checks


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Schedule:
    """Single items, equal batches (`batch`) or listed steps (`starts`).

    The first two hold no array, so that memory does not grow with the horizon. Under `jit`, the
    horizon and the batch are traced.

    Attributes:
        starts: The items before each step, and then the horizon.
        looks: The number of leading pairs of equal steps in which the policy alternates.
    """

    horizon: int
    batch: int | None = None
    starts: Shaped[AnyArray, " steps+1"] | None = None
    looks: int = dataclasses.field(default=0, metadata={"static": True})

    @classmethod
    def of(cls, horizon: float, batch_size: ArrayLike = 1) -> "Schedule":
        """Steps of one size, the last perhaps short, or of listed sizes that fill the horizon."""
        horizon = checks.whole("horizon", horizon)
        if np.ndim(batch_size) == 0:
            batch = checks.whole("batch_size", batch_size)
            return cls(horizon, batch=None if batch == 1 else min(batch, horizon))
        sizes = checks.wholes("batch_size", batch_size)
        if sizes.sum() != horizon:
            raise ValueError(
                f"batch_size must sum to the horizon {horizon}, "
                f"got {sizes.tolist()} with sum {sizes.sum()}"
            )
        return cls(horizon, starts=np.r_[0, sizes.cumsum()].astype(np.int32))

    @classmethod
    def staged(
        cls, horizon: int, looks: Float[AnyArray, " looks"], batches: int, whole: bool
    ) -> "Schedule":
        """Both of two arms in equal parts up to each item count in `looks`, then equal batches.

        In whole sizes a look rounds to an even count of at least 2, and the batches differ by
        at most 1. Looks that coincide leave empty steps, which are skipped.
        """
        return cls(horizon, starts=_staged(horizon, looks, batches, whole), looks=len(looks))

    @property
    def single(self) -> bool:
        return self.batch is None and self.starts is None

    @property
    def steps(self) -> int:
        if self.starts is not None:
            return len(self.starts) - 1
        return self.horizon if self.batch is None else (self.horizon - 1) // self.batch + 1

    @property
    def batch_size(self) -> int | Int[np.ndarray, " steps"]:
        """As `of` takes it: one size, or those of the steps that hold any items."""
        return (self.batch or 1) if self.starts is None else self.sizes()[self.sizes() > 0]

    def items_before(self, step: AnyArray) -> Array:
        if self.starts is not None:
            return jnp.asarray(self.starts)[step]
        if self.batch is None:
            return jnp.asarray(step)
        # Past the last step the product can overflow.
        return jnp.where(step < self.steps, step * self.batch, self.horizon)

    def size(self, step: AnyArray) -> Array:
        return (
            jnp.int32(1) if self.single else self.items_before(step + 1) - self.items_before(step)
        )

    def followed_by(self, items: AnyArray, step: AnyArray) -> Array:
        """How many steps are followed by at least `items` items by the start of `step`."""
        if self.starts is not None:
            ends = jnp.asarray(self.starts)[1:]
            return (ends <= self.items_before(step) - items).sum(dtype=jnp.int32)
        return jnp.maximum(step - (items if self.batch is None else -(-items // self.batch)), 0)

    def sizes(self) -> np.ndarray:
        """The size of every step, on the host."""
        if self.starts is not None:
            return np.diff(self.starts).astype(np.int64)
        return np.diff(np.r_[0 : self.horizon : self.batch or 1, self.horizon])

    def reaching(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The steps that it takes to reach each item count, and the items that they overshoot."""
        if self.starts is not None:
            starts = np.asarray(self.starts)
            steps = np.searchsorted(starts, items)
            return steps, starts[steps] - items
        batch = self.batch or 1
        steps = -(-items // batch)
        return steps, np.minimum(steps * batch, self.horizon) - items


@jax.jit(static_argnums=(2, 3))
def _staged(horizon: int, looks: AnyArray, batches: int, whole: bool) -> Array:
    each = jnp.asarray(looks, jnp.float32) / 2
    if whole:
        each = jnp.clip(jnp.round(each).astype(jnp.int32), 1, horizon // 2)
    each = jnp.concatenate([jnp.zeros(1, each.dtype), each])
    screening = jnp.stack([2 * each[:-1], each[:-1] + each[1:]], axis=1).ravel()
    rest, done = horizon - 2 * each[-1], jnp.arange(batches + 1, dtype=each.dtype)
    if whole:
        later = done * (rest // batches) + jnp.minimum(done, rest % batches)
    else:
        later = done * rest / batches
    return jnp.concatenate([screening, 2 * each[-1] + later]).astype(each.dtype)
