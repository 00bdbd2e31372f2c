"""Random bits as a function of the seed, the stream, the replication and the step.

Nothing is carried or split, so a draw does not depend on how work is divided. The generator is
Threefry-2x32 (Salmon et al. 2011), written out because JAX's own is a loop on a CPU, which
blocks fusion.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

#: The fewest rounds at which the generator's authors report no statistical flaw.
ROUNDS = 13
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)


def key_of(seed: int | None) -> np.ndarray:
    """Two key words. Hashing keeps the streams of neighbouring seeds apart."""
    return np.random.SeedSequence(seed).generate_state(2)


def words(
    key: Array, stream: int | np.ndarray, replication: Array, step: Array, rounds: int = ROUNDS
) -> tuple[Array, Array]:
    """Two independent uint32 words; the arguments broadcast."""
    high, low = _hashed(stream)
    first, second = key[0] ^ high, key[1] ^ low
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


def _hashed(stream: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two words for each stream, by SplitMix64's finaliser; zeros for stream 0.

    Added to the key as it stands, a stream's number could be cancelled by the step's, and two
    streams would then share their first rounds.
    """
    bits = np.ravel(stream).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    bits = bits.reshape(np.shape(stream))
    return (bits >> np.uint64(32)).astype(np.uint32), bits.astype(np.uint32)


def uniform(word: Array) -> Array:
    """Strictly between 0 and 1, in 2^23 steps."""
    return ((word >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23
