"""The policy protocol: a frozen dataclass of parameters with a pure `choose`."""

import copy
import dataclasses
import math
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import jax
import jax.extend.core  # First imported inside a user's `jit`, it would make that compile twice.
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.schedule import Schedule
from jaxbandit.core.seen import FAMILIES, Problem, Seen


class Choice(NamedTuple):
    """What a policy wants to do next.

    Attributes:
        scores: One per arm. An arm with the largest score is played.
        commit: Above zero, the leader gets all the items that remain. None never commits.
        weights: One per arm. Arms tied for the largest score are drawn in these proportions;
            None draws uniformly. Equal scores with weights make a randomised policy.
    """

    scores: Array
    commit: Array | None = None
    weights: Array | None = None


class Noise(NamedTuple):
    """Independent draws for one step: how many in `Policy.noise`, their values in `choose`."""

    normal: Any = 0
    uniform: Any = 0


class Outcome(NamedTuple):
    """One step as it turned out: the arm played, its items and their total reward."""

    arm: Array
    items: Array
    total: Array


class Param(NamedTuple):
    """What `param` declares about a field."""

    valid: checks.Range
    static: bool
    vector: bool
    smooth: bool
    tune: bool


def param(
    default: Any = dataclasses.MISSING,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    above: float | None = None,
    below: float | None = None,
    static: bool = False,
    vector: bool = False,
    smooth: bool = False,
    tune: bool = True,
) -> Any:
    """Declare a number of a policy that can be checked, swept and tuned.

    The field takes a number, a 1-D array (which becomes a dimension of the result) or a
    function of the true means (which follows the grid).

    Args:
        default: Leave it out to make the field required.
        low, high: Limits that are valid values themselves.
        above, below: Limits that are not.
        static: A whole number that fixes a shape. Each value compiles anew; it is never tuned.
        vector: The value is itself a 1-D array, which is tuned but not swept.
        smooth: On Gaussian arms the value only moves boundaries or real stage sizes, so the exact
            recursion can differentiate it. Other parameters are differentiated by perturbation.
        tune: False keeps `tune` from changing the field unless it is named in `params`.
    """
    valid = checks.Range(
        low if above is None else above,
        high if below is None else below,
        includes_low=above is None,
        includes_high=below is None,
    )
    declared = Param(valid, static, vector, smooth, tune)
    return dataclasses.field(default=default, metadata={"param": declared})


@dataclass_transform(frozen_default=True)
class Policy:
    """Base class of all policies. A subclass becomes a frozen dataclass and a JAX pytree.

    `choose` is the one required method. The evaluators own the counts, the opening round, ties,
    commitment and rounding, so that one rule is simulated, evaluated exactly and run on real data.
    """

    #: The rule only compares arms: adding a constant to every reward changes nothing.
    shift_invariant: ClassVar[bool] = False
    #: The scores are `seen.lag`, and the rule commits only when the counts are equal.
    alternates: ClassVar[bool] = False
    two_arms_only: ClassVar[bool] = False
    families: ClassVar[tuple[str, ...]] = FAMILIES

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=kw_only)(cls)
        jax.tree_util.register_pytree_with_keys(cls, _flatten, lambda *parts: _build(cls, *parts))

    def choose(self, seen: Seen, prepared: Any, noise: Noise) -> Choice:
        """Score the arms of one replication, with JAX operations."""
        raise NotImplementedError(f"{type(self).__name__} must define choose")

    def opens(self, problem: Problem) -> bool:
        """Whether every arm is tried once before `choose` has a say."""
        return True

    def noise(self, problem: Problem) -> Noise:
        """How many standard normal and uniform draws `choose` needs at each step."""
        return Noise()

    def for_horizon(self, horizon: int) -> Self:
        """This policy with the defaults that depend on the horizon filled in."""
        return self

    def schedule(self, horizon: int, whole: bool) -> Schedule | None:
        """The policy's own stages, in whole or real sizes; None follows `batch_size`."""
        return None

    def prepare(self, problem: Problem) -> Any:
        """Arrays computed once per parameter point and handed to `choose`."""
        return None

    def init(self, problem: Problem) -> Any:
        """The policy's own starting state, which it finds again in `seen.state`."""
        return None

    def update(self, seen: Seen, prepared: Any, outcome: Outcome) -> Any:
        """The state after a step; `seen` is what `choose` saw before that step."""
        return seen.state

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for some fields."""
        return dataclasses.replace(self, **changes)

    def __post_init__(self) -> None:
        declared = params(self)
        for name, value in fields(self).items():
            if name in declared:
                value = checked(f"{type(self).__name__}'s {name}", value, declared[name])
            elif isinstance(value, list):
                value = np.array(value)
            object.__setattr__(self, name, value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, getattr(other, name)) for name, value in fields(self).items()
        )

    def __repr__(self) -> str:
        shown = (f"{name}={_show(v)}" for name, v in fields(self).items() if v is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def fields(policy: Policy) -> dict[str, Any]:
    return {field.name: getattr(policy, field.name) for field in dataclasses.fields(policy)}


def params(policy: Policy) -> dict[str, Param]:
    return {
        f.name: f.metadata["param"] for f in dataclasses.fields(policy) if "param" in f.metadata
    }


def defines(policy: Policy, *methods: str) -> bool:
    """Whether the policy overrides any of these optional methods."""
    return any(getattr(type(policy), name) is not getattr(Policy, name) for name in methods)


def unchecked_replace(policy: Policy, values: dict[str, Any]) -> Policy:
    changed = copy.copy(policy)
    vars(changed).pop("_leaves", None)
    vars(changed).update(values)
    return changed


def checked(name: str, value: Any, declared: Param) -> Any:
    """A parameter's value as a Python number or a 1-D array."""
    if value is None or callable(value) or isinstance(value, jax.core.Tracer):
        return value
    values = checks.vector(name, value, declared.valid)
    if declared.static:
        values = checks.wholes(name, values, low=0)
    return values if declared.vector or np.ndim(value) else values.item()


def _show(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if getattr(value, "ndim", 0):
        return f"<{' x '.join(map(str, value.shape))} values>"
    return getattr(value, "__name__", repr(value))


def _flatten(policy: Policy) -> tuple[list[tuple[Any, Any]], Any]:
    # Transformations put arbitrary objects in the leaves, so a rebuilt policy remembers which
    # fields they are instead of judging by type again.
    values, declared = fields(policy), params(policy)
    names = vars(policy).get("_leaves") or tuple(
        name
        for name, value in values.items()
        if (
            not (declared[name].static or callable(value))
            if name in declared
            else isinstance(value, float | np.ndarray | np.floating | Array)
        )
    )
    leaves = [(jax.tree_util.GetAttrKey(name), values.pop(name)) for name in names]
    return leaves, (names, tuple(values.items()))


def _build(cls: type[Policy], structure: Any, leaves: Any) -> Policy:
    names, static = structure
    policy = object.__new__(cls)
    vars(policy).update(static, _leaves=names, **dict(zip(names, leaves, strict=True)))
    return policy
