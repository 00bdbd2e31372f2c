"""A policy bound to a problem: checked against it, with its once-only work done."""

import dataclasses
import functools
import threading
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jaxbandit.bandits import Bandit, families_with, family_named
from jaxbandit.model import trees
from jaxbandit.model.parameters import unchecked_replace
from jaxbandit.model.policy import Choice, Noise, Outcome, Policy, defines, is_built_in
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import Problem, Seen, observe
from jaxbandit.numerics.precision import narrow
from jaxbandit.numerics.programs import digest, pure_digest


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Rule:
    """A digest of a user's own code, as it is traced now; empty for a built-in policy.

    JAX knows a policy by its class, and would run the old program after a change to a global
    variable, a closure or a mutable object that the class reads.
    """

    digest: str = ""


class BoundPolicy(NamedTuple):
    """A pytree, so that new values in it need no new compilation."""

    policy: Policy
    problem: Problem
    prepared: PyTree
    rule: Rule = Rule()

    @property
    def has_noise(self) -> bool:
        return any(self.policy.noise(self.problem))

    @property
    def has_state(self) -> bool:
        return defines(self.policy, "init")

    def own_choice(self, seen: Seen, noise: Noise) -> Choice:
        """What the policy's `choose` returns, checked and in float32."""
        try:
            choice = self.policy.choose(seen, self.prepared, noise)
        except jax.errors.JAXTypeError as error:
            error.add_note(
                f"{type(self.policy).__name__}.choose is compiled by JAX: write jax.numpy for "
                "numpy and math, and jnp.where for `if` on anything observed."
            )
            raise
        if not isinstance(choice, Choice):
            raise TypeError(f"{type(self.policy).__name__}.choose must return a jaxbandit.Choice")
        shapes = seen.counts.shape, (), seen.counts.shape
        return Choice(*map(self._shaped, Choice._fields, choice, shapes))

    def _shaped(self, name: str, value: Any, shape: tuple[int, ...]) -> Any:
        if value is None and name != "scores":
            return None
        array = jnp.asarray(value, jnp.float32)
        if array.shape != shape:
            raise ValueError(
                f"{type(self.policy).__name__}.choose must return {name} of shape {shape}, "
                f"got {array.shape}"
            )
        return array


def bind(
    policy: Policy,
    bandit: Bandit,
    schedule: Schedule,
    *,
    whole: bool = True,
    rule: Rule | None = None,
) -> BoundPolicy:
    """Check that a policy suits the problem, and do its once-only work.

    Args:
        rule: From binding the same policy at other values, which saves tracing it again.
    """
    check_suits(policy, bandit)
    policy = policy.for_horizon(schedule.horizon)
    own = own_schedule(policy, schedule.horizon, whole)
    if own is None and policy.alternates and schedule.starts is not None:
        _check_can_commit(policy, schedule.sizes(), bandit.arms)
    problem = Problem(
        bandit.family, bandit.sd.astype(np.float32), own or schedule, bandit.distribution
    )
    prepared = jax.block_until_ready(policy.prepare(problem))  # Here Ctrl-C ends the wait.
    # A NumPy table could not be indexed by a traced number, and would be copied for every call.
    bound = BoundPolicy(jax.device_put(narrow(trees.for_evaluation(policy))), problem, prepared)
    return bound._replace(rule=rule or traced_rule(bound))


class Binder:
    """Binds a policy to one problem, once for each set of values that its parameters take.

    Only the bandit's family and sd count, so a search can bring it new means.
    """

    def __init__(self, policy: Policy, bandit: Bandit, schedule: Schedule) -> None:
        check_suits(policy, bandit)
        self.policy, self._bandit, self._schedule = policy, bandit, schedule
        # Work goes through a sweep's values in order, so the latest few are enough.
        self._bound = functools.lru_cache(8)(self._bind)
        self._rule: Rule | None = None
        self._lock = threading.Lock()

    def at(self, values: dict[str, float]) -> BoundPolicy:
        with self._lock:
            return self._bound(tuple(values.items()))

    def _bind(self, values: tuple[tuple[str, float], ...]) -> BoundPolicy:
        policy = unchecked_replace(self.policy, dict(values))
        bound = bind(policy, self._bandit, self._schedule, rule=self._rule)
        self._rule = bound.rule
        return bound


