"""Worst-case regret of bandit strategies, and the strategies that lose least."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that `jaxbandit --help` need not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
