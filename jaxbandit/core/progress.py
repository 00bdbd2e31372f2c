"""The progress line of long runs."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from tqdm import tqdm

_WITH_TOTAL = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
_WITHOUT_TOTAL = "{desc}: {elapsed}"

_open: list[str] = []


@contextlib.contextmanager
def progress_bar(label: str, total: float | None = None, done: float = 0) -> Iterator[tqdm]:
    """Appears after two seconds, in a terminal or a notebook but not in a pipe."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    # A notebook cannot move its cursor up, so it shows only the outermost line.
    shown = not _open if in_notebook else sys.stderr.isatty()
    bar = tqdm(
        desc=label,
        total=total,
        initial=done,
        bar_format=_WITH_TOTAL if total else _WITHOUT_TOTAL,
        delay=2,
        disable=not shown,
        leave=False,
        miniters=0,
        smoothing=0,
    )
    closing = threading.Event()

    def tick() -> None:
        """Compiling reports nothing for many seconds, and a stopped clock looks like a hang."""
        while not closing.wait(0.5):
            bar.update(0)

    if shown:
        threading.Thread(target=tick, daemon=True).start()
    _open.append(label)
    try:
        yield bar
    finally:
        _open.remove(label)
        closing.set()
        bar.close()
