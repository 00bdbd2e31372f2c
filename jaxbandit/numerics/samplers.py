"""Variates of the usual distributions by inversion, with CDF errors under 1e-5.

Rejection sampling would need loops of unknown length, which stall vector lanes and make a GPU
wait for its host. Inversion also is monotone, so neighbouring grid points share their luck.
tools/fit_samplers.py fits the polynomials.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float

from jaxbandit.numerics.precision import AnyArray

# fmt: off
_SCALED_TAIL = (0.132980924, 0.132968939, 0.118286635, 0.0895726797, 0.0377627699, 0.0557605824,
                -0.100110138, 0.0327782186)
_NORMAL = (3.23342909, 2.25964411, -0.314951113, 0.0495496176, 0.137600306,
           -0.256914839, 0.103466294, 0.114343065, -0.0764201192, -0.0148032699,
           0.0123492677)
_GAMMA = (
    (-0.333270366, -0.0364304184, 0.0031985892),
    (0.139017161, 0.0149459513, -0.00286233356),
    (-0.166633635, -0.037102949, 0.000353066912),
    (0.0276823856, 0.00646039826, -0.00187693382),
    (-0.00342895151, -0.0012996568, 0.00168606285),
    (0.000255607724, -0.000362673791, -0.000145764673),
    (1.27476668e-05, 0.000438214428, -0.000316507505),
    (-3.95371903e-05, -9.77598903e-06, 3.975295e-05),
    (5.2552366e-06, -2.43890103e-05, 1.7144799e-05),
    (1.23235794e-06, 4.00811047e-07, -1.38171558e-06),
)
_POISSON = (
    (0.333366391, -0.0202131619, 0.000939641959),
    (-0.0281836431, 0.0205400161, -0.00523997003),
    (0.166636797, 0.00878393468, -0.0128115812),
    (-0.0136205233, -0.0053196753, 0.0112218337),
    (0.00409864903, -0.00233539814, 0.00133542799),
    (-0.00192202097, 0.00412101959, -0.00412468832),
    (0.00065032503, 0.000895120698, -0.00416989316),
    (-0.000176205896, -0.00136446354, 0.00369067597),
    (5.91939728e-05, 7.8254291e-05, -0.000441422743),
)
# fmt: on

# Below this mean a binomial's terms are summed; fewer than one draw in 2^32 needs more of them.
_SMALL_MEAN = 16
_TERMS = 47
#: The same for a Poisson variate. The margin in `_by_summing` leaves no draw to later terms.
SMALL_POISSON, _POISSON_TERMS = 2, 13


def normal(word: Array) -> Array:
    """The standard normal quantile of a uint32 word, out to 6.3 in both tails."""
    tail = (jnp.minimum(word, ~word).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-32
    size = (1 - 2 * tail) * horner(_NORMAL, jnp.sqrt(10 - jnp.log(4 * tail * (1 - tail))) - 4)
    return jnp.where(word > ~word, size, -size)


def exponential(word: Array) -> Array:
    """The standard exponential quantile of a uint32 word, from 6e-8 to 22."""
    tail = ((~word >> 1).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-31
    return -jnp.log(jnp.minimum(tail, 1 - 2.0**-24))


def below(word: Array, count: AnyArray) -> Array:
    """A whole number from 0 to `count` - 1: the upper half of the 64-bit product."""
    count = jnp.asarray(count).astype(jnp.uint32)
    (high, low), (many, few) = ((each >> 16, each & 0xFFFF) for each in (word, count))
    middle = high * few + (low * few >> 16)
    return (high * many + (middle >> 16) + ((middle & 0xFFFF) + low * many >> 16)).astype(jnp.int32)


def scaled_tail(x: Array) -> Array:
    """Phi(-|x|) exp(x^2 / 2), to 2e-6 of its value and several times faster than `log_ndtr`."""
    t = 3 / (3 + jnp.abs(x))
    return t * horner(_SCALED_TAIL, t)


def log_gamma_ratio(shape: Array, z: Array) -> Array:
    """ln(G / shape), where G is the Gamma(shape) quantile at the normal score z; shape >= 1.

    The ratio of two such G is the odds of a Beta variate. Leaving the shape out keeps full
    precision at shapes of 1e9, where the variate itself is narrower than float32 can show.
    """
    spread = lax.rsqrt(shape)
    variance = spread * spread
    terms = [horner(row, variance) for row in _GAMMA]
    return horner([terms[0] * variance, terms[1] * variance + 1, *terms[2:]], z * spread)


class Rate(NamedTuple):
    """The rarer outcome's probability as `coarse + fine`, and whether that outcome is failure.

    `coarse` has 12 significant bits, so that its product with a 12-bit count is exact.
    """

    coarse: Float[AnyArray, "*arms"]
    fine: Float[AnyArray, "*arms"]
    flipped: Bool[AnyArray, "*arms"]

    @classmethod
    def of(cls, probability: AnyArray) -> "Rate":
        rare = probability.__array_namespace__().minimum(probability, 1 - probability)
        bits = rare.astype(np.float32).view(np.uint32)
        coarse = (bits & np.uint32(0xFFFF_F000)).view(np.float32)
        return cls(coarse, (rare - coarse).astype(np.float32), probability > 0.5)


def binomial(word: Array, items: Array, rate: Rate) -> Array:
    """The successes among `items` trials; they fall as the word rises, as in `word < p 2^32`."""
    word = jnp.where(rate.flipped, ~word, word)
    p, n = rate.coarse + rate.fine, items.astype(jnp.float32)
    log_none, odds = n * jnp.log1p(-p), p / (1 - p)
    ratios = (odds * ((n - k) / (k + 1)) for k in range(_TERMS))
    masses = itertools.accumulate(ratios, operator.mul, initial=jnp.exp(log_none))
    few = _by_summing(word, n * p, -jnp.expm1(log_none), list(masses)[1:])
    rare = jnp.where(n * p < _SMALL_MEAN, few, _by_expansion(normal(~word), items, rate))
    rare = jnp.clip(rare, 0, items)
    return jnp.where(rate.flipped, items - rare, rare)


def poisson(word: Array, mean: Array, small: bool = True, large: bool = True) -> Array:
    """A Poisson variate, as a float. The flags say on which sides of `SMALL_POISSON` means lie."""
    # A series in place of expm1, which XLA does not always vectorise.
    none, series = jnp.exp(-mean), horner([1 / math.factorial(k) for k in range(1, 9)], -mean)
    powers = itertools.accumulate([mean] * _POISSON_TERMS, operator.mul, initial=none)
    masses = [power * (1 / math.factorial(k)) for k, power in enumerate(powers)]
    few = _by_summing(word, mean, jnp.where(mean < 0.5, mean * series, 1 - none), masses[1:])
    spread, z = lax.rsqrt(mean), normal(~word)
    variance, relative = spread * spread, z * spread
    terms = [horner(row, variance) for row in _POISSON]
    rest = terms[0] + terms[1] * relative + z * z * horner(terms[2:], relative)
    whole = jnp.floor(mean)  # Kept apart, so that a large mean's rounding does not move the floor.
    many = whole + jnp.floor(mean - whole + mean * relative + rest)
    # Further down the count is zero at any mean, and the polynomial was not fitted.
    many = jnp.where(relative > 0.65 * variance - 1.42, jnp.maximum(many, 0), 0)
    if small and large:
        return jnp.where(mean < SMALL_POISSON, few.astype(jnp.float32), many)
    return few.astype(jnp.float32) if small else many


def _by_summing(word: Array, mean: Array, some: Array, masses: list[Array]) -> Array:
    """A count, from its chance of being above zero, and those of being 1, 2 and so on."""
    # Working down from P(more than none) keeps relative precision at tiny means. The margin is
    # above the sum's rounding error, which would otherwise be left over as a far outlier.
    above = some * (1 - 2e-7 * (1 + mean))
    above -= (word.astype(jnp.float32) + 0.5) * 2.0**-32
    count = jnp.zeros_like(above, jnp.int32)
    for mass in masses:
        count += above > 0
        above -= mass
    return count


def _by_expansion(z: Array, items: Array, rate: Rate) -> Array:
    # Cornish-Fisher to fourth order, with Sheppard's corrections for the rounding to a count.
    p, n = rate.coarse + rate.fine, items.astype(jnp.float32)
    variance = jnp.maximum(n * p * (1 - p), 1)
    inverse_sd, skew = lax.rsqrt(variance), 1 - 2 * p
    d, x = skew * skew, z * z
    orders = [
        z,
        skew * (x - 1) / 6,
        z * (x * (d - 3) + 3 - 7 * d) / 144,
        skew * (9 - d) * horner([-16, 7, 3], x) / 6480,
        z
        * horner(
            [
                horner([4887, 6282, -433], d) / 622080,
                horner([-81, -531, 64], d) / 155520,
                horner([-39, -54, 1], d) / 69120,
            ],
            x,
        ),
    ]
    deviation = variance * inverse_sd * horner(orders, inverse_sd)
    # The mean can have 30 bits and float32 holds 24, so its bulk goes by as an integer.
    shift = jnp.maximum(20 - lax.clz(items), 0)
    top = (items >> shift) << shift
    bulk = top.astype(jnp.float32) * rate.coarse
    rest = bulk - jnp.floor(bulk) + (items - top).astype(jnp.float32) * rate.coarse + n * rate.fine
    return bulk.astype(jnp.int32) + jnp.floor(rest + deviation + 0.5).astype(jnp.int32)


def horner(coefficients: Sequence[Any], x: Array) -> Array:
    """The polynomial with these coefficients, the constant first."""
    value = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value
