"""Numbers and lists of numbers as typed."""

import re
from typing import Any

_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def without_grouping(text: str) -> str:
    """30,000 as 30000."""
    return text.replace(",", "") if _GROUPED.fullmatch(text) else text


def numbers(option: str, text: str) -> list[Any]:
    try:
        return [plain_number(float(part)) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{option} must be numbers separated by commas, got {text!r}") from None


def check_one_reading(option: str, text: str) -> None:
    """Refuse 1,500 and 1,000,000, which may be one number. 100,100,800 is taken for a list."""
    if _GROUPED.fullmatch(text.strip()) and (text.count(",") == 1 or ",0" in text):
        parts = [str(part) for part in numbers(option, text)]
        one = text.strip().replace(",", "")
        raise ValueError(
            f"{option} {text} could be the number {one}, or a list of {' and '.join(parts)}; "
            f"write {one} or '{', '.join(parts)}'"
        )


def plain_number(value: float | None) -> Any:
    """Whole numbers as ints, so that messages show them as they were typed."""
    return int(value) if value is not None and float(value).is_integer() else value
