"""Upper quantiles of Beta distributions from one polynomial, within 0.003 of their own sd."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev, polynomial
from scipy import special

from jaxbandit.numerics.samplers import horner

# The normal score of 1 - 2^-31, which is as far as a horizon leads.
_HIGHEST_SCORE = 6.2
# The terms in the normal score, in the spread and in the mean.
_TERMS = 9, 7, 8


def quantile_odds(a: Array, b: Array, z: Array) -> Array:
    """x / (1 - x) for the Beta(a, b) quantile x at one normal score z >= 0; a and b >= 1."""
    spread, mean = jnp.sqrt(1 / a + 1 / b), a / (a + b)
    table = horner(list(_coefficients()), 2 / _HIGHEST_SCORE * z - 1)
    rows = [horner(list(row), 2 * mean - 1) for row in table]
    return a / b * jnp.exp(spread * horner(rows, 2**0.5 * spread - 1))


@functools.cache
def _coefficients() -> np.ndarray:
    """Of the log-odds' rise over ln(a / b), in spreads. The fit takes some milliseconds."""
    shapes = np.r_[1:12, np.geomspace(12, 1e6, 24)]
    a, b = (each.ravel() for each in np.meshgrid(shapes, shapes))
    spread, scores = np.sqrt(1 / a + 1 / b), chebyshev.chebpts1(_TERMS[0])
    tail = special.ndtr(-_HIGHEST_SCORE * (scores[:, None] + 1) / 2)
    odds = special.betainccinv(a, b, tail) / special.betaincinv(b, a, tail)
    by_score = polynomial.polyfit(scores, np.log(odds * b / a) / spread, _TERMS[0] - 1)
    degrees = [terms - 1 for terms in _TERMS[1:]]
    basis = polynomial.polyvander2d(2**0.5 * spread - 1, (a - b) / (a + b), degrees)
    return np.linalg.lstsq(basis, by_score.T)[0].T.reshape(_TERMS).astype(np.float32)
