"""Tuning Adaptive's alpha and split from three starts, over the landscape of its worst case."""

import jax
import numpy as np
import xarray as xr
from common import panels, save, size

import jaxbandit as jb

horizon = 30_000
base = size(jb.Adaptive(first=264, looks=4, batches=6), jb.Adaptive(first=264, looks=1, batches=1))
gaps = jb.Gaussian.gaps(np.geomspace(0.005, 1, 64))


@jax.jit
def worst(alpha, split):
    regret = jb.expected_regret(base.replace(alpha=alpha, split=split), gaps, horizon=horizon)
    return regret.max() / horizon**0.5


axes = {"alpha": np.geomspace(0.2, 3, size(32, 6)), "split": np.geomspace(0.012, 0.7, size(32, 6))}
values = [[float(worst(alpha, split)) for split in axes["split"]] for alpha in axes["alpha"]]
landscape, ax, rows = (
    xr.DataArray(values, coords=axes, name="Worst-case scaled regret"),
    panels(),
    [],
)
for alpha, split in size([(0.3, 0.03), (2.2, 0.03), (2, 0.5)], [(0.3, 0.3)]):
    start = base.replace(alpha=alpha, split=split)
    tuned = jb.tune(start, jb.Gaussian.within(1), horizon=horizon, params=["alpha", "split"])
    jb.plot.descent(tuned, landscape, ax=ax)
    end = {
        "alpha": tuned.policy.alpha,
        "split": tuned.policy.split,
        "scaled_regret": tuned.scaled_regret,
    }
    rows.append({"start_alpha": alpha, "start_split": split} | end)
save(__file__, ax, rows)
