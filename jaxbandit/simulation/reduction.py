"""From a chunk's records to its statistics: by tile where the records are, then by point."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from jaxbandit.numerics.moments import mean_and_squares, pooled
from jaxbandit.numerics.precision import from_words
from jaxbandit.simulation.chunks import Call
from jaxbandit.simulation.ends import Ends, OwnStatistics, TileSetting
from jaxbandit.simulation.outputs import Statistic
from jaxbandit.simulation.records import CURVE_ROWS, Records
from jaxbandit.simulation.running_stats import Moments, RunningStats


class Run(NamedTuple):
    """One policy's tiles of a chunk, and which of them belong to each of the chunk's points."""

    records: Records
    setting: TileSetting
    rows: Int[np.ndarray, "points across"]

    @classmethod
    def of(cls, finished: Iterable[tuple[Call, Records]], points: np.ndarray) -> "Run":
        """From the calls of one policy, and the point of those that stands for each point."""
        calls, records = zip(*finished, strict=True)
        starts = np.cumsum([0, *(len(call.setting.filled) for call in calls[:-1])])
        rows = np.concatenate([call.rows + at for call, at in zip(calls, starts, strict=True)])
        places = np.searchsorted(np.concatenate([call.points for call in calls]), points)
        return cls(_joined(records), _joined([call.setting for call in calls]), rows[places])


class _Wanted(NamedTuple):
    """What `_by_tile` must know of a statistic. Jobs that agree in this share its program."""

    name: str
    source: str | None
    is_paired: bool
    is_kept: bool


class _ByTile(NamedTuple):
    """One statistic: the moments by policy and by pair of policies, and the values by policy."""

    moments: list[Any]
    paired: dict[tuple[int, int], tuple[Any, Any]]
    kept: list[Any]


def chunk_stats(
    statistics: Mapping[str, Statistic], own: OwnStatistics | None, runs: list[Run]
) -> RunningStats:
    rows = runs[0].rows
    filled = np.asarray(runs[0].setting.filled)[rows[0]]
    is_aligned = all(
        np.array_equal(run.rows, rows) and run.records.counts.shape == runs[0].records.counts.shape
        for run in runs
    )
    # A user's statistic may be infinite, and then NaN is the answer.
    with np.errstate(invalid="ignore"):
        by_tile = _reduced(statistics, own, runs, is_aligned)
        pair_rows = rows if is_aligned else np.arange(rows.size).reshape(rows.shape)
        moments = {
            name: _by_point(statistic, by_tile[name], runs, pair_rows, filled)
            for name, statistic in statistics.items()
        }
    return RunningStats(np.full(len(rows), float(filled.sum())), moments)


def _reduced(
    statistics: Mapping[str, Statistic], own: OwnStatistics | None, runs: list[Run], aligned: bool
) -> dict[str, _ByTile]:
    # The compiled call has summed a curve, unless it recorded every lane.
    summed = [run.records.curves is not None for run in runs]
    wanted = tuple(
        _Wanted(name, each.source, each.is_paired, each.is_kept)
        for name, each in statistics.items()
    )
    given = [(run.records._replace(curves=None), run.setting) for run in runs]
    pairing = None if aligned else [run.rows.ravel() for run in runs]
    if all(isinstance(run.records.counts, np.ndarray) for run in runs):
        by_tile = _by_tile(wanted, own, given, pairing)
    else:
        with jax.enable_x64(True):
            by_tile = jax.device_get(_by_tile_on_device(wanted, own, given, pairing))
    for each, policy in itertools.product(wanted, np.flatnonzero(summed)):
        if each.source in CURVE_ROWS:
            sums = from_words(runs[policy].records.curves)[:, :, CURVE_ROWS[each.source]]
            by_tile[each.name].moments[policy] = sums[..., 0], sums[..., 1]
    return by_tile


def _by_tile(
    wanted: tuple[_Wanted, ...],
    own: OwnStatistics | None,
    given: list[tuple[Records, TileSetting]],
    pairing: list[np.ndarray] | None,
) -> dict[str, _ByTile]:
    """With `pairing`, the pairs' tiles are these of each policy's."""
    by_policy, results = [Ends(*each, own) for each in given], {}

    def moments(values: Any, filled: Any) -> Any:
        return mean_and_squares(values, filled.reshape(-1, *[1] * (values.ndim - 2)))

    def lined_up(policy: int, values: Any) -> Any:
        return values if pairing is None else values[pairing[policy]]

    for name, source, is_paired, is_kept in wanted:
        values = [ends.values(name, source) for ends in by_policy]
        each = [
            None if x is None else moments(x, ends.setting.filled)
            for x, ends in zip(values, by_policy, strict=True)
        ]
        paired = {
            (one, other): moments(
                lined_up(one, values[one]).astype(float) - lined_up(other, values[other]),
                lined_up(one, by_policy[one].setting.filled),
            )
            for one, other in itertools.combinations(range(len(values) * is_paired), 2)
        }
        results[name] = _ByTile(each, paired, values * is_kept)
    return results


_by_tile_on_device = jax.jit(_by_tile, static_argnums=(0, 1))


def _by_point(
    statistic: Statistic, tiles: _ByTile, runs: list[Run], pair_rows: np.ndarray, filled: np.ndarray
) -> Moments:
    moments = Moments.empty(statistic, len(pair_rows), len(runs))
    # A curve is also recorded at the horizon, if that is not among its times.
    asked = [slice(length) for length in statistic.shape]
    for policy, (run, (mean, squares)) in enumerate(zip(runs, tiles.moments, strict=True)):
        mean, squares = pooled(mean[run.rows, *asked], squares[run.rows, *asked], filled)
        moments.mean[:, policy], moments.squares[:, policy] = mean, squares
    for (one, other), (mean, squares) in tiles.paired.items():
        assert moments.pair_squares is not None
        _, squares = pooled(mean[pair_rows], squares[pair_rows], filled)
        moments.pair_squares[:, one, other] = moments.pair_squares[:, other, one] = squares
    if not statistic.is_kept:
        return moments
    by_policy = [values[run.rows, *asked] for values, run in zip(tiles.kept, runs, strict=True)]
    kept = np.moveaxis(np.stack(by_policy, axis=2), 1, -2)
    return moments._replace(kept=kept.reshape(*kept.shape[:-2], -1)[..., : filled.sum()])


def _joined(trees: Sequence[Any]) -> Any:
    def join(*arrays: Any) -> Any:
        return (np if isinstance(arrays[0], np.ndarray) else jnp).concatenate(arrays)

    return trees[0] if len(trees) == 1 else jax.tree.map(join, *trees)
