"""The exact risk surface of Vogel's strategy over the unit square, and its worst case."""

import numpy as np
from common import save, size

import jaxbandit as jb

horizon, rates = size(1000, 20), np.linspace(0, 1, 201)
ax = jb.plot.surface(jb.exact(jb.Threshold(), jb.Bernoulli.grid(rates, rates), horizon=horizon))
worst = jb.worst_case(jb.Threshold(), jb.Bernoulli.within(), horizon=horizon)
label = f"worst case {worst.scaled_regret:.4f}"
ax.plot(*worst.means, "o", color="#D55E00", markeredgecolor="white", label=label)
ax.legend(loc="lower right", fontsize="small", handletextpad=0.1)
row = {"scaled_regret": worst.scaled_regret, "mean_1": worst.means[0], "mean_2": worst.means[1]}
save(__file__, ax, [row])
