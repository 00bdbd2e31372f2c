"""A policy bound to a problem: the one place where evaluators ask it what to do."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.model import trees
from jaxbandit.model.policy import Choice, Noise, Outcome, Policy, defines, is_built_in
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import Problem, Seen
from jaxbandit.numerics.precision import narrow
from jaxbandit.numerics.programs import digest, program_digest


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
    prepared: Any
    rule: Rule = Rule()

    @property
    def has_noise(self) -> bool:
        return any(self.policy.noise(self.problem))

    @property
    def has_state(self) -> bool:
        return defines(self.policy, "init")

    @property
    def commits(self) -> bool:
        """Whether a policy with no noise or state ever returns a `commit`."""
        return _any_choice.eval_shape(narrow(self)).commit is not None

    def consult(self, seen: Seen, noise: Noise, opening: Any) -> Choice:
        """The policy's choice, overruled in the opening round and turned to the leader on commit.

        A NaN anywhere in the choice ends up in its scores or weights, where evaluators notice it.
        """
        choice = self.own_choice(seen, noise)
        opening = opening if self.policy.opens(self.problem) else False
        scores = self._shaped("scores", choice.scores, seen.counts.shape)
        commit, weights, overruled = choice.commit, choice.weights, opening
        if commit is not None:
            commit = jnp.where(opening, -jnp.inf, self._shaped("commit", commit, ()))
            scores = jnp.where(commit <= 0, scores, jnp.where(commit > 0, seen.means, jnp.nan))
            overruled = opening | (commit > 0)
        if weights is not None:
            weights = self._shaped("weights", weights, seen.counts.shape)
            weights = jnp.where(overruled, 1, jnp.where(weights < 0, jnp.nan, weights))
        return Choice(jnp.where(opening, seen.counts == 0, scores), commit, weights)

    def own_choice(self, seen: Seen, noise: Noise) -> Choice:
        """What the policy's `choose` returns."""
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
        return choice

    def _shaped(self, name: str, value: Any, shape: tuple[int, ...]) -> Array:
        array = jnp.asarray(value, jnp.float32)
        if array.shape != shape:
            raise ValueError(
                f"{type(self.policy).__name__}.choose must return {name} of shape {shape}, "
                f"got {array.shape}"
            )
        return array


@jax.jit
def _any_choice(bound: BoundPolicy) -> Choice:
    """Only its shape is used. Under `jit` it is traced once for each kind of policy."""
    counts = jnp.ones(bound.problem.arms, jnp.int32)
    seen = Seen(bound.problem, counts, counts, counts[0], counts[0])
    return bound.consult(seen, Noise(None, None), opening=False)


def bind(
    policy: Policy,
    family: str,
    sd: np.ndarray,
    schedule: Schedule,
    *,
    whole: bool = True,
    rule: Rule | None = None,
) -> BoundPolicy:
    """Check that a policy suits the problem, and do its once-only work.

    Args:
        rule: From binding the same policy at other values, which saves tracing it again.
    """
    check_suits(policy, family, len(sd))
    policy = policy.for_horizon(schedule.horizon)
    own = own_schedule(policy, schedule.horizon, whole)
    if own is None and policy.alternates and schedule.starts is not None:
        _check_can_commit(policy, schedule.sizes(), len(sd))
    problem = Problem(family, sd.astype(np.float32), own or schedule)
    prepared = jax.block_until_ready(policy.prepare(problem))  # Here Ctrl-C ends the wait.
    # A NumPy table could not be indexed by a traced number, and would be copied for every call.
    bound = BoundPolicy(jax.device_put(narrow(trees.for_evaluation(policy))), problem, prepared)
    return bound._replace(rule=rule or traced_rule(bound))


def own_schedule(policy: Policy, horizon: int, whole: bool) -> Schedule | None:
    """The policy's stages. Even under `jit` they are concrete, unless a traced number sets them."""
    with jax.ensure_compile_time_eval():
        return policy.schedule(horizon, whole)


def traced_rule(bound: BoundPolicy) -> Rule:
    if is_built_in(bound.policy):
        return Rule()
    bound = narrow(bound)
    policy, problem = bound.policy, bound.problem
    wanted = policy.noise(problem)
    count: Any = np.int32(0)
    totals = np.zeros(problem.arms, np.int32 if problem.family == "bernoulli" else np.float32)
    inputs = {
        "bound": bound,
        "counts": np.zeros(problem.arms, np.int32),
        "totals": totals,
        "step": count,
        "items": count,
        "state": narrow(policy.init(problem)),
        "noise": Noise(*(np.zeros(size, np.float32) if size else None for size in wanted)),
        "outcome": Outcome(count, count, totals[0]),
    }

    def one_step(inputs: dict[str, Any]) -> Any:
        bound, noise, outcome = (inputs.pop(name) for name in ("bound", "noise", "outcome"))
        seen = Seen(bound.problem, **inputs)
        start = bound.policy.init(bound.problem)
        state = bound.policy.update(seen, bound.prepared, outcome) if bound.has_state else None
        return bound.own_choice(seen, noise), start, state

    claims = policy.opens(problem), policy.shift_invariant, policy.alternates
    return Rule(digest(program_digest(one_step, inputs), *wanted, *claims))


def check_suits(policy: Policy, family: str, arms: int) -> None:
    if not isinstance(policy, Policy):
        raise TypeError(f"policy must be a Policy instance such as UCB(), got {policy!r}")
    name = type(policy).__name__
    if family not in policy.families:
        needed = " or ".join(policy.families).title()
        raise ValueError(f"{name} needs {needed} arms, got {family.title()} arms")
    if policy.two_arms_only and arms != 2:
        raise ValueError(f"{name} needs two arms, got {arms} arms")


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
