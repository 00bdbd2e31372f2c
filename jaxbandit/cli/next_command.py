"""`jaxbandit next`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import jaxbandit as jb
from jaxbandit.cli import options, output


def next_stage(
    plan: Annotated[Path, Argument(help="The file that `plan` wrote.")],
    results: Annotated[Path | None, Argument(help="A CSV file of all the results so far.")] = None,
    stage_column: Annotated[str, Option(help="The column of stage numbers.")] = "stage",
    arm_column: Annotated[str, Option(help="The column of arm names.")] = "arm",
    items_column: Annotated[
        str, Option(help="With one row per stage and arm: its items.")
    ] = "items",
    total_column: Annotated[
        str, Option(help="With one row per stage and arm: its total.")
    ] = "total",
    outcome_column: Annotated[str, Option(help="With one row per item: its outcome.")] = "outcome",
    decimal: Annotated[
        str | None, Option(help="The decimal mark, if the file leaves it open.")
    ] = None,
    json: options.Json = False,
) -> None:
    """What to do now in a planned experiment, and why."""
    advice = jb.Plan.load(plan).next(
        results,
        decimal=decimal,
        stage=stage_column,
        arm=arm_column,
        items=items_column,
        total=total_column,
        outcome=outcome_column,
    )
    if json:
        output.print_json(dataclasses.asdict(advice))
        return
    if advice.decision == "done":
        print("Done." + f" The experiment ends on {advice.leader}." * bool(advice.leader))
    else:
        shares = " and ".join(
            f"{size:,} items to {arm}" for arm, size in advice.next.items() if size
        )
        print(f"Stage {advice.stage}: {advice.decision}. Give {shares}.")
    output.print_paragraph(advice.reason)
