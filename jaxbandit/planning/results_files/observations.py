"""From a table of results to each stage's items and total on each arm."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.planning.experiment import Experiment
from jaxbandit.planning.results_files.csv_files import read_table
from jaxbandit.planning.results_files.tables import Table
from jaxbandit.utils import checks

# A larger one is surely a date or an item count in the wrong column.
LARGEST_STAGE_NUMBER = 1000


class Columns(NamedTuple):
    """The names that the results use."""

    stage: str = "stage"
    arm: str = "arm"
    items: str = "items"
    total: str = "total"
    outcome: str = "outcome"


def read_stages(
    results: Any, experiment: Experiment, columns: Columns, decimal: str | None
) -> np.ndarray:
    """[stages, arms, (items, total)] from a CSV file or a DataFrame."""
    if decimal is not None:
        checks.one_of("decimal", decimal, (".", ","))
    if isinstance(results, pd.DataFrame):
        table = Table(results, list(results.columns), "results", ",", decimal)
    else:
        reals = None if experiment.binary else columns.outcome
        texts = tuple(name for name in columns if name != reals)
        table = read_table(results, (columns.stage, columns.arm), texts, reals, decimal)
    per_item = _is_per_item(table, columns)
    stage = table.numbers(columns.stage, whole=True).astype(np.int64)
    table.refuse(
        (stage < 1) | (stage > LARGEST_STAGE_NUMBER),
        columns.stage,
        f"must be from 1 to {LARGEST_STAGE_NUMBER}",
    )
    cell = 2 * (stage - 1) + table.choices(columns.arm, experiment.arms)

    if per_item:
        items, totals = None, table.numbers(columns.outcome, whole=False)
        if experiment.binary:
            table.refuse(
                (totals != 0) & (totals != 1), columns.outcome, "is not 0, 1, TRUE or FALSE"
            )
    else:
        items = table.numbers(columns.items, whole=True)
        totals = table.numbers(columns.total, whole=experiment.binary)
        impossible = totals > items if experiment.binary else (items == 0) & (totals != 0)
        table.refuse(impossible, columns.total, f"is above the row's {columns.items}")
        table.refuse(
            pd.Index(cell).duplicated(), columns.arm, "has an earlier row for the same stage"
        )

    count = stage.max(initial=0)
    sums = [np.bincount(cell, weights, minlength=2 * count) for weights in (items, totals)]
    stages = np.stack(sums, axis=-1).reshape(count, 2, 2)
    for missing in np.flatnonzero(stages[..., 0].sum(axis=1) == 0) + 1:
        raise ValueError(
            f"{table.source} has no items for stage {missing}; it must hold every stage so far"
        )
    if stages[..., 0].sum() > 2 * experiment.items:
        raise ValueError(
            f"{table.source} holds {stages[..., 0].sum():,.0f} items, over twice the plan's "
            f"{experiment.items:,}; each row must count its own stage only"
        )
    return stages


def _is_per_item(table: Table, columns: Columns) -> bool:
    summed = table.has(columns.items) and table.has(columns.total)
    per_item = table.has(columns.outcome)
    named = {role for role in ("items", "total", "outcome") if getattr(columns, role) != role}
    if named:
        return "outcome" in named
    if summed == per_item:
        raise ValueError(
            f"{table.source} needs either the columns items and total, or the column outcome; "
            f"it has {', '.join(table.names)}"
        )
    return per_item
