"""`jaxbandit benchmark`."""

import time
from typing import Any

from typer import Exit

from jaxbandit.cli import options, output
from jaxbandit.cli.output import figure

# No speed is measured that might end after this. Compiling for a GPU is slow on a slow host.
_MOST_SECONDS = 170


def benchmark(json: options.Json = False) -> None:
    """Check and time this machine's GPU, or else its CPU, in under three minutes.

    It compares results with known values and with the CPU's, and speeds with a plain vmap(scan).
    The exit status is 1 if a check fails.
    """
    deadline = time.monotonic() + _MOST_SECONDS
    import jax

    from jaxbandit.benchmark import checks, speeds
    from jaxbandit.utils import placement
    from jaxbandit.utils.progress import progress_bar
    from jaxbandit.utils.threads import cores

    device, checked, timed, longest = placement.current(), [], [], 0.0
    with progress_bar("benchmarking") as meter:
        for check in checks.checks(device, placement.cpus()[0]):
            checked.append(check)
            meter.advance(0.3 / checks.COUNT)
        for rule, arms in speeds.CASES:
            if (began := time.monotonic()) + 1.5 * longest < deadline:
                timed.append(speeds.speed(rule, arms, device))
                longest = max(longest, time.monotonic() - began)
            meter.advance(0.7 / len(speeds.CASES))
    machine = {"device": device.device_kind, "cores": cores(), "jax_version": jax.__version__}
    if json:
        rows: dict[str, list[Any]] = {"checks": checked, "speeds": timed}
        output.print_json(machine | {name: [x._asdict() for x in rows[name]] for name in rows})
    else:
        print("Device: {device}, with {cores} CPU cores and jax {jax_version}\n".format(**machine))
        _print_checks(checked)
        print(f"\nMillions of pulls a second, on Bernoulli arms with {speeds.HORIZON:,} items")
        _print_speeds(timed)
        if len(timed) < len(speeds.CASES):
            print(f"There was no time for the other {len(speeds.CASES) - len(timed)}.")
    if not all(check.passed for check in checked):
        raise Exit(1)


def _print_checks(checks: list[Any]) -> None:
    compared = any(check.same_as_cpu is not None for check in checks)
    table = [["Job", "Regret", "Known value", "Replications as on the CPU" * compared, "Check"]]
    for job, regret, error, known, same, passed in checks:
        share = "" if same is None else f"{same:.2%}"
        verdict = "passed" if passed else "FAILED"
        table.append([job, figure(regret, error), figure(known), share, verdict])
    output.print_table(table)


def _print_speeds(speeds: list[Any]) -> None:
    table = [["Policy", "Arms", "jaxbandit", "vmap(scan)", "Ratio"]]
    for policy, arms, ours, plain in speeds:
        rates = (figure(rate, digits=3) for rate in (ours / 1e6, plain / 1e6, ours / plain))
        table.append([policy, str(arms), *rates])
    output.print_table(table)
