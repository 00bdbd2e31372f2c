"""How a chunk's replications turned out, as host arrays with the replications last."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from jaxbandit.bandits import Bandit
from jaxbandit.model.end import End
from jaxbandit.model.regret import gaps_of, regret_of
from jaxbandit.numerics.programs import program_digest
from jaxbandit.simulation.kernel import Records
from jaxbandit.simulation.layout import Chunk, Layout

#: What `End` has for each replication.
FIELDS = "counts", "totals", "means", "regret", "leader", "stopped_at"

# Users' statistics are evaluated on this many cells at a time: one compilation, and in cache.
_CELLS = 2**15


class Ends:
    """One policy's records of a chunk. Each array is worked out if a statistic asks for it."""

    def __init__(
        self,
        records: Records,
        layout: Layout,
        chunk: Chunk,
        true_means: Float[np.ndarray, "points arms"],
        offset: Float[np.ndarray, "points 1"],
        own: "OwnStatistics | None",
    ) -> None:
        self._records, self._layout, self._chunk = records, layout, chunk
        self.true_means, self._offset, self._own = true_means, offset, own

    @functools.cached_property
    def own_values(self) -> dict[str, np.ndarray]:
        return self._own.values(self) if self._own else {}

    @functools.cached_property
    def counts_over_time(self) -> Float[np.ndarray, "points times arms replications"]:
        return self._unpadded(self._records.counts.swapaxes(1, 2))

    @functools.cached_property
    def regret_over_time(self) -> Float[np.ndarray, "points times replications"]:
        return regret_of(gaps_of(self.true_means)[:, None], self.counts_over_time)

    @property
    def playing_best(self) -> Bool[np.ndarray, "points times replications"]:
        assert self._records.playing_best is not None
        return self._unpadded(self._records.playing_best.swapaxes(1, 2), bool)

    @property
    def leading_best(self) -> Float[np.ndarray, "points replications"]:
        """The chance that the leader is a best arm, which is below 1 only in a tie."""
        return self._unpadded(self._records.on_best)

    @property
    def counts(self) -> Float[np.ndarray, "points arms replications"]:
        return self.counts_over_time[:, -1]

    @property
    def regret(self) -> Float[np.ndarray, "points replications"]:
        return self.regret_over_time[:, -1]

    @functools.cached_property
    def totals(self) -> Float[np.ndarray, "points arms replications"]:
        return self._unpadded(self._records.totals) + self._offset[..., None] * self.counts

    @property
    def means(self) -> Float[np.ndarray, "points arms replications"]:
        return self.totals / np.where(self.counts > 0, self.counts, np.nan)

    @property
    def leader(self) -> Float[np.ndarray, "points replications"]:
        return self._unpadded(self._records.leader)

    @property
    def stopped_at(self) -> Float[np.ndarray, "points replications"]:
        return self._unpadded(self._records.stopped_at)

    def _unpadded(self, blocks: Any, dtype: Any = np.float64) -> np.ndarray:
        """From [blocks, points, ..., lanes] to [points, ..., replications]."""
        down, across = self._layout.blocks_of(self._chunk)
        tiled = np.moveaxis(blocks.reshape(down, across, *blocks.shape[1:]), 1, -2)
        shape = -1, *blocks.shape[2:-1], across * self._layout.lanes
        flat = tiled.astype(dtype, order="C").reshape(shape)
        return flat[: len(self._chunk.points), ..., : len(self._chunk.replications)]


class OwnStatistics:
    """A user's functions of one `End`, compiled together and mapped over many.

    Attributes:
        shapes: The shape and type of each one's value.
        digest: Of their traced programs.
    """

    def __init__(self, functions: Mapping[str, Callable[[End], Any]], bandit: Bandit) -> None:
        self._functions, self._bandit = functions, bandit
        self._size = max(1, _CELLS // bandit.arms)
        self._mapped = jax.jit(jax.vmap(self._of_one, -1, -1))
        per_arm = "counts", "totals", "means", "true_means"
        one = {
            name: np.ones(bandit.arms if name in per_arm else ()) for name in (*FIELDS, *per_arm)
        }
        with jax.enable_x64(True):
            self.shapes = jax.eval_shape(self._of_one, one)
            self.digest = program_digest(self._of_one, one)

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

    def values(self, ends: Ends) -> dict[str, np.ndarray]:
        """Each statistic, as [points, ..., replications]."""
        fields = {name: getattr(ends, name) for name in FIELDS}
        fields["true_means"] = np.broadcast_to(ends.true_means[..., None], ends.counts.shape)
        points, replications = ends.regret.shape
        count = points * replications
        pieces = np.resize(np.arange(count), (math.ceil(count / self._size), self._size))
        flat = jax.tree.map(lambda x: np.moveaxis(x, 0, -2).reshape(*x.shape[1:-1], count), fields)
        with jax.enable_x64(True):
            parts = [self._mapped({n: x.take(at, -1) for n, x in flat.items()}) for at in pieces]

        def joined(*each: Any) -> np.ndarray:
            values = np.concatenate(each, axis=-1)[..., :count]
            return np.moveaxis(values.reshape(*values.shape[:-1], points, replications), -2, 0)

        return jax.tree.map(joined, *parts)
