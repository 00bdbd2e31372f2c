"""The baseline: `vmap(scan)` with `jax.random`, as one would first write a simulator in JAX."""

import jax
import jax.numpy as jnp
from jax import Array, lax

# The key, and each arm's count and total.
_Carry = tuple[Array, Array, Array]
#: The replications from which each rule is at its quickest on a CPU. With fewer, UCB on two arms
#: runs at a fifth of its speed.
QUICKEST_FROM = {"ucb": 2**13, "gaussian_thompson": 2**13, "beta_thompson": 2**7}


@jax.jit(static_argnums=(0, 2, 3))
def plain_scan(rule: str, means: Array, horizon: int, replications: int) -> Array:
    """Every replication's regret. `rule` is "ucb", "beta_thompson" or "gaussian_thompson"."""

    def step(carry: _Carry, t: Array) -> tuple[_Carry, None]:
        key, n, s = carry
        key, for_rule, for_reward = jax.random.split(key, 3)
        arm = jnp.argmax(_scores(rule, for_rule, n, s, t))
        if rule == "gaussian_thompson":
            reward = means[arm] + jax.random.normal(for_reward)
        else:
            reward = jax.random.bernoulli(for_reward, means[arm])
        return (key, n.at[arm].add(1), s.at[arm].add(reward)), None

    def replicate(key: Array) -> Array:
        zeros = jnp.zeros_like(means)
        (_, n, _), _ = lax.scan(step, (key, zeros, zeros), jnp.arange(1.0, horizon + 1))
        return (means.max() - means) @ n

    return jax.vmap(replicate)(jax.random.split(jax.random.key(0), replications))


def _scores(rule: str, key: Array, n: Array, s: Array, t: Array) -> Array:
    if rule == "beta_thompson":
        return jax.random.beta(key, 1 + s, 1 + n - s)
    noise = jax.random.normal(key, n.shape)
    if rule == "gaussian_thompson":
        return jnp.where(n > 0, s / n + noise / jnp.sqrt(n), 1e6 + noise)
    return jnp.where(n > 0, s / n + jnp.sqrt(2 * jnp.log(t) / n) + 1e-6 * noise, 1e3 + noise)
