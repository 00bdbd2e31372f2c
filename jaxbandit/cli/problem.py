"""The problem as a command read it. It is always printed, so that a misread option shows."""

from typing import Any

import jaxbandit as jb
from jaxbandit.cli.output import listed


def as_read(arms: Any, horizon: int, batch_size: Any) -> dict[str, Any]:
    """For a bandit or a parameter set, with the batches that the policy followed."""
    problem = {"family": arms.family, "arms": arms.arms}
    if arms.distribution.takes_sd:
        problem["sd"] = arms.sd.tolist()
    if isinstance(arms, jb.ParameterSet):
        problem |= {"low": arms.low, "high": arms.high, "max_gap": arms.max_gap}
    else:
        problem |= _means(arms)
    if arms.delay:
        problem["delay"] = arms.delay
    sizes = batch_size.tolist() if hasattr(batch_size, "tolist") else batch_size
    return problem | {"horizon": horizon, "batch_size": sizes}


def _means(bandit: Any) -> dict[str, Any]:
    read = {"samples": bandit.lengths.tolist()} if isinstance(bandit, jb.Empirical) else {}
    if bandit.periods > 1:
        read["periods"] = bandit.periods
    if bandit.variation and bandit.variation.is_prior:
        return read | {"prior": bandit.variation.source}
    return read | {"means": bandit.means.tolist()}


def as_run(policies: Any, arms: Any, horizon: int, batch_size: Any) -> dict[str, Any]:
    """`as_read`, for policies that may set their own stages."""
    from jaxbandit.model.sweep import Sweep
    from jaxbandit.risk.coverage import Coverage

    bandit = arms
    if isinstance(arms, jb.ParameterSet):
        coverage = Coverage(arms, jb.UCB(), horizon)
        bandit = coverage.bandit(coverage.lattice(3, 1))
    grid = Sweep(policies, bandit, jb.Schedule.of(horizon, batch_size))
    return as_read(arms, horizon, grid.batch_size_run())


def in_words(problem: dict[str, Any]) -> str:
    parts = [f"{problem['arms']} {problem['family'].title()} arms"]
    if sd := problem.get("sd"):
        parts[0] += f" with sd {listed(sd if len(set(sd)) > 1 else sd[:1], 'g')}"
    if "samples" in problem:
        parts[0] += f" from samples of {listed(problem['samples'], 'd')}"
    periods = f" over {problem['periods']:,} periods" if "periods" in problem else ""
    if "prior" in problem:
        parts.append(f"means{periods} drawn from {problem['prior']}")
    elif periods:
        parts.append(f"means{periods} that average {listed(problem['means'])}")
    elif "means" in problem:
        parts.append(f"means {listed(problem['means'], '.4g' if 'samples' in problem else '.12g')}")
    else:
        bounds = "" if problem["low"] is None else " from {low:g} to {high:g},".format(**problem)
        parts.append(f"means{bounds} at most {problem['max_gap']:g} apart")
    match sizes := problem["batch_size"]:
        case 1:
            steps = "one at a time"
        case str():
            steps = f"in batches ({sizes})"
        case list():
            steps = f"in {len(sizes)} batches of {listed(sizes, 'd')}"
        case _:
            steps = f"in batches of {sizes:,}"
    parts.append(f"{problem['horizon']:,} items {steps}")
    if "delay" in problem:
        parts.append(f"outcomes delayed by {problem['delay']:,} items")
    return "; ".join(parts)
