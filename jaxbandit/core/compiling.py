"""Compiler settings for the package's own outermost `jit` calls."""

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


def outermost_jit(function: Callable[..., Any], *static: str) -> Any:
    return jax.jit(function, static_argnames=static, compiler_options=_CPU_OPTIONS)
