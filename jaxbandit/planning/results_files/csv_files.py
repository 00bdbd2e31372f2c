"""CSV files as people save them: the header row, the separator and the decimal mark."""

import contextlib
import csv
import itertools
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from jaxbandit.planning.names import plain
from jaxbandit.planning.results_files import numerals
from jaxbandit.planning.results_files.tables import Table
from jaxbandit.utils.files import PathLike

# The whole file is held in memory.
LARGEST_FILE = 2_000_000_000
# Lines; enough for the title and notes that an export puts above its header.
_HEADER_WITHIN = 30
# Read as text, to find the decimal mark with which the rest can be parsed quickly.
_SAMPLE_ROWS = 2000


def read_table(
    path: PathLike,
    keys: tuple[str, ...],
    texts: tuple[str, ...],
    reals: str | None,
    decimal: str | None,
) -> Table:
    """Read a CSV file whose header names the `keys`. Columns in `texts` are kept as written.

    Column `reals` may hold millions of different numbers, so pandas parses it where it can.
    """
    with reporting_faults(path):
        skipped, separator, names = _header(path, keys)
        positions = {plain(name): position for position, name in enumerate(names)}
        as_text = {positions[plain(name)] for name in texts if plain(name) in positions}

        def read(as_text: set[int], **options: Any) -> pd.DataFrame:
            # The header is read as a row, so that pandas refuses any row with more cells than it.
            frame = pd.read_csv(
                path,
                sep=separator,
                header=None,
                skiprows=skipped,
                encoding="utf-8-sig",
                compression=None,
                dtype=dict.fromkeys(as_text, "category"),
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values={i: ["", name] for i, name in enumerate(names) if i not in as_text},
                **options,
            )
            return frame.iloc[1:].set_axis(pd.RangeIndex(skipped + 2, skipped + 1 + len(frame)))

        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = _read_reals(
                read, as_text, positions.get(plain(reals)) if reals else None, separator, decimal
            )
    return Table(frame, names, str(path), separator, decimal)


@contextlib.contextmanager
def reporting_faults(path: PathLike) -> Iterator[None]:
    """Around the reading of a file."""
    if (size := Path(path).stat().st_size) > LARGEST_FILE:
        raise ValueError(
            f"{path} has {size:,} bytes, and the limit is {LARGEST_FILE:,}; "
            "sum it up, or use a part of it"
        )
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except pd.errors.ParserWarning:
        raise ValueError(f"{path} has rows with more cells than its first") from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(f"{path}: {str(error).rpartition('error: ')[2].strip()}") from None


def first_lines(path: PathLike) -> list[str]:
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(itertools.islice(file, _HEADER_WITHIN))


def _read_reals(
    read: Callable[..., pd.DataFrame],
    as_text: set[int],
    reals: int | None,
    separator: str,
    decimal: str | None,
) -> pd.DataFrame:
    if reals is None:
        return read(as_text)
    sample = read(as_text | {reals}, nrows=_SAMPLE_ROWS)
    if len(sample) < _SAMPLE_ROWS - 1:
        return sample
    with contextlib.suppress(numerals.AmbiguousError):
        mark = decimal or numerals.decimal_mark(
            numerals.tidied(sample[reals].astype(str)), separator, False
        )
        frame = read(as_text, decimal=mark if mark != separator else ".")
        if frame[reals].dtype.kind == "f" and mark != separator:
            return frame
    return read(as_text | {reals})


def _header(path: PathLike, keys: tuple[str, ...]) -> tuple[int, str, list[str]]:
    """The rows above the header, the separator, and the header's names."""
    lines = first_lines(path)
    for (skipped, line), separator in itertools.product(enumerate(lines), ",;\t|"):
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        if {*map(plain, keys)} <= {*map(plain, names)}:
            return skipped, separator, names
    start = f"its first row is {lines[0].strip()[:80]!r}" if lines else "it is empty"
    raise ValueError(f"{path} has no header row with the columns {' and '.join(keys)}: {start}")
