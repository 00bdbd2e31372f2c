"""A trial of a user's sampler against what its family says, since regret rests on that."""

import warnings

import jax
import numpy as np
from jax import Array
from jaxtyping import Float, UInt32

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.bandits.rewards import Demand
from jaxbandit.bandits.sampled import Sampled
from jaxbandit.numerics.programs import Digested

# These take a few milliseconds, and show a mean that is off by a tenth of an sd.
_DRAWS = 2**13
# Heavy tails and rare rewards make a sample's error too small. So it takes this many errors, and
# this share of the mean or of `sd`, to doubt a sampler; and then it is only a warning.
_ERRORS, _SHARE = 8, 0.05


def check_sampler(bandit: Bandit) -> None:
    """At the least and the greatest of its means."""
    means = np.array(bandit.extreme_means)
    rewards, name = bandit.rewards(bandit.points[0], Demand(1, single=True)), type(bandit).__name__
    if not isinstance(rewards, Sampled):
        return
    if bandit.shiftable:  # Its sampler is given means less the best, so try those.
        means = np.array([means[0] - means[1] - bandit.sd[0], 0])
    words = np.random.default_rng(0).integers(2**32, size=(_DRAWS, 2), dtype=np.uint32)
    drawn = np.asarray(_draws(rewards.sampler, words, means, bandit.sd[0]), np.float64)
    noise, scale = drawn - means[:, None], np.maximum(np.abs(means), bandit.sd[0])
    if bandit.shiftable and not np.allclose(noise[0], noise[1], 1e-4, 1e-4 * scale.max()):
        raise ValueError(f"{name} says that it is shiftable, but its noise depends on the mean")
    if not np.isfinite(drawn).all():
        raise ValueError(f"{name} drew NaN or infinity, at a mean of {means[0]:g} or {means[1]:g}")
    if bandit.binary and not np.isin(drawn, [0, 1]).all():
        raise ValueError(f"{name} says that it is binary, but it drew other rewards than 0 and 1")
    if (limits := bandit.reward_range) and not (np.clip(drawn, *limits) == drawn).all():
        raise ValueError(f"{name} drew rewards outside its reward_range, {limits}")
    errors = _ERRORS * noise.std(axis=1) / np.sqrt(_DRAWS)
    for at in np.flatnonzero(np.abs(noise.mean(axis=1)) > np.maximum(errors, _SHARE * scale))[:1]:
        warnings.warn(
            f"{name}'s rewards average {drawn[at].mean():.3g} at a mean of {means[at]:g}; "
            "regret is right only if their expectation is the mean",
            stacklevel=1,
        )


@jax.jit(static_argnums=0)
def _draws(
    sampler: Digested, words: UInt32[Array, "draws 2"], means: Float[Array, " means"], sd: Array
) -> Float[Array, "means draws"]:
    def one(key: Array, mean: Array) -> Array:
        return sampler.function(key, mean.astype(np.float32), sd.astype(np.float32), np.int32(1))

    return jax.vmap(jax.vmap(one, (0, None)), (None, 0))(words, means)
