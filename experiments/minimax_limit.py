"""The scaled minimax regret of close Gaussian arms against the batches, and its limit."""

import numpy as np
from common import gaussian_set, panels, save, size, style

import jaxbandit as jb

batches = np.array(size([15, 20, 30, 50, 80, 120], [10]))
solutions = [jb.minimax(gaussian_set(5, n), horizon=n) for n in batches.tolist()]
risks = np.array([solution.scaled_lower for solution in solutions])
# The loss from batching is close to linear in 1 / batches.
fit = np.poly1d(np.polyfit(1 / batches[-4:], risks[-4:], size(2, 0)))
left, right = panels(2)
inverse = np.linspace(0, 1 / batches[-4:][0], 50)
left.plot(1 / batches, risks, "o", label="Minimax, g up to 5")
left.plot(inverse, fit(inverse), "--", label=f"Extrapolated to {fit(0):.4f}")
style(left, xlabel="1 / batches", ylabel="Scaled minimax regret", xlim=(0, None))
shown = size(3, 0)
jb.plot.boundary(solutions[shown].policy, horizon=batches[shown], ax=right)
right.set(xlabel="Batches on the first arm", ylabel="Batches on the second arm")
save(__file__, left, {"batches": [*batches, np.inf], "scaled_regret": [*risks, fit(0)]})
