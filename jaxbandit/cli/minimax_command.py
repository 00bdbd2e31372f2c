"""`jaxbandit minimax`."""

from typing import Annotated

import jaxbandit as jb
from jaxbandit.cli import options, output, problem
from jaxbandit.cli.output import figure
from jaxbandit.cli.setting import Setting

_SHOWN_POINTS = 8


def minimax(
    family: options.Family = None,
    sd: options.Sd = None,
    low: options.Low = None,
    high: options.High = None,
    max_gap: options.MaxGap = None,
    horizon: Annotated[int | None, options.count_option("The number of items. Default 20.")] = None,
    batch_size: options.BatchSize = None,
    tolerance: Annotated[
        float | None, options.number_option("How close the bounds must come, relatively.")
    ] = None,
    out: options.Saved = None,
    json: options.Json = False,
) -> None:
    """The two-armed strategy with the least worst case."""
    from jaxbandit.storage import check_can_save

    if horizon is None and "," not in (batch_size or ""):
        horizon = 20
    setting = Setting(family, sd, low, high, max_gap, None, horizon, batch_size)
    if out:
        check_can_save(out)  # Before the work rather than after it.
    over = setting.parameter_set()
    solution = jb.minimax(over, tolerance=tolerance, **setting.schedule)
    read = problem.as_read(over, **setting.schedule)
    if out:
        jb.save_policy(solution.policy, out, setting.given())
    prior = solution.prior.to_dataframe().reset_index().sort_values("weight", ascending=False)
    prior = prior[prior.weight > 1e-6]
    if json:
        bounds = {
            name: getattr(solution, name)
            for name in ("lower", "upper", "scaled_lower", "scaled_upper", "converged")
        }
        output.print_json(
            bounds | read | {"prior": prior.to_dict("records"), "file": out and str(out)}
        )
        return
    print(problem.in_words(read))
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
