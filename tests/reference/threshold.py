"""Vogel's strategy at an even horizon, as a random walk of the lead between two barriers.

The lead is the better arm's total less the worse arm's, after equally many pulls of each.
"""

import numpy as np
from scipy import optimize, stats


def worse_pulls(start, stays, falls, horizon):
    """The worse arm's expected pulls.

    `start` holds the chances of the leads inside the barriers. In one pair of pulls, lead i moves
    to lead j with chance `stays[i, j]`, or below the lower barrier with chance `falls[i]`.
    """
    chances, pulls = start, 0.0
    for left in range(horizon - 2, -1, -2):
        pulls += chances.sum() + left * chances @ falls
        chances = chances @ stays
    return pulls


def gaussian(alpha, scaled_gap, horizon):
    """The scaled regret."""
    gap, barrier = scaled_gap / horizon**0.5, alpha * horizon**0.5
    # Nodes closer than a step's sd integrate its density to rounding error. Their number is odd,
    # so that the middle one is the starting lead of zero.
    half = 12 + int(2 * barrier)
    leads, widths = barrier * np.array(np.polynomial.legendre.leggauss(2 * half + 1))
    stays = stats.norm.pdf(leads - leads[:, None], gap, 2**0.5) * widths
    falls = stats.norm.cdf(-barrier - leads, gap, 2**0.5)
    return gap * worse_pulls(np.eye(len(leads))[half], stays, falls, horizon) / horizon**0.5


def bernoulli(alpha, rates, horizon):
    """The regret, not scaled."""
    worse, better = sorted(rates)
    up, down = better * (1 - worse), worse * (1 - better)
    barrier = int(alpha * horizon**0.5 / 2)
    size = 2 * barrier + 1
    stays = up * np.eye(size, k=1) + (1 - up - down) * np.eye(size) + down * np.eye(size, k=-1)
    falls = down * np.eye(size)[0]
    return (better - worse) * worse_pulls(np.eye(size)[barrier], stays, falls, horizon)


def gaussian_slope(alpha, scaled_gap, horizon):
    """The derivative of the scaled regret in alpha."""
    below, above = (gaussian(alpha + step, scaled_gap, horizon) for step in (-1e-5, 1e-5))
    return (above - below) / 2e-5


def gaussian_worst_case(alpha, largest_gap, horizon):
    """The largest scaled regret, which is at the curve's one peak or at its end."""
    peak = optimize.minimize_scalar(
        lambda gap: -gaussian(alpha, gap, horizon), bounds=(0, 8), options={"xatol": 1e-3}
    )
    return max(-peak.fun, gaussian(alpha, largest_gap, horizon))


def gaussian_best_alpha(largest_gap, horizon):
    """The alpha with the least worst case, and that scaled regret."""
    found = optimize.minimize_scalar(
        gaussian_worst_case, args=(largest_gap, horizon), bounds=(0.3, 0.9), options={"xatol": 1e-4}
    )
    return found.x, found.fun


def bernoulli_worst_case(alpha, horizon):
    """The largest regret on the unit square, and its rates with the better one first."""

    def gain(rates):
        return -bernoulli(alpha, rates, horizon)

    gaps, levels = np.geomspace(0.01, 1, 8), np.linspace(0, 1, 3)
    starts = [
        min((np.array([gap, 0]) + level * (1 - gap) for level in levels), key=gain) for gap in gaps
    ]
    # The corner (1, 0) is a peak of its own, so the best start alone would not do.
    peaks = [
        optimize.minimize(gain, start, method="Nelder-Mead", bounds=[(0, 1)] * 2)
        for start in sorted(starts, key=gain)[:3]
    ]
    found = min(peaks, key=lambda peak: peak.fun)
    return -found.fun, sorted(found.x, reverse=True)
