"""NoMR's regret against the gap, with eta = 0.5 midway, beside the paper's bounds and ours."""

import numpy as np
from common import panels, save, size, style

import jaxbandit as jb

horizon, gaps = size(3000, 50), np.array([0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.8])
rows = []
for ax, family in zip(panels(2), (jb.Gaussian, jb.Bernoulli), strict=True):
    bandit = family(0.5 + np.outer(gaps, [0.5, -0.5]))
    result = jb.simulate(jb.NoMR(0.5), bandit, horizon=horizon, replications=size(40_000, 500))
    printed = jb.bounds.nomr_printed_upper(bandit, 0.5, horizon)
    ax.errorbar(gaps, result.regret, 2 * result.regret_se, fmt="o-", markersize=4, label="NoMR")
    ax.plot(gaps, printed, "--", label="Printed upper bound")
    if family is jb.Gaussian:
        ax.plot(gaps, jb.bounds.nomr_lower(bandit, 0.5, horizon), ":", label="Printed lower bound")
        ax.plot(
            gaps, jb.bounds.nomr_finite_lower(bandit, horizon), "-.", label="Lower bound at this N"
        )
    else:
        ax.plot(
            gaps, jb.bounds.nomr_corrected_upper(bandit, 0.5), "k:", label="Corrected upper bound"
        )
    title = f"{family.__name__} arms, N = {horizon:,}"
    style(ax, xscale="log", yscale="log", xlabel="Gap", ylabel="Regret", title=title)
    ax.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5], [0.02, 0.05, 0.1, 0.2, 0.5])
    ax.minorticks_off()
    rows += zip(
        [family.__name__] * len(gaps),
        gaps,
        result.regret.values,
        result.regret_se.values,
        printed,
        strict=True,
    )
columns = "family", "gap", "regret", "regret_se", "printed_upper"
save(__file__, ax, [dict(zip(columns, row, strict=True)) for row in rows])
