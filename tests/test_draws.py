"""The generator and the samplers, against JAX's Threefry and SciPy's distributions."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from scipy import special, stats

from jaxbandit.numerics import beta_quantiles, generator, samplers
from jaxbandit.numerics.gammas import Betas, Gammas

SHAPES = [1, 1.5, 2, 3, 7, 30, 1e3, 1e6, 1e9]


def test_twenty_rounds_are_standard_threefry():
    key, counters = np.uint32([7, 11]), np.arange(8, dtype=np.uint32) * 99991
    ours = generator.words(key, 0, jnp.array(counters[:4]), jnp.array(counters[4:]), rounds=20)
    assert np.array_equal(np.concatenate(ours), threefry_2x32(key, counters))


@pytest.mark.parametrize(("rounds", "random"), [(generator.ROUNDS, True), (4, False)])
def test_neighbouring_replications_steps_streams_and_words_are_independent(rounds, random):
    stream, step, replication = np.indices((2, 256, 1024), sparse=True)
    first, second = (
        np.array(generator.words(generator.key_of(0), stream, replication, step, rounds)) >> 28
    )
    pairs = [(first, second), (first[0], first[1]), (first[:, ::2], first[:, 1::2])]
    pairs.append((first[..., ::2], first[..., 1::2]))
    cells = [np.bincount((16 * a + b).ravel(), minlength=256) for a, b in pairs]
    assert (min(stats.chisquare(each).pvalue for each in cells) > 1e-3) == random


def added_to_the_key(key, stream, replication, step):
    """The obvious way to make streams, in which a lag in the step cancels the stream's number."""
    return generator.words((key[0], key[1] + stream.astype(np.uint32)), 0, replication, step)


@pytest.mark.parametrize(("words", "random"), [(generator.words, True), (added_to_the_key, False)])
def test_pairs_of_streams_are_independent_at_every_lag(words, random):
    stream, step, replication = np.indices((5, 136, 2**15), sparse=True)
    drawn = jax.jit(lambda *each: words(generator.key_of(0), stream, *each)[0])(replication, step)
    low_bytes, chances = np.asarray(drawn).astype(np.uint8), []
    for one, other in itertools.combinations(low_bytes, 2):
        for lag in range(-4, 5):
            cells = np.bincount((one[4:-4] ^ other[4 + lag :][:128]).ravel(), minlength=256)
            chances.append(stats.chisquare(cells).pvalue)
    assert (min(chances) * len(chances) > 1e-3) == random


def test_normal_quantiles():
    words = np.r_[0:100, np.geomspace(100, 2**32 - 1, 5000), 0 : 2**32 : 2**20].astype(np.uint32)
    z, chance = np.array(jax.jit(samplers.normal)(words), float), (words + 0.5) / 2**32
    assert np.abs(special.ndtr(z) - chance).max() < 1e-6
    assert np.abs(z - special.ndtri(chance)).max() < 2e-3


def test_scaled_tail():
    x = np.r_[-30:30:0.01, 1e4].astype(np.float32)
    assert np.allclose(samplers.scaled_tail(x), special.erfcx(np.abs(x) / 2**0.5) / 2, 3e-6, 0)


@pytest.mark.parametrize(("a", "b"), list(itertools.combinations_with_replacement(SHAPES, 2)))
def test_beta_cdf_error_is_under_1e_5(a, b):
    """The law of the sampled log odds, by quadrature over one normal and inversion of the other."""
    z = np.linspace(-5, 5, 20001, dtype=np.float32)
    top, bottom = (np.array(samplers.log_gamma_ratio(np.float32(x), z), float) for x in (a, b))
    weights = stats.norm.pdf(z[::20]) / stats.norm.pdf(z[::20]).sum()
    log_odds = np.linspace(-8, 8, 161) * np.sqrt(1 / a + 1 / b)
    chances = stats.beta.cdf(special.expit(log_odds + np.log(a / b)), a, b)
    assert (np.diff(top[::20]) > 0).all()
    cdf = special.ndtr(np.interp(log_odds[:, None] + bottom[::20], top, z)) @ weights
    assert np.abs(cdf - chances).max() + 4 * special.ndtr(-5) < 1e-5  # As if all beyond were wrong.


