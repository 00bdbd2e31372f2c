"""Gradient descent with no settings for the user to choose."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import optax
from jaxtyping import Float
from scipy import optimize

from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.tuning.coordinates import Coordinates


class Iterate(NamedTuple):
    """The regret at a point; a smooth logarithm of it, which is what descends; and its gradient."""

    point: Float[np.ndarray, " coordinates"]
    regret: float
    objective: float
    gradient: Float[np.ndarray, " coordinates"]


#: The objective sharpens with the second argument, the share of the descent that is done.
Slope = Callable[[np.ndarray, float], Iterate]

# In coordinates such as logarithms a step is a relative change, so one rate suits every policy:
# it starts at a quarter, and ends below what the regret can tell apart.
_FIRST_RATE, _LAST_RATE = 0.25, 0.002
# Twenty times a parameter, or a twentieth of it.
_SCOUTING_REACH = 3.0
#: The start, and sixteen points around it: at once, or for one parameter four at a time.
MOST_SCOUTS = 17
# At this slope, a step of one changes the regret by a hundredth of a percent.
_FLAT = 1e-4

# A short memory, because the gradient turns whenever another peak becomes the highest.
_ADAM = optax.scale_by_adam(b1=0.7, b2=0.9)
_adam_update = outermost_jit(_ADAM.update)


def descend(slope: Slope, space: Coordinates, point: np.ndarray, steps: int) -> list[Iterate]:
    """Adam with a falling rate. It stops early on a plateau."""
    state, path = _ADAM.init(point.astype(np.float32)), []
    for done in np.linspace(0, 1, steps):
        path.append(slope(point, done))
        if len(path) >= 3 and all(np.abs(each.gradient).max() < _FLAT for each in path[-3:]):
            break
        direction, state = _adam_update(path[-1].gradient.astype(np.float32), state)
        rate = _LAST_RATE + (_FIRST_RATE - _LAST_RATE) * (1 - done) ** 2
        point = _valid_step(space, point, -rate * np.asarray(direction))
    return path


def converge(slope: Slope, space: Coordinates, point: np.ndarray) -> list[Iterate]:
    """L-BFGS on an ever sharper objective. Adam crawls in the valleys where two peaks are level."""
    path: list[Iterate] = []
    # Each objective is about four times as sharp as the last, whose minimum is a good start.
    for done in np.linspace(0, 1, 4):
        path += _minimised(slope, space, path[-1].point if path else point, done)
    return path


def _minimised(slope: Slope, space: Coordinates, start: np.ndarray, done: float) -> list[Iterate]:
    path = [slope(start, done)]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        if np.array_equal(point, start):
            return path[0].objective, path[0].gradient
        iterate = None if space.policy(point) is None else slope(point.copy(), done)
        if iterate is None or np.isinf(iterate.objective):
            # A finite wall, from which the line search can interpolate its way back.
            return path[0].objective + 1, np.zeros_like(point)
        if iterate.objective < path[-1].objective:
            path.append(iterate)
        return iterate.objective, iterate.gradient

    # The gain at which it stops is near float32's rounding; it seldom needs all its evaluations.
    options = {"ftol": 1e-6, "gtol": _FLAT, "maxfun": 10 + 4 * len(start), "maxls": 6}
    bounds = optimize.Bounds(start - _SCOUTING_REACH, start + _SCOUTING_REACH)
    optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return path


def scout(slope: Slope, space: Coordinates, seed: int) -> list[Iterate]:
    """Valid points spread around the start, the best first. A start may lie on a plateau."""
    generator, size = np.random.default_rng(seed), len(space.start)
    line = np.linspace(-_SCOUTING_REACH, _SCOUTING_REACH, 4 if size == 1 else 16)
    iterates = [slope(space.start, 0)]
    for _ in range(4 if size == 1 else 1):
        centre = iterates[0].point
        points = centre + generator.permuted(np.tile(line, (size, 1)), axis=1).T
        iterates += [slope(point, 0) for point in points if space.policy(point) is not None]
        iterates.sort(key=lambda iterate: iterate.objective)
        # Scout on only if the best point lies at the edge.
        if np.abs(iterates[0].point - centre).max() < 0.9 * _SCOUTING_REACH:
            break
    return iterates


def compare_neighbours(
    measure: Callable[[np.ndarray], float], point: np.ndarray, indices: list[int]
) -> np.ndarray:
    """Move to better steps of a step function, along the coordinates in `indices`.

    The distances halve, so one of them lands in each neighbouring step, wherever its edge is.
    """
    best = measure(point)
    # From about the width over which the gradient was smoothed, down to a tenth of a percent.
    for distance in 0.16 / 2 ** np.arange(8):
        for move in (sign * distance * np.eye(len(point))[i] for i in indices for sign in (1, -1)):
            while (value := measure(point + move)) < best * (1 - 1e-6):
                point, best = point + move, value
    return point


def _valid_step(space: Coordinates, point: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The step; against a constraint, those of its coordinates that keep the policy valid."""
    if space.policy(point + step) is not None:
        return point + step
    for part in np.diag(step):
        if space.policy(point + part) is not None:
            point = point + part
    return point
