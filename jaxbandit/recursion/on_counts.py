"""Two Bernoulli arms, by recursion on their counts and totals.

Given the totals, the order of the rewards does not depend on the rates. So one pass finds what
the policy does given the final totals, and any rates then weigh that by two binomials.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, PyTree

from jaxbandit.model.binding import BoundPolicy
from jaxbandit.model.picking import leaders, two_chances
from jaxbandit.model.policy import Choice
from jaxbandit.model.seen import observe
from jaxbandit.model.transition import can_commit, choose
from jaxbandit.numerics.division import correctly_rounded
from jaxbandit.numerics.lanes import map_lanes
from jaxbandit.numerics.lattice import Lattice

_LOG_ZERO = -1e9


class Given(NamedTuple):
    """Expectations given each arm's total.

    Attributes:
        share: The first arm's share of the horizon, on paths that have ended or committed.
        lead: The chance of such a path with the first arm as its leader.
    """

    share: Float[Array, "states total_1 total_2"]
    lead: Float[Array, "states total_1 total_2"]


class Phase(NamedTuple):
    """The strides from `start` to `stop`, run on arrays [width, side, side].

    With `single`, no stride gives an arm more than one item, which needs no inner loop.
    """

    start: int
    stop: int
    width: int
    side: int
    single: bool

    def work(self, lattice: Lattice) -> float:
        passes = 2.0 * (lattice.more + lattice.less)[self.start : self.stop] + 4
        return self.width * self.side**2 * float(passes.sum())


def phases(lattice: Lattice, growing: bool) -> tuple[Phase, ...]:
    """With `growing`, early strides use smaller arrays: a third of the work, more to compile."""
    count = len(lattice.step)
    cuts = {0, lattice.even, count} | {round(count * share) for share in (0.5, 0.75) if growing}
    return tuple(
        Phase(
            start,
            stop,
            width=len(np.unique(lattice.first[stop])),
            side=int(lattice.first[stop].max()) + 1,
            single=bool(lattice.more[start:stop].max() == 1),
        )
        for start, stop in itertools.pairwise(sorted(cuts))
    )


def given_totals(
    bound: BoundPolicy, lattice: Lattice, phases: tuple[Phase, ...], arm: int = 0
) -> Given:
    """Follow a policy through the lattice. With `arm=1`, `Given` is about the second arm."""
    horizon = lattice.items[-1].astype(jnp.float32)

    def decide(step: Array, counts: Array, alive: Array, ended: Given) -> tuple[Any, Given]:
        """The paths that go on with each arm; those that commit join the ended ones."""

        @functools.partial(correctly_rounded, shares_divisors=True)
        def consult(totals: Array) -> Choice:
            return choose(bound, observe(bound.problem, counts, totals, step))

        choice = jax.vmap(lambda row: map_lanes(consult, row), 1, -2)(
            jnp.indices(alive.shape, jnp.int32)
        )
        if choice.commit is not None:
            # Fused with what follows, the choice is not vectorised and takes three times as long.
            choice = lax.optimization_barrier(choice)
        paths = [jnp.where(alive == 0, 0, alive * chance) for chance in two_chances(choice)]
        if choice.commit is None:
            return paths, ended
        to_it, away = (jnp.where(choice.commit > 0, paths[each], 0) for each in (arm, 1 - arm))
        share = to_it * (1 - counts[1 - arm] / horizon) + away * (counts[arm] / horizon)
        going_on = [jnp.where(choice.commit > 0, 0, path) for path in paths]
        return going_on, Given(ended.share + share, ended.lead + to_it)

    def even_stride(single: bool, carry: Any, stride: Any) -> tuple[Any, None]:
        step, counts, moves, _ = stride
        paths, ended = decide(step, counts[0], *jax.tree.map(lambda array: array[0], carry))
        moved = _draw((paths[0] + paths[1], ended), counts[0], (1, 1) if single else moves[0])
        return jax.tree.map(lambda array: array[None], moved), None

    def uneven_stride(single: bool, carry: Any, stride: Any) -> tuple[Any, None]:
        step, counts, moves, parents = stride
        paths, ended = jax.vmap(decide, (None, 0, 0, 0))(step, counts, *carry)

        def arrive(arm: int, arrays: PyTree) -> Any:
            items = (1 - arm, arm) if single else moves[arm]
            moved = jax.vmap(functools.partial(_draw, items=items))(arrays, counts)
            exists = (parents[arm] >= 0)[:, None, None]
            return jax.tree.map(lambda array: jnp.where(exists, array[parents[arm]], 0), moved)

        # Ended paths need only follow some route to the last layer.
        ended = arrive(0, ended) if can_commit(bound) else ended
        return (arrive(0, paths[0]) + arrive(1, paths[1]), ended), None

    one = jnp.ones((1, 1, 1), jnp.float32)
    carry: Any = one, Given(0 * one, 0 * one)
    for start, stop, width, side, single in phases:
        padding = [
            (0, new - old) for new, old in zip((width, side, side), carry[0].shape, strict=True)
        ]
        carry = jax.tree.map(functools.partial(jnp.pad, pad_width=padding), carry)
        inputs = (
            lattice.step,
            lattice.counts[:, :width],
            lattice.moves,
            lattice.parents[..., :width],
        )
        stride = functools.partial(even_stride if stop <= lattice.even else uneven_stride, single)
        carry, _ = lax.scan(stride, carry, tuple(each[start:stop] for each in inputs))
    alive, ended = carry
    counts = lattice.counts[-1].T[..., None, None]
    totals = jnp.indices(alive.shape[1:], jnp.int32)[:, None]
    lead = correctly_rounded(leaders, shares_divisors=True)(counts, totals)[arm]
    return Given(ended.share + alive * (counts[arm] / horizon), ended.lead + alive * lead)


def _draw(arrays: PyTree, counts: Array, items: Any) -> Any:
    """Condition on the totals after `items` more: the last item paid with chance total / count."""
    for arm in range(2):

        def one_more(count: Array, arrays: PyTree, arm: int = arm) -> Any:
            def mix(array: Array) -> Array:
                total = lax.broadcasted_iota(jnp.int32, array.shape, arm)
                fewer = lax.pad(
                    array, np.float32(0), [(1, -1, 0) if i == arm else (0, 0, 0) for i in range(2)]
                )
                paid = total.astype(jnp.float32) / (counts[arm] + count + 1).astype(jnp.float32)
                return jnp.where(
                    total <= counts[arm] + count + 1, array + paid * (fewer - array), 0
                )

            return jax.tree.map(mix, arrays)

        arrays = lax.fori_loop(0 * items[arm], items[arm], one_more, arrays)
    return arrays


def rate_products(means: np.ndarray) -> Iterator[tuple[np.ndarray, list[np.ndarray], Any]]:
    """Cut [points, 2] means into parts with few distinct rates, so that each is a small grid.

    Yields the part's points, each arm's distinct rates, and the points' index in their grid.
    """
    waiting = [np.arange(len(means))]
    while waiting:
        points = waiting.pop()
        rates, index = zip(
            *(np.unique(r, return_inverse=True) for r in means[points].T), strict=True
        )
        longer = int(len(rates[1]) > len(rates[0]))
        # Tables for more rates than this would not stay in cache.
        if len(rates[longer]) > 512:
            lower = index[longer] < len(rates[longer]) // 2
            waiting += points[lower], points[~lower]
        else:
            yield points, list(rates), index


def binomial_table(counts: np.ndarray, rates: np.ndarray, side: int) -> np.ndarray:
    """[counts, rates, totals] probabilities."""
    n, s = counts[:, None], np.minimum(np.arange(side), counts[:, None])
    log_factorial = np.array([math.lgamma(k + 1) for k in range(counts.max() + 1)])
    ways = log_factorial[n] - log_factorial[s] - log_factorial[n - s]
    # A finite stand-in for ln 0 gives 0 ln 0 = 0, so that the table is one product of matrices.
    with np.errstate(divide="ignore"):
        logs = np.stack([np.log(rates), np.log1p(-rates), np.ones_like(rates)], axis=1)
    powers = np.stack([s, n - s, np.where(np.arange(side) <= n, ways, _LOG_ZERO)], axis=1)
    return np.exp(np.maximum(logs, _LOG_ZERO) @ powers)


def weigh(given: Given, first: Array, second: Array) -> Array:
    """[2, first rates, second rates]: the expectations of `given` under two binomial tables."""
    first, second = first.astype(jnp.float32), second.astype(jnp.float32)
    return jnp.stack(
        [jnp.einsum("nps,nst,nqt->pq", first, x, second, precision="highest") for x in given]
    )
