"""The package's own outermost `jit` calls: their compiler settings, and the wait for them."""

import functools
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

# Before 0.11, XLA has two code generators. The newer runs a simulation eight times as fast; the
# older runs the recursions no slower, and compiles them in 60% of the time.
_GENERATOR = "xla_cpu_use_fusion_emitters"
if jax.__version_info__ < (0, 11):
    _CPU_OPTIONS[_GENERATOR] = True

#: From 0.12, XLA compiles a loop as one function if none of its arrays is larger than this. A light
#: step then takes half the time.
ONE_FUNCTION_BYTES = 2**17 if jax.__version_info__ >= (0, 12) else 0


def outermost_jit(
    function: Callable[..., Any], *static: str, recursion: bool = False
) -> Callable[..., Any]:
    @functools.cache
    def compiled(*options: tuple[str, Any]) -> Callable[..., Any]:
        return jax.jit(function, static_argnames=static, compiler_options=dict(options))

    def call(*arguments: Any, **keywords: Any) -> Any:
        options = _CPU_OPTIONS.copy()
        if recursion and _GENERATOR in options:
            options[_GENERATOR] = False
        try:
            # Ctrl-C ends this wait. It does not end the one in `np.asarray` or `jax.device_get`.
            return jax.block_until_ready(compiled(*options.items())(*arguments, **keywords))
        except jax.errors.JaxRuntimeError as error:
            # The options are only for speed, and any version of XLA may drop one.
            refused = [name for name in options if name in str(error)]
            if not refused:
                raise
        _CPU_OPTIONS.pop(refused[0], None)
        return call(*arguments, **keywords)

    return call
