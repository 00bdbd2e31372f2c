"""`jaxbandit plan`."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import jaxbandit as jb
from jaxbandit.cli import options, output
from jaxbandit.cli.output import figure

if TYPE_CHECKING:
    from jaxbandit.planning.plan_file import Plan

_PLAN = Path("plan.json")


def plan(
    items: Annotated[int, options.count_option("How many items there are in all.")],
    stages: Annotated[int, Option(help="The most stages that there is time for.")],
    max_gap: Annotated[
        float,
        options.number_option(
            "The most by which the arms could differ, as 0.01 for rates of 3% and 4%."
        ),
    ],
    outcome: Annotated[str, Option(help="binary or normal.")] = "binary",
    sd: Annotated[
        float | None, options.number_option("For a normal outcome: the sd of one item.")
    ] = None,
    baseline: Annotated[
        float | None,
        options.number_option("A rate that both arms are within --max-gap of, as 0.03."),
    ] = None,
    arms: Annotated[str, Option(help="The two arms' names.")] = "A,B",
    seed: options.Seed = 0,
    out: Annotated[Path, Option(help="The plan's file. Its figure goes beside it.")] = _PLAN,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing plan.")] = False,
    json: options.Json = False,
) -> None:
    """Plan a staged experiment on two arms."""
    from jaxbandit.utils.files import check_writable

    picture = out.with_name(f"{out.stem}-loss.png")
    for path in out, picture:
        if path.exists() and not overwrite:
            raise ValueError(f"{path} exists already; choose another --out, or pass --overwrite")
        check_writable(path)
    made = jb.plan(
        items=items,
        stages=stages,
        max_gap=max_gap,
        outcome=outcome.lower(),
        sd=sd,
        baseline=baseline,
        arms=arms.split(","),
        seed=seed,
    )
    made.save(out, overwrite=overwrite)
    output.draw_offscreen()
    output.write_figure(jb.plot.losses(made), picture)
    if json:
        output.print_json(made.to_dict() | {"files": [str(out), str(picture)]})
    else:
        _describe(made)
        print(f"\nWrote {out} and {picture}. For the first stage, run: jaxbandit next {out}")


def _describe(plan: "Plan") -> None:
    experiment, looks = plan.experiment, len(plan.looks)
    first, second = experiment.arms
    assumed = (
        f"Means with sd {experiment.sd:g}"
        if experiment.sd
        else "Rates from {:g} to {:g}".format(*experiment.rates)
    )
    print(f"Plan for {experiment.items:,} items on {first} and {second}")
    print(f"{assumed}, at most {experiment.max_gap:g} apart\n")
    rows = [("Stage", "Items", "Arms", "Stop at")]
    for stage, (before, after) in enumerate(itertools.pairwise([0, *plan.looks]), start=1):
        rows.append((str(stage), f"{after - before:,}", "half each", f"{plan.bar(after):.2f}"))
    rows += [
        (str(looks + i), f"{size:,}", "one", "") for i, size in enumerate(plan.batches, start=1)
    ]
    output.print_table(rows, indent="  ")
    print()
    output.print_paragraph(
        "Stopping rule: after a stage that uses both arms, if their means are more standard errors "
        "apart than that stage's figure, the leader gets all that remains. Otherwise each later "
        "stage goes to the arm that the results so far favour; `jaxbandit next` says which."
    )
    unit = "successes lost" if experiment.binary else "loss in the outcome's units"
    print(f"\nWorst case: expected {unit}, against using the better arm throughout")
    others = plan.alternatives
    # On rates these are simulated, and a plan does not keep their errors.
    about = "about " * experiment.binary
    losses = {
        "This plan": figure(plan.loss, plan.loss_se),
        "An even split throughout": figure(others["even_split"]),
        "The best test, then roll out": about + figure(others["test_then_roll_out"], digits=3),
        f"{experiment.stages} equal batches": about + figure(others["equal_batches"], digits=3),
        "The limit, one item at a time": f"about {figure(others['one_at_a_time'], digits=3)}",
    }
    output.print_table(losses.items(), indent="  ")
    print(f"\nEstimates at rates around {experiment.typical_rate:g}" if experiment.binary else "")
    gaps = (
        (f"{row['gap']:g}", figure(row["loss"], digits=3), _chance(row["p_best"]))
        for row in plan.by_gap
    )
    output.print_table(
        [("If the gap is", "Expected loss", "Ends on the better arm"), *gaps], indent="  "
    )


def _chance(probability: float) -> str:
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"
