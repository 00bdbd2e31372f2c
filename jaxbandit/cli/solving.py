"""The commands `minimax` and `tune`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import jaxbandit as jb
from jaxbandit.cli import options, output
from jaxbandit.cli.output import figure

Saved = Annotated[Path | None, Option(help="Save the policy in this file, for --policy.")]

_SHOWN_POINTS = 8


def minimax(
    family: options.Family = None,
    sd: options.Sd = None,
    low: options.Low = None,
    high: options.High = None,
    max_gap: options.MaxGap = None,
    horizon: Annotated[
        float | None, Option(metavar="INT", help="The number of items. Default 20.")
    ] = None,
    batch_size: options.BatchSize = None,
    tolerance: Annotated[
        float | None, Option(help="How close the bounds must come, relatively.")
    ] = None,
    out: Saved = None,
    json: options.Json = False,
) -> None:
    """The two-armed strategy with the least worst case."""
    if horizon is None and "," not in (batch_size or ""):
        horizon = 20
    setting = options.Setting(family, sd, low, high, max_gap, None, horizon, batch_size)
    _check_out(out)
    solution = jb.minimax(setting.parameter_set(), tolerance=tolerance, **setting.schedule)
    if out:
        jb.save_policy(solution.policy, out, setting.given())
    prior = solution.prior.to_dataframe().reset_index().sort_values("weight", ascending=False)
    prior = prior[prior.weight > 1e-6]
    if json:
        bounds = {
            name: getattr(solution, name)
            for name in ("lower", "upper", "scaled_lower", "scaled_upper")
        }
        output.print_json(bounds | {"prior": prior.to_dict("records"), "file": out and str(out)})
        return
    print(
        f"Minimax regret  {figure(solution.lower, digits=5)} to {figure(solution.upper, digits=5)}"
    )
    print(f"Scaled          {figure(solution.scaled_lower)} to {figure(solution.scaled_upper)}")
    print(
        "Least favourable prior"
        + f", the heaviest of {len(prior)} points" * (len(prior) > _SHOWN_POINTS)
    )
    rows = ([f"{value:.4g}" for value in row] for row in prior.to_numpy()[:_SHOWN_POINTS])
    output.print_table([list(prior.columns), *rows], indent="  ")
    if out:
        print(f"Wrote {out}")


def tune(
    policy: options.PolicySpec = "Threshold",
    params: Annotated[str | None, Option(help="The parameters to tune, as alpha,split.")] = None,
    means: Annotated[
        str | None, Option(help="Minimise regret at these means, not the worst case.")
    ] = None,
    family: options.Family = None,
    sd: options.Sd = None,
    low: options.Low = None,
    high: options.High = None,
    max_gap: options.MaxGap = None,
    arms: options.Arms = None,
    horizon: options.Horizon = None,
    batch_size: options.BatchSize = None,
    method: options.Method = "auto",
    replications: options.Replications = None,
    seed: options.Seed = 0,
    out: Saved = None,
    json: options.Json = False,
) -> None:
    """Tune a policy's parameters by gradient descent."""
    from jaxbandit.cli.specs import read_policy

    start, saved = read_policy(policy)
    setting = options.Setting(family, sd, low, high, max_gap, arms, horizon, batch_size).over(saved)
    _check_out(out)
    tuned = jb.tune(
        start,
        setting.parameter_set() if means is None else setting.bandit(means),
        params=params and [name.strip() for name in params.split(",")],
        method=method,
        replications=options.plain_number(replications),
        seed=seed,
        **setting.schedule,
    )
    if out:
        jb.save_policy(tuned.policy, out, setting.given())
    if json:
        result: dict[str, Any] = {
            name: getattr(tuned, name)
            for name in ("regret", "regret_se", "scaled_regret", "method")
        }
        values = {
            name: getattr(tuned.policy, str(name)) for name in tuned.history.drop_vars("regret")
        }
        output.print_json(
            result | {"policy": repr(tuned.policy), "params": values, "file": out and str(out)}
        )
        return
    print(
        f"From  {start}\nTo    {tuned.policy}"
        if tuned.policy is not start
        else f"Nothing beat {start}"
    )
    goal = "Worst-case regret" if means is None else "Regret"
    print(
        f"{goal} {figure(tuned.regret, tuned.regret_se)}, "
        f"scaled {figure(tuned.scaled_regret)} ({tuned.method})"
    )
    if out:
        source, _, _ = policy.partition(".py:")
        print(f"Wrote {out}; use it as --policy {f'{source}.py:' * (source != policy)}{out}")


def _check_out(out: Path | None) -> None:
    """Before the work rather than after it."""
    from jaxbandit.storage import check_replaceable

    if out:
        check_replaceable(out)
