"""Two Bernoulli arms, by recursion on their counts and totals.

Given the totals, the order of the rewards does not depend on the rates. So one pass finds what
the policy does given the final totals, and any rates then weigh that by two binomials.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core.lanes import map_lanes
from jaxbandit.core.picking import chances, leaders
from jaxbandit.core.policy import Noise
from jaxbandit.core.seen import Seen
from jaxbandit.core.setup import Setup
from jaxbandit.core.stages import Stages


class Given(NamedTuple):
    """Expectations given the totals, as [states, first arm's total, second arm's total].

    Attributes:
        share: The first arm's share of the horizon, on paths that have ended or committed.
        lead: The chance of such a path with the first arm as its leader.
    """

    share: Array
    lead: Array


def side(stages: Stages) -> int:
    """How many values an arm's total can take."""
    return int(stages.first.max()) + 1


def given_totals(setup: Setup, stages: Stages, side: int) -> Given:
    totals = jnp.indices((side, side), jnp.int32)
    horizon = stages.items[-1].astype(jnp.float32)

    def decide(step: Array, counts: Array, alive: Array, ended: Given) -> tuple[Array, Given]:
        """The paths that go on with each arm; those that commit join the ended ones."""

        def consult(totals: Array) -> Any:
            seen = Seen(setup.problem, counts, totals, step, counts.sum())
            return setup.consult(seen, Noise(None, None), opening=(counts == 0).any())

        choice = jax.vmap(lambda row: map_lanes(consult, row), 1, -2)(totals)
        paths = jnp.where(alive == 0, 0, alive * chances(choice))
        if choice.commit is None:
            return paths, ended
        first, second = jnp.where(choice.commit > 0, paths, 0)
        share = first * (1 - counts[1] / horizon) + second * (counts[0] / horizon)
        return jnp.where(choice.commit > 0, 0, paths), Given(ended.share + share, ended.lead + first)

    def even_stage(carry: Any, stage: Any) -> tuple[Any, None]:
        step, counts, moves, _ = stage
        paths, ended = decide(step, counts[0], *carry)
        return _draw((paths[0] + paths[1], ended), counts[0], moves[0]), None

    def uneven_stage(carry: Any, stage: Any) -> tuple[Any, None]:
        step, counts, moves, parents = stage
        paths, ended = jax.vmap(decide, (None, 0, 0, 0))(step, counts, *carry)

        def arrive(arm: int, arrays: Any) -> Any:
            moved = jax.vmap(_draw, (0, 0, None))(arrays, counts, moves[arm])
            exists = (parents[arm] >= 0)[:, None, None]
            return jax.tree.map(lambda array: jnp.where(exists, array[parents[arm]], 0), moved)

        # Ended paths need only follow some route to the last layer.
        alive, ended = arrive(0, (paths[:, 0], ended)) if setup.commits else (arrive(0, paths[:, 0]), ended)
        return (alive + arrive(1, paths[:, 1]), ended), None

    zero = jnp.zeros((side, side), jnp.float32)
    carry = zero.at[0, 0].set(1), Given(zero, zero)
    inputs = stages.step, stages.counts[:-1], stages.moves, stages.parents
    carry, _ = lax.scan(even_stage, carry, jax.tree.map(lambda x: x[: stages.even], inputs))
    padding = (0, stages.first.shape[1] - 1), (0, 0), (0, 0)
    carry = jax.tree.map(lambda array: jnp.pad(array[None], padding), carry)
    if stages.even < len(stages.step):
        carry, _ = lax.scan(uneven_stage, carry, jax.tree.map(lambda x: x[stages.even :], inputs))
    alive, ended = carry
    counts = stages.counts[-1].T[..., None, None]
    lead = leaders(counts, totals[:, None])[0]
    return Given(ended.share + alive * (counts[0] / horizon), ended.lead + alive * lead)


def _draw(arrays: Any, counts: Array, items: Array) -> Any:
    """Condition on the totals after `items` more: the last item paid with chance total / count."""
    for arm in range(2):

        def one_more(count: Array, arrays: Any, arm: int = arm) -> Any:
            def mix(array: Array) -> Array:
                total = lax.broadcasted_iota(jnp.int32, array.shape, arm)
                fewer = lax.pad(array, np.float32(0), [(1, -1, 0) if i == arm else (0, 0, 0) for i in range(2)])
                paid = total.astype(jnp.float32) / (counts[arm] + count + 1).astype(jnp.float32)
                return jnp.where(total <= counts[arm] + count + 1, array + paid * (fewer - array), 0)

            return jax.tree.map(mix, arrays)

        arrays = lax.fori_loop(jnp.int32(0), items[arm], one_more, arrays)
    return arrays


def rate_products(means: np.ndarray) -> Iterator[tuple[np.ndarray, list[np.ndarray], Any]]:
    """Cut [points, 2] means into parts with few distinct rates, so that each is a small grid.

    Yields the part's points, each arm's distinct rates, and the points' index in their grid.
    """
    waiting = [np.arange(len(means))]
    while waiting:
        points = waiting.pop()
        rates, index = zip(*(np.unique(r, return_inverse=True) for r in means[points].T), strict=True)
        if max(map(len, rates)) > 512:
            waiting += np.array_split(points, 2)[::-1]
        else:
            yield points, list(rates), index


def binomial_table(counts: np.ndarray, rates: np.ndarray, side: int) -> np.ndarray:
    """[counts, rates, totals] probabilities."""
    from scipy.special import gammaln, xlog1py, xlogy  # Here, because SciPy is slow to import.

    n, p = counts[:, None, None], rates[:, None]
    s = np.minimum(np.arange(side), n)
    log = gammaln(n + 1) - gammaln(s + 1) - gammaln(n - s + 1) + xlogy(s, p) + xlog1py(n - s, -p)
    return np.where(np.arange(side) <= n, np.exp(log), 0)


@jax.jit
def weigh(given: Array, first: Array, second: Array) -> Array:
    """[first rates, second rates]: the expectation of `given` under two binomial tables."""
    first, second = first.astype(jnp.float32), second.astype(jnp.float32)
    return jnp.einsum("nps,nst,nqt->pq", first, given, second, precision="highest")
