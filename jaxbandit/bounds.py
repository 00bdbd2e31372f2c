"""Bounds on regret, to draw beside the curves. Horizons, eta and a bandit's grid broadcast."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxbandit.bandits import Bandit, Gaussian, check_fixed
from jaxbandit.model.regret import gaps_of
from jaxbandit.utils import checks

#: The limit of the scaled minimax regret lies in here (Bather 1983, Vogel 1960).
SCALED_BRACKET = (0.612, 0.752)


def vogel_bracket(horizon: ArrayLike, sd: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """The large-horizon bounds on the minimax regret of two arms."""
    unit = checks.real("sd", sd, checks.POSITIVE) * np.sqrt(_horizons(horizon))
    return SCALED_BRACKET[0] * unit, SCALED_BRACKET[1] * unit


def lai_robbins(bandit: Bandit, horizon: ArrayLike) -> np.ndarray:
    """ln N times the sum of gap / KL(mean, best mean). It binds only as N grows."""
    _check_fixed(bandit)
    means, gaps = bandit.means, gaps_of(bandit.means)
    best = means.max(axis=-1, keepdims=True)
    if not (kl := bandit.distribution.divergence):
        raise ValueError(f"this bound needs a family with a divergence, got {bandit!r}")
    with jax.enable_x64(True):
        divergence = np.asarray(kl(jnp.asarray(means), best, bandit.sd))
    return (gaps / np.where(gaps > 0, divergence, 1)).sum(axis=-1) * np.log(_horizons(horizon))


def nomr_lower(bandit: Bandit, eta: ArrayLike, horizon: ArrayLike) -> np.ndarray:
    """Theorem 2.1 of Yang et al. (2018), stated for two arms of unit variance.

    It is 1 / (4 gap), or ln(N / 139) / (2 gap) when eta is the best mean. The first holds only
    once N gap^2 >= 2 ln 2; see `nomr_finite_lower`.
    """
    gap, slack = _gap_and_slack(bandit, eta)
    at_best = np.maximum(np.log(_horizons(horizon) / 139), 0) / (2 * gap)
    return np.where(slack > 0, 1 / (4 * gap), at_best)


def nomr_finite_lower(bandit: Bandit, horizon: ArrayLike) -> np.ndarray:
    """D / (2 gap) (1 - exp(-N gap^2 / (2 D))), for the worse order of two Gaussian arms."""
    _check_fixed(bandit)
    if bandit.family != Gaussian.family or bandit.arms != 2 or bandit.sd[0] != bandit.sd[1]:
        raise ValueError(f"this bound needs two Gaussian arms with equal sd, got {bandit!r}")
    gap, variance = np.ptp(bandit.means, axis=-1), bandit.sd[0] ** 2
    reached = -np.expm1(-_horizons(horizon) * gap**2 / (2 * variance))
    return variance * reached / (2 * np.where(gap > 0, gap, 1))


def nomr_printed_upper(
    bandit: Bandit, eta: ArrayLike, horizon: ArrayLike, c: float | None = None
) -> np.ndarray:
    """Theorem 3.1 of Yang et al. (2018), as printed. It does not hold: small gaps exceed it.

    C is `c`, or by default the number of arms, which is within 1/16 of NoMR's own root.
    """
    _, slack = _gap_and_slack(bandit, eta)
    eta, best = np.asarray(eta), bandit.means.max(axis=-1)
    offset = bandit.arms if c is None else checks.real("c", c, checks.POSITIVE)
    inside = ((slack - eta) ** 2 + 4 * np.exp(-(slack**2)) * (slack**2 + 1)) / eta**2
    if not bandit.variance:
        raise ValueError(f"this bound needs a family with a variance, got {bandit!r}")
    square = best**2 + bandit.variance(best, bandit.sd[bandit.means.argmax(-1)])
    factor = 1 + np.where(slack > 0, inside, square * np.log(_horizons(horizon))) / offset
    return (bandit.arms - 1) * eta**2 / 2 + factor * gaps_of(bandit.means).sum(axis=-1)


def nomr_corrected_upper(bandit: Bandit, eta: ArrayLike, c: float | None = None) -> np.ndarray:
    """A bound at every horizon for Bernoulli arms; infinite when eta is the best mean.

    It is the sum over worse arms of gap (1 + h(eta - mean) + rho h(best mean - eta)), with
    h(x) = 1 / expm1(2 x^2), and rho = 16 K / (16 K - eta^2), or 1 + eta^2 / (16 c) for a fixed c.
    """
    if not bandit.binary:
        raise ValueError(f"this bound needs rewards of 0 and 1, got {bandit.family.title()} arms")
    _, slack = _gap_and_slack(bandit, eta)
    eta, gaps = np.asarray(eta)[..., None], gaps_of(bandit.means)
    if c is None:
        rho = 16 * bandit.arms / (16 * bandit.arms - eta**2)
    else:
        rho = 1 + eta**2 / (16 * checks.real("c", c, checks.POSITIVE))
    with np.errstate(divide="ignore"):
        pulls = (
            1
            + 1 / np.expm1(2 * (eta - bandit.means) ** 2)
            + rho / np.expm1(2 * slack[..., None] ** 2)
        )
    return (gaps * np.where(gaps > 0, pulls, 0)).sum(axis=-1)


def _check_fixed(bandit: Bandit) -> None:
    if bandit.variation:
        check_fixed(bandit, "this bound")


def _horizons(horizon: ArrayLike) -> np.ndarray:
    return checks.reals("horizon", horizon, checks.Range(1))


def _gap_and_slack(bandit: Bandit, eta: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The lead of the best mean over the second best, and over eta."""
    _check_fixed(bandit)
    second, best = np.moveaxis(np.sort(bandit.means, axis=-1)[..., -2:], -1, 0)
    slack = (best - checks.reals("eta", eta, checks.POSITIVE)).round(12)
    if ((slack < 0) | (eta <= second)).any():
        raise ValueError(
            f"eta must be above the second-best mean and at most the best, got {eta!r}"
        )
    return best - second, slack
