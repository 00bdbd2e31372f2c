"""`jaxbandit surface`."""

import dataclasses
from typing import Annotated, Any

from typer import Option

import jaxbandit as jb
from jaxbandit.cli import options, output, problem
from jaxbandit.cli.joining import join_cluster
from jaxbandit.cli.output import figure
from jaxbandit.cli.setting import Setting


def surface(
    policy: Annotated[list[str] | None, options.policies_option()] = None,
    family: options.Family = None,
    sd: options.Sd = None,
    low: options.Low = None,
    high: options.High = None,
    max_gap: options.MaxGap = None,
    arms: options.Arms = None,
    horizon: options.Horizon = None,
    batch_size: options.BatchSize = None,
    delay: options.Delay = None,
    points: Annotated[
        int | None, Option(help="Means per axis: 201, or up to 101 by simulation.")
    ] = None,
    method: options.Method = "auto",
    replications: Annotated[int | None, options.count_option("Per point. Default 512.")] = None,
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
    """A policy's risk surface and its worst case.

    By default: Vogel's strategy on two Bernoulli arms, over the unit square, with 1000 items.
    """
    from jaxbandit.cli.specs import read_policy

    spec, *others = policy or ["Threshold"]
    if others:
        raise ValueError("surface takes one --policy; `jaxbandit compare` takes several")
    reports = join_cluster(coordinator, processes, process_id)
    rule, saved = read_policy(spec)
    setting = Setting(family, sd, low, high, max_gap, arms, horizon, batch_size, delay).over(saved)
    over, schedule = setting.parameter_set(), setting.schedule
    folder = output.results_folder(out, "surface") if reports else None
    shared: dict[str, Any] = {"method": method, "seed": seed, **schedule}
    result = jb.risk_surface(
        rule,
        over,
        points=points,
        replications=replications,
        target_se=target_se,
        checkpoint=checkpoint,
        trust_checkpoint=trust_checkpoint,
        **shared,
    )
    # A surface's highest point is too high by luck, and may lie beside the true peak.
    worst = jb.worst_case(rule, over, **shared)
    if folder is None:
        return
    result.attrs |= {f"worst_{name}": value for name, value in dataclasses.asdict(worst).items()}
    written = output.write_result(result, _draw_surface(result, worst), folder, "surface")
    read = problem.as_read(over, schedule["horizon"], result.attrs["batch_size"])
    if json:
        output.print_json(
            dataclasses.asdict(worst) | {"policy": repr(rule), **read, "files": written}
        )
        return
    how = "exact" if worst.method == "exact" else f"{worst.replications:,} new replications"
    print(f"{rule} on {problem.in_words(read)}")
    print(f"Worst-case regret  {figure(worst.regret, worst.regret_se)} ({how})")
    print(f"At means           {output.listed(worst.means.tolist())}")
    print(f"Scaled regret      {figure(worst.scaled_regret, worst.scaled_regret_se)}")
    if over.arms == 2:
        print("Minimax bracket    {} to {}".format(*jb.bounds.SCALED_BRACKET))
    print(f"Wrote {', '.join(written)}")


def _draw_surface(result: Any, worst: Any) -> Any:
    output.draw_offscreen()
    second, best = sorted(worst.means)[-2:]
    if "gap" in result.dims:
        axes, place = jb.plot.curves(result, "scaled_regret"), (best - second, worst.scaled_regret)
        axes.set_title(jb.plot.title(result), fontsize="medium", parse_math=False, wrap=True)
        axes.set_ylim(bottom=0)
    else:
        axes = jb.plot.surface(result)
        place = worst.means if len(worst.means) == 2 else (best, second)
    label = f"worst case {figure(worst.scaled_regret, worst.scaled_regret_se)}"
    axes.plot(*place, "o", color="#D55E00", markeredgecolor="white", label=label, clip_on=False)
    axes.legend(handles=axes.lines[-1:], loc="lower right", fontsize="small", handletextpad=0.1)
    return axes
