"""The commands `surface` and `compare`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jaxbandit as jb
from jaxbandit.cli import options, output
from jaxbandit.cli.output import figure

_SURFACE_REPLICATIONS = 512


def surface(
    policy: options.PolicySpec = "Threshold",
    family: options.Family = None,
    sd: options.Sd = None,
    low: options.Low = None,
    high: options.High = None,
    max_gap: options.MaxGap = None,
    arms: options.Arms = None,
    horizon: options.Horizon = None,
    batch_size: options.BatchSize = None,
    points: Annotated[
        int | None, Option(min=2, help="Means per axis: 201, or 101 by simulation.")
    ] = None,
    method: options.Method = "auto",
    replications: Annotated[
        float | None, Option(metavar="INT", help="Per point. Default 512.")
    ] = None,
    seed: options.Seed = 0,
    target_se: options.TargetSe = None,
    checkpoint: options.Checkpoint = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    out: Annotated[Path | None, Option(help="A folder for the PNG, netCDF and CSV files.")] = None,
    json: options.Json = False,
) -> None:
    """A policy's risk surface and its worst case.

    By default: Vogel's strategy on two Bernoulli arms, over the unit square, with 1000 items.
    """
    from jaxbandit.cli.specs import read_policy
    from jaxbandit.core.grid import check_single
    from jaxbandit.search.coverage import surface_bandit
    from jaxbandit.search.methods import by_method, prefers_exact

    reports = options.join_cluster(coordinator, processes, process_id)
    rule, saved = read_policy(policy)
    check_single(rule, "surface")
    setting = options.Setting(family, sd, low, high, max_gap, arms, horizon, batch_size).over(saved)
    over, schedule, folder = (
        setting.parameter_set(),
        setting.schedule,
        output.results_folder(out, "surface"),
    )
    count = options.plain_number(replications)
    if count is None and target_se is None:
        count = _SURFACE_REPLICATIONS

    def on_grid(points: int, method: str) -> Any:
        bandit = surface_bandit(over, rule, schedule["horizon"], points)
        more: dict[str, Any] = {"seed": seed, "target_se": target_se, "checkpoint": checkpoint}
        return jb.evaluate(rule, bandit, method=method, replications=count, **schedule, **more)

    result = by_method(
        method,
        lambda: prefers_exact(
            rule, surface_bandit(over, rule, schedule["horizon"], points or 101), count, **schedule
        ),
        lambda: on_grid(points or 201, "exact"),
        lambda: on_grid(points or 101, "simulate"),
    )
    # A surface's highest point is too high by luck, and may lie beside the true peak.
    worst = jb.worst_case(rule, over, method=method, seed=seed, **schedule)
    if not reports:
        return
    result = _within(result, over.max_gap)
    result.attrs |= {f"worst_{name}": value for name, value in dataclasses.asdict(worst).items()}
    written = output.write_result(result, _draw_surface(result, worst), folder, "surface")
    if json:
        output.print_json(
            dataclasses.asdict(worst) | {"policy": repr(rule), **schedule, "files": written}
        )
        return
    how = "exact" if worst.method == "exact" else f"{worst.replications:,} new replications"
    print(f"{rule} on {over.arms} {over.family.title()} arms, {schedule['horizon']:,} items")
    print(f"Worst-case regret  {figure(worst.regret, worst.regret_se)} ({how})")
    shown = [f"{mean:.4g}" for mean in worst.means[:12]] + ["..."] * (over.arms > 12)
    print(f"At means           {', '.join(shown)}")
    print(f"Scaled regret      {figure(worst.scaled_regret, worst.scaled_regret_se)}")
    if over.arms == 2:
        print("Minimax bracket    {} to {}".format(*jb.bounds.SCALED_BRACKET))
    print(f"Wrote {', '.join(written)}")


def _within(result: Any, max_gap: float) -> Any:
    """Blank out the corners of a square that lie outside the set."""
    spread = result.means.max("arm") - result.means.min("arm")
    return result.where(spread <= max_gap * (1 + 1e-9))


def _draw_surface(result: Any, worst: Any) -> Any:
    output.draw_offscreen()
    spread = worst.means.max() - sorted(worst.means)[-2]
    if "gap" in result.dims:
        axes, place = jb.plot.curves(result, "scaled_regret"), (spread, worst.scaled_regret)
        axes.set_title(jb.plot.title(result), fontsize="medium", parse_math=False, wrap=True)
        axes.set_ylim(bottom=0)
    else:
        axes = jb.plot.surface(result)
        place = (
            worst.means
            if len(worst.means) == 2
            else (worst.means.max(), worst.means.max() - spread)
        )
    label = f"worst case {figure(worst.scaled_regret, worst.scaled_regret_se)}"
    axes.plot(*place, "o", color="#D55E00", markeredgecolor="white", label=label, clip_on=False)
    axes.legend(handles=axes.lines[-1:], loc="lower right", fontsize="small", handletextpad=0.1)
    return axes


def compare(
    means: Annotated[str, Option(help="The arms' means, as 0.5,0.45,0.3.")],
    policy: Annotated[
        list[str] | None, Option(help=f"{options.POLICY_HELP} Repeat it for each policy.")
    ] = None,
    family: options.Family = None,
    sd: options.Sd = None,
    horizon: options.Horizon = None,
    batch_size: options.BatchSize = None,
    replications: options.Replications = None,
    seed: options.Seed = 0,
    target_se: options.TargetSe = None,
    checkpoint: options.Checkpoint = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    out: Annotated[Path | None, Option(help="A folder for the PNG, netCDF and CSV files.")] = None,
    json: options.Json = False,
) -> None:
    """Several policies on given means: a table, and regret curves.

    By default it compares UCB, KLUCB and Thompson.
    """
    from jaxbandit.cli.specs import read_policy

    reports = options.join_cluster(coordinator, processes, process_id)
    setting, policies = options.Setting(family, sd, horizon=horizon, batch_size=batch_size), {}
    for spec in policy or ["UCB", "KLUCB", "Thompson"]:
        policies[spec], saved = read_policy(spec)
        setting = setting.over(saved)
    folder = output.results_folder(out, "compare")
    more: dict[str, Any] = {
        "seed": seed,
        "target_se": target_se,
        "checkpoint": checkpoint,
        "times": 100,
    }
    count = options.plain_number(replications)
    result = jb.simulate(
        policies, setting.bandit(means), replications=count, **setting.schedule, **more
    )
    if not reports:
        return
    output.draw_offscreen()
    axes = jb.plot.curves(result, x="time")
    axes.set(xlim=(0, None), ylim=(0, None))
    written = output.write_result(result, axes, folder, "compare")
    rows = _ranking(result)
    if json:
        output.print_json({"results": rows, "means": result.means.values, "files": written})
        return
    output.print_table(
        [("Policy", "Regret", "Above the best", "Ends on a best arm")]
        + [
            (
                row["policy"],
                figure(row["regret"], row["regret_se"]),
                figure(row["difference"], row["difference_se"], digits=3)
                if row["difference"]
                else "",
                f"{row['p_best']:.1%}",
            )
            for row in rows
        ]
    )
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
