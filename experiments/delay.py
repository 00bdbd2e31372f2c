"""Regret against the delay of the outcomes, on five Bernoulli arms."""

import xarray as xr
from common import ETA, FIVE_ARMS, panels, save, size, tabulate

import jaxbandit as jb

policies = {
    "KLUCB": jb.KLUCB(),
    "Thompson": jb.Thompson(),
    "IMED": jb.IMED(),
    "UCB": jb.UCB(),
    "NoMR": jb.NoMR(ETA),
}
policies = dict(list(policies.items())[: size(None, 1)])
delays = size([1, 2, 5, 10, 20, 50, 100, 200, 500], [2, 7])
settings = {"horizon": size(2000, 40), "replications": size(50_000, 2000)}
runs = [jb.simulate(policies, jb.Delayed(FIVE_ARMS, each), **settings) for each in delays]
result = xr.concat(runs, xr.DataArray(delays, dims="delay"), data_vars="all", coords="minimal")
ax = jb.plot.curves(result, x="delay", ax=panels())
ax.set(xlabel="Delay, in items", ylim=(0, None))
save(__file__, ax, tabulate(result, "regret", "regret_se"))
