"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from jaxbandit.cli.numerals import plain_number, without_grouping


def count(text: str) -> Any:
    """As 30000, 30,000 or 3e4. The package checks that it is whole, and names its limits."""
    return plain_number(number(without_grouping(text)))


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        # A percentage is refused, because a gap of 10% could be a difference or a ratio.
        hint = "; write 3% as 0.03" if "%" in text else ""
        raise BadParameter(f"{text!r} is not a number{hint}") from None


def count_option(help: str) -> Any:
    return Option(parser=count, metavar="<int>", help=help)


def number_option(help: str) -> Any:
    return Option(parser=number, metavar="<float>", help=help)


def policies_option(more: str = "") -> Any:
    return Option(metavar="<str>", help=f"{_POLICY_HELP} {more}")


_POLICY_HELP = "A name, as UCB or 'UCB(c=1)'; a class in a file, as mine.py:Mine; or a saved file."

PolicySpec = Annotated[str, Option(help=_POLICY_HELP)]
Family = Annotated[
    str | None,
    Option(help="bernoulli (the default), gaussian, poisson, exponential or FILE.py:CLASS."),
]
Means = Annotated[
    str | None, Option(help="These means in place of the worst case: 0.5,0.45,0.3 or a CSV file.")
]
Prior = Annotated[
    str | None,
    Option(
        help="New means for each replication: a CSV file of instances; FILE.py:FUNCTION; or for "
        "each of --arms, uniform(low,high), normal(mean,sd), beta(a,b) or gamma(shape,rate)."
    ),
]
OverTime = Annotated[
    str | None, Option(help="Means in equal periods: '0.6,0.4; 0.4,0.6' or a CSV file.")
]
Samples = Annotated[str | None, Option(help="Resample each arm's rewards from this CSV file.")]
Decimal = Annotated[str | None, Option(help="The decimal mark of the files, if it is ambiguous.")]
Delay = Annotated[int | None, count_option("The items that start before an outcome shows.")]
Sd = Annotated[
    str | None, Option(help="For a family that takes one: a number, or one per arm. Default 1.")
]
Low = Annotated[float | None, number_option("The lowest possible mean.")]
High = Annotated[float | None, number_option("The highest possible mean.")]
MaxGap = Annotated[float | None, number_option("The largest difference between means. Default 1.")]
Arms = Annotated[int | None, Option(help="The number of arms. Default 2.")]
Horizon = Annotated[int | None, count_option("The number of items. Default 1000.")]
BatchSize = Annotated[
    str | None, Option(help="Items per batch, or sizes as 100,100,800. Default 1.")
]
Method = Annotated[str, Option(help="auto, exact or simulate.")]
Replications = Annotated[int | None, count_option("Replications, as 1e6.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Folder = Annotated[Path | None, Option(help="A folder for the PNG, netCDF and CSV files.")]
Saved = Annotated[Path | None, Option(help="Save the policy in this file, for --policy.")]
Json = Annotated[bool, Option("--json", help="Print only the result, as JSON.")]
TargetSe = Annotated[
    float | None, number_option("Replicate until every standard error is under this.")
]
Checkpoint = Annotated[
    Path | None,
    Option(help="Keep progress in this file, and resume. Not for a worst case in compare."),
]
TrustCheckpoint = Annotated[
    bool, Option("--trust-checkpoint", help="Resume even if your policy's code cannot be verified.")
]
Coordinator = Annotated[
    str | None, Option(help="Share the work: HOST:PORT of process 0, or 'slurm' to ask SLURM.")
]
Processes = Annotated[int | None, Option(help="With --coordinator: the number of processes.")]
ProcessId = Annotated[int | None, Option(help="With --coordinator: this one's number, from 0.")]
