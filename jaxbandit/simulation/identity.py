"""What makes two jobs the same, as digests that another process or machine can compare."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxbandit.bandits import Bandit
from jaxbandit.bandits.sampled import Sampled
from jaxbandit.model import trees
from jaxbandit.model.binding import BoundPolicy, traced_rule
from jaxbandit.model.policy import defines, is_built_in
from jaxbandit.numerics.programs import digest, program_digest
from jaxbandit.simulation.job import Job


def arguments_of(job: Job) -> dict[str, str]:
    """The job but for users' code, in parts named as a message would name them."""
    sweep, request, points = job.sweep, job.request, np.arange(job.sweep.size)
    policies = [sweep.policy_at(index, points) for index in job.policies]
    return {
        "policies": digest(*_contents(policies)),
        "arms": digest(*_arms(sweep.bandit)),
        "horizon or batches": digest(*_contents(dataclasses.astuple(sweep.schedule))),
        "times": digest(job.times),
        "seeds": str(request.seed),
        "replications, target_se or quantiles": str((job.most, dict(request.targets))),
        "times, statistics or kept values": str(
            [(name, each.is_paired, each.is_kept) for name, each in sorted(job.statistics.items())]
        ),
        "processes": str(jax.process_count()),
    }


def code_of(job: Job) -> str:
    """Users' own policies, families, priors and statistics, as traced programs and constants."""
    bandit, rules = job.sweep.bandit, {}
    rewards = job.point_inputs(job.bound(0, 0), 0, np.array(0)).rewards
    samplers = [bandit.variation and bandit.variation.sampler()]
    samplers += [rewards.sampler, rewards.batch_sampler] if isinstance(rewards, Sampled) else []
    parts = [each.digest for each in (job.own, *samplers) if each]
    for index, policy in enumerate(job.sweep.policies):
        if is_built_in(policy) and bandit.is_built_in():
            continue
        for point in range(0, job.sweep.size, job.sweep.group):
            bound = job.bound(index, point)
            leaves, structure = jax.tree.flatten(bound)
            if (kind := (structure, *map(np.shape, leaves))) not in rules:
                rules[kind] = traced_rule(bound).digest
            schedule = dataclasses.astuple(bound.problem.schedule)
            parts += [rules[kind], _preparation(bound), *_contents((bound.policy, schedule))]
    return digest(*parts)


def _arms(bandit: Bandit) -> list[Any]:
    variation = bandit.variation
    parts = [bandit.family, bandit.distribution.family, bandit.delay]
    parts += [variation.description, variation.periods] if variation else []
    parts += [] if bandit.pool is None else [bandit.pool]
    # A function counts as code. Its trial draws, and any sd from them, vary with the machine.
    if variation and variation.function:
        return [*parts, bandit.sd * bandit.takes_sd]
    return [*parts, bandit.possible_means, bandit.sd]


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
