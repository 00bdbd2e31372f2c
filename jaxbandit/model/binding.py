"""A policy bound to a problem: checked against it, with its once-only work done."""

import dataclasses
import functools
import threading
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jaxbandit.bandits import Bandit, Bernoulli, Gaussian, families_with, family_named
from jaxbandit.model import trees
from jaxbandit.model.lookback import Lookback
from jaxbandit.model.noise import Noise, draw_noise
from jaxbandit.model.parameters import unchecked_replace
from jaxbandit.model.policy import Choice, Outcome, Policy, defines, is_built_in
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import More, Problem, Seen, observe
from jaxbandit.numerics.lanes import one_lane
from jaxbandit.numerics.precision import narrow
from jaxbandit.numerics.programs import digest, pure_digest
from jaxbandit.utils import checks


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
    lookback: Lookback
    rule: Rule = Rule()

    @property
    def opens(self) -> bool:
        return self.policy.opens(self.problem)

    @property
    def wanted_noise(self) -> Noise:
        return self.policy.noise(self.problem)

    @property
    def has_noise(self) -> bool:
        return any(self.wanted_noise)

    @property
    def keeps_squares(self) -> bool:
        """Those of rewards of 0 and 1 are the totals."""
        return self.policy.needs_squares and not self.problem.distribution.binary

    @property
    def has_history(self) -> bool:
        """Whether a choice depends on more of the past than the counts and totals."""
        return self.has_state or self.keeps_squares or self.lookback.recent_items is not None

    @property
    def has_state(self) -> bool:
        return defines(self.policy, "init")

    def imagined(self, counts: Any, totals: Any) -> More:
        """What else the policy might see along with these, for a trial of its rule."""
        return More(
            (totals**2 / counts + counts / 4).astype(np.float32) if self.keeps_squares else None,
            None if self.problem.delay is None else 0 * counts,
            None if self.lookback.recent_items is None else (counts, totals),
        )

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
    sd, schedule = bandit.sd.astype(np.float32), own or schedule
    delay = min(bandit.delay, schedule.horizon) or None
    limits = bandit.reward_range and np.array(bandit.reward_range, np.float32)
    problem = Problem(bandit.family, sd, schedule, bandit.distribution, delay, limits)
    policy.check_problem(problem)
    if (recent := policy.recent_items()) is not None:
        recent = checks.whole(f"{type(policy).__name__}'s recent_items", recent)
    lookback = Lookback.of(schedule, bandit.delay, recent)
    prepared = jax.block_until_ready(policy.prepare(problem))  # Here Ctrl-C ends the wait.
    # A NumPy table could not be indexed by a traced number, and would be copied for every call.
    policy = jax.device_put(narrow(trees.for_evaluation(policy)))
    bound = BoundPolicy(policy, problem, prepared, lookback)
    return bound._replace(rule=rule or traced_rule(bound))


class Binder:
    """Binds a policy to one problem, once for each set of values that its parameters take.

    The bandit's means do not count, so a search can bring it new means.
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
    wanted, counts = bound.wanted_noise, np.ones(problem.arms, np.int32)
    count: Any = np.int32(0)
    noise = jax.eval_shape(functools.partial(draw_noise, wanted), np.zeros(2, "u4"), counts, count)
    totals = np.zeros(problem.arms, np.int32 if problem.distribution.binary else np.float32)
    inputs = {
        "bound": bound,
        "counts": counts,
        "totals": totals,
        "step": count,
        "items": count,
        "state": narrow(policy.init(problem)),
        "noise": one_lane(noise),
        "more": bound.imagined(counts, totals),
        "outcome": Outcome._make([count, count, totals[0], np.float32(1)]),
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
    """Those that a policy lists; or else Bernoulli and Gaussian arms, if it runs on either."""
    suitable = list(map(family_named, policy.families))
    usual = [each for each in suitable if each.family in (Bernoulli.family, Gaussian.family)]
    return suitable if _lists_families(policy) or not usual else usual


def _lists_families(policy: Policy) -> bool:
    return tuple(policy.families) != families_with(policy.needs)


def check_suits(policy: Policy, bandit: Bandit) -> None:
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a Policy instance such as UCB(), got {policy!r}")
    name, listed = type(policy).__name__, _lists_families(policy)
    lacking = [
        n for n in policy.needs if not (getattr(bandit, n) or getattr(bandit.distribution, n))
    ]
    if lacking or (listed and bandit.family not in policy.families):
        fitting = [n.title() for n in policy.families if listed or family_named(n).is_built_in()]
        raise ValueError(
            f"{name} needs {checks.either(fitting) or 'other'} arms, got "
            f"{bandit.family.title()} arms"
            + "".join(f", whose family has no `{need}`" for need in lacking[:1])
            + bandit.advice(lacking)
            + policy._advice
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
