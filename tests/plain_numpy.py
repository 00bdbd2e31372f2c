"""Every policy again in plain float64 NumPy, sharing no code with the package."""

import numpy as np
from scipy import special, stats


def largest(scores, rng):
    top = scores >= scores.max(axis=1, keepdims=True) - 1e-12
    return (top * rng.random(scores.shape)).argmax(axis=1)


def drawn(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def bisect(is_below, low, high):
    for _ in range(30):
        middle = (low + high) / 2
        below = is_below(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return low


def choose(policy, n, s, horizon, sd, loss, rng):
    """The arm of each replication; `sd` is None for Bernoulli arms."""
    m, t, arms = s / np.maximum(n, 1), n[0].sum() + 1, n.shape[1]
    sigma = sd or 0.5

    def kl(p, q):
        if sd:
            return (p - q) ** 2 / (2 * sd**2)
        return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)

    def exploit_or(level, logits):
        return np.where(m.max(axis=1) >= level - 1e-12, largest(m, rng), drawn(logits, rng))

    match type(policy).__name__:
        case "UCB":
            return largest(m + (sd or 1) * np.sqrt(policy.c * np.log(t) / n), rng)
        case "MOSS":
            return largest(m + sigma * np.sqrt(4 / n * np.log(horizon / arms / n).clip(0)), rng)
        case "KLUCB":
            top = m + 20 if sd else np.ones_like(m)
            return largest(bisect(lambda q: n * kl(m, q) <= np.log(t), m, top), rng)
        case "IMED":
            return largest(-n * kl(m, m.max(axis=1, keepdims=True)) - np.log(n), rng)
        case "Thompson":
            return largest(
                rng.normal(m, sd / np.sqrt(n)) if sd else rng.beta(1 + s, 1 + n - s), rng
            )
        case "EpsilonGreedy":
            return np.where(rng.random(len(n)) < policy.epsilon, drawn(0 * m, rng), largest(m, rng))
        case "NoMR":
            a = (m * (m - policy.eta) / policy.eta) ** 2
            low = -a.min(axis=1, keepdims=True)
            root = bisect(
                lambda c: (1 / (a + c)).sum(axis=1, keepdims=True) > 1, low, low + arms + 1
            )
            return exploit_or(policy.eta, -np.log(a + (policy.c or root)))
        case "VZ":
            return exploit_or(policy.eta, 0 * m)
        case "RS":
            return largest(n * (m - policy.eta), rng)
        case "GCLStar":
            return largest(-n * (policy.best_mean - m).clip(0) ** 2, rng)
        case "APT":
            return largest(-np.sqrt(n) * (np.abs(m - policy.threshold) + policy.margin), rng)
        case "BPR":
            logits = -2 * np.log(np.abs(policy.best_mean - m) + 1e-300)
            return exploit_or(policy.best_mean - policy.gap / 2, logits)
        case "BL":
            d = (policy.best_mean - m) / sigma
            tail = special.log_ndtr(np.sqrt(2 * n / 3) * (d - policy.gap / sigma))
            return drawn(-n * d**2 / 3 + np.log(n) / 2 - tail, rng)
        case "MirrorDescent":
            return drawn(-loss / (policy.beta * sigma * np.sqrt(t)), rng)
        case "Threshold" | "ExploreThenCommit" | "Anscombe":
            return largest(-n, rng)
    raise NotImplementedError(f"{policy} has no twin")


def commits(policy, n, s, horizon, sigma):
    lead, level = np.abs(s[:, 0] - s[:, 1]), np.ptp(n, axis=1) == 0
    match type(policy).__name__:
        case "Threshold":
            return level & (lead > policy.alpha * sigma * np.sqrt(horizon))
        case "ExploreThenCommit":
            return level & (n.sum(axis=1) >= round(policy.share * horizon, 9))
        case "Anscombe":
            return level & (stats.norm.sf(lead / sigma / np.sqrt(2 * n[:, 0])) <= n[:, 0] / horizon)
    return np.zeros(len(n), bool)


def regret(policy, means, sd, horizon, batch, replications=3000):
    """The mean regret and its standard error."""
    rng, means, name = np.random.default_rng(1), np.array(means), type(policy).__name__
    # With each arm's column contiguous, sums and maxima over the arms are several times faster.
    n, s, loss = np.zeros((3, len(means), replications)).transpose(0, 2, 1)
    rows, held = np.arange(replications), np.full(replications, -1)
    opens = name != "MirrorDescent" and (name != "Thompson" or sd)
    for step, done in enumerate(range(0, horizon, batch)):
        size = min(batch, horizon - done)
        if opens and step < len(means):
            arm = largest(-n, rng)
        else:
            now = (held < 0) & commits(policy, n, s, horizon, sd or 0.5)
            held = np.where(now, largest(s / np.maximum(n, 1), rng), held)
            arm = np.where(held >= 0, held, choose(policy, n, s, horizon, sd, loss, rng))
        total = (
            rng.normal(size * means[arm], sd * size**0.5) if sd else rng.binomial(size, means[arm])
        )
        if name == "MirrorDescent":
            chances = special.softmax(-loss / (policy.beta * 0.5 * np.sqrt(done + 1)), axis=1)
            loss[rows, arm] += (size - total) / chances[rows, arm]
        n[rows, arm] += size
        s[rows, arm] += total
    each = n @ (means.max() - means)
    return each.mean(), each.std() / np.sqrt(replications)
