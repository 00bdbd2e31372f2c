"""`jaxbandit compare`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jaxbandit as jb
from jaxbandit.cli import options, output, problem
from jaxbandit.cli.joining import join_cluster
from jaxbandit.cli.output import figure
from jaxbandit.cli.setting import Setting, check_one_goal


def compare(
    policy: Annotated[
        list[str] | None, options.policies_option("Repeat it for each policy.")
    ] = None,
    means: Annotated[
        str | None, Option(help="Compare at these means, as 0.5,0.45,0.3, not in the worst case.")
    ] = None,
    family: options.Family = None,
    sd: options.Sd = None,
    low: options.Low = None,
    high: options.High = None,
    max_gap: options.MaxGap = None,
    arms: options.Arms = None,
    horizon: options.Horizon = None,
    batch_size: options.BatchSize = None,
    method: options.Method = "auto",
    replications: options.Replications = None,
    seed: options.Seed = 0,
    target_se: options.TargetSe = None,
    checkpoint: options.Checkpoint = None,
    trust_checkpoint: options.TrustCheckpoint = False,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    out: options.Folder = None,
    json: options.Json = False,
) -> None:
    """Several policies, in the worst case or at given means.

    By default it compares UCB, KLUCB and Thompson. It prints a table and draws their curves.
    A figure with no +- is exact.
    """
    from jaxbandit.cli.specs import read_policy
    from jaxbandit.model.sweep import Sweep
    from jaxbandit.risk.evaluate import with_exact_ends
    from jaxbandit.simulation.request import Request

    setting, policies = Setting(family, sd, low, high, max_gap, arms, horizon, batch_size), {}
    check_one_goal(setting, means)
    if means is None and (target_se is not None or checkpoint):
        raise ValueError("--target-se and --checkpoint need --means")
    reports = join_cluster(coordinator, processes, process_id)
    for spec in policy or ["UCB", "KLUCB", "Thompson"]:
        policies[spec], saved = read_policy(spec)
        setting = setting.over(saved)
    folder = output.results_folder(out, "compare") if reports else None
    arms_read = setting.parameter_set() if means is None else setting.bandit(means)
    shared: dict[str, Any] = {"replications": replications, "seed": seed}
    if isinstance(arms_read, jb.ParameterSet):
        result = jb.risk_curve(policies, arms_read, method=method, **shared, **setting.schedule)
    else:
        sweep = Sweep(policies, arms_read, jb.Schedule.of(**setting.schedule))
        shared |= {"target_se": target_se, "checkpoint": checkpoint, "times": 100}
        shared["trust_checkpoint"] = trust_checkpoint
        result = with_exact_ends(sweep, method, Request.checked(sweep.schedule.horizon, shared))
    if folder:
        output.draw_offscreen()
        read = problem.as_run(policies, arms_read, **setting.schedule)
        (_report_worst_cases if means is None else _report_at_means)(result, read, folder, json)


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


def _report_at_means(result: Any, read: dict[str, Any], folder: Path, json: bool) -> None:
    axes = jb.plot.curves(result, x="time")
    axes.set(xlim=(0, None), ylim=(0, None))
    written, rows = output.write_result(result, axes, folder, "compare"), _ranking(result)
    if json:
        output.print_json({"results": rows, **read, "files": written})
        return
    table = [("Policy", "Regret", "Above the best", "Ends on a best arm")]
    for row in rows:
        regret = figure(row["regret"], row["regret_se"])
        above = figure(row["difference"], row["difference_se"], 3) if row["difference"] else ""
        chance = figure(100 * row["p_best"], 100 * row["p_best_se"], digits=3)
        table.append((row["policy"], regret, above, f"{chance}%"))
    print(problem.in_words(read))
    output.print_table(table)
    simulated = "The curves" if all(row["method"] == "exact" for row in rows) else "Figures with +-"
    print(f"{simulated} are from {result.attrs['replications']:,} replications.")
    print(f"Wrote {', '.join(written)}")


def _ranking(result: Any) -> list[dict[str, Any]]:
    """One row for each policy and swept value, the best first; differences are paired."""
    best = result.regret.argmin("policy").drop_vars("means", errors="ignore")
    table = result.drop_dims(["arm", "time"]).isel(versus=best).drop_vars("versus").to_dataframe()
    swept = [name for name in table.index.names if name != "policy"]
    rows = table.reset_index().sort_values("regret").to_dict("records")
    for row in rows:
        row["policy"] += "".join(f" {name}={row[name]:g}" for name in swept)
    return rows
