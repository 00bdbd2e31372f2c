"""`tune`: the parameters that minimise a policy's worst case, or its mean regret."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from jaxbandit.model.bandit import Bandit
from jaxbandit.model.binding import unusable_choice
from jaxbandit.model.parameter_set import ParameterSet, regret_unit
from jaxbandit.model.policy import Policy
from jaxbandit.model.sweep import check_single
from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.recursion.recursions import NotExactError
from jaxbandit.risk.evaluate import by_method
from jaxbandit.risk.expected_regret import expected_regret, smooth_params
from jaxbandit.tuning.coordinates import Coordinates
from jaxbandit.tuning.descent import (
    MOST_SCOUTS,
    Reading,
    Slope,
    compare_neighbours,
    converge,
    descend,
    scout,
)
from jaxbandit.tuning.objectives import Goal, MeanGoal, Measure, WorstGoal
from jaxbandit.utils import checks
from jaxbandit.utils.progress import progress_bar
from jaxbandit.utils.threads import threads

_MOST_ROUNDS = 3
# A simulated gradient is the mean of this many, so that threads can share the work.
_PARTS = 4


@dataclasses.dataclass(frozen=True, eq=False)
class Tuned:
    """A tuned policy, with its regret measured afresh in whole sizes and on new replications.

    Attributes:
        history: The parameters and the tracked `regret` at each `step` of the descent.
        evaluations: How many gradients it took.
    """

    policy: Policy
    regret: float
    regret_se: float
    scaled_regret: float
    scaled_regret_se: float
    history: xr.Dataset = dataclasses.field(repr=False)
    method: str
    evaluations: int


def tune(
    policy: Policy,
    over: ParameterSet | Bandit,
    *,
    horizon: int,
    batch_size: Any = 1,
    params: Sequence[str] | str | None = None,
    method: str = "auto",
    replications: int | None = None,
    seed: int = 0,
) -> Tuned:
    """Minimise the worst case over a parameter set, or the mean regret over a bandit's grid.

    If the descent finds nothing better than the given policy, that policy is returned.

    Args:
        params: The parameters to tune; by default all but prior knowledge and static ones.
        replications: By simulation, those of the final measurement. The descent scales with it.
    """
    check_single(policy, "tune")
    kind: Any = MeanGoal if isinstance(over, Bandit) else WorstGoal
    goal = kind(policy, over, horizon, batch_size, replications, checks.seed(seed))
    space = Coordinates(policy, params, goal.horizon)
    with progress_bar("tuning"):
        return by_method(
            method,
            goal.prefers_exact,
            _Tuner(policy, goal, space, exactly=True).run,
            _Tuner(policy, goal, space, exactly=False).run,
        )


class _Tuner:
    def __init__(self, policy: Policy, goal: Goal, space: Coordinates, exactly: bool) -> None:
        self._given, self._goal, self._space = policy, goal, space
        self._exactly = exactly
        smooth = smooth_params(policy, goal.family) if exactly else set()
        where = [
            range(at.start, at.stop) for name, at in space.slices.items() if name not in smooth
        ]
        self._rough = list(itertools.chain(*where))
        self._evaluations = 0

    def run(self) -> Tuned:
        goal, exactly = self._goal, self._exactly
        given = goal.measure(self._given, exactly)
        best, best_policy = given, self._given
        tracked = goal.tracked(self._given, exactly, earlier=None)
        for _ in range(_MOST_ROUNDS):
            slope = self._slope(tracked)
            path = self._explore(slope)
            usable = [reading for reading in path if reading.regret < np.inf]
            policy = self._settled(usable[-1].point)
            measured = goal.measure(policy, exactly)
            if measured.regret < best.regret * (1 - 1e-5):  # Less than that is rounding.
                best, best_policy = measured, policy
            # The worst means move with the policy, and may have left the tracked ones behind.
            if not goal.has_moved(policy, tracked, measured, exactly):
                break
            tracked = goal.tracked(policy, exactly, earlier=tracked)
        final = best if exactly else goal.afresh(best_policy, best)
        return self._result(best_policy, final, path)

    def _explore(self, slope: Slope) -> list[Reading]:
        """Descend from the start or from a scout, whichever promises more."""
        space, size = self._space, len(self._space.start)
        if self._rough:  # These gradients are dear and already smoothed, so one descent must do.
            return self._descend_once(slope, (15 if self._exactly else 40) + 10 * min(size, 5))
        scouts = [reading.point for reading in scout(slope, space, self._goal.seed)]
        others = [point for point in scouts if point is not space.start]
        starts = [space.start, *others[: min(size, 3)]]
        with threads() as pool:
            trials = list(pool.map(lambda start: descend(slope, space, start, 15), starts))
        # The user's own start is kept unless another is clearly better.
        best = min(trials, key=lambda path: path[-1].regret * (0.98 if path is trials[0] else 1))
        jump = [] if best is trials[0] else trials[0][:1]
        return jump + best + converge(slope, space, best[-1].point)

    def _descend_once(self, slope: Slope, steps: int) -> list[Reading]:
        space = self._space
        with progress_bar("descending", steps + MOST_SCOUTS + 1) as meter:

            def counted(point: np.ndarray, done: float) -> Reading:
                reading = slope(point, done)
                meter.advance()
                return reading

            start = scout(counted, space, self._goal.seed)[0].point
            return [counted(space.start, 0), *descend(counted, space, start, steps)]

    def _settled(self, point: np.ndarray) -> Policy:
        space = self._space

        def measure(point: np.ndarray) -> float:
            policy = space.policy(point)
            return np.inf if policy is None else self._goal.measure(policy, exactly=True).regret

        if self._exactly and self._rough:
            point = compare_neighbours(measure, point, self._rough)
        policy = space.policy(point)
        assert policy is not None
        return policy

    def _slope(self, bandit: Bandit) -> Slope:
        goal = self._goal
        replications = None if self._exactly else goal.step_replications(bandit) // _PARTS

        def objective(point: Array, done: Array, key: Array | None) -> tuple[Array, Array]:
            policy = self._space.traced(point)
            regret = expected_regret(
                policy, bandit, key=key, replications=replications, **goal.settings
            )
            return goal.summary(jnp.ravel(regret), done, self._exactly)

        gradient = outermost_jit(jax.value_and_grad(objective, has_aux=True))

        def slope(point: np.ndarray, done: float) -> Reading:
            self._evaluations += 1
            arguments = point.astype(np.float32), np.float32(done)
            if self._exactly:
                parts = [jax.device_get(gradient(*arguments, None))]
            else:
                # Scouts and the first step share their noise, so that they can be compared.
                entropy = goal.seed, self._evaluations if done else 0
                keys = np.random.SeedSequence(entropy).generate_state(2 * _PARTS).reshape(_PARTS, 2)
                with threads() as pool:
                    parts = list(
                        pool.map(lambda key: jax.device_get(gradient(*arguments, key)), keys)
                    )
            (smoothed, regret), direction = jax.tree.map(
                lambda *each: np.mean(each, 0, np.float64), *parts
            )
            if np.isfinite([regret, *direction]).all():
                return Reading(point, float(regret), float(smoothed), direction)
            if point is not self._space.start:  # A scout may stray where the policy breaks down.
                return Reading(point, np.inf, np.inf, np.zeros_like(point))
            if self._exactly:
                raise NotExactError(f"the recursion has no gradient at {self._given}")
            raise unusable_choice(self._given)

        return slope

    def _result(self, policy: Policy, final: Measure, path: list[Reading]) -> Tuned:
        steps = [self._space.values(reading.point, np) for reading in path]
        history = xr.Dataset({"regret": ("step", [reading.regret for reading in path])})
        for name in self._space.slices:
            values = np.array([step[name] for step in steps])
            later = (f"{name}_index_{axis}" for axis in range(2, values.ndim))
            history[name] = ("step", f"{name}_index", *later)[: values.ndim], values
        unit = regret_unit(self._goal.sd, self._goal.horizon)
        figures = final.regret, final.regret_se, final.regret / unit, final.regret_se / unit
        method = "exact" if self._exactly else "simulate"
        return Tuned(policy, *figures, history, method, self._evaluations)
