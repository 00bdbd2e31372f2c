"""The progress line of long runs, and a warning about very long ones.

There is one line, for the outermost task. A task that it starts inside `Meter.part` moves that
line through the part; any other goes unreported.
"""

import contextlib
import contextvars
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator

from tqdm import tqdm

from jaxbandit.utils.context import setting

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"

# A rate is measured over the first, and more work than the second is announced.
_SAMPLE_SECONDS, _LONG_SECONDS = 10, 600

#: Takes each further share of a task that gets done.
Report = Callable[[float], None]

_enclosing = contextvars.ContextVar[Report | None]("enclosing", default=None)


class Meter:
    """The work done so far, out of `total`. It never goes back, nor past the total."""

    def __init__(self, report: Report, total: float = 1, done: float = 0) -> None:
        self._report, self._total, self.done = report, total, done
        self._lock = threading.Lock()

    def advance(self, amount: float = 1) -> None:
        with self._lock:
            amount = max(0, min(amount, self._total - self.done))
            self.done += amount
        self._report(amount / self._total)

    def reach(self, done: float) -> None:
        self.advance(done - self.done)

    @contextlib.contextmanager
    def part(self, amount: float = 1) -> Iterator["Meter"]:
        """This much of the work, with a meter of its own that runs from 0 to 1."""
        inner = Meter(lambda share: self.advance(share * amount))
        with setting(_enclosing, inner.advance):
            yield inner
        inner.reach(1)

    @contextlib.contextmanager
    def timed_part(self, amount: float, seconds: float) -> Iterator[None]:
        """A part that cannot report, such as one compiled call. It is followed by the clock."""
        with self.part(amount) as inner:
            began = time.monotonic()

            def estimate() -> None:
                share = (time.monotonic() - began) / seconds
                inner.reach(share / (1 + share**4) ** 0.25)  # It slows down if the part overruns.

            with _repeating(estimate) if seconds > 1 else contextlib.nullcontext():
                yield


@contextlib.contextmanager
def progress_bar(label: str, total: float = 1, done: float = 0) -> Iterator[Meter]:
    """Appears after two seconds, in a terminal or a notebook but not in a pipe."""
    with contextlib.ExitStack() as stack:
        report = _enclosing.get() or stack.enter_context(_line(label, done / total))
        with setting(_enclosing, lambda _: None):
            yield Meter(report, total, done)


@contextlib.contextmanager
def waiting(label: str, seconds: float) -> Iterator[None]:
    """A task that is one `Meter.timed_part`."""
    with progress_bar(label) as meter, meter.timed_part(1, seconds):
        yield


@contextlib.contextmanager
def _line(label: str, done: float) -> Iterator[Report]:
    shown = type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()
    bar = tqdm(
        desc=label,
        total=1,
        initial=done,
        bar_format=_FORMAT,
        delay=2,
        disable=not shown,
        leave=False,
        miniters=0,
        smoothing=0,
    )
    forecast = _Forecast(label, done)

    def report(share: float) -> None:
        bar.update(min(share, 1 - bar.n))
        forecast.advance(share)

    # Compiling reports nothing for many seconds, and a stopped clock looks like a hang.
    with bar, _repeating(lambda: bar.update(0)) if shown else contextlib.nullcontext():
        yield report


class _Forecast:
    """A batch job shows no line, so work that will take long also says so once, as a warning."""

    def __init__(self, label: str, done: float) -> None:
        self._label, self._done, self._warned = label, done, False
        self._first: tuple[float, float] | None = None

    def advance(self, share: float) -> None:
        self._done, now = self._done + share, time.monotonic()
        # The clock starts at the first work done, which leaves out compilation.
        if self._first is None and share > 0:
            self._first = now, self._done
        if self._first and not self._warned:
            elapsed, since = now - self._first[0], self._done - self._first[1]
            if elapsed > _SAMPLE_SECONDS and since > 0:
                self._warn_if_long(elapsed * (1 - self._done) / since)

    def _warn_if_long(self, seconds: float) -> None:
        if seconds > _LONG_SECONDS:
            self._warned, hours = True, seconds / 3600
            wait = f"{hours:,.1f} hours" if hours > 1.5 else f"{60 * hours:.0f} minutes"
            warnings.warn(f"{self._label} will take about {wait} more", stacklevel=1)


@contextlib.contextmanager
def _repeating(action: Callable[[], object]) -> Iterator[None]:
    """Twice a second, in the background."""
    closing = threading.Event()

    def repeat() -> None:
        while not closing.wait(0.5):
            action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        closing.set()
