"""The Bayes recursion for two Bernoulli arms, one item at a time, in float64.

It runs backwards from the prior's loss in each final state. Given a state, the one before it does
not depend on the rates, so the prior enters only there, as a product of matrices.
"""

import functools
import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.policies.tabulated import CountTable, rank
from jaxbandit.recursion.on_counts import binomial_table
from jaxbandit.utils import placement
from jaxbandit.utils.progress import waiting

#: There are N^4 / 24 states, and the game at this horizon takes some gigabytes.
LONGEST = 150


class _States(NamedTuple):
    """Every final state, in order of rank; `after` is where three of the four outcomes lead."""

    n1: np.ndarray
    s1: np.ndarray
    s2: np.ndarray
    after: np.ndarray


class RateGrid:
    """Priors on every pair of `first` and `second` rates."""

    def __init__(self, horizon: int, first: np.ndarray, second: np.ndarray) -> None:
        self.horizon, self._states = horizon, _states(horizon)
        counts = np.arange(horizon + 1)
        self._first = binomial_table(counts, first, horizon + 1).swapaxes(1, 2)
        self._second = binomial_table(counts[::-1], second, horizon + 1)
        gap = first[:, None] - second
        self._costs = np.maximum(-gap, 0), np.maximum(gap, 0)
        self._pulls = self._states.n1, horizon - self._states.n1

    def loss(self, weights: np.ndarray) -> np.ndarray:
        """The prior's regret in each final state, times the state's probability."""
        parts = zip(self._costs, self._pulls, strict=True)
        return np.sum([pulls * self.mass(weights * cost) for cost, pulls in parts], axis=0)

    def mass(self, weights: np.ndarray) -> np.ndarray:
        """The prior's probability of each final state's totals, given its counts."""
        return (self._first @ weights @ self._second)[self._states[:3]]

    def regret(self, reached: np.ndarray) -> np.ndarray:
        """At every pair of rates, from the chance of each final state given its totals."""
        parts = zip(self._costs, self._pulls, strict=True)
        return np.sum([cost * self._to_rates(pulls * reached) for cost, pulls in parts], axis=0)

    def _to_rates(self, values: np.ndarray) -> np.ndarray:
        box = np.zeros((self.horizon + 1,) * 3)
        box[self._states[:3]] = values
        return np.tensordot(self._first, box @ self._second.swapaxes(1, 2), axes=((0, 1), (0, 1)))


def bayes_risk(horizon: int, loss: np.ndarray, reward: np.ndarray) -> tuple[float, np.ndarray]:
    """The least of the loss less a reward for the entropy of the choices, and its slopes.

    `reward` is a `mass` times a temperature. By the envelope theorem, the slopes in `loss` are the
    best strategy's chances of each final state.
    """
    (value, _), reached = _solved(horizon, loss, reward)
    return float(value), np.asarray(reached)


def bayes_strategy(horizon: int, loss: np.ndarray, reward: np.ndarray) -> tuple[float, CountTable]:
    """The same value, and the strategy that attains it."""
    with waiting("solving", 4 * work(horizon) / 1e9):  # Compiling and copying take longer.
        value, chances = jax.device_get(_solved(horizon, loss, reward)[0])
    layers = itertools.chain.from_iterable(chances)
    table = np.concatenate([layer[: _layer_size(items)] for items, layer in enumerate(layers)])
    return float(value), CountTable(horizon, table)


def work(horizon: int) -> float:
    """Of one solution, in nanoseconds of a core: about fifty for each state."""
    return 50.0 * math.comb(horizon + 4, 4)


def check_horizon(horizon: int, single: bool) -> None:
    if not single:
        raise ValueError("on Bernoulli arms the recursion takes one item at a time: batch_size=1")
    if horizon > LONGEST:
        raise ValueError(
            f"on Bernoulli arms the horizon can be at most {LONGEST}, got {horizon}; "
            "for more items use Gaussian arms in batches, whose strategies run on both families"
        )


def _solved(horizon: int, loss: np.ndarray, reward: np.ndarray) -> Any:
    device = placement.devices_for(work(horizon), _layer_size(horizon))[0]
    with placement.on(device), jax.enable_x64(True):
        return _with_slopes(loss, reward, _states(horizon), horizon=horizon)


@functools.lru_cache(2)
def _states(horizon: int) -> _States:
    x, n1, s1 = np.indices((horizon + 1,) * 3, np.int32).reshape(3, -1)
    x, n1, s1 = (each[(s1 <= n1) & (n1 <= x)] for each in (x, n1, s1))
    s2 = x - n1
    # A failure of the second arm keeps the rank.
    after = np.stack([rank(n1 + 1, s1 + 1, s2), rank(n1 + 1, s1, s2), rank(n1, s1, s2 + 1)])
    return _States(n1, s1, s2, after)


def _layer_size(items: int) -> int:
    return math.comb(items + 3, 3)


def _backward(
    loss: Array, reward: Array, states: _States, horizon: int
) -> tuple[Array, list[Array]]:
    def earlier(later: tuple[Array, Array], items: Array) -> tuple[tuple[Array, Array], Array]:
        n1, s1, s2, after = (part[..., : len(later[0])] for part in states)
        n2 = jnp.maximum(items - n1, s2)  # States past this layer's prefix are never read.

        def by_first(values: Array) -> Array:
            won, lost = values.at[after[0]].get(mode="clip"), values.at[after[1]].get(mode="clip")
            return ((s1 + 1) * won + (n1 - s1 + 1) * lost) / (n1 + 1)

        def by_second(values: Array) -> Array:
            won = values.at[after[2]].get(mode="clip")
            return ((s2 + 1) * won + (n2 - s2 + 1) * values) / (n2 + 1)

        first, second, reward = by_first(later[0]), by_second(later[0]), by_second(later[1])
        # With no reward, a tie is split evenly whichever way rounding falls.
        tied = jnp.abs(second - first) <= 1e-13 * jnp.abs(second)
        lead = jnp.where(tied, 0, jnp.clip((second - first) / (reward + 1e-300), -80, 80))
        lead = lax.stop_gradient(lead).astype(jnp.float32)
        odds = jnp.exp(-jnp.abs(lead))
        chance = jnp.where(lead > 0, 1, odds) / (1 + odds)
        entropy = jnp.log(1 + odds) + jnp.abs(lead) * odds / (1 + odds)
        return (second + chance * (first - second) - reward * entropy, reward), chance

    # Layers shrink with the cube of the items, so early ones are run in smaller arrays.
    cuts = np.unique(
        np.round(horizon * np.array([0, 0.45, 0.65, 0.8, 0.9, 1] if horizon > 20 else [0, 1]))
    )
    later = loss, reward
    chances: list[Array] = []
    for start, stop in reversed(list(itertools.pairwise(cuts.astype(int).tolist()))):
        later = later[0][: _layer_size(stop)], later[1][: _layer_size(stop)]
        later, chance = lax.scan(earlier, later, jnp.arange(start, stop), reverse=True)
        chances.insert(0, chance)
    return later[0][0], chances


_with_slopes = outermost_jit(jax.value_and_grad(_backward, has_aux=True), "horizon")
