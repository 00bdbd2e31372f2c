"""The rounds of a tuning: track some means, descend, measure, and track again if need be."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.bandits import Bandit
from jaxbandit.model.binding import unusable_choice
from jaxbandit.model.policy import Policy
from jaxbandit.numerics.compiling import outermost_jit
from jaxbandit.recursion.recursions import NotExactError
from jaxbandit.risk.derivatives import SMOOTHING
from jaxbandit.risk.evaluator import Evaluator
from jaxbandit.risk.search import Peak
from jaxbandit.risk.traced import smooth_params
from jaxbandit.simulation import layout
from jaxbandit.tuning import descent
from jaxbandit.tuning.coordinates import Coordinates
from jaxbandit.tuning.descent import Iterate, Slope
from jaxbandit.tuning.objectives import Objective
from jaxbandit.utils import placement
from jaxbandit.utils.progress import Meter, progress_bar
from jaxbandit.utils.threads import threads

# Tracked means are kept from round to round, so the worst case seldom escapes them twice.
_MOST_ROUNDS = 3
# A smaller gain than this share is rounding.
_ROUNDING = 1e-5


class Tuner(abc.ABC):
    """What is the same for both evaluators.

    Attributes:
        path: The iterates of the latest descent.
        evaluations: The gradients taken so far.
    """

    #: A whole tuning's work, as a multiple of that of evaluating one point.
    work: ClassVar[int]
    #: Adam's steps, before those that each parameter adds.
    _steps: ClassVar[int]

    def __init__(self, policy: Policy, objective: Objective, space: Coordinates, seed: int) -> None:
        self._given, self._objective, self._space, self._seed = policy, objective, space, seed
        self.path: list[Iterate] = []
        self.evaluations = 0

    def run(self) -> tuple[Policy, Peak]:
        objective = self._objective
        with progress_bar("tuning") as meter:
            with meter.part(0.1):
                best, best_policy = objective.measure(self._given), self._given
            tracked = objective.tracked(self._given, earlier=None)
            for _ in range(_MOST_ROUNDS):
                left = 1 - meter.done  # Some is kept back, in case another round follows.
                with meter.part(0.7 * left) as descending:
                    self.path = self._explore(self._slope(tracked, descending), tracked)
                usable = [iterate for iterate in self.path if iterate.regret < np.inf]
                policy = self._space.policy(self._settled(usable[-1].point, tracked))
                assert policy is not None
                with meter.part(0.15 * left):
                    measured = objective.measure(policy)
                if measured.regret < best.regret * (1 - _ROUNDING):
                    best, best_policy = measured, policy
                if not objective.has_moved(policy, tracked, measured):
                    break
                tracked = objective.tracked(policy, earlier=tracked)
            return best_policy, objective.confirmed(best_policy, best)

    def _explore(self, slope: Slope, tracked: Bandit) -> list[Iterate]:
        """One descent, from the best scout.

        Gradients by differences cost two evaluations a parameter and are already smoothed, so
        more descents would not repay their time.
        """
        space = self._space
        start = descent.scout(slope, space, self._seed)[0].point
        return [slope(space.start, 0), *descent.descend(slope, space, start, self._long_descent)]

    @property
    def _long_descent(self) -> int:
        # Adam moves all coordinates at once, so past a few they need no more steps.
        return self._steps + 10 * min(len(self._space.start), 5)

    def _gradients(self, tracked: Bandit) -> int:
        """About how many `_explore` takes."""
        return self._long_descent + descent.MOST_SCOUTS

    def _settled(self, point: np.ndarray, tracked: Bandit) -> np.ndarray:
        return point

    def _slope(self, bandit: Bandit, meter: Meter) -> Slope:
        objective, evaluator = self._objective, self._step_evaluator(bandit)

        def smoothed(point: Array, done: Array, key: Array | None) -> tuple[Array, Array]:
            policy = self._space.traced(point)
            regret = evaluator.traced_regret(policy, bandit, objective.schedule, key, SMOOTHING)
            return objective.summary(jnp.ravel(regret), done)

        function = jax.value_and_grad(smoothed, has_aux=True)
        gradient = outermost_jit(function, recursion=not evaluator.replications)
        share, device = 1 / self._gradients(bandit), self._device(bandit)

        def slope(point: np.ndarray, done: float) -> Iterate:
            self.evaluations += 1
            arguments = point.astype(np.float32), np.float32(done)
            with placement.on(device):
                parts = self._parts(lambda key: jax.device_get(gradient(*arguments, key)), done)
            meter.advance(share)
            (value, regret), direction = jax.tree.map(
                lambda *each: np.mean(each, 0, np.float64), *parts
            )
            if np.isfinite([regret, *direction]).all():
                return Iterate(point, float(regret), float(value), direction)
            if point is self._space.start:
                raise self._failure()
            # A scout may stray where the policy breaks down.
            return Iterate(point, np.inf, np.inf, np.zeros_like(point))

        return slope

    def _device(self, tracked: Bandit) -> jax.Device:
        """Where the gradients are taken."""
        return placement.cpus()[0]

    @abc.abstractmethod
    def _step_evaluator(self, tracked: Bandit) -> Evaluator:
        """The evaluator of one part of a gradient."""

    @abc.abstractmethod
    def _parts(self, part: Callable[[Any], Any], done: float) -> list[Any]:
        """The values of `part(key)` whose mean is the gradient."""

    @abc.abstractmethod
    def _failure(self) -> ValueError:
        """Why the given policy has no gradient."""


class ExactTuner(Tuner):
    # A tuning takes 50 to 150 gradients.
    work, _steps = 100, 15
    # Another start must beat the user's by this factor; less may be only a quicker descent.
    _CLEARLY_BETTER = 0.98

    def _rough(self, tracked: Bandit) -> list[int]:
        """The coordinates in which the regret may be a step function."""
        smooth, slices = smooth_params(self._given, tracked), self._space.slices
        return [i for name, at in slices.items() if name not in smooth for i in np.r_[at]]

    def _explore(self, slope: Slope, tracked: Bandit) -> list[Iterate]:
        """Short descents from the start and from the best scouts; the best one goes on."""
        if self._rough(tracked):
            return super()._explore(slope, tracked)
        space = self._space
        scouts = [iterate.point for iterate in descent.scout(slope, space, self._seed)]
        others = [point for point in scouts if point is not space.start]
        # With more parameters there are more valleys; three scouts have found the best in all
        # the tests' cases.
        starts = [space.start, *others[: min(len(space.start), 3)]]
        with threads() as pool:
            trials = list(
                pool.map(lambda at: descent.descend(slope, space, at, self._steps), starts)
            )
        own, best = trials[0], min(trials, key=lambda path: path[-1].regret)
        if best[-1].regret >= own[-1].regret * self._CLEARLY_BETTER:
            best = own
        jump = [] if best is own else own[:1]
        return jump + best + descent.converge(slope, space, best[-1].point)

    def _gradients(self, tracked: Bandit) -> int:
        if self._rough(tracked):
            return super()._gradients(tracked)
        return 2 * descent.MOST_SCOUTS + 2 * self._steps * min(len(self._space.start), 4)

    def _settled(self, point: np.ndarray, tracked: Bandit) -> np.ndarray:
        def measure(point: np.ndarray) -> float:
            policy = self._space.policy(point)
            return np.inf if policy is None else self._objective.measure(policy).regret

        rough = self._rough(tracked)
        return descent.compare_neighbours(measure, point, rough) if rough else point

    def _step_evaluator(self, tracked: Bandit) -> Evaluator:
        return self._objective.evaluator

    def _parts(self, part: Callable[[Any], Any], done: float) -> list[Any]:
        return [part(None)]

    def _failure(self) -> ValueError:
        return NotExactError(f"the recursion has no gradient at {self._given}")


class SimulatedTuner(Tuner):
    # It takes about twenty times a measurement's replications. Counting them ten times over
    # prefers the exact route, whose result is so much the better. Noise needs more steps.
    work, _steps = 200, 40

    def _device(self, tracked: Bandit) -> jax.Device:
        return placement.devices_for(0, self._replications * tracked.arms)[0]

    @property
    def _replications(self) -> float:
        """Those of one gradient, over all the tracked means."""
        return self._objective.evaluator.replications / 8

    def _step_evaluator(self, tracked: Bandit) -> Evaluator:
        with placement.on(self._device(tracked)):
            each = self._replications / len(tracked.points) / _part_count()
        # In whole blocks of 128 lanes.
        return self._objective.evaluator.adjusted(128 * max(1, round(each / 128)))

    def _parts(self, part: Callable[[Any], Any], done: float) -> list[Any]:
        # Scouts and the first step share their noise, so that they can be compared.
        entropy = self._seed, self.evaluations if done else 0
        keys = np.random.SeedSequence(entropy).generate_state(2 * _part_count())
        with threads() as pool:
            return list(pool.map(part, keys.reshape(-1, 2)))

    def _failure(self) -> ValueError:
        return unusable_choice(self._given)


def _part_count() -> int:
    """A CPU's threads share a gradient. The count is fixed, so that cores do not change it."""
    return 1 if layout.hardware_of(placement.current()).is_accelerator else 4


TUNERS: dict[str, type[Tuner]] = {"exact": ExactTuner, "simulate": SimulatedTuner}
