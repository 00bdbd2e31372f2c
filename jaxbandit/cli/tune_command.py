"""`jaxbandit tune`."""

from typing import Annotated, Any

from typer import Option

import jaxbandit as jb
from jaxbandit.cli import options, output, problem
from jaxbandit.cli.goal import Goal
from jaxbandit.cli.output import figure
from jaxbandit.cli.setting import Setting


def tune(
    policy: options.PolicySpec = "Threshold",
    params: Annotated[str | None, Option(help="The parameters to tune, as alpha,split.")] = None,
    means: options.Means = None,
    prior: options.Prior = None,
    over_time: options.OverTime = None,
    samples: options.Samples = None,
    decimal: options.Decimal = None,
    family: options.Family = None,
    sd: options.Sd = None,
    low: options.Low = None,
    high: options.High = None,
    max_gap: options.MaxGap = None,
    arms: options.Arms = None,
    horizon: options.Horizon = None,
    batch_size: options.BatchSize = None,
    delay: options.Delay = None,
    method: options.Method = "auto",
    replications: options.Replications = None,
    seed: options.Seed = 0,
    out: options.Saved = None,
    json: options.Json = False,
) -> None:
    """Tune a policy's parameters by gradient descent."""
    from jaxbandit.cli.specs import read_policy
    from jaxbandit.model.parameters import parameters
    from jaxbandit.storage import check_can_save

    start, saved = read_policy(policy)
    setting = Setting(family, sd, low, high, max_gap, arms, horizon, batch_size, delay)
    goal = Goal(means, prior, over_time, samples, decimal)
    goal.check(setting)
    setting = setting.over(saved)
    if out:
        check_can_save(out, start)  # Before the work rather than after it.
    over = goal.arms(setting)
    tuned = jb.tune(
        start,
        over,
        params=params and [name.strip() for name in params.split(",")],
        method=method,
        replications=replications,
        seed=seed,
        **setting.schedule,
    )
    if out:
        jb.save_policy(tuned.policy, out, setting.given())
    read = problem.as_run(tuned.policy, over, **setting.schedule)
    if json:
        result: dict[str, Any] = {
            name: getattr(tuned, name)
            for name in ("regret", "regret_se", "scaled_regret", "scaled_regret_se", "method")
        }
        numbers = parameters(tuned.policy)
        values = {name: numbers[str(name)].value for name in tuned.history.drop_vars("regret")}
        output.print_json(
            result
            | read
            | {"policy": repr(tuned.policy), "params": values, "file": out and str(out)}
        )
        return
    print(problem.in_words(read))
    print(
        f"From  {start}\nTo    {tuned.policy}"
        if tuned.policy is not start
        else f"Nothing beat {start}"
    )
    measure = "Regret" if goal.options else "Worst-case regret"
    regret = figure(tuned.regret, tuned.regret_se)
    scaled = figure(tuned.scaled_regret, tuned.scaled_regret_se)
    print(f"{measure} {regret}, scaled {scaled} ({tuned.method})")
    if out:
        source, _, _ = policy.partition(".py:")
        print(f"Wrote {out}; use it as --policy {f'{source}.py:' * (source != policy)}{out}")
