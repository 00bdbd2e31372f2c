"""The `jaxbandit` program."""

import atexit
import gc
import os
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

import typer

import jaxbandit as jb
from jaxbandit.cli.benchmark_command import benchmark
from jaxbandit.cli.compare_command import compare
from jaxbandit.cli.minimax_command import minimax
from jaxbandit.cli.next_command import next_stage
from jaxbandit.cli.plan_command import plan
from jaxbandit.cli.surface_command import surface
from jaxbandit.cli.tune_command import tune

_INTERRUPTED = 130
_DEBUG, _NO_CACHE = "--debug", "--no-cache"

app = typer.Typer(
    help="Worst-case regret of bandit strategies, and the strategies that lose least.",
    epilog=f"Add {_DEBUG} to any command to see an error's traceback, and {_NO_CACHE} to neither "
    "read nor write the cache of compiled programs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in surface, compare, minimax, tune, plan, benchmark:
    app.command()(command)
app.command("next")(next_stage)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Importing and tracing make a million objects that live on. Searching them for garbage, in
        # the run and at its end, would take half a second.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    rest = [word for word in arguments if word not in (_DEBUG, _NO_CACHE)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # They are for programmers.
            warnings.showwarning = _show_warning
            # Help is shown at once, which importing JAX would spoil.
            if rest and not {_NO_CACHE, "--help"} & {*arguments}:
                jb.cache_compilations()
            status = app(rest, prog_name="jaxbandit", standalone_mode=False) or 0
    except Exception as error:
        if _DEBUG in arguments:
            raise
        print(f"jaxbandit: {_message(error)}", file=sys.stderr)
        sys.exit(2)
    if status == _INTERRUPTED:
        os._exit(status)  # An orderly exit would wait for the compiled call that is under way.
    sys.exit(status)


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"jaxbandit: warning: {message}", file=sys.stderr)


def _message(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | OSError):
        return str(error)
    # Most likely a mistake in the user's own policy.
    own = [
        f" at {Path(frame.f_code.co_filename).name} line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("jaxbandit_user_")
    ]
    hints = (note for note in getattr(error, "__notes__", []) if "\n" not in note)
    summary = " ".join([str(error).partition("\n")[0], *hints])
    return f"{type(error).__name__}{''.join(own[-1:])}: {summary} ({_DEBUG} shows more)"
