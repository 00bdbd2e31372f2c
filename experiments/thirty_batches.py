"""30,000 items in 30 batches against one at a time, for close and for distant arms."""

import numpy as np
import pandas as pd
from common import gaussian_set, panels, save, size, style

import jaxbandit as jb

horizon, batches = size((30_000, 30), (20, 5))
gaps = np.geomspace(0.3, 100, 120)
bandit = jb.Gaussian.gaps(gaps / horizon**0.5)
batched = jb.minimax(gaussian_set(5, horizon), horizon=horizon, batch_size=horizon // batches)
policies = {
    f"Minimax in {batches} batches": batched.policy,
    "Threshold, one at a time": jb.Threshold(),
}
result = jb.exact(policies, bandit, horizon=horizon).assign_coords(gap=gaps)
ax = jb.plot.curves(result, "scaled_regret", ax=panels())
ax.axhline(0.637, color="grey", linestyle=":", label="Minimax limit, one at a time")
style(ax, xlabel="Scaled gap g", ylim=(0, 1.5))
worst = [
    result.scaled_regret.sel(gap=slice(limit)).max("gap").to_series() for limit in (10, 20, 40, 100)
]
save(__file__, ax, pd.concat(worst, keys=(10, 20, 40, 100), names=["g_up_to"]).reset_index())
