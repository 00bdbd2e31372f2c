"""The package's own outermost `jit` calls: their compiler settings, and the wait for them."""

from collections.abc import Callable
from typing import Any

import jax

# JAX refuses compiler options under another transformation, so pure public functions never use
# these. Other back ends ignore them.
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # A sum over the arms would go to a library call, which halves the speed of policies like IMED.
    "xla_cpu_experimental_ynn_fusion_type": "",
}


def outermost_jit(function: Callable[..., Any], *static: str) -> Callable[..., Any]:
    compiled = jax.jit(function, static_argnames=static, compiler_options=_CPU_OPTIONS)
    # Ctrl-C ends this wait. It does not end the one in `np.asarray` or `jax.device_get`.
    return lambda *arguments, **keywords: jax.block_until_ready(compiled(*arguments, **keywords))
