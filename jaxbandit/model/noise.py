"""A policy's own random draws."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.numerics import generator, samplers
from jaxbandit.numerics.fusion import together
from jaxbandit.numerics.gammas import Betas, Gammas


class Noise(NamedTuple):
    """Independent draws for one step: how many in `Policy.noise`, their values in `choose`.

    There `normal` and `uniform` are arrays, while `gamma(shape, rate=1)` and `beta(a, b)` are
    functions that give an array, for any positive shapes.
    """

    normal: Any = 0
    uniform: Any = 0
    gamma: Any = 0
    beta: Any = 0


#: What a policy that draws nothing gets.
NO_NOISE = Noise(None, None, None, None)


def draw_noise(wanted: Noise, key: Array, replications: Array, step: Array) -> Noise:
    """Arrays [draws, lanes]. Each kind has every other stream from its first."""

    def drawn(variate: Callable[[Array], Any], first_stream: int, count: int | None) -> Any:
        if not count:
            return None
        streams = first_stream + 2 * np.arange(-(-count // 2))[:, None]
        halves = together(*generator.words(key, streams, replications, step))
        return jax.tree.map(lambda *each: jnp.concatenate(each)[:count], *map(variate, halves))

    pairs = drawn(Gammas.of, generator.GAMMA_STREAM + 1, 2 * (wanted.beta or 0))
    return Noise(
        drawn(samplers.normal, 1, wanted.normal),
        drawn(generator.uniform, 2, wanted.uniform),
        drawn(Gammas.of, generator.GAMMA_STREAM, wanted.gamma),
        pairs and Betas.of(pairs),
    )
