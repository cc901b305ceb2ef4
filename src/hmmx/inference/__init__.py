"""The answers behind the methods of `HMM`: names and errors on one side, the engine on the other.

Each module is imported when first used, so that building a model does not load Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["forecasts", "likelihoods", "paths", "posteriors", "simulation", "stream"]

if TYPE_CHECKING:
    from hmmx.inference import (
        forecasts,
        likelihoods,
        paths,
        posteriors,
        simulation,
        stream,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
