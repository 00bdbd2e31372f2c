"""The policy protocol: a frozen dataclass of parameters with a pure `choose`."""

import dataclasses
import math
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import jax.extend.core  # noqa: F401  First imported inside a `jit`, it makes that compile twice.
import numpy as np
from jax import Array
from jaxtyping import Float, Int, PyTree, Shaped
from numpy.typing import ArrayLike

from jaxbandit.bandits import families_with
from jaxbandit.model import subclassing, trees
from jaxbandit.model.noise import Noise
from jaxbandit.model.param import checked, declaration
from jaxbandit.model.parameters import checked_replace
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import Problem, Seen


class Choice(NamedTuple):
    """What a policy wants to do next.

    Attributes:
        scores: One per arm. An arm with the largest score is played.
        commit: Above zero, the leader gets all the items that remain. None never commits.
        weights: One per arm, none negative. Arms tied for the largest score are drawn in these
            proportions; None draws uniformly. Equal scores with weights make a randomised policy.
    """

    scores: Shaped[Array, " arms"]
    commit: Float[Array, ""] | None = None
    weights: Shaped[Array, " arms"] | None = None


class Outcome(NamedTuple):
    """One step as it turned out.

    Attributes:
        arm, items, total: The arm played, its items and their total reward.
        chance: The probability with which that arm was drawn, given the step's `Choice`.
    """

    arm: Int[Array, ""]
    items: Int[Array, ""]
    total: Shaped[Array, ""]
    chance: Float[Array, ""]


class _FamiliesThatSuit:
    """Worked out when it is read, because users may define more families at any time."""

    def __get__(self, policy: "Policy | None", cls: "type[Policy]") -> tuple[str, ...]:
        return families_with((policy or cls).needs)


@dataclass_transform(frozen_default=True)
class Policy(trees.Tree):
    """Base class of all policies. A subclass becomes a frozen dataclass and a JAX pytree.

    `choose` is the one required method. The evaluators own the counts, the opening round, ties,
    commitment and rounding, so that one rule is simulated, evaluated exactly and run on real data.

    `shift_invariant`, `alternates`, `recovery_time` and a parameter's `smooth` are claims about
    a rule. A subclass that overrides `choose` or `update` must make them again.
    """

    #: The rule only compares arms: adding a constant to every reward changes nothing.
    shift_invariant: ClassVar[bool] = False
    #: The scores are `seen.lag`, and the rule commits only when the counts are equal.
    alternates: ClassVar[bool] = False
    two_arms_only: ClassVar[bool] = False
    #: The names of the families that it runs on. By default, all that have what it `needs`.
    families: ClassVar[tuple[str, ...]] = _FamiliesThatSuit()  # type: ignore[assignment]
    #: What the rule asks of a family, as names of `Bandit`'s attributes, such as "divergence".
    needs: ClassVar[tuple[str, ...]] = ()
    #: The rule reads `seen.squares` or `seen.variances`, which are kept only on request.
    needs_squares: ClassVar[bool] = False
    # What to add to the refusal of a family.
    _advice: ClassVar[str] = ""

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        subclassing.make_dataclass(cls, Policy, kw_only)
        trees.register(cls)

    def choose(self, seen: Seen, prepared: PyTree, noise: Noise) -> Choice:
        """Score the arms of one replication, with JAX operations."""
        raise NotImplementedError(f"{type(self).__name__} must define choose")

    def opens(self, problem: Problem) -> bool:
        """Whether every arm is tried once before `choose` has a say."""
        return True

    def noise(self, problem: Problem) -> Noise:
        """How many draws of each kind `choose` needs at each step."""
        return Noise()

    def recent_items(self) -> int | None:
        """How many of the latest outcomes `seen.recent` is to hold, if the rule reads that."""
        return None

    def check_problem(self, problem: Problem) -> None:
        """Raise a ValueError if the policy's own values do not suit the problem."""

    def for_horizon(self, horizon: int) -> Self:
        """This policy with the defaults that depend on the horizon filled in."""
        return self

    def schedule(self, horizon: int, whole: bool) -> Schedule | None:
        """The policy's own steps, in whole or real sizes; None follows `batch_size`."""
        return None

    def prepare(self, problem: Problem) -> PyTree:
        """Arrays computed once per parameter point and handed to `choose`."""
        return None

    def init(self, problem: Problem) -> PyTree:
        """The policy's own starting state, which it finds again in `seen.state`."""
        return None

    def update(self, seen: Seen, prepared: PyTree, outcome: Outcome) -> PyTree:
        """The state once a step's outcome has shown; `seen` does not count it yet.

        With no delay, `seen` is what `choose` saw before that step.
        """
        return seen.state

    def recovery_time(self, problem: Problem, means: Float[np.ndarray, "points arms"]) -> ArrayLike:
        """About how many items a rare run of bad luck can keep the policy off the best arm.

        Standard errors allow for a loss of this length that no replication happened to show.
        `means` is [points, arms], and a swept parameter has one value for each point. By default
        the policy may never recover.
        """
        return math.inf

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for some fields, or for parameters of policies that it holds."""
        return checked_replace(self, changes)

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Policy, method)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            label, value = f"{type(self).__name__}'s {field.name}", getattr(self, field.name)
            if declared := declaration(field):
                value = checked(label, value, declared)
            else:
                value = trees.accepted(label, value, field.type)
            object.__setattr__(self, field.name, value)

    def __repr__(self) -> str:
        given = {name: value for name, value in trees.fields(self).items() if value is not None}
        shown = (f"{name}={_show(value)}" for name, value in given.items())
        return f"{type(self).__name__}({', '.join(shown)})"


def defines(policy: Policy, *methods: str) -> bool:
    """Whether the policy overrides any of these optional methods."""
    return any(map(policy._defines, methods))


def is_built_in(value: Any) -> bool:
    """Whether a value holds only numbers and the package's own policies: none of a user's code."""
    if isinstance(value, Policy):
        return type(value).__module__.startswith("jaxbandit.") and all(
            declaration(field) or is_built_in(getattr(value, field.name))
            for field in dataclasses.fields(value)
        )
    return all(
        is_built_in(member) if isinstance(member, Policy) else trees.is_numeric(member)
        for member in trees.members(value)[0]
    )


def _show(value: Any) -> str:
    if isinstance(value, float) or (isinstance(value, np.ndarray) and not value.ndim):
        return f"{value:.6g}"
    if getattr(value, "ndim", 0):
        return f"<{' x '.join(map(str, value.shape))} values>"
    if type(value) is tuple and len(value) > 1:
        return f"({', '.join(map(_show, value))})"
    if type(value) is dict:
        return f"{{{', '.join(f'{key!r}: {_show(each)}' for key, each in value.items())}}}"
    if type(value) is list:
        return f"[{', '.join(map(_show, value))}]"
    return getattr(value, "__name__", repr(value))
