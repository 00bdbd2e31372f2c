"""Numbers as people's files spell them: decimal commas, grouped thousands, TRUE and FALSE."""

import numpy as np
import pandas as pd

_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_OTHER = {".": ",", ",": "."}
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+"


class AmbiguousError(ValueError):
    """A value such as 1,234 that nothing else in its column explains."""

    def __init__(self, position: int) -> None:
        self.position = position


def tidied(texts: pd.Series) -> pd.Series:
    texts = texts.str.strip().str.lower().str.replace("\N{MINUS SIGN}", "-").replace(_WORDS)
    return texts.str.replace(
        "(?<=\\d)[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}](?=\\d{3}\\b)", "", regex=True
    )


def decimal_mark(texts: pd.Series, separator: str, whole: bool) -> str:
    """The decimal mark of a column, from its own values where they settle it."""
    for mark, other in _OTHER.items():
        ends_in_fraction = texts.str.contains(f"[{mark}][^{other}]*$")
        if (ends_in_fraction & ~texts.str.fullmatch(_GROUPED.format(mark))).any():
            return mark
        if (texts.str.count(f"[{other}]") > 1).any():
            return mark
    # What is left looks like 1,234 or 1.234. A comma-separated file has decimal points, and one
    # with semicolons cannot have fractions in a column of counts.
    marks = {mark for mark in _OTHER if texts.str.contains(mark, regex=False).any()}
    usual = {",": ".", ";": ","}.get(separator)
    if not marks:
        return usual or "."
    if usual and marks == ({_OTHER[usual]} if whole else {usual}):
        return usual
    raise AmbiguousError(int(np.argmax(texts.str.contains("[.,]"))))


def parsed(texts: pd.Series, mark: str) -> np.ndarray:
    """NaN for anything that is not a number with this decimal mark."""
    other = _OTHER[mark]
    grouped = texts.str.fullmatch(_GROUPED.format(other) + f"(?:[{mark}]\\d*)?")
    cleaned = texts.str.replace(other, "").str.replace(mark, ".")
    cleaned = cleaned.where(grouped | ~texts.str.contains(other, regex=False), "")
    return pd.to_numeric(cleaned, errors="coerce").to_numpy(np.float64)
