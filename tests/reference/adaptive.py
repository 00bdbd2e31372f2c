"""The regret of screening and then Bayes batches on Gaussian arms, with real-valued stage sizes."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from reference.batch_bayes import MOTION, above, normal, second_arms_share, solve

NODES, WEIGHTS = np.polynomial.legendre.leggauss(64)


class Design(NamedTuple):
    alpha: float
    split: float
    first: float
    looks: int
    batches: int


@functools.cache
def limits(split, batches, prior_gap=3.3):
    return solve([-prior_gap, prior_gap], [0.5, 0.5], split / 2, batches)[1]


def regret(design, gap, horizon):
    """The scaled regret at a positive scaled gap.

    Screening follows the Brownian motion of `batch_bayes`, whose clock is a quarter of the share
    used. The paths still running are point masses at quadrature nodes between the last barriers.
    """
    shares = np.geomspace(design.split, design.first / horizon, design.looks)[::-1]
    places, masses, used, worse_share = np.zeros(1), np.ones(1), 0.0, 0.0
    for share in shares:
        clock, variance = share / 4, (share - used) / 4
        barrier = design.alpha * np.sqrt(2 * np.log(1 / share) * clock)
        low, high = -barrier - gap * clock, barrier - gap * clock
        wrong = masses @ special.ndtr((low - places) / variance**0.5)
        worse_share += masses.sum() * (share - used) / 2 + wrong * (1 - share)
        density = masses @ normal(MOTION - places[:, None], variance)
        density *= above(low) - above(high)
        nodes = barrier * NODES - gap * clock
        masses = masses @ normal(nodes - places[:, None], variance) * barrier * WEIGHTS
        places, used = nodes, share
    rule = limits(design.split, design.batches)
    return gap * (worse_share + second_arms_share(rule, gap, design.split / 2, density))


def slope(design, name, gap, horizon):
    """The derivative of the scaled regret in one field of the design."""
    value = getattr(design, name)
    below, over = (
        regret(design._replace(**{name: value * factor}), gap, horizon) for factor in (0.995, 1.005)
    )
    return (over - below) / (0.01 * value)


def worst_case(design, largest_gap, horizon):
    """The largest scaled regret, and its scaled gap. The curve can have a peak for every look."""
    gaps = np.geomspace(1, largest_gap, 30)
    values = np.array([regret(design, gap, horizon) for gap in gaps])
    padded, found = np.pad(values, 1), [(values[-1], largest_gap)]
    for at in np.flatnonzero((values >= padded[:-2]) & (values >= padded[2:])):
        peak = optimize.minimize_scalar(
            lambda gap: -regret(design, gap, horizon),
            bounds=(gaps[max(at - 1, 0)], gaps[min(at + 1, len(gaps) - 1)]),
            options={"xatol": 0.01},
        )
        found.append((-peak.fun, peak.x))
    return max(found)
