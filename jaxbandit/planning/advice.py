"""The next stage of a plan: its policy's own rule, replayed on the stages observed."""

import dataclasses
import math
import random
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxbandit.model.binding import BoundPolicy, bind
from jaxbandit.model.schedule import Schedule
from jaxbandit.model.seen import observe
from jaxbandit.numerics import generator
from jaxbandit.numerics.precision import narrow
from jaxbandit.planning.experiment import Experiment
from jaxbandit.planning.planned_policy import Planned
from jaxbandit.policies.batched import z_score
from jaxbandit.simulation.step import History, Observed, move_at, observations
from jaxbandit.utils.placement import from_the_cpu

if TYPE_CHECKING:
    from jaxbandit.planning.plan_file import Plan


@dataclasses.dataclass(frozen=True)
class Advice:
    """What to do now, and the `reason` in plain words.

    Attributes:
        stage: The stage to run now; when done, the last one that was run.
        decision: "continue", "commit" (one arm gets all that remains) or "done".
        next: The items for each arm, by name.
        leader: The arm committed to, or else the one with the larger mean, if there is one.
    """

    stage: int
    decision: str
    next: dict[str, int]
    leader: str | None
    reason: str


class _Verdict(NamedTuple):
    """The policy's view of the results so far."""

    arm: int
    commits: bool
    z: float
    bar: float


@from_the_cpu
def advise(plan: "Plan", stages: np.ndarray) -> Advice:
    """From the [stages, arms, (items, total)] observed."""
    experiment, looks = plan.experiment, plan.looks
    last = len(looks) + len(plan.boundary) - 1
    policy = Planned.of(plan.policy, looks, plan.boundary)
    bound = narrow(bind(policy, experiment.possible.example, Schedule.of(experiment.items)))
    counts, totals = np.zeros(2, np.int64), np.zeros(2)
    place, verdict = 0, None
    commitment: tuple[int, str] | None = None
    for number, stage in enumerate(stages, start=1):
        counts, totals = counts + stage[:, 0].astype(np.int64), totals + stage[:, 1]
        place = min(_next_place(looks, place, counts.sum()), last)
        if commitment or not counts.all() or counts.sum() >= experiment.items:
            continue
        verdict, leader = (
            _consult(bound, len(looks), place, counts, totals),
            _leader(counts, totals),
        )
        evidence = f"After stage {number}, {_standing(experiment, counts, totals, verdict.z)}"
        if verdict.commits:
            commitment = leader, f"{evidence} That passed the bar of {verdict.bar:.2f}"
        elif place == last:
            commitment = leader, f"{evidence} Only one stage was left"

    left = experiment.items - int(counts.sum())
    sizes, decision = np.zeros(2, np.int64), "continue"
    ahead = counts.all() and np.ptp(totals / counts) > 0
    named = commitment[0] if commitment else _leader(counts, totals) if ahead else None
    if left <= 0:
        decision = "done"
        reason = f"The results hold {counts.sum():,} items, of {experiment.items:,} planned."
    elif commitment:
        sizes[commitment[0]], decision = left, "commit"
        reason = f"{commitment[1]}, so {experiment.arms[commitment[0]]} gets all that remains."
    elif place < len(looks) or verdict is None:
        planned = (
            looks[place] - counts.sum()
            if place < len(looks)
            else math.ceil(left / (last + 1 - place))
        )
        # Whatever brings the arms nearest to equal counts.
        first = np.clip((planned + counts[1] - counts[0]) // 2, 0, planned)
        sizes[:] = first, planned - first
        reason = "Both arms need results before they can be compared."
        if verdict:
            reason = (
                f"{evidence} That is short of the bar of {verdict.bar:.2f}, so screening goes on."
            )
    else:
        arm = verdict.arm
        sizes[arm] = math.ceil(left / (last + 1 - place))
        why = "" if named in (arm, None) else ", because less is known about it"
        reason = (
            f"{evidence} Screening is over, and this batch goes to {experiment.arms[arm]}{why}."
        )
    return Advice(
        len(stages) + (decision != "done"),
        decision,
        dict(zip(experiment.arms, sizes.tolist(), strict=True)),
        None if named is None else experiment.arms[named],
        reason,
    )


def _next_place(looks: list[int], place: int, items: int) -> int:
    """The planned stage that comes next. One that the results have half covered is skipped."""
    place += 1
    while place < len(looks) and items > (looks[place - 1] + looks[place]) / 2:
        place += 1
    return place


def _consult(
    bound: BoundPolicy, looks: int, place: int, counts: np.ndarray, totals: np.ndarray
) -> _Verdict:
    step = place + min(place, looks)  # A screening stage is two steps, one for each arm.
    totals = totals.astype(np.int64) if bound.problem.distribution.binary else totals
    move = move_at(bound, counts, totals, History(), generator.key_of(0), step)
    # A tie gets a coin that falls the same way each time that the advice is asked for.
    arm = move.arm if move.chances.max() == 1 else _toss(counts, totals.astype(float))
    z, bar = jax.device_get(_evidence(bound, observations(bound, counts, totals, step)))
    return _Verdict(arm, move.commit, float(z), float(bar))


@jax.jit
def _evidence(bound: Any, observed: Observed) -> tuple[Array, Array]:
    seen = observe(bound.problem, *observed)
    return z_score(seen), bound.policy.bar(seen.items, seen.horizon)


def _leader(counts: np.ndarray, totals: np.ndarray) -> int:
    means = totals / counts
    return int(means.argmax()) if means[0] != means[1] else _toss(counts, totals)


def _toss(counts: np.ndarray, totals: np.ndarray) -> int:
    """A coin that falls the same way whenever it is asked about the same results."""
    return random.Random(f"{counts.tolist()} {totals.tolist()}").getrandbits(1)


def _standing(experiment: Experiment, counts: np.ndarray, totals: np.ndarray, z: float) -> str:
    means = totals / counts
    # Enough digits to tell large means apart.
    digits = 4 + max(0, int(np.log10(np.abs(means).max() / experiment.largest_sd + 1)))
    parts = [
        f"{name} averages {mean:.{digits}g} on {count:,} items"
        for name, mean, count in zip(experiment.arms, means, counts, strict=True)
    ]
    return f"{parts[0]} and {parts[1]}: {abs(z):.2f} standard errors apart."
