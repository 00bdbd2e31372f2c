"""The effect of fixing NoMR's C on five arms. The paper's own C is close to the number of arms."""

import numpy as np
from common import ETA, FIVE_ARMS, panels, save, size, style, tabulate

import jaxbandit as jb

settings = {"horizon": size(500, 50), "replications": size(100_000, 500)}
result = jb.simulate(jb.NoMR(ETA, c=np.geomspace(1e-6, 10, 15)), FIVE_ARMS, **settings)
default = jb.simulate(jb.NoMR(ETA), FIVE_ARMS, **settings)
ax = jb.plot.curves(result, ax=panels())
ax.lines[0].set_label("NoMR with C fixed at c")
ax.axhline(default.regret, color="grey", linestyle="--", label="NoMR as printed")
style(ax, ylim=(0, None))
save(__file__, ax, tabulate(result, "regret", "regret_se"))
