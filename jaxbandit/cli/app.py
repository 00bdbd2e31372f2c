"""The `jaxbandit` program."""

import os
import sys

import typer

from jaxbandit.cli.compare_command import compare
from jaxbandit.cli.minimax_command import minimax
from jaxbandit.cli.next_command import next_stage
from jaxbandit.cli.plan_command import plan
from jaxbandit.cli.surface_command import surface
from jaxbandit.cli.tune_command import tune

_INTERRUPTED = 130

app = typer.Typer(
    help="Worst-case regret of bandit strategies, and the strategies that lose least.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in surface, compare, minimax, tune, plan:
    app.command()(command)
app.command("next")(next_stage)


def main(arguments: list[str] | None = None) -> None:
    try:
        status = app(arguments, prog_name="jaxbandit", standalone_mode=False) or 0
        if status == _INTERRUPTED:
            os._exit(status)  # An orderly exit would wait for the compiled call that is under way.
        sys.exit(status)
    except (ValueError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
    except typer.TyperException as error:
        message = error.format_message()
    print(f"jaxbandit: {message}", file=sys.stderr)
    sys.exit(2)
