"""`jaxbandit compare`."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jaxbandit as jb
from jaxbandit.cli import options, output, problem
from jaxbandit.cli.goal import Goal
from jaxbandit.cli.joining import join_cluster
from jaxbandit.cli.numerals import numbers
from jaxbandit.cli.output import figure
from jaxbandit.cli.setting import Setting


def compare(
    policy: Annotated[
        list[str] | None, options.policies_option("Repeat it for each policy.")
    ] = None,
    means: options.Means = None,
    prior: options.Prior = None,
    over_time: options.OverTime = None,
    samples: options.Samples = None,
    decimal: options.Decimal = None,
    family: options.Family = None,
    sd: options.Sd = None,
    low: options.Low = None,
    high: options.High = None,
    max_gap: options.MaxGap = None,
    arms: options.Arms = None,
    horizon: options.Horizon = None,
    batch_size: options.BatchSize = None,
    delay: options.Delay = None,
    method: options.Method = "auto",
    replications: options.Replications = None,
    seed: options.Seed = 0,
    quantiles: Annotated[
        str | None, Option(help="Draw the band between these quantiles of regret, as 0.1,0.9.")
    ] = None,
    bound: Annotated[
        bool, Option("--bound", help="Draw Lai and Robbins's asymptotic lower bound.")
    ] = False,
    target_se: options.TargetSe = None,
    checkpoint: options.Checkpoint = None,
    trust_checkpoint: options.TrustCheckpoint = False,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    out: options.Folder = None,
    json: options.Json = False,
) -> None:
    """Several policies, in the worst case or on one bandit.

    By default it compares UCB, KLUCB and Thompson, or UCB and MOSS where the rewards have no
    model. It prints a table and draws their curves. A figure with no +- is exact.
    """
    import numpy as np

    from jaxbandit.cli.specs import read_policy
    from jaxbandit.model.sweep import Sweep
    from jaxbandit.risk.evaluate import with_exact_ends
    from jaxbandit.simulation.request import Request

    setting = Setting(family, sd, low, high, max_gap, arms, horizon, batch_size, delay)
    goal = Goal(means, prior, over_time, samples, decimal)
    goal.check(setting)
    if not goal.options and (target_se is not None or checkpoint or quantiles or bound):
        raise ValueError(
            "--target-se, --checkpoint, --quantiles and --bound need --means, --prior, "
            "--over-time or --samples"
        )
    reports = join_cluster(coordinator, processes, process_id)
    policies = {}
    for spec in policy or []:
        policies[spec], saved = read_policy(spec)
        setting = setting.over(saved)
    folder = output.results_folder(out, "compare") if reports else None
    arms_read = goal.arms(setting)
    if not policies:
        is_modelled = arms_read.distribution.upper_bound and arms_read.distribution.posterior_scores
        usual = ["UCB", "KLUCB", "Thompson"] if is_modelled else ["UCB", "MOSS"]
        policies = {spec: read_policy(spec)[0] for spec in usual}
    shared: dict[str, Any] = {"replications": replications, "seed": seed}
    bounds = {}
    if isinstance(arms_read, jb.ParameterSet):
        result = jb.risk_curve(policies, arms_read, method=method, **shared, **setting.schedule)
    else:
        sweep = Sweep(policies, arms_read, jb.Schedule.of(**setting.schedule))
        shared |= {"target_se": target_se, "checkpoint": checkpoint, "times": 100}
        shared["trust_checkpoint"] = trust_checkpoint
        shared["quantiles"] = quantiles and numbers("--quantiles", quantiles)
        if bound:  # Worked out first, so that a family with no such bound wastes no work.
            constant = jb.bounds.lai_robbins(arms_read, math.e)
            bounds["Lai and Robbins, asymptotic"] = lambda items: constant * np.log(items)
        result = with_exact_ends(sweep, method, Request.checked(sweep.schedule.horizon, shared))
    if folder:
        output.draw_offscreen()
        read = problem.as_run(policies, arms_read, **setting.schedule)
        if goal.options:
            _report_at_means(result, _ranking(result, policies), read, bounds, folder, json)
        else:
            _report_worst_cases(result, read, folder, json)


def _report_worst_cases(result: Any, read: dict[str, Any], folder: Path, json: bool) -> None:
    written = output.write_result(
        result, jb.plot.curves(result, "scaled_regret"), folder, "compare"
    )
    fields = [field.name for field in dataclasses.fields(jb.WorstCase)]
    rows = [
        {"policy": each.policy.item()}
        | {name: each[f"worst_{name}"].values.tolist() for name in fields}
        for each in (result.isel(policy=index) for index in result.worst_regret.values.argsort())
    ]
    if json:
        output.print_json({"results": rows, **read, "files": written})
        return
    table = [("Policy", "Worst-case regret", "Scaled", "At means")]
    for row in rows:
        regret = figure(row["regret"], row["regret_se"])
        scaled = figure(row["scaled_regret"], row["scaled_regret_se"])
        table.append((row["policy"], regret, scaled, output.listed(row["means"])))
    print(problem.in_words(read))
    output.print_table(table)
    print(f"Wrote {', '.join(written)}")


def _report_at_means(
    result: Any,
    rows: list[dict[str, Any]],
    read: dict[str, Any],
    bounds: dict[str, Any],
    folder: Path,
    json: bool,
) -> None:
    axes = jb.plot.curves(result, x="time", bound=bounds)
    axes.set(xlim=(0, None), ylim=(0, None))
    written = output.write_result(result, axes, folder, "compare")
    if json:
        output.print_json({"results": rows, **read, "files": written})
        return
    levels = [name for name in rows[0] if name.startswith("regret_quantile_")]
    titles = [f"{float(name.rpartition('_')[2]) * 100:g}% quantile" for name in levels]
    table = [("Policy", "Regret", "Above the best", "Ends on a best arm", *titles)]
    for row in rows:
        regret = figure(row["regret"], row["regret_se"])
        above = figure(row["difference"], row["difference_se"], 3) if row["difference"] else ""
        chance = figure(100 * row["p_best"], 100 * row["p_best_se"], digits=3)
        table.append(
            (row["policy"], regret, above, f"{chance}%", *(figure(row[n]) for n in levels))
        )
    print(problem.in_words(read))
    output.print_table(table)
    simulated = "The curves" if all(row["method"] == "exact" for row in rows) else "Figures with +-"
    print(f"{simulated} are from {result.attrs['replications']:,} replications.")
    print(f"Wrote {', '.join(written)}")


def _ranking(result: Any, policies: dict[str, Any]) -> list[dict[str, Any]]:
    """One row for each policy and swept value, the best first; differences are paired."""
    from jaxbandit.model.sweep import swept

    best = result.regret.argmin("policy").drop_vars("means", errors="ignore")
    table = output.flattened(result, "time").isel(versus=best).drop_vars("versus").to_dataframe()
    dims = [name for name in table.index.names if name != "policy"]
    rows: dict[str, dict[str, Any]] = {}
    for row in table.reset_index().sort_values("regret", kind="stable").to_dict("records"):
        own = swept(policies[row["policy"]])
        for name in dims:
            if name in own or name.removeprefix("policy_") in own:
                row["policy"] += f" {name}={row[name]:g}"
            else:
                row[name] = None
        rows.setdefault(row["policy"], row)
    return list(rows.values())
