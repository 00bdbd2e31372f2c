"""Results as named columns, whose errors name the row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxbandit.planning.names import plain
from jaxbandit.planning.results_files import numerals
from jaxbandit.utils import checks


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
