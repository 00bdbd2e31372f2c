"""The minimax regret of two Bernoulli arms against N, and the least favourable prior."""

from common import panels, save, shade_bracket, size, style

import jaxbandit as jb

horizons = size([1, 2, 3, 4, 5, 10, 20, 50, 100], [1, 2])
solutions = [jb.minimax(jb.Bernoulli.within(), horizon=horizon) for horizon in horizons]
names = "lower", "upper", "scaled_lower", "scaled_upper"
table = {"horizon": horizons} | {
    name: [getattr(each, name) for each in solutions] for name in names
}
left, right = panels(2)
shade_bracket(left)
left.plot(horizons, table["scaled_upper"], "v-", markersize=4, label="Upper bound")
left.plot(horizons, table["scaled_lower"], "^:", markersize=4, label="Lower bound")
style(left, xscale="log", xlabel="Items", ylabel="Scaled minimax regret")
jb.plot.prior(solutions[-1], ax=right).set_title(f"Least favourable prior, N = {horizons[-1]}")
save(__file__, left, table)