@pytest.mark.parametrize(
    ("n", "p"),
    [
        *[(3, 0.5), (10**6, 1e-4), (2, 1e-7), (31, 0.5), (32, 0.5), (100, 0.159), (100, 0.161)],
        *[(1000, 0.99), (10**7, 0.3), (2**31 - 1, 0.7), (10**9, 4e-9), (5, 0), (5, 1), (0, 0.4)],
    ],
)
def test_binomial_is_binomial(n, p):
    words = np.unique(np.r_[0 : 2**32 : 2**15, 0:2000, 2**32 - 1]).astype(np.uint32)
    k = np.array(jax.jit(samplers.binomial)(words, np.int32(n), samplers.Rate.of(np.array(p))))
    above = (words + 0.5) / 2**32
    slack = 1e-5 * min(1, n * p) + 1e-9
    assert (stats.binom.sf(k, n, p) <= above + slack).all()
    assert (stats.binom.sf(k - 1.0, n, p) >= above - slack).all()


WORDS = np.unique(np.r_[0 : 2**32 : 2**15, 0:500, 2**32 - 500 : 2**32]).astype(np.uint32)


def test_poisson_is_poisson():
    above = (WORDS + 0.5) / 2**32
    for mean in np.float32([0, 1e-7, 0.49, 0.51, 1.99, 2, 2.3, 3, 5.5, 12, 21, 1e3, 1e6 + 0.3]):
        k = np.array(jax.jit(samplers.poisson)(WORDS, mean), float)
        values, where = np.unique(k, return_inverse=True)
        slack = 1e-5 * min(1, mean) + 1e-9
        assert (stats.poisson.sf(values, mean)[where] <= above + slack).all(), mean
        assert (stats.poisson.sf(values - 1, mean)[where] >= above - slack).all(), mean
        assert stats.poisson.sf(values.max() - 1, mean) > 1e-12, mean


def test_exponential_quantiles_and_whole_numbers():
    x = np.array(samplers.exponential(jnp.array(WORDS)), float)
    assert x.min() > 0
    assert np.abs(-np.expm1(-x) - WORDS / 2**32).max() < 1e-6
    for count in 1, 3, 70_000, 2**31 - 1:
        assert (
            samplers.below(jnp.array(WORDS), count) == WORDS.astype(np.uint64) * count >> 32
        ).all()


def test_gamma_and_beta_variates_of_any_shape():
    words = jnp.array(np.random.default_rng(0).integers(2**32, size=400_000, dtype=np.uint32))
    gammas = jax.jit(Gammas.of)(words)
    for a, b in (0.1, 0.5), (0.99, 1), (0.3, 40), (7, 2):
        assert stats.kstest(gammas(a, b)[::2], stats.gamma(a, scale=1 / b).cdf).pvalue > 1e-3
        odds = np.exp(np.float64(Betas.of(gammas).log_odds(a, b)))
        assert stats.kstest(odds, stats.betaprime(a, b).cdf).pvalue > 1e-3
        assert np.allclose(Betas.of(gammas)(a, b), odds / (1 + odds), 1e-4, 1e-30)


def test_beta_quantiles():
    a, b = np.floor(np.exp(np.random.default_rng(0).exponential(1.8, (2, 2000)).clip(0, 12)))
    for z in 0, 1.3, 3, 6.1:
        tail = special.ndtr(-z)
        odds = special.betainccinv(a, b, tail) / special.betaincinv(b, a, tail)
        ours = jax.jit(beta_quantiles.quantile_odds)(a, b, np.float32(z))
        assert (np.abs(np.log(ours / odds)) < 0.003 * np.sqrt(1 / a + 1 / b)).all()
