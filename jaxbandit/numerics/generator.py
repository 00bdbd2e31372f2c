"""Random bits as a function of the seed, the stream, the replication and the step.

Nothing is carried or split, so a draw does not depend on how work is divided. The generator is
Threefry-2x32 (Salmon et al. 2011), written out because JAX's own is a loop on a CPU, which
blocks fusion.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

#: The fewest rounds at which the generator's authors report no statistical flaw.
ROUNDS = 13
#: Stream 0 has a step's reward and tie-break, and those after it a policy's normal and uniform
#: draws. The rest are for its Gamma variates; for rewards within a batch, counted by the item; for
#: a prior; and, added to a reward's stream, for the key of a user's sampler.
GAMMA_STREAM, ITEM_STREAM, PRIOR_STREAM, KEY_STREAM = 2**29, 2**30, 2**30 + 1, 2**31
# Threefry's own constants.
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)
# A stream's number is hashed into the key by this multiplier, 2^32 over the golden ratio. The step
# is added to the same word, so two streams share their first rounds at the lag that parts their
# keys. This makes that lag over 1e9 / streams. Hashing into both words slows Thompson at ten arms.
GOLDEN = 0x9E3779B9


def key_of(seed: int | None) -> np.ndarray:
    """Two key words. Hashing keeps the streams of neighbouring seeds apart."""
    return np.random.SeedSequence(seed).generate_state(2)


def words(
    key: Array, stream: int | np.ndarray, replication: Array, step: Array, rounds: int = ROUNDS
) -> tuple[Array, Array]:
    """Two independent uint32 words; the arguments broadcast."""
    first, second = key[0], key[1] + (np.asarray(stream, np.int64) * GOLDEN).astype(np.uint32)
    keys = first, second, first ^ second ^ _PARITY
    x, y = replication.astype(jnp.uint32) + first, step.astype(jnp.uint32) + second
    for done in range(1, rounds + 1):
        turn = _ROTATIONS[(done - 1) % 8]
        x = x + y
        y = ((y << turn) | (y >> (32 - turn))) ^ x
        if done % 4 == 0:
            i = done // 4
            x, y = x + keys[i % 3], y + (keys[(i + 1) % 3] + np.uint32(i))
    return x, y


def as_key(words: Array) -> Array:
    """Two words as a key for `jax.random`."""
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def uniform(word: Array) -> Array:
    """Strictly between 0 and 1, in 2^23 steps."""
    return ((word >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23