def own_schedule(policy: Policy, horizon: int, whole: bool) -> Schedule | None:
    """The policy's stages. Even under `jit` they are concrete, unless a traced number sets them."""
    with jax.ensure_compile_time_eval():
        return policy.schedule(horizon, whole)


def traced_rule(bound: BoundPolicy) -> Rule:
    if is_built_in(bound.policy) and bound.problem.distribution.is_built_in():
        return Rule()
    bound = narrow(bound)
    policy, problem = bound.policy, bound.problem
    wanted = policy.noise(problem)
    count: Any = np.int32(0)
    totals = np.zeros(problem.arms, np.int32 if problem.distribution.binary else np.float32)
    inputs = {
        "bound": bound,
        "counts": np.zeros(problem.arms, np.int32),
        "totals": totals,
        "step": count,
        "items": count,
        "state": narrow(policy.init(problem)),
        "noise": Noise(*(np.zeros(size, np.float32) if size else None for size in wanted)),
        "outcome": Outcome._make([count, count, totals[0]]),
    }

    def one_step(inputs: dict[str, Any]) -> Any:
        bound, noise, outcome = (inputs.pop(name) for name in ("bound", "noise", "outcome"))
        seen = observe(bound.problem, **inputs)
        start = bound.policy.init(bound.problem)
        state = bound.policy.update(seen, bound.prepared, outcome) if bound.has_state else None
        return bound.own_choice(seen, noise), start, state

    claims = policy.opens(problem), policy.shift_invariant, policy.alternates
    return Rule(digest(pure_digest(type(policy).__name__, one_step, inputs), *wanted, *claims))


def usual_families(policy: Policy) -> list[type[Bandit]]:
    """Those that a policy lists; or else the built-in ones that it runs on, if there are any."""
    suitable = list(map(family_named, policy.families))
    built_in = [each for each in suitable if each.is_built_in()]
    return suitable if _lists_families(policy) or not built_in else built_in


def _lists_families(policy: Policy) -> bool:
    return tuple(policy.families) != families_with(policy.needs)


def check_suits(policy: Policy, bandit: Bandit) -> None:
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a Policy instance such as UCB(), got {policy!r}")
    name, lacking = type(policy).__name__, [n for n in policy.needs if not getattr(bandit, n)]
    if lacking or (_lists_families(policy) and bandit.family not in policy.families):
        listed = _lists_families(policy)
        usual = policy.families if listed else [each.family for each in usual_families(policy)]
        fitting = [each.title() for each in usual]
        raise ValueError(
            f"{name} needs {' or '.join(fitting) or 'other'} arms, got "
            f"{bandit.family.title()} arms"
            + "".join(f", whose family has no `{need}`" for need in lacking[:1])
        )
    if policy.two_arms_only and bandit.arms != 2:
        raise ValueError(f"{name} needs two arms, got {bandit.arms} arms")


def _check_can_commit(policy: Policy, sizes: np.ndarray, arms: int) -> None:
    if len(set(sizes[:-1])) <= 1 and sizes[-1] <= sizes[0]:
        return  # These are equal batches, which are valid however few they are.
    counts = np.zeros(arms, np.int64)
    for size in sizes[:-1]:
        counts[counts.argmin()] += size
        if counts.min() == counts.max():
            return
    raise ValueError(
        f"{type(policy).__name__} alternates and commits only at equal counts, "
        f"which batch_size={sizes.tolist()} never gives before the end"
    )


def unusable_choice(policy: Policy) -> ValueError:
    return ValueError(
        f"{type(policy).__name__}.choose returned NaN, negative weights, or weights with no "
        "positive finite sum, so no arm could be chosen"
    )
