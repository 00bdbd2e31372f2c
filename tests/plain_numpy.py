"""Every policy and bandit again in plain float64 NumPy, sharing no code with the package."""

import functools
from typing import NamedTuple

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


class Arms(NamedTuple):
    """`means` is [periods, arms], or a function of a generator and a number of replications."""

    family: str
    means: object
    sd: float | None = None
    delay: int = 0
    samples: list | None = None

    def rewards(self, means, arm, rng):
        """One for each replication."""
        mean = means[np.arange(len(arm)), arm]
        match self.family:
            case "bernoulli":
                return 1.0 * (rng.random(len(arm)) < mean)
            case "gaussian":
                return rng.normal(mean, self.sd)
            case "poisson":
                return 1.0 * rng.poisson(mean)
            case "exponential":
                return rng.exponential(mean)
            case "student":
                return mean + self.sd * rng.standard_t(3, len(arm)) / 3**0.5
        noise = [rng.choice(each, len(arm)) - np.mean(each) for each in self.samples]
        return mean + np.choose(arm, noise)


class Past(NamedTuple):
    """The outcomes that have shown; `steps` lists their items and totals by arm."""

    n: np.ndarray
    s: np.ndarray
    squares: np.ndarray
    started: np.ndarray
    sums: np.ndarray
    steps: list


@functools.cache
def gittins_indices(discount, depth=220):
    """By calibration: the sure reward that is worth as much as the arm, for items and successes."""
    sure, indices = np.linspace(0, 1, 1001), np.zeros((depth, depth))
    value = np.maximum((np.arange(depth + 1)[:, None] + 1) / (depth + 2), sure) / (1 - discount)
    for n in reversed(range(depth)):
        p = (np.arange(n + 1)[:, None] + 1) / (n + 2)
        playing = p + discount * (p * value[1:] + (1 - p) * value[:-1])
        indices[n, : n + 1] = [np.interp(0, each, sure) for each in sure / (1 - discount) - playing]
        value = np.maximum(playing, sure / (1 - discount))
    return indices


def posterior_draws(family, n, s, sigma, prior, rng):
    a, b = prior or {"bernoulli": (1, 1), "poisson": (1, 0), "exponential": (0, 0)}.get(
        family, (0, np.inf)
    )
    match family:
        case "bernoulli":
            return rng.beta(a + s, b + n - s)
        case "poisson":
            return rng.gamma(a + s) / (b + n)
        case "exponential":
            return (b + s) / rng.gamma(a + n)
    precision = n / sigma**2 + 1 / b**2
    return rng.normal((s / sigma**2 + a / b**2) / precision, precision**-0.5)


def posterior_quantiles(family, n, s, sigma, order):
    match family:
        case "bernoulli":  # Few pairs of counts are distinct, and the function is slow.
            pairs, where = np.unique(s + 1j * (n - s), return_inverse=True)
            return special.betaincinv(1 + pairs.real, 1 + pairs.imag, order)[where.reshape(n.shape)]
        case "poisson":
            return stats.gamma.ppf(order, 1 + s) / n
        case "exponential":
            return s / stats.gamma.isf(order, n)
    return s / n + special.ndtri(order) * sigma / np.sqrt(n)


def chances(policy, past):
    """Of the policies that keep importance-weighted sums."""
    if type(policy).__name__ == "EXP3":
        return (1 - policy.gamma) * special.softmax(
            past.sums, axis=1
        ) + policy.gamma / past.n.shape[1]
    return special.softmax(
        -past.sums / (policy.beta / 2 * np.sqrt(past.started[0].sum() + 1)), axis=1
    )


