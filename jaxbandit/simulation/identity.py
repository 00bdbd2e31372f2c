"""What makes two jobs the same, as digests that another process or machine can compare."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.model import trees
from jaxbandit.model.binding import BoundPolicy, traced_rule
from jaxbandit.model.policy import defines, is_built_in
from jaxbandit.model.sweep import following
from jaxbandit.numerics.programs import digest, program_digest
from jaxbandit.simulation.job import Job


class Request(NamedTuple):
    """How far a job is to go, and whether it keeps each replication's regret for quantiles."""

    most: int
    target_se: float | None
    keeps: bool


def arguments_of(job: Job, request: Request) -> dict[str, str]:
    """The job but for users' code, in parts named as a message would name them."""
    sweep, points = job.sweep, np.arange(job.sweep.size)
    policies = [sweep.policy_at(index, points) for index in job.policies]
    return {
        "policies": digest(*_contents(policies)),
        "arms": digest(sweep.bandit.family, sweep.bandit.means, sweep.bandit.sd),
        "horizon or batches": digest(*_contents(dataclasses.astuple(sweep.schedule))),
        "times": digest(job.times),
        "seeds": str(job.seed),
        "replications, target_se or quantiles": str(tuple(request)),
        "processes": str(jax.process_count()),
    }


def code_of(job: Job) -> str:
    """Users' own code, as traced programs and constants. A built-in policy's name says it all."""
    parts, rules = [], {}
    for index, policy in enumerate(job.sweep.policies):
        if is_built_in(policy):
            continue
        for point in range(0, job.sweep.size, job.sweep.group):
            bound = job.bound(index, point)
            leaves, structure = jax.tree.flatten(bound)
            if (kind := (structure, *map(np.shape, leaves))) not in rules:
                rules[kind] = traced_rule(bound).digest
            schedule = dataclasses.astuple(bound.problem.schedule)
            parts += [rules[kind], _preparation(bound), *_contents((bound.policy, schedule))]
    return digest(*parts)


def _preparation(bound: BoundPolicy) -> str:
    """The program behind the tables if it can be traced, since machines round the tables apart."""
    if not defines(bound.policy, "prepare"):
        return ""
    try:
        return program_digest(lambda: bound.policy.prepare(bound.problem))
    except (TypeError, IndexError):  # JAX's own errors for NumPy or `if` on a traced value.
        return digest(*_contents(bound.prepared))


def _contents(value: Any) -> Iterator[Any]:
    """Names, texts and numbers. Other objects count through the programs that use them."""
    for path, member in jax.tree.leaves_with_path(value, is_leaf=trees.is_tree):
        yield jax.tree_util.keystr(path)
        if trees.is_tree(member):
            yield type(member).__name__
            yield from _contents(trees.fields(member))
        elif trees.is_numeric(member) or isinstance(member, str):
            yield member


def version_1_arguments(job: Job, request: Request) -> dict[str, str]:
    """`arguments_of`, as checkpoints of format version 1 hold it."""
    sweep, points = job.sweep, np.arange(job.sweep.size)
    kept = request.keeps * sweep.size * len(sweep.policies) * request.most
    parts = {
        "policies": [
            [type(policy).__name__, trees.fields(policy), sweep.values(index, points)]
            for index, policy in enumerate(sweep.policies)
        ],
        "arms": [sweep.bandit.family, sweep.bandit.means, sweep.bandit.sd],
        "horizon or batches": dataclasses.astuple(sweep.schedule),
        "times": job.times,
        "seeds": job.seed,
        "replications, target_se or quantiles": {
            "most": request.most,
            "se": request.target_se,
            "kept": kept,
        },
        "processes": jax.process_count(),
    }

    def sha256(data: bytes) -> str:
        return hashlib.sha256(data).hexdigest()

    def plain(value: Any) -> str:
        if hasattr(value, "dtype"):
            return f"{value.shape} {sha256(np.asarray(value, np.float64).tobytes())}"
        return "function" if callable(value) else repr(value)

    return {name: sha256(json.dumps(part, default=plain).encode()) for name, part in parts.items()}


def version_1_covers(job: Job) -> bool:
    """Whether those digests leave nothing out: neither a user's class nor a function's values."""
    return all(
        is_built_in(policy) and job.sweep.values(index, np.arange(1)).keys() >= {*following(policy)}
        for index, policy in enumerate(job.sweep.policies)
    )
