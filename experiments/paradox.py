"""Close and distant arms: regret over all gaps, and against N at a fixed gap of 0.5."""

import numpy as np
import pandas as pd
import xarray as xr
from common import panels, save, size, style

import jaxbandit as jb

batches = size(30, 5)


def regrets(bandit, horizon):
    adaptive = size(jb.Adaptive(), jb.Adaptive(split=0.25, looks=2, batches=4))
    # In steps of a ten-thousandth at most, which barely changes Threshold and keeps it quick.
    runs = {
        "Threshold": (jb.Threshold(), -(-horizon // 10_000)),
        f"BatchBayes, {batches} batches": (jb.BatchBayes(), horizon // batches),
        "Adaptive": (adaptive, 1),
    }
    results = [
        jb.exact(policy, bandit, horizon=horizon, batch_size=b) for policy, b in runs.values()
    ]
    return xr.concat(results, pd.Index(list(runs), name="policy"))


left, right = panels(2)
horizon = size(30_000, 20)
jb.plot.curves(
    regrets(jb.Gaussian.gaps(np.geomspace(0.002, 1, 120)), horizon), "scaled_regret", ax=left
)
left.set(ylim=(0, 1.5), title=f"N = {horizon:,}")
horizons = size([3000, 30_000, 300_000, 3_000_000], [20])
table = pd.DataFrame({n: regrets(jb.Gaussian([0.5, 0]), n).regret.to_series() for n in horizons}).T
for name, line, marks in zip(table, left.lines, ("o-", "s--", "^:"), strict=True):
    right.plot(horizons, table[name], marks, color=line.get_color(), label=name)
style(right, xscale="log", yscale="log", xlabel="Items", ylabel="Regret", title="Gap 0.5")
save(__file__, left, table.rename_axis("horizon").reset_index())