def choose(policy, past, horizon, world, rng):
    """The arm of each replication."""
    n, s, family, outcomes = past.n, past.s, world.family, max(past.n[0].sum(), 1)
    m, t, arms = s / np.maximum(n, 1), past.started[0].sum() + 1, n.shape[1]
    pooled = s.sum(axis=1, keepdims=True) / outcomes
    told = {
        "bernoulli": 0.5,
        "poisson": np.sqrt(abs(pooled) + 0.5 / outcomes),
        "exponential": pooled,
    }
    sigma = told[family] if family in told else world.sd or np.array([*map(np.std, world.samples)])
    reach = 1 if family == "bernoulli" else sigma

    def kl(p, q):
        match family:
            case "bernoulli":
                return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)
            case "poisson":
                return special.kl_div(p, q)
            case "exponential":
                return p / q - 1 - np.log(p / q)
        return (p - q) ** 2 / (2 * sigma**2)

    def ucb_on(weights):
        """Each step that has shown counts by its weight."""
        n, s = sum(w * step for w, step in zip(weights, past.steps, strict=True) if w)
        time = (
            n[0].sum() + 1
            if hasattr(policy, "discount")
            else min(t, max(n[0].sum(), policy.window) + 1)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = s / n + reach * np.sqrt(policy.c * np.log(time) / n)
        return largest(np.where(n > 0, scores, np.inf), rng)

    sizes = np.array([step[0, 0].sum() for step in past.steps])
    later = sizes.sum() - sizes.cumsum()

    def exploit_or(level, logits):
        return np.where(m.max(axis=1) >= level - 1e-12, largest(m, rng), drawn(logits, rng))

    match type(policy).__name__:
        case "UCB":
            return largest(m + reach * np.sqrt(policy.c * np.log(t) / n), rng)
        case "MOSS":
            return largest(m + sigma * np.sqrt(4 / n * np.log(horizon / arms / n).clip(0)), rng)
        case "KLUCB":
            top = np.ones_like(m) if family == "bernoulli" else 400 * np.abs(m) + 40
            return largest(bisect(lambda q: n * kl(m, q) <= np.log(t), m, top), rng)
        case "IMED":
            return largest(-n * kl(m, m.max(axis=1, keepdims=True)) - np.log(n), rng)
        case "UCBV":
            radius, variance = np.log(t) / n, (past.squares / n - m**2).clip(0)
            return largest(
                m + np.sqrt(2 * variance * radius) + 3 * (policy.range or 1) * radius, rng
            )
        case "SlidingWindowUCB":
            return ucb_on(later < policy.window)
        case "DiscountedUCB":
            return ucb_on(policy.discount**later)
        case "Thompson":
            return largest(posterior_draws(family, n, s, sigma, policy.prior, rng), rng)
        case "TopTwoThompson":
            arm = posterior_draws(family, n, s, sigma, None, rng).argmax(axis=1)
            waiting = np.flatnonzero(rng.random(len(n)) > policy.beta)
            while len(waiting) and arms > 2:  # As long as it takes, so the horizon must be short.
                rows = waiting.repeat(1 + 3000 // len(waiting))
                again = posterior_draws(family, n[rows], s[rows], sigma, None, rng).argmax(axis=1)
                differs = again != arm[rows]
                arm[rows[differs]], waiting = again[differs], np.setdiff1d(waiting, rows[differs])
            arm[waiting] = 1 - arm[waiting]
            return arm
        case "BayesUCB":
            return largest(posterior_quantiles(family, n, s, sigma, 1 - 1 / t), rng)
        case "Gittins":
            return largest(gittins_indices(policy.discount)[n.astype(int), s.astype(int)], rng)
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
        case "MirrorDescent" | "EXP3":
            return drawn(np.log(chances(policy, past) + 1e-300), rng)
        case "Threshold" | "ExploreThenCommit" | "Anscombe":
            return largest(-past.started, rng)
    raise NotImplementedError(f"{policy} has no twin")


def commits(policy, past, horizon, sigma):
    n, s = past.n, past.s
    lead, level = np.abs(s[:, 0] - s[:, 1]), np.ptp(n, axis=1) == 0
    match type(policy).__name__:
        case "Threshold":
            return level & (lead > policy.alpha * sigma * np.sqrt(horizon))
        case "ExploreThenCommit":
            return level & (past.started.sum(axis=1) >= round(policy.share * horizon, 9))
        case "Anscombe":
            return level & (stats.norm.sf(lead / sigma / np.sqrt(2 * n[:, 0])) <= n[:, 0] / horizon)
    return np.zeros(len(n), bool)


def opens(policy, family):
    name = type(policy).__name__
    if name in ("Thompson", "TopTwoThompson", "BayesUCB"):
        return family != "bernoulli" and getattr(policy, "prior", None) is None
    return name not in ("MirrorDescent", "EXP3", "Gittins")


def regret(policy, means, sd, horizon, batch, replications=3000):
    """The mean regret and its standard error, on fixed means; `sd` is None for Bernoulli arms."""
    world = Arms("gaussian" if sd else "bernoulli", [means], sd)
    return regret_in(world, policy, horizon, batch, replications)


def regret_in(world, policy, horizon, batch=1, replications=3000):
    """The same for any `Arms`. Every item of a batch is drawn by itself."""
    rng, name, rows = np.random.default_rng(1), type(policy).__name__, np.arange(replications)
    means = world.means(rng, replications) if callable(world.means) else [world.means]
    means = np.broadcast_to(means, (replications, *np.shape(means)[1:]))
    periods, arms = means.shape[1:]
    # With each arm's column contiguous, sums and maxima over the arms are several times faster.
    past = Past(*np.zeros((5, arms, replications)).transpose(0, 2, 1), steps=[])
    held, lost, waiting = np.full(replications, -1), np.zeros(replications), []
    ends = np.cumsum(batch) if np.ndim(batch) else np.r_[batch:horizon:batch, horizon]
    for done, end in zip([0, *ends], ends, strict=False):
        while waiting and waiting[0][0] + world.delay <= done:
            _, arm, rewards, chance = waiting.pop(0)
            played, total = np.eye(arms)[arm], rewards.sum(axis=0)
            past.n[rows, arm] += len(rewards)
            past.s[rows, arm] += total
            past.squares[rows, arm] += (rewards**2).sum(axis=0)
            gain = policy.gamma / arms * total if name == "EXP3" else len(rewards) - total
            past.sums[rows, arm] += gain / chance
            if name in ("SlidingWindowUCB", "DiscountedUCB"):
                past.steps.append(np.array([played * len(rewards), played * total[:, None]]))
        if opens(policy, world.family) and (past.n == 0).any():
            arm = largest(-past.started, rng)
        else:
            now = (held < 0) & commits(policy, past, horizon, world.sd or 0.5)
            held = np.where(now, largest(past.s / np.maximum(past.n, 1), rng), held)
            arm = np.where(held >= 0, held, choose(policy, past, horizon, world, rng))
        chance = chances(policy, past)[rows, arm] if name in ("MirrorDescent", "EXP3") else 1
        by_item = [means[:, item * periods // horizon] for item in range(done, end)]
        lost += sum(each.max(axis=1) - each[rows, arm] for each in by_item)
        waiting.append((end, arm, np.array([world.rewards(m, arm, rng) for m in by_item]), chance))
        past.started[rows, arm] += end - done
    return lost.mean(), lost.std() / np.sqrt(replications)
