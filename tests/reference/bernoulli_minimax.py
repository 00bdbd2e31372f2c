"""Bounds on the minimax regret of two Bernoulli arms, by linear programming over all strategies.

A state is each arm's pulls and successes, (n1, s1, n2, s2). A variable is the chance that the
strategy reaches a state and then takes an arm, given that the arms' first n1 and n2 outcomes hold
s1 and s2 successes. That does not depend on the rates, and the regret at any rates is linear in it.
Some minimax strategy treats the arms alike, so only the first arm's variables are kept: the second
arm's are those of the mirrored state.
"""

import itertools

import numpy as np
from scipy import optimize, sparse, stats

RATES = np.linspace(0, 1, 401)


def states_before(horizon):
    pulls = [pair for pair in itertools.product(range(horizon), repeat=2) if sum(pair) < horizon]
    return [(n1, s1, n2, s2) for n1, n2 in pulls for s1 in range(n1 + 1) for s2 in range(n2 + 1)]


def flow(states):
    """The chance of leaving each state less that of entering it, as a matrix on the variables."""
    index = {state: number for number, state in enumerate(states)}
    kept = [state for state in states if state[:2] <= state[2:]]
    matrix = sparse.lil_array((len(kept), len(states)))
    for row, state in enumerate(kept):
        for n, s, *other in state, state[2:] + state[:2]:
            matrix[row, index[n, s, *other]] += 1
            if s:
                matrix[row, index[n - 1, s - 1, *other]] -= s / n
            if s < n:
                matrix[row, index[n - 1, s, *other]] -= 1 - s / n
    return matrix


def solve(horizon, tolerance=2e-4):
    """A lower bound, and an upper bound over a fine grid of rates.

    The lower one is the value of the game against a few pairs of rates. Each round adds the pairs
    where that game's strategy does worst.
    """
    states = states_before(horizon)
    n1, s1, n2, s2 = np.transpose(states)
    first, second = stats.binom.pmf(s1, n1, RATES[:, None]), stats.binom.pmf(s2, n2, RATES[:, None])
    gaps = (RATES - RATES[:, None]).clip(0)
    balance = flow(states)
    # The last variable is the worst regret. Only the empty state is left without being entered.
    balance.resize(balance.shape[0], len(states) + 1)
    pairs, upper = {(0, len(RATES) - 1)}, np.inf
    while True:
        rows = [np.append(gaps[i, j] * first[i] * second[j], -1) for i, j in sorted(pairs)]
        found = optimize.linprog(
            np.append(np.zeros(len(states)), 1),
            A_ub=sparse.csr_array(rows),
            b_ub=np.zeros(len(rows)),
            A_eq=balance,
            b_eq=np.eye(1, balance.shape[0])[0],
            method="highs-ipm",
        )
        regret = gaps * ((first * found.x[:-1]) @ second.T)
        upper = min(upper, regret.max())
        if upper - found.fun < tolerance:
            return found.fun, upper
        for i in range(0, len(RATES), 20):
            band = regret[i : i + 20]
            if band.max() > found.fun + tolerance / 2:
                row, column = np.unravel_index(band.argmax(), band.shape)
                pairs.add((i + row, column))
