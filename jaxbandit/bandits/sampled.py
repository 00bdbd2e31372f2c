"""The rewards of a user's own family, through its `sample` and `sample_total`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxbandit.bandits.luck import Luck
from jaxbandit.bandits.rewards import Demand, Drawn, Ledger, static
from jaxbandit.bandits.summed import Summed
from jaxbandit.numerics.generator import as_key
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.numerics.programs import Digested

if TYPE_CHECKING:
    from jaxbandit.bandits.bandit import Bandit


class Sampled(Summed):
    """Each sampler takes a key's two words, the mean, the sd and the number of items."""

    sd: Float[AnyArray, "*points arms"]
    sampler: Digested = static()
    batch_sampler: Digested | None = static()
    binary: bool = static()

    _error_growth = 1.5

    @classmethod
    def of_family(cls, bandit: "Bandit", means: np.ndarray, demand: Demand) -> "Sampled":
        name = type(bandit).__name__

        def digested(sample: Callable[..., Any]) -> Digested:
            def draw(words: Array, mean: Array, sd: Array, items: Array) -> Array:
                drawn = jnp.asarray(sample(as_key(words), mean, sd, items), jnp.float32)
                if drawn.shape:
                    raise ValueError(f"{name} must draw one number, got shape {drawn.shape}")
                return drawn

            examples = np.zeros(2, np.uint32), np.float32(0), np.float32(1), np.int32(1)
            return Digested.of(name, draw, *examples)

        batch = bandit.sample_total and digested(bandit.sample_total)
        one = digested(lambda *given: bandit.sample(*given[:3])) if bandit.sample else batch
        return cls.of(means, demand, bandit.sd, one, batch, bandit.binary)

    def one(self, luck: Luck) -> Array:
        return self._drawn(self.sampler, luck, jnp.int32(1))

    @property
    def loops_over_items(self) -> bool:
        return not self.single and (self.squares or not self.batch_sampler)

    def batch(self, luck: Luck, items: Array) -> Drawn:
        assert self.batch_sampler
        return (self._drawn(self.batch_sampler, luck, items),)

    def read(self, ledger: Ledger) -> tuple[Array, Array]:
        counts, totals = super().read(ledger)
        return counts, totals.astype(jnp.int32 if self.binary else jnp.float32)

    def _drawn(self, sampler: Digested, luck: Luck, items: Array) -> Array:
        return jax.vmap(sampler.function, (0, 0, 0, None))(luck.keys, self.means, self.sd, items)
