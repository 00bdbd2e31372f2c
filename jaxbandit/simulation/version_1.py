"""Checkpoints of format version 1, which held only regret's variance and no users' code."""

import dataclasses
import hashlib
import json
from typing import Any

import jax
import numpy as np

from jaxbandit.model import trees
from jaxbandit.model.policy import Policy, is_built_in
from jaxbandit.model.sweep import following
from jaxbandit.policies import Thompson
from jaxbandit.simulation.job import Job
from jaxbandit.simulation.running_stats import RunningStats


def arguments_of(job: Job) -> dict[str, str]:
    """The digests that such a file would hold for this job."""
    sweep, request, points = job.sweep, job.request, np.arange(job.sweep.size)
    bandit = sweep.bandit
    kept = (request.quantiles is not None) * sweep.size * len(sweep.policies) * request.most
    asked = {"most": request.most, "se": request.targets.get("regret"), "kept": kept}
    is_new = request.statistics or request.keep or request.targets.keys() - {"regret"}
    parts = {
        "policies": [
            [type(policy).__name__, _fields(policy), sweep.values(index, points)]
            for index, policy in enumerate(sweep.policies)
        ],
        "arms": [bandit.family, bandit.means, bandit.sd]
        * (not bandit.variation and not bandit.delay),
        "horizon or batches": dataclasses.astuple(sweep.schedule),
        "times": job.times,
        "seeds": request.seed,
        "replications, target_se or quantiles": None if is_new else asked,
        "processes": jax.process_count(),
    }

    def sha256(data: bytes) -> str:
        return hashlib.sha256(data).hexdigest()

    def plain(value: Any) -> str:
        if hasattr(value, "dtype"):
            return f"{value.shape} {sha256(np.asarray(value, np.float64).tobytes())}"
        return "function" if callable(value) else repr(value)

    return {name: sha256(json.dumps(part, default=plain).encode()) for name, part in parts.items()}


def _fields(policy: Policy) -> dict[str, Any]:
    fields = trees.fields(policy)
    if isinstance(policy, Thompson) and policy.prior is None:  # It had no such field.
        del fields["prior"]
    return fields


def covers(job: Job) -> bool:
    """Whether those digests leave nothing out: neither a user's class nor a function's values."""
    return all(
        is_built_in(policy) and job.sweep.values(index, np.arange(1)).keys() >= {*following(policy)}
        for index, policy in enumerate(job.sweep.policies)
    )


def migrated(
    job: Job, header: dict[str, Any], old: dict[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The file's header and arrays in their present form. What it did not record is NaN."""
    stats = RunningStats.empty(job.statistics, job.sweep.size, len(job.policies))
    stats.make_room(header["round"][1])
    for array in jax.tree.leaves(stats.moments):
        array[old["replications"] > 0] = np.nan
    times = 0 if job.request.times is None else len(job.request.times)
    known = {
        "replications": old["replications"],
        "regret.mean": old["regret"][..., -1],
        "regret.squares": old["regret_squares"][..., -1],
        "regret.pair_squares": old["difference_squares"],
        "regret.kept": old["kept"],
        "regret_curve.mean": old["regret"][..., :times],
        "regret_curve.squares": old["regret_squares"][..., :times],
        "pulls.mean": old["pulls"],
        "p_best.mean": old["p_best"],
    }
    # Copies, because the last time of a curve may also be the end, and each is updated in place.
    arrays = old | stats.by_name() | {name: array.copy() for name, array in known.items()}
    for chunk, policy, *_ in header["partials"]:
        by_block = old[f"counts_{chunk}_{policy}"].swapaxes(1, 2)
        counts = by_block.reshape(-1, *by_block.shape[2:])
        on_best = old[f"on_best_{chunk}_{policy}"]
        records = {"counts": counts[:, -1], "on_best": on_best.reshape(len(counts), -1)}
        if times:  # The arm played was not noted, so that curve is unknown.
            records |= {"counts_over_time": counts, "playing_best": counts[:, :, 0] < 0}
            arrays["p_playing_best.mean"][:] = np.nan
        arrays |= {f"{name}_{chunk}_{policy}": array for name, array in records.items()}
    layout = {name: value for name, value in header["layout"].items() if name != "unroll"}
    return header | {"layout": layout}, arrays
