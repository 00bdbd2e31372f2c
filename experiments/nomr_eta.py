"""What a wrong eta costs NoMR on five arms, and how regret grows when eta is the best mean."""

import numpy as np
from common import ETA, FIVE_ARMS, panels, save, size, style, tabulate

import jaxbandit as jb

second, best = np.sort(FIVE_ARMS.means)[-2:]
horizon, replications = size(50_000, 100), size(4000, 200)
left, right = panels(2)

swept = jb.NoMR(np.linspace(0.4, 0.9, 51))
jb.plot.curves(
    jb.simulate(swept, FIVE_ARMS, horizon=horizon // 10, replications=replications), ax=left
)
left.lines[0].set_label(f"NoMR, N = {horizon // 10:,}")
left.axvspan(second, best, color="grey", alpha=0.12, lw=0, label="Between the two best means")
style(left, yscale="log")

times = np.geomspace(horizon / 100, horizon, 9).round()
chosen = jb.NoMR([0.55, ETA, best, 0.8])
result = jb.simulate(chosen, FIVE_ARMS, horizon=horizon, replications=replications, times=times)
jb.plot.curves(result, ax=right).set(yscale="log")
save(__file__, right, tabulate(result, "regret_curve", "regret_curve_se"))
