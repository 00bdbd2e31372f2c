"""The progress line of long runs, and a warning about very long ones."""

import contextlib
import sys
import threading
import time
import warnings
from collections.abc import Iterator

from tqdm import tqdm

_WITH_TOTAL = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
_WITHOUT_TOTAL = "{desc}: {elapsed}"

# A rate is measured over the first, and more work than the second is announced.
_SAMPLE_SECONDS, _LONG_SECONDS = 10, 600

_open: list[str] = []


class Meter:
    """The work done so far.

    A batch job shows no progress line, and a notebook only the outermost. So work that will take
    long also says so once, as a warning.
    """

    def __init__(self, bar: tqdm, label: str, total: float | None, done: float) -> None:
        self._bar, self._label, self._total, self.done = bar, label, total, done
        self._first: tuple[float, float] | None = None
        self._latest, self._warned = 0.0, False

    def is_due(self) -> bool:
        """Whether it is time for a report, where working one out has a cost."""
        return time.monotonic() > self._latest + 0.1

    def advance(self, amount: float = 1) -> None:
        self.done, self._latest = self.done + amount, time.monotonic()
        self._bar.update(amount)
        # The clock starts at the first work done, which leaves out compilation.
        if self._first is None and amount > 0:
            self._first = self._latest, self.done
        if self._first and self._total and not self._warned:
            elapsed, since = self._latest - self._first[0], self.done - self._first[1]
            if elapsed > _SAMPLE_SECONDS and since > 0:
                self._warn_if_long(elapsed * (self._total - self.done) / since)

    def _warn_if_long(self, seconds: float) -> None:
        if seconds > _LONG_SECONDS:
            self._warned, hours = True, seconds / 3600
            wait = f"{hours:,.1f} hours" if hours > 1.5 else f"{60 * hours:.0f} minutes"
            warnings.warn(f"{self._label} will take about {wait} more", stacklevel=1)


@contextlib.contextmanager
def progress_bar(label: str, total: float | None = None, done: float = 0) -> Iterator[Meter]:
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
        yield Meter(bar, label, total, done)
    finally:
        _open.remove(label)
        closing.set()
        bar.close()
