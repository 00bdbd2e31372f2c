"""The loops that jaxbandit is timed against. Each returns the regret of every replication.

The Numba loops are what a careful user would write: one loop per policy, `prange` over the
replications, fast-math, a table of logarithms, and only the played arm's statistics recomputed.
"""

import math

import numba
import numpy as np

parallel = numba.njit(parallel=True, fastmath=True)
inline = numba.njit(inline="always", fastmath=True)
flip, normal, beta = np.random.random, np.random.standard_normal, np.random.beta


@inline
def _fair_argmax(scores):
    arm, ties = 0, 1
    for k in range(1, len(scores)):
        if scores[k] > scores[arm]:
            arm, ties = k, 1
        elif scores[k] == scores[arm]:
            ties += 1
            if flip() * ties < 1:
                arm = k
    return arm


@inline
def _regret(means, counts):
    return ((means.max() - means) * counts).sum()


@parallel
def numba_ucb(means, horizon, replications):
    arms, regret = len(means), np.empty(replications)
    bonus = np.sqrt(2 * np.log(np.arange(1, horizon + 1)))
    for r in numba.prange(replications):
        n, s, m, width = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(horizon):
            arm, best, ties = t, -1.0, 0
            if t >= arms:
                for k in range(arms):
                    score = m[k] + bonus[t] * width[k]
                    if score > best:
                        arm, best, ties = k, score, 1
                    elif score == best:
                        ties += 1
                        if flip() * ties < 1:
                            arm = k
            n[arm] += 1
            s[arm] += flip() < means[arm]
            m[arm], width[arm] = s[arm] / n[arm], 1 / math.sqrt(n[arm])
        regret[r] = _regret(means, n)
    return regret


@parallel
def numba_gaussian_thompson(means, horizon, replications):
    arms, regret = len(means), np.empty(replications)
    for r in numba.prange(replications):
        n, s, m, width = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(horizon):
            arm, best = t, -1e30
            if t >= arms:
                for k in range(arms):
                    score = m[k] + width[k] * normal()
                    if score > best:
                        arm, best = k, score
            n[arm] += 1
            s[arm] += means[arm] + normal()
            m[arm], width[arm] = s[arm] / n[arm], 1 / math.sqrt(n[arm])
        regret[r] = _regret(means, n)
    return regret


@parallel
def numba_beta_thompson(means, horizon, replications):
    arms, regret = len(means), np.empty(replications)
    for r in numba.prange(replications):
        n, s = np.zeros(arms), np.zeros(arms)
        for _ in range(horizon):
            arm, best = 0, -1.0
            for k in range(arms):
                score = beta(1 + s[k], 1 + n[k] - s[k])
                if score > best:
                    arm, best = k, score
            n[arm] += 1
            s[arm] += flip() < means[arm]
        regret[r] = _regret(means, n)
    return regret


@inline
def _kl_bound(p, level):
    if p == 1:
        return 1.0
    if p == 0:
        return 1 - math.exp(-level)
    # Newton's method from the upper side, stopped as soon as it is within 1e-6.
    entropy = -p * math.log(p) - (1 - p) * math.log(1 - p)
    q = min(p + math.sqrt(level / 2), 1 - math.exp(-(level + entropy) / (1 - p)))
    q = min(q, 1 - 1e-12)
    for _ in range(20):
        excess = -entropy - p * math.log(q) - (1 - p) * math.log(1 - q) - level
        step = max(excess, 0) * q * (1 - q) / (q - p)
        q -= step
        if step < 1e-6:
            break
    return q


@parallel
def numba_klucb(means, horizon, replications):
    arms, regret = len(means), np.empty(replications)
    log_t = np.log(np.arange(1, horizon + 1))
    for r in numba.prange(replications):
        n, s, bounds = np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(horizon):
            arm = t
            if t >= arms:
                for k in range(arms):
                    bounds[k] = _kl_bound(s[k] / n[k], log_t[t] / n[k])
                arm = _fair_argmax(bounds)
            n[arm] += 1
            s[arm] += flip() < means[arm]
        regret[r] = _regret(means, n)
    return regret


@inline
def _nomr_explore(a):
    offset = max(len(a) - a.mean(), 1 - a.min())
    for _ in range(5):
        total = squares = 0.0
        for value in a:
            weight = 1 / (value + offset)
            total, squares = total + weight, squares + weight * weight
        if abs(total - 1) < 1e-7:
            break
        offset += total * (total - 1) / squares
    target = flip()
    for k in range(len(a) - 1):
        target -= 1 / (a[k] + offset)
        if target < 0:
            return k
    return len(a) - 1


@parallel
def numba_nomr(means, horizon, replications):
    """With eta midway between the two best means."""
    arms, regret, eta = len(means), np.empty(replications), np.sort(means)[-2:].mean()
    for r in numba.prange(replications):
        n, s, m, a = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(horizon):
            arm = t
            if t >= arms:
                arm = _fair_argmax(m)
                if m[arm] < eta - 1e-9:
                    arm = _nomr_explore(a)
            n[arm] += 1
            s[arm] += flip() < means[arm]
            m[arm] = s[arm] / n[arm]
            a[arm] = (m[arm] * (m[arm] - eta) / eta) ** 2
        regret[r] = _regret(means, n)
    return regret


def river_loop(name, means, horizon, replications):
    """The same policies from River, a streaming-learning library on PyPI. It uses one core."""
    from river import bandit, proba

    generator, regret = np.random.default_rng(0), np.zeros(replications)
    arms, gaps = list(range(len(means))), (means.max() - means).tolist()
    for r in range(replications):
        if name == "ucb":
            policy = bandit.UCB(delta=1, seed=r)
        else:
            policy = bandit.ThompsonSampling(reward_obj=proba.Beta(), seed=r)
        for rewards in (generator.random((horizon, len(means))) < means).tolist():
            arm = policy.pull(arms)
            policy.update(arm, rewards[arm])
            regret[r] += gaps[arm]
    return regret
