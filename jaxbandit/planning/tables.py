"""A results file or DataFrame as named columns, whose errors name the row."""

import contextlib
import csv
import itertools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.core.files import PathLike
from jaxbandit.planning import numerals
from jaxbandit.planning.experiment import plain

LARGEST_FILE = 2_000_000_000
_HEADER_WITHIN = 30
_SAMPLE_ROWS = 2000


class Table:
    """Rows that are not wholly empty. A file's rows are numbered as a spreadsheet shows them."""

    def __init__(
        self,
        frame: pd.DataFrame,
        names: list[Any],
        source: str,
        separator: str,
        decimal: str | None,
    ) -> None:
        self.names, self.source = [plain(name) for name in names], source
        self._separator, self._decimal = separator, decimal
        empty = np.ones(len(frame), bool)
        for position in range(frame.shape[1]):
            empty[empty] = _is_blank(
                frame.iloc[:, position] if empty.all() else frame.iloc[empty, position]
            )
        self._frame = frame[~empty] if empty.any() else frame

    def has(self, name: str) -> bool:
        return plain(name) in self.names

    def refuse(self, wrong: np.ndarray, name: str, problem: str) -> None:
        """Raise an error about the first row that is `wrong`, if any is."""
        if wrong.any():
            cell = self._column(name).iloc[[wrong.argmax()]]
            value = cell.iloc[0]
            said = "is empty" if _is_blank(cell)[0] else f"{str(value).strip()!r} {problem}"
            raise ValueError(f"{self.source}, row {cell.index[0]}: {name} {said}")

    def choices(self, name: str, options: tuple[str, ...]) -> np.ndarray:
        """Each row's position in `options`."""
        known = {plain(option): index for index, option in enumerate(options)}
        column = self._column(name)
        column = column.convert_dtypes() if column.dtype.kind == "f" else column
        found = _by_value(
            column, lambda texts: texts.map(lambda text: known.get(plain(text), np.nan))
        )
        self.refuse(np.isnan(found), name, f"is not one of {', '.join(map(repr, options))}")
        return found.astype(np.int8)

    def numbers(self, name: str, whole: bool) -> np.ndarray:
        column = self._column(name)

        def parse(texts: pd.Series) -> np.ndarray:
            tidy = numerals.tidied(texts)
            try:
                return numerals.parsed(
                    tidy, self._decimal or numerals.decimal_mark(tidy, self._separator, whole)
                )
            except numerals.AmbiguousError as error:
                wrong = (column.astype(str) == texts.iloc[error.position]).to_numpy()
                self.refuse(
                    wrong,
                    name,
                    "could hold a decimal mark or a thousands separator; "
                    "say which mark is decimal with --decimal",
                )
                raise

        is_numeric = column.dtype.kind in "fiub"
        values = (
            column.to_numpy(np.float64, na_value=np.nan) if is_numeric else _by_value(column, parse)
        )
        self.refuse(~np.isfinite(values), name, "is not a number")
        if whole:
            self.refuse(values < 0, name, "is negative")
            self.refuse(values != np.floor(values), name, "is not a whole number")
            self.refuse(values > checks.LARGEST_COUNT, name, f"is over {checks.LARGEST_COUNT:,}")
        return values

    def _column(self, name: str) -> pd.Series:
        if (count := self.names.count(plain(name))) != 1:
            raise ValueError(
                f"{self.source} has {count or 'no'} column{'s' if count else ''} named {name!r}; "
                f"it has {', '.join(self.names)}"
            )
        return self._frame.iloc[:, self.names.index(plain(name))]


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
    if (size := Path(path).stat().st_size) > LARGEST_FILE:
        raise ValueError(
            f"{path} has {size:,} bytes, and the limit is {LARGEST_FILE:,}; "
            "sum it to one row per stage and arm"
        )
    try:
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
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except (pd.errors.ParserError, csv.Error) as error:
        raise ValueError(f"{path}: {str(error).rpartition('error: ')[2].strip()}") from None
    return Table(frame, names, str(path), separator, decimal)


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
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        lines = list(itertools.islice(file, _HEADER_WITHIN))
    for (skipped, line), separator in itertools.product(enumerate(lines), ",;\t|"):
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        if {*map(plain, keys)} <= {*map(plain, names)}:
            return skipped, separator, names
    start = f"its first row is {lines[0].strip()[:80]!r}" if lines else "it is empty"
    raise ValueError(f"{path} has no header row with the columns {' and '.join(keys)}: {start}")


def _by_value(column: pd.Series, convert: Callable[[pd.Series], Any]) -> np.ndarray:
    """Convert each distinct text once, which makes ten million rows quick. Missing gives NaN."""
    codes, values = pd.factorize(column)
    converted = (
        convert(pd.Series([str(value) for value in values.tolist()], dtype=object))
        if len(values)
        else []
    )
    return np.append(np.asarray(converted, np.float64), np.nan)[codes]


def _is_blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "fiub":
        return column.isna().to_numpy()
    return _by_value(column, lambda texts: texts.str.strip() == "") != 0
