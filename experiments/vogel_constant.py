"""The worst case of Vogel's strategy against its threshold, on Gaussian arms with g up to 16."""

import numpy as np
import pandas as pd
from common import gaussian_set, panels, save, shade_bracket, size, style

import jaxbandit as jb

alphas, ax, rows = size(np.r_[0.45:0.755:0.02], [0.5, 0.584]), panels(), []
for horizon in size([100, 1000, 5000], [20]):
    over = gaussian_set(16, horizon)
    worst = [
        jb.worst_case(jb.Threshold(a), over, horizon=horizon, method="exact").scaled_regret
        for a in alphas
    ]
    ax.plot(alphas, worst, label=f"N = {horizon:,}")
    vogel = jb.worst_case(jb.Threshold(), over, horizon=horizon, method="exact")
    rows.append(
        (
            horizon,
            vogel.scaled_regret,
            np.ptp(vogel.means) * horizon**0.5,
            alphas[np.argmin(worst)],
            min(worst),
        )
    )
ax.axvline(0.584, color="grey", linestyle=":", label="Vogel's alpha")
shade_bracket(ax)
style(ax, xlabel="alpha", ylabel="Worst-case scaled regret", ylim=(0.74, 0.8))
save(
    __file__,
    ax,
    pd.DataFrame(rows, columns=["horizon", "at_0.584", "at_g", "best_alpha", "at_best_alpha"]),
)
