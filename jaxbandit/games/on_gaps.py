"""The least favourable prior for two Gaussian arms.

The Bayes risk is concave in the prior, and its slope in each gap's weight is the Bayes strategy's
regret at that gap. So a few weighted gaps are moved uphill, and a gap is added wherever the regret
still peaks above the Bayes risk.
"""

import contextlib

import numpy as np
import xarray as xr
from scipy import optimize

from jaxbandit.bandits import Gaussian, ParameterSet
from jaxbandit.games.bayes import gap_strategy, gap_unit
from jaxbandit.model.lattices import lattice_of
from jaxbandit.model.policy import Policy
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.sweep import Sweep
from jaxbandit.numerics.gaussian_bayes import HARDEST_GAP, check_batches
from jaxbandit.risk.evaluator import Exact
from jaxbandit.utils.progress import Meter, progress_bar

# The game solves the Bayes recursion tens of times, which takes minutes at this limit.
_MOST_BATCHES = 200
# A round adds at most one gap, and least favourable priors have only a few.
_MOST_ROUNDS = 20
# For each sign. With the probes these fit one pass of the recursion; parabolas refine their peaks.
_CURVE_POINTS = 50
# Wide enough that the recursion's rounding does not swamp a slope.
_LOG_STEP = 0.01
# The share of the time that goes on the first play, which compiles.
_FIRST_PLAY = 0.35


class _ClosedError(Exception):
    """The bounds have met; this leaves SciPy's loop."""


class _Game:
    """The best bounds so far. With equal sd, every gap stands for itself and its mirror image."""

    def __init__(
        self, over: ParameterSet, schedule: Schedule, tolerance: float, meter: Meter
    ) -> None:
        self._over, self._schedule, self._tolerance = over, schedule, tolerance
        self._meter, self._first_excess = meter, 0.0
        self.mirrored = over.sd[0] == over.sd[1]
        self.unit = gap_unit(over.sd, schedule.horizon)
        # Below half a unit, even a coin loses less than the minimax regret.
        self.smallest = min(self.unit / 2, over.max_gap / 4)
        sizes = np.geomspace(self.smallest, over.max_gap, _CURVE_POINTS)
        self._curve = np.outer([1] if self.mirrored else [1, -1], sizes)
        self.lower, self.upper = 0.0, np.inf

    def play(self, gaps: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Bayes strategy's regret at these gaps, and its slope in ln |gap|."""
        prior = (
            (np.r_[-gaps, gaps], np.r_[weights, weights] / 2) if self.mirrored else (gaps, weights)
        )
        # Padded, so that a new gap seldom needs a new compilation.
        support, masses = (np.pad(part, (0, -len(part) % 8)) for part in prior)
        policy = gap_strategy(support, masses, self._over.sd, self._schedule)
        probes = np.outer(np.exp([0, -_LOG_STEP, _LOG_STEP]), gaps)
        asked = Gaussian.gaps(np.r_[probes.ravel(), self._curve.ravel()], self._over.sd)
        regret = Exact().estimate(Sweep(policy, asked, self._schedule)).regret
        at, below, above = regret[: probes.size].reshape(probes.shape)
        self.peak, height = _summit(self._curve, regret[probes.size :].reshape(self._curve.shape))
        if at @ weights > self.lower:
            self.lower, self.prior = float(at @ weights), prior
        if height < self.upper:
            self.upper, self.policy = height, policy
        # The bounds close by a roughly constant factor in each play.
        excess = np.log(max((self.upper / self.lower - 1) / self._tolerance, 1))
        if not excess:
            raise _ClosedError
        self._first_excess = self._first_excess or excess
        self._meter.reach(1 - (1 - _FIRST_PLAY) * excess / self._first_excess)
        return at, (above - below) / (2 * _LOG_STEP)


def solve(
    over: ParameterSet, schedule: Schedule, tolerance: float
) -> tuple[float, Policy, xr.DataArray]:
    check_batches(lattice_of(schedule), _MOST_BATCHES, "minimax on Gaussian arms")
    with progress_bar("solving") as meter, contextlib.suppress(_ClosedError):
        game = _Game(over, schedule, tolerance, meter)
        gaps = min(HARDEST_GAP * game.unit, over.max_gap) * np.array(
            [1] if game.mirrored else [-1, 1]
        )
        weights = np.full(len(gaps), 1 / len(gaps))
        with meter.part(_FIRST_PLAY):
            game.play(gaps, weights)
        for _ in range(_MOST_ROUNDS):
            # A peak within a tenth of a known gap is that gap, which the climb will move.
            if np.min(np.abs(game.peak / gaps - 1)) > 0.1:
                gaps, weights = np.r_[gaps, game.peak], np.r_[0.9 * weights, 0.1]
            gaps, weights = _climb(game, gaps, weights, over.max_gap)
            game.play(gaps, weights)
    gaps, weights = game.prior
    prior = xr.DataArray(weights, coords={"gap": gaps}).sortby("gap")
    return game.lower, game.policy, prior[prior > 1e-9]


def _climb(
    game: _Game, gaps: np.ndarray, weights: np.ndarray, max_gap: float
) -> tuple[np.ndarray, np.ndarray]:
    count, signs, scale = len(gaps), np.sign(gaps), game.lower

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = point[count:].clip(0)
        return signs * np.minimum(np.exp(point[:count]), max_gap), weights / weights.sum()

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        gaps, weights = unpack(point)
        regret, slope = game.play(gaps, weights)
        return -regret @ weights / scale, -np.r_[weights * slope, regret] / scale

    found = optimize.minimize(
        loss,
        np.r_[np.log(np.abs(gaps)), weights],
        jac=True,
        method="SLSQP",
        bounds=[np.log([game.smallest, max_gap])] * count + [(0, 1)] * count,
        constraints=optimize.LinearConstraint(np.r_[np.zeros(count), np.ones(count)], 1, 1),
        # A short climb, since a new gap may soon change the problem.
        options={"ftol": 1e-8, "maxiter": 12},
    )
    gaps, weights = unpack(found.x)
    kept = weights > 1e-6
    return gaps[kept], weights[kept] / weights[kept].sum()


def _summit(gaps: np.ndarray, regret: np.ndarray) -> tuple[float, float]:
    """The highest point of curves [signs, gaps], from a parabola through each interior peak."""
    before, middle, after = regret[:, :-2], regret[:, 1:-1], regret[:, 2:]
    bend = 2 * middle - before - after
    is_peak = (middle >= before) & (middle >= after) & (bend > 0)
    heights = regret.copy()
    heights[:, 1:-1] += (after - before) ** 2 / (8 * np.where(is_peak, bend, np.inf))
    return gaps.flat[heights.argmax()], float(heights.max())
