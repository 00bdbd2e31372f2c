"""Gradient descent with no settings for the user to choose."""

from collections.abc import Callable
from typing import Any

import numpy as np
import optax

from jaxbandit.core.compiling import outermost_jit
from jaxbandit.search.coordinates import Coordinates

#: The objective at a point and the gradient of its logarithm, given the share of the descent done.
Slope = Callable[[np.ndarray, float], tuple[float, np.ndarray]]

# In coordinates such as logarithms a step is a relative change, so one rate suits every policy.
_FIRST_RATE, _LAST_RATE = 0.25, 0.002
_SCOUTING_REACH = 3.0

# A short memory, because the gradient turns whenever another peak becomes the highest.
_ADAM = optax.scale_by_adam(b1=0.7, b2=0.9)
_adam_update = outermost_jit(_ADAM.update)


def descend(
    slope: Slope, space: Coordinates, point: np.ndarray, steps: int, bar: Any, since: float = 0
) -> list[tuple[np.ndarray, float]]:
    """Adam with a falling rate, from the share `since` of its course. Returns the path and values."""
    state, path = _ADAM.init(point.astype(np.float32)), []
    for done in np.linspace(since, 1, steps):
        value, gradient = slope(point, done)
        path.append((point, value))
        direction, state = _adam_update(gradient.astype(np.float32), state)
        rate = _LAST_RATE + (_FIRST_RATE - _LAST_RATE) * (1 - done) ** 2
        point = _valid_step(space, point, -rate * np.asarray(direction))
        bar.update()
    return path


def scout(slope: Slope, space: Coordinates, count: int, seed: int, bar: Any) -> list[np.ndarray]:
    """Valid points spread around the start, the best first. A start may lie on a plateau."""
    generator = np.random.default_rng(seed)
    strata = generator.permuted(np.tile(np.linspace(-1, 1, count), (len(space.start), 1)), axis=1)
    points = [space.start, *(space.start + _SCOUTING_REACH * strata.T)]
    valid = [point for point in points if space.policy(point) is not None]
    values = []
    for point in valid:
        values.append(slope(point, 0)[0])
        bar.update()
    return [valid[index] for index in np.argsort(values, kind="stable")]


def compare_neighbours(
    measure: Callable[[np.ndarray], float], point: np.ndarray, indices: list[int], bar: Any
) -> np.ndarray:
    """Move to better steps of a step function, along the coordinates in `indices`.

    The distances halve, so one of them lands in each neighbouring step, wherever its edge is.
    """
    best = measure(point)
    for distance in 0.16 / 2 ** np.arange(8):
        for move in (sign * distance * np.eye(len(point))[i] for i in indices for sign in (1, -1)):
            while (value := measure(point + move)) < best * (1 - 1e-6):
                point, best = point + move, value
            bar.update()
    return point


def _valid_step(space: Coordinates, point: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The step; against a constraint, those of its coordinates that keep the policy valid."""
    if space.policy(point + step) is not None:
        return point + step
    for part in np.diag(step):
        if space.policy(point + part) is not None:
            point = point + part
    return point
