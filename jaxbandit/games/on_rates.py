"""The least favourable prior for two Bernoulli arms.

The minimax strategy is randomised, and the Bayes risk has a corner at the best prior. Rewarding
the strategy for entropy rounds the corner off and gives one randomised strategy for each prior.
L-BFGS climbs that smooth risk while the reward is turned down.
"""

import math

import numpy as np
import xarray as xr
from scipy import optimize
from threadpoolctl import threadpool_limits

from jaxbandit.bandits import ParameterSet
from jaxbandit.games import bernoulli_bayes
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.numerics.gaussian_bayes import HARDEST_GAP
from jaxbandit.utils import placement
from jaxbandit.utils.progress import progress_bar

# On this grid the worst case is within about 1e-4 of that over all rates.
_RATES = 121
# The smoothing's bias halves with each round, and after these it is below any useful tolerance.
_MOST_ROUNDS, _COOLING = 14, 2.0
_USUAL_ROUNDS = 5


class _Game:
    """The best bounds so far. A weight stands for a pair of rates in both orders."""

    def __init__(self, over: ParameterSet, horizon: int) -> None:
        self.rates, self._horizon = _rates(over), horizon
        self._grid = bernoulli_bayes.RateGrid(horizon, self.rates, self.rates)
        gap = self.rates[:, None] - self.rates
        self._pairs = (gap > 0) & (gap <= over.max_gap + 1e-9)
        self.gaps = gap[self._pairs]
        self.lower, self.upper = 0.0, np.inf

    def reward(self, weights: np.ndarray, temperature: float) -> np.ndarray:
        # A little of the even prior keeps the strategy randomised where this one has no mass.
        return temperature * self._grid.mass(self._prior(0.99 * weights + 0.01 / len(weights)))

    def play(self, weights: np.ndarray, reward: np.ndarray) -> tuple[float, np.ndarray]:
        """The smoothed Bayes risk, and its strategy's regret at every pair."""
        loss = self._grid.loss(self._prior(weights))
        risk, reached = bernoulli_bayes.bayes_risk(self._horizon, loss, reward)
        regret = self._grid.regret(reached)[self._pairs]
        if regret.max() < self.upper:
            self.upper, self.strategy = regret.max(), (loss, reward)
        if not reward.any() and risk > self.lower:
            self.lower, self.prior = risk, self._prior(weights)
        return risk, regret

    def _prior(self, weights: np.ndarray) -> np.ndarray:
        prior = np.zeros(self._pairs.shape)
        prior[self._pairs] = weights / 2
        return prior + prior.T


def solve(
    over: ParameterSet, schedule: Schedule, tolerance: float
) -> tuple[float, Policy, xr.DataArray]:
    horizon = schedule.horizon
    bernoulli_bayes.check_horizon(horizon, schedule.single)
    # An evaluation's cost grows as N^4, and longer horizons have looser tolerances.
    evaluations = 100 if horizon <= 40 else 60
    # Between small products the idle BLAS threads spin, and take the cores from XLA.
    with (
        threadpool_limits(1, "blas"),
        placement.planning(_USUAL_ROUNDS * evaluations * bernoulli_bayes.work(horizon)),
        progress_bar("solving") as meter,
    ):
        game = _Game(over, horizon)
        # Start around the gap that is hardest at large horizons, within a quarter or so of it.
        hardest = min(HARDEST_GAP * 0.5 / np.sqrt(horizon), over.max_gap)
        weights = np.exp(-8 * np.log(game.gaps / hardest) ** 2) + 1e-4
        weights /= weights.sum()
        # Choices that differ by a few percent of one item's loss start out near even.
        temperature, rounds_left = 0.04 * hardest, float(_USUAL_ROUNDS)
        for _ in range(_MOST_ROUNDS):
            reward = game.reward(weights, temperature)
            with meter.part((1 - meter.done) / rounds_left):
                weights = _climb(game, weights, reward, evaluations)
            game.play(weights, 0 * reward)
            if game.upper <= game.lower * (1 + tolerance):
                break
            temperature /= _COOLING
            rounds_left = 1 + math.log((game.upper / game.lower - 1) / tolerance, _COOLING)
    prior = xr.DataArray(game.prior, coords={"mean_1": game.rates, "mean_2": game.rates})
    return game.lower, bernoulli_bayes.bayes_strategy(horizon, *game.strategy)[1], prior


def _climb(game: _Game, weights: np.ndarray, reward: np.ndarray, evaluations: int) -> np.ndarray:
    """Weights are squares, which frees them of constraints and evens out their curvature."""

    def loss(roots: np.ndarray) -> tuple[float, np.ndarray]:
        weights = roots**2 / (roots @ roots)
        risk, regret = game.play(weights, reward)
        meter.advance()
        return -risk, -2 * roots * (regret - weights @ regret) / (roots @ roots)

    # A weight of zero has no slope in its root, so every pair gets a little back.
    roots = np.sqrt(weights + 1e-4 / len(weights))
    options = {"maxfun": evaluations, "maxcor": 20, "ftol": 0, "gtol": 0}
    with progress_bar("solving", evaluations) as meter:
        roots = optimize.minimize(loss, roots, jac=True, method="L-BFGS-B", options=options).x
    return roots**2 / (roots @ roots)


def _rates(over: ParameterSet) -> np.ndarray:
    """Evenly spaced, and with partners a whole `max_gap` apart, where the prior may sit."""
    assert over.low is not None
    assert over.high is not None
    even = np.linspace(over.low, over.high, _RATES)
    partners = np.r_[even + over.max_gap, over.high - over.max_gap]
    return np.unique(
        np.r_[even, partners[partners <= over.high]].round(12).clip(over.low, over.high)
    )
