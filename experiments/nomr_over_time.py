"""NoMR against its baselines on five Bernoulli arms, each with the true knowledge that it needs."""

from common import ETA, FIVE_ARMS, panels, save, size, tabulate

import jaxbandit as jb

best, gap = jb.known.best_mean, jb.known.gap
policies = {
    "NoMR": jb.NoMR(ETA),
    "NoMR, c = 0.001": jb.NoMR(ETA, c=0.001),
    "VZ": jb.VZ(ETA),
    "RS": jb.RS(ETA),
    "GCL*": jb.GCLStar(best),
    "APT": jb.APT(best),
    "BPR": jb.BPR(best, gap),
    "BL": jb.BL(best, gap),
    "Thompson": jb.Thompson(),
}
policies = dict(list(policies.items())[: size(None, 2)])
result = jb.simulate(
    policies, FIVE_ARMS, horizon=size(5000, 50), replications=size(50_000, 500), times=100
)
ax = jb.plot.curves(result, ax=panels())
ax.set(xlim=(0, None), ylim=(0, 48))
ax.legend(frameon=False, fontsize="small", ncols=3, loc="upper left")
save(__file__, ax, tabulate(result, "regret", "regret_se"))
