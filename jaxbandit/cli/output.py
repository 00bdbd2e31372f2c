"""What commands print and write."""

import itertools
import json
import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


def print_json(result: Any) -> None:
    """NaN, which JSON lacks, becomes null."""
    text = json.dumps(result, default=lambda value: value.tolist())
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))


def print_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """The first column to the left, and the rest to the right."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print(indent + "  ".join([first.ljust(widths[0]), *cells]).rstrip())


def print_paragraph(text: str) -> None:
    print(textwrap.fill(text, 88))


def listed(values: Sequence[float], style: str = ".4g") -> str:
    return ", ".join([f"{value:{style}}" for value in values[:12]] + ["..."] * (len(values) > 12))


def figure(value: float, error: float = 0, digits: int = 4) -> str:
    """A number with no exponent, and its standard error if it has one."""
    places = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    if error > 0:  # Enough places for the error to show, within reason; it never shows as zero.
        places = min(max(places, -math.floor(math.log10(error))), places + 3)
        error = max(error, 10.0**-places)
    return f"{value:,.{places}f}" + (f" +- {error:,.{places}f}" if error else "")


def results_folder(out: Path | None, name: str) -> Path:
    """`out`, or else a new folder, so that an earlier run's files are never lost unasked.

    It is tried now, because after the work would be too late.
    """
    from jaxbandit.utils.files import check_writable

    if out is None:
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        out = next(Path(each) for each in names if not Path(each).exists())
    if any(path.exists() and not path.is_dir() for path in (out, *out.parents)):
        raise ValueError(f"--out must be a folder, got {out}")
    for path in _result_paths(out, name):
        check_writable(path)
    return out


def _result_paths(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}.{ending}" for ending in ("png", "nc", "csv")]


def write_result(result: Any, axes: Any, folder: Path, name: str) -> list[str]:
    """A figure, the whole result as netCDF, and a table with one row per point."""
    from jaxbandit.utils.files import atomic_write

    paths, table = _result_paths(folder, name), _one_row_per_point(result)
    write_figure(axes, paths[0])
    contents = bytes(result.to_netcdf(engine="scipy")), table.to_csv(index=False).encode()
    for path, data in zip(paths[1:], contents, strict=True):
        with atomic_write(path) as file:
            file.write(data)
    return list(map(str, paths))


def flattened(result: Any, *dropped: str) -> Any:
    """With a variable for each quantile of regret, and nothing along the arms or `dropped`."""
    levels = result["quantile"].values if "quantile" in result.dims else []
    each = {
        f"regret_quantile_{at:g}": result.regret_quantile.sel(quantile=at, drop=True)
        for at in levels
    }
    return result.drop_dims(["arm", "quantile", *dropped], errors="ignore").assign(each)


def _one_row_per_point(result: Any) -> Any:
    import pandas as pd

    flat = flattened(result, "time", "versus")
    parts = [flat.to_dataframe(result.regret.dims).reset_index()]
    per_arm = {"pulls": result.pulls}
    if "gap" in result.dims:  # A gap alone does not say where the means lie.
        per_arm["mean"] = result.means
    for name, values in per_arm.items():
        columns = [f"{name}_{arm + 1}" for arm in result.arm.values]
        parts.append(pd.DataFrame(values.values.reshape(-1, len(columns)), columns=columns))
    table = pd.concat(parts, axis=1)
    if "policy" in table:
        # A spreadsheet would run a name such as =A1 as a formula.
        table["policy"] = table["policy"].str.replace(r"^(?=[-=+@\t\r])", "'", regex=True)
    return table


def write_figure(axes: Any, path: Path) -> None:
    from jaxbandit.utils.files import atomic_write

    with atomic_write(path) as file:
        axes.figure.savefig(file, format="png", dpi=200)


def draw_offscreen() -> None:
    import matplotlib

    matplotlib.use("agg")
