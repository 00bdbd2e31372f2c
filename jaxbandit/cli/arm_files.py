"""CSV files of means, instances and samples.

A file has a column for each arm, with or without a header; or a column `arm` and one of values.
Other columns are labels, known by their names or by holding no numbers.
"""

import csv
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from jaxbandit.planning.names import plain
from jaxbandit.planning.results_files import numerals
from jaxbandit.planning.results_files.csv_files import first_lines, reporting_faults
from jaxbandit.planning.results_files.tables import Table

_INSTANCES = "instance", "test", "experiment"
_PERIODS = "period", "time", "t", "stage", "step", "date", "day", "week", "month", "year"
_ARMS = "arm", "variant", "group"
_LABELS = {*_INSTANCES, *_PERIODS, *_ARMS, "", "id", "index", "row", "name", "user", "visitor"}
_SUMMARIES = "total", "grand total", "sum", "mean", "average"
# A first column that counts up through this many rows is hardly an arm's.
_COUNTING_ROWS = 5
_ERROR = r"#|(nan|inf|n/a|null)$"


class ArmFile:
    """Errors name the file, and the row as a spreadsheet shows it."""

    def __init__(self, path: str, decimal: str | None) -> None:
        self._path, self._decimal = path, decimal
        with reporting_faults(path):
            self._separator, self._frame = _read(path)
        labels = [name for name in self._frame if self._is_label(name)]
        self._labels = self._frame[labels].fillna("").astype(str).map(plain) if labels else None
        self._values = [name for name in self._frame if name not in labels]
        self._arm = self._named(_ARMS)
        if not self._values or (self._arm and len(self._values) > 1):
            raise ValueError(
                f"{path} needs a column of numbers for each arm, or a column arm and one of "
                f"numbers; it has {', '.join(self._frame)}"
            )
        if self._labels is not None:
            for row in self._frame.index[self._labels.isin(_SUMMARIES).any(axis=1)]:
                raise ValueError(f"{path}, row {row}: it sums up the other rows; take it out")

    def means(self) -> np.ndarray:
        """[arms], from one row or one column."""
        rows = self._rows()[1]
        if min(rows.shape) > 1:
            raise ValueError(
                f"{self._path} has {len(rows)} rows of means, and --means takes one; for more, use "
                "--over-time if they are periods, or --prior if they are instances"
            )
        return rows.ravel()

    def periods(self) -> np.ndarray:
        """[periods, arms]."""
        if len(instances := self._instances(self._named(_INSTANCES))) > 1:
            raise ValueError(
                f"{self._path} holds {len(instances)} instances, so give it to --prior"
            )
        return instances[0]

    def instances(self) -> np.ndarray:
        """[instances, periods, arms]. It takes a column for each of the first two to have both."""
        if (instance := self._named(_INSTANCES)) and self._named(_PERIODS):
            return self._instances(instance)
        return self._rows()[1][:, None]

    def samples(self) -> list[np.ndarray]:
        """An empty cell is no observation, so that columns can differ in length."""
        if not self._arm:
            return [self._numbers(self._frame[[name]]) for name in self._values]
        assert self._labels is not None
        values = pd.Series(self._numbers(self._frame, self._values[0]))
        return [each.to_numpy() for _, each in values.groupby(self._keys(self._arm), sort=False)]

    def _instances(self, instance: str | None) -> np.ndarray:
        keys, rows = self._rows()
        if period := self._named(_PERIODS):
            rows = pd.DataFrame(rows, keys.index).loc[_in_order(keys[period])].to_numpy()
            keys = keys.loc[_in_order(keys[period])]
        which = pd.factorize(keys[instance])[0] if instance else np.zeros(len(rows), int)
        if np.ptp(sizes := np.bincount(which)):
            raise ValueError(
                f"{self._path}: every instance needs the same number of periods, and they have "
                f"from {sizes.min()} to {sizes.max()}"
            )
        return rows[np.argsort(which, kind="stable")].reshape(len(sizes), sizes[0], -1)

    def _rows(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Each vector of means, and its labels."""
        columns = np.stack([self._numbers(self._frame, name) for name in self._values], axis=1)
        labels = self._frame[[]] if self._labels is None else self._labels
        if not self._arm:
            return labels, columns
        names = [name for name in (self._named(_INSTANCES), self._named(_PERIODS)) if name]
        row = labels.groupby(names, sort=False).ngroup() if names else np.zeros(len(labels), int)
        arm, arms = pd.factorize(self._keys(self._arm))
        times = np.zeros((row.max() + 1, len(arms)), int)
        np.add.at(times, (row, arm), 1)
        for at, wrong in np.argwhere(times != 1):
            raise ValueError(
                f"{self._path}, row {labels.index[row == at][0]}: each instance and period needs "
                f"one mean for every arm, and this has {times[at, wrong]} for arm {arms[wrong]!r}"
            )
        rows = np.empty(times.shape)
        rows[row, arm] = columns[:, 0]
        return labels[~pd.Index(row).duplicated()], rows

    def _keys(self, name: str) -> np.ndarray:
        assert self._labels is not None
        for row in self._frame.index[self._labels[name] == ""]:
            raise ValueError(f"{self._path}, row {row}: {name} is empty")
        return self._labels[name].to_numpy()

    def _numbers(self, frame: pd.DataFrame, name: str | None = None) -> np.ndarray:
        table = Table(frame, list(frame), self._path, self._separator, self._decimal)
        return table.numbers(name or frame.columns[0], whole=False)

    def _named(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in self._frame if plain(name) in names), None)

    def _is_label(self, name: str) -> bool:
        column = self._frame[name].dropna().iloc[:1000]
        if plain(name) in _LABELS or plain(name).endswith(("_id", " id")):
            return True
        counted = pd.to_numeric(column, errors="coerce")
        is_counting = len(column) >= _COUNTING_ROWS and (counted.diff()[1:] == 1).all()
        if is_counting and name == self._frame.columns[0]:
            raise ValueError(
                f"{self._path}: {name} counts up, so it could be an arm or a label; "
                "name a label id, instance or period"
            )
        # One cell of text, or a column of errors, is more likely a mistake than a label.
        texts = column.astype(str)
        is_text = not (_are_numbers(texts).any() or texts.str.match(_ERROR, case=False).all())
        return is_text and len(self._frame) > 1


def _read(path: str) -> tuple[str, pd.DataFrame]:
    """The separator, and the rows below any title and header. Unnamed columns get numbers."""
    lines = first_lines(path)
    last = next((line for line in reversed(lines) if line.strip()), "")
    # Commas last, because a file with another separator may have them as decimal marks.
    separator = next((each for each in ";\t|" if each in last), ",")
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    is_data = [bool(_are_numbers(row).any()) for row in rows]
    if not any(is_data):
        raise ValueError(f"{path} is empty, or does not start with rows of numbers")
    start = is_data.index(True)
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # A title is narrower than the header, and a row of units comes after it.
    above = max(range(start), key=widths.__getitem__, default=None)
    header = rows[above] if above is not None and widths[above] >= min(max(widths), 2) else []
    if not header and _numbers_its_columns(path, rows[start:]):
        header, start = rows[start], start + 1
    names = header or [f"column {at + 1}" for at in range(max(map(len, rows[start:])))]
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        frame = pd.read_csv(
            Path(path),
            sep=separator,
            names=range(len(names)),
            index_col=False,
            skiprows=start,
            encoding="utf-8-sig",
            dtype=None if separator == "," else str,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            keep_default_na=False,
            na_values=["", "NA"],
        )
    frame = frame.set_axis(frame.index + start + 1).set_axis([n.strip() for n in names], axis=1)
    frame = frame.dropna(how="all")
    is_spare = frame.isna().all().to_numpy() & (frame.columns == "" if header else True)
    if not header and len(frame) == 1:  # Only a trailing separator leaves a spare cell in one row.
        is_spare[:-1] = False
    frame = frame.loc[:, ~is_spare]
    for name in frame.columns[frame.columns.map(plain).duplicated()]:
        raise ValueError(f"{path} has two columns named {name!r}")
    return separator, frame


def _numbers_its_columns(path: str, rows: list[list[str]]) -> bool:
    """Whether the first of these rows is a header such as period,1,2 or, from pandas, 0,1,2."""
    first, rest = [cell.strip() for cell in rows[0]], [*filter(None, itertools.chain(*rows[1:]))]
    if rest and first[0] and plain(first[0]) in _LABELS:
        return True
    names = first[first[0] == "" :]
    if not rest or names not in ([str(at + low) for at in range(len(names))] for low in (0, 1)):
        return False
    if len(names) > 1 and first[0] and all(cell.strip().isdigit() for cell in rest):
        raise ValueError(
            f"{path} starts with {','.join(first)}, which could be a header or data; "
            "give it a header with a letter in each name"
        )
    return len(names) > 1


def _are_numbers(texts: pd.Series | list[str]) -> np.ndarray:
    tidy = numerals.tidied(pd.Series(texts, dtype=object))
    return tidy.str.fullmatch(r"[-+$€£]*[\d.,]*\d[\d.,]*(e[-+]?\d+)? ?[%$€£]?").to_numpy(bool)


def _in_order(periods: pd.Series) -> pd.Index:
    """Numbers and ISO dates are sorted. Any other labels keep the file's order."""
    numbers = pd.to_numeric(periods, errors="coerce")
    if numbers.notna().all():
        return numbers.sort_values(kind="stable").index
    is_dated = periods.str.match(r"\d{4}-\d\d").all()
    return periods.sort_values(kind="stable").index if is_dated else periods.index
