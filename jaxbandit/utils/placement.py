"""Which device does a piece of work.

A user's `jax.default_device` decides everything. Without one, work runs on the CPU unless it is
large and wide enough to repay an accelerator's compiling and launches.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import jax

from jaxbandit.utils.context import setting

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# These two are estimates, not timings. The first is the few seconds of two cores that a GPU's
# compiling takes longer. Below the second, two cores finish a step in the time of its launches.
_LEAST_WORK, _LEAST_WIDTH = 2e9, 2**14

# Whether JAX's default device was set by `on`, and so is not the user's wish.
_is_ours = contextvars.ContextVar("is_ours", default=False)
_planned_work = contextvars.ContextVar("planned_work", default=0.0)


def current() -> jax.Device:
    """The device on which JAX would run a call made now."""
    chosen = jax.config.jax_default_device
    if chosen is None or isinstance(chosen, str):
        return jax.local_devices(backend=chosen)[0]
    return chosen


def devices_for(work: float, width: float) -> list[jax.Device]:
    """For `work` cell updates, of which `width` can be done at once."""
    if _is_requested():
        return [current()]
    if max(work, _planned_work.get()) >= _LEAST_WORK and width >= _LEAST_WIDTH:
        return jax.local_devices()
    return cpus()


def cpus() -> list[jax.Device]:
    """The CPU, unless the user has chosen a device or has left the CPU out of `JAX_PLATFORMS`."""
    if _is_requested():
        return [current()]
    try:
        return jax.local_devices(backend="cpu")
    except RuntimeError:
        return jax.local_devices()


@contextlib.contextmanager
def on(device: jax.Device) -> Iterator[None]:
    if device == current():
        yield
        return
    with jax.default_device(device), setting(_is_ours, True):
        yield


def planning(work: float) -> contextlib.AbstractContextManager[None]:
    """Jobs in here are rounds of one this large. They share its device, and so its programs."""
    return setting(_planned_work, max(work, _planned_work.get()))


def from_the_cpu(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a public function: all that it does not send elsewhere runs on the CPU."""

    @functools.wraps(function)
    def placed(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with on(cpus()[0]):
            return function(*arguments, **keywords)

    return placed


def inherited(function: Callable[..., Result]) -> Callable[..., Result]:
    """The function as it would run in this thread, to be called once in another."""
    context, chosen = contextvars.copy_context(), jax.config.jax_default_device

    def placed(*arguments: Any, **keywords: Any) -> Result:
        with jax.default_device(chosen):
            return context.run(function, *arguments, **keywords)

    return placed


def _is_requested() -> bool:
    return jax.config.jax_default_device is not None and not _is_ours.get()
