"""The Bayes strategy for two Gaussian arms in equal batches, and its regret, on uniform grids.

With shares t1 and t2 of the horizon spent on the arms, the scaled difference d of the sample means
is normal about the scaled gap g, with variance 1 / I, where I = t1 t2 / (t1 + t2). So I (d - g) is
a standard Brownian motion on the clock I. Both arms start with the share `opening`, and the rest
goes in `batches` batches. After k of them, state j is the one where j went to the first arm.
"""

import numpy as np
from scipy import fft, special

CELLS = 2048
# The Brownian motion's sd is at most 1/2.
MOTION = np.linspace(-3, 3, CELLS)


def clocks(opening, batches):
    """For k = 0 to `batches`, the clock in each state."""
    share = (1 - 2 * opening) / batches
    firsts = (opening + share * np.arange(k + 1) for k in range(batches + 1))
    return [first * first[::-1] / (first + first[::-1]) for first in firsts]


def normal(x, variance):
    return np.exp(-(x**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


def blurred(rows, variances, grid):
    """Each row convolved with a normal density. The rows must vanish at the grid's ends."""
    frequencies = 2 * np.pi * fft.rfftfreq(len(grid), grid[1] - grid[0])
    return fft.irfft(fft.rfft(rows) * np.exp(-np.outer(variances, frequencies**2) / 2))


def above(limits):
    """For each limit, a step from 0 to 1 along `MOTION`.

    It is about a cell wide: with a sharper one, slopes would jump as a limit crossed each cell.
    The second term cancels the bias of that width.
    """
    x = (MOTION - np.asarray(limits)[..., None]) / (MOTION[1] - MOTION[0])
    return special.ndtr(x) + x * normal(x.clip(-9, 9), 1) / 2


def solve(gaps, weights, opening, batches):
    """The scaled Bayes risk of a prior on scaled gaps, and the limits of its Bayes strategy.

    In state j after k batches, the first arm gets the next batch if d > limits[k][j].
    """
    gaps, weights, times = np.asarray(gaps), np.asarray(weights), clocks(opening, batches)
    share = (1 - 2 * opening) / batches
    d = np.linspace(-1, 1, CELLS) * (np.abs(gaps).max() + 7 / times[0][0] ** 0.5)
    # The loss still to come, times the prior density of d. In this form a step back is a blur.
    risk, limits = np.zeros((batches + 1, CELLS)), []
    for now, later in zip(times[-2::-1], times[:0:-1], strict=True):
        density = normal(d - gaps[:, None], 1 / now[:, None, None])
        first = share * (weights * (-gaps).clip(0)) @ density
        second = share * (weights * gaps.clip(0)) @ density
        first += blurred(risk[1:], 1 / now - 1 / later[1:], d)
        second += blurred(risk[:-1], 1 / now - 1 / later[:-1], d)
        risk = np.minimum(first, second)
        limits.insert(0, np.array([crossing(row, d) for row in second - first]))
    return opening * weights @ np.abs(gaps) + risk.sum() * (d[1] - d[0]), limits


def crossing(advantage, d):
    """Where the advantage turns positive. Its running sum ignores rounding noise in the tails."""
    at = min(advantage.cumsum().argmin(), len(d) - 2)
    return np.interp(0, advantage[at : at + 2], d[at : at + 2])


def second_arms_share(limits, gap, opening, density):
    """Its expected share of the horizon in the batches, from a starting density on `MOTION`."""
    times, density, taken = clocks(opening, len(limits)), density[None], 0.0
    for limit, now, later in zip(limits, times[:-1], times[1:], strict=True):
        first = density * above(now * (limit - gap))
        second = density - first
        taken += second.sum() * (MOTION[1] - MOTION[0])
        density = np.zeros((len(later), CELLS))
        density[1:] += blurred(first, later[1:] - now, MOTION)
        density[:-1] += blurred(second, later[:-1] - now, MOTION)
    return taken * (1 - 2 * opening) / len(limits)


def bayes(gaps, weights, batches):
    """`solve` for equal batches, of which the first two go to different arms."""
    return solve(gaps, weights, 1 / batches, batches - 2)


def regret(limits, gap):
    """The scaled regret at a positive scaled gap, for limits from `bayes`."""
    opening = 1 / (len(limits) + 2)
    return gap * (opening + second_arms_share(limits, gap, opening, normal(MOTION, opening / 2)))
