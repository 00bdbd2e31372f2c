"""Bounds on the scaled minimax regret of two Gaussian arms in equal batches."""

import numpy as np
from scipy import optimize

from reference import batch_bayes


def solve(batches, largest_gap):
    """A lower bound, an upper bound, and the prior's weight on the largest scaled gap.

    Any prior's Bayes risk is a lower bound, and its Bayes strategy's worst case an upper one. The
    search is over symmetric priors on one inner gap and the largest; if the bounds meet, no other
    prior is less favourable.
    """

    def bayes(point):
        inner, weight = point
        gaps = [-largest_gap, -inner, inner, largest_gap]
        return batch_bayes.bayes(gaps, np.array([weight, 1 - weight])[[0, 1, 1, 0]] / 2, batches)

    bounds = [(0, largest_gap), (0, 1)]
    found = optimize.minimize(
        lambda point: -bayes(point)[0], [3.5, 0.3], bounds=bounds, options={"eps": 1e-4}
    )
    lower, limits = bayes(found.x)
    gaps = [found.x[0], *np.linspace(0, largest_gap, 41)[1:]]
    return lower, max(batch_bayes.regret(limits, gap) for gap in gaps), found.x[1]
