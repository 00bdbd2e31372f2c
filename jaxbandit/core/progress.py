"""The progress bar of long runs."""

from typing import Any

from tqdm.auto import tqdm


def progress_bar(label: str, total: float | None, unit: str) -> Any:
    """Appears after two seconds, in a terminal or a notebook but not in a pipe."""
    return tqdm(
        desc=label,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        delay=2,
        disable=None,
        leave=False,
    )
