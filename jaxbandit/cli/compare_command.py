"""`jaxbandit compare`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jaxbandit as jb
from jaxbandit.cli import options, output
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
    replications: options.Replications = None,
    seed: options.Seed = 0,
    target_se: options.TargetSe = None,
    checkpoint: options.Checkpoint = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    out: options.Folder = None,
    json: options.Json = False,
) -> None:
    """Several policies, in the worst case or at given means.

    By default it compares UCB, KLUCB and Thompson. It prints a table and draws their curves.
    """
    from jaxbandit.cli.specs import read_policy

    setting, policies = Setting(family, sd, low, high, max_gap, arms, horizon, batch_size), {}
    check_one_goal(setting, means)
    if means is None and (target_se is not None or checkpoint):
        raise ValueError("--target-se and --checkpoint need --means")
    reports = join_cluster(coordinator, processes, process_id)
    for spec in policy or ["UCB", "KLUCB", "Thompson"]:
        policies[spec], saved = read_policy(spec)
        setting = setting.over(saved)
    folder = output.results_folder(out, "compare")
    shared: dict[str, Any] = {"replications": replications, "seed": seed, **setting.schedule}
    if means is None:
        result = jb.risk_curve(policies, setting.parameter_set(), **shared)
    else:
        shared |= {"target_se": target_se, "checkpoint": checkpoint, "times": 100}
        result = jb.simulate(policies, setting.bandit(means), **shared)
    if reports:
        output.draw_offscreen()
        (_report_worst_cases if means is None else _report_at_means)(result, folder, json)


def _report_worst_cases(result: Any, folder: Path, json: bool) -> None:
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
        output.print_json({"results": rows, "files": written})
        return
    table = [("Policy", "Worst-case regret", "Scaled", "At means")]
    for row in rows:
        regret = figure(row["regret"], row["regret_se"])
        scaled = figure(row["scaled_regret"], row["scaled_regret_se"])
        table.append((row["policy"], regret, scaled, output.listed_means(row["means"])))
    output.print_table(table)
    print(f"{result.attrs['horizon']:,} items. Wrote {', '.join(written)}")


def _report_at_means(result: Any, folder: Path, json: bool) -> None:
    axes = jb.plot.curves(result, x="time")
    axes.set(xlim=(0, None), ylim=(0, None))
    written, rows = output.write_result(result, axes, folder, "compare"), _ranking(result)
    if json:
        output.print_json({"results": rows, "means": result.means.values, "files": written})
        return
    table = [("Policy", "Regret", "Above the best", "Ends on a best arm")]
    for row in rows:
        regret = figure(row["regret"], row["regret_se"])
        above = figure(row["difference"], row["difference_se"], 3) if row["difference"] else ""
        table.append((row["policy"], regret, above, f"{row['p_best']:.1%}"))
    output.print_table(table)
    print(f"{result.attrs['replications']:,} replications. Wrote {', '.join(written)}")


def _ranking(result: Any) -> list[dict[str, Any]]:
    """One row for each policy and swept value, the best first; differences are paired."""
    best = result.regret.argmin("policy").drop_vars("means", errors="ignore")
    table = result.drop_dims(["arm", "time"]).isel(versus=best).drop_vars("versus").to_dataframe()
    swept = [name for name in table.index.names if name != "policy"]
    rows = table.reset_index().sort_values("regret").to_dict("records")
    for row in rows:
        row["policy"] += "".join(f" {name}={row[name]:g}" for name in swept)
    return rows
