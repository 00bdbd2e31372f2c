"""How a chunk's replications turned out, as arrays with the tiles first and the lanes last.

They are NumPy's after a run on a CPU, and traced after one on an accelerator.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxbandit.bandits import Bandit
from jaxbandit.model.end import End
from jaxbandit.model.regret import gaps_of, regret_of
from jaxbandit.numerics.precision import AnyArray
from jaxbandit.numerics.programs import program_digest
from jaxbandit.simulation.records import Records

#: What `End` has for each replication.
PER_ARM = "counts", "totals", "means", "true_means"
FIELDS = *PER_ARM, "regret", "leader", "stopped_at"

# Users' statistics are evaluated on this many cells at a time: one compilation, and in cache.
_CELLS = 2**15


class TileSetting(NamedTuple):
    """Each tile's true means, the part of them that was left out, and its replications."""

    true_means: Float[AnyArray, "tiles arms"]
    offset: Float[AnyArray, "tiles 1"]
    filled: Int[AnyArray, " tiles"]


class Ends:
    """One policy's records of a chunk. Each array is worked out if a statistic asks for it."""

    def __init__(self, records: Records, setting: TileSetting, own: "OwnStatistics | None") -> None:
        self._records, self.setting, self._own = records, setting, own

    def values(self, name: str, source: str | None) -> Any:
        """A user's statistic, or else the attribute or record `source`; None if it is not here."""
        if source is None:
            return self._own_values[name]
        return getattr(self if hasattr(Ends, source) else self._records, source)

    @property
    def counts(self) -> Int[AnyArray, "tiles arms lanes"]:
        return self._records.counts

    @functools.cached_property
    def regret(self) -> Float[AnyArray, "tiles lanes"]:
        if self._records.regret is not None:
            return self._records.regret.astype(np.float64)
        return regret_of(gaps_of(self.setting.true_means), self.counts)

    @property
    def regret_over_time(self) -> Float[AnyArray, "tiles times lanes"] | None:
        if (counts := self._records.counts_over_time) is None:
            return None
        if self._records.regret_over_time is not None:
            return self._records.regret_over_time
        return regret_of(gaps_of(self.setting.true_means)[:, None], counts)

    @functools.cached_property
    def totals(self) -> Float[AnyArray, "tiles arms lanes"]:
        assert self._records.totals is not None
        return self._records.totals + self.setting.offset[..., None] * self.counts

    @property
    def means(self) -> Float[AnyArray, "tiles arms lanes"]:
        where = self.counts.__array_namespace__().where
        return self.totals / where(self.counts > 0, self.counts, np.nan)

    @property
    def true_means(self) -> Float[AnyArray, "tiles arms lanes"]:
        if self._records.true_means is not None:
            return self._records.true_means + self.setting.offset[..., None]
        return 0 * self.counts + self.setting.true_means[..., None]

    @functools.cached_property
    def _own_values(self) -> dict[str, Shaped[AnyArray, "tiles ... lanes"]]:
        assert self._own is not None
        return self._own.values({name: self.values(name, name) for name in FIELDS})


class OwnStatistics:
    """A user's functions of one `End`, compiled together and mapped over many.

    Attributes:
        shapes: The shape and type of each one's value.
        digest: Of their traced programs. Two with the same digest share what is compiled.
    """

    def __init__(self, functions: Mapping[str, Callable[[End], Any]], bandit: Bandit) -> None:
        self._functions, self._bandit = functions, bandit
        self._size = max(1, _CELLS // bandit.arms)
        one = {name: np.ones(bandit.arms if name in PER_ARM else ()) for name in FIELDS}
        with jax.enable_x64(True):
            self.shapes = jax.eval_shape(self._of_one, one)
            self.digest = program_digest(self._of_one, one)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnStatistics) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def _of_one(self, fields: dict[str, Any]) -> dict[str, Any]:
        whole = {name: fields[name].astype(int) for name in ("counts", "leader", "stopped_at")}
        sd, distribution = jnp.asarray(self._bandit.sd), self._bandit.distribution
        end, values = End(**fields | whole, sd=sd, distribution=distribution), {}
        for name, function in self._functions.items():
            try:
                values[name] = jnp.asarray(function(end))
            except (TypeError, ValueError) as error:
                error.add_note(
                    f"The statistic {name} is compiled by JAX. It must take one End and return a "
                    "number or an array, using jax.numpy for numpy and jnp.where for `if`."
                )
                raise
        return values

    @jax.jit(static_argnums=0)
    def _mapped(self, fields: dict[str, Any]) -> dict[str, Any]:
        return jax.vmap(self._of_one, -1, -1)(fields)

    def values(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Each statistic of these fields. All are [tiles, ..., lanes]."""
        if not isinstance(fields["regret"], np.ndarray):
            return jax.vmap(self._mapped)(fields)
        tiles, lanes = fields["regret"].shape
        count = tiles * lanes
        pieces = np.resize(np.arange(count), (math.ceil(count / self._size), self._size))
        flat = jax.tree.map(lambda x: np.moveaxis(x, 0, -2).reshape(*x.shape[1:-1], count), fields)
        with jax.enable_x64(True):
            parts = [self._mapped({n: x.take(at, -1) for n, x in flat.items()}) for at in pieces]

        def joined(*each: Any) -> np.ndarray:
            values = np.concatenate(each, axis=-1)[..., :count]
            return np.moveaxis(values.reshape(*values.shape[:-1], tiles, lanes), -2, 0)

        return jax.tree.map(joined, *parts)
