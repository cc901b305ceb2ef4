"""Hidden Markov models: exact, fast, and able to show their working.

Every name is imported when first used, so that `import hmmx` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hmmx import distributed as distributed
    from hmmx import functional as functional
    from hmmx import jax as jax
    from hmmx import plot as plot
    from hmmx import torch as torch
    from hmmx.data.formulas import Formula as Formula
    from hmmx.data.sequences import Indices as Indices
    from hmmx.data.sequences import Sequences as Sequences
    from hmmx.emissions import Autoregressive as Autoregressive
    from hmmx.emissions import Bernoulli as Bernoulli
    from hmmx.emissions import Beta as Beta
    from hmmx.emissions import Binomial as Binomial
    from hmmx.emissions import Categorical as Categorical
    from hmmx.emissions import Columns as Columns
    from hmmx.emissions import Emissions as Emissions
    from hmmx.emissions import Gamma as Gamma
    from hmmx.emissions import Gaussian as Gaussian
    from hmmx.emissions import Independent as Independent
    from hmmx.emissions import LogNormal as LogNormal
    from hmmx.emissions import Mixture as Mixture
    from hmmx.emissions import Multinomial as Multinomial
    from hmmx.emissions import NegativeBinomial as NegativeBinomial
    from hmmx.emissions import Poisson as Poisson
    from hmmx.emissions import Precomputed as Precomputed
    from hmmx.emissions import PseudoData as PseudoData
    from hmmx.emissions import Regression as Regression
    from hmmx.emissions import StudentT as StudentT
    from hmmx.emissions import VonMises as VonMises
    from hmmx.emissions import Weibull as Weibull
    from hmmx.emissions import WrappedCauchy as WrappedCauchy
    from hmmx.engine.threads import get_threads as get_threads
    from hmmx.engine.threads import set_threads as set_threads
    from hmmx.errors import HMMError as HMMError
    from hmmx.errors import HMMWarning as HMMWarning
    from hmmx.formatting import format_probability as format_probability
    from hmmx.inference.results import Batch as Batch
    from hmmx.inference.results import Forecast as Forecast
    from hmmx.inference.results import Path as Path
    from hmmx.inference.results import Paths as Paths
    from hmmx.inference.results import Sample as Sample
    from hmmx.inference.results import Trellis as Trellis
    from hmmx.inference.stream import Stream as Stream
    from hmmx.io.models import example as example
    from hmmx.io.models import load as load
    from hmmx.io.models import save as save
    from hmmx.io.readers.data import read as read
    from hmmx.learning import Fit as Fit
    from hmmx.learning import Selection as Selection
    from hmmx.learning import fit as fit
    from hmmx.learning import pseudo_residuals as pseudo_residuals
    from hmmx.learning import select as select
    from hmmx.learning.uncertainty.answers import Estimate as Estimate
    from hmmx.learning.uncertainty.bootstrap import Bootstrap as Bootstrap
    from hmmx.learning.uncertainty.comparison import Comparison as Comparison
    from hmmx.learning.uncertainty.comparison import compare as compare
    from hmmx.learning.uncertainty.summary import Summary as Summary
    from hmmx.model import HMM as HMM
    from hmmx.parameters.constraints import Angle as Angle
    from hmmx.parameters.constraints import Covariance as Covariance
    from hmmx.parameters.constraints import NonNegative as NonNegative
    from hmmx.parameters.constraints import Positive as Positive
    from hmmx.parameters.constraints import Real as Real
    from hmmx.parameters.constraints import Simplex as Simplex
    from hmmx.parameters.constraints import UnitInterval as UnitInterval
    from hmmx.tagging import Tagger as Tagger
    from hmmx.transitions import Durations as Durations
    from hmmx.transitions import Logit as Logit
    from hmmx.transitions import Rates as Rates
    from hmmx.worked import Solution as Solution
    from hmmx.worked import explain as explain
    from hmmx.worked.checking import Check as Check

    __version__: str

_EXPORTS = {
    "emissions": (
        "Autoregressive Bernoulli Beta Binomial Categorical Columns Emissions Gamma Gaussian "
        "Independent LogNormal Mixture Multinomial NegativeBinomial Poisson Precomputed "
        "PseudoData Regression StudentT VonMises Weibull WrappedCauchy"
    ),
    "engine.threads": "get_threads set_threads",
    "errors": "HMMError HMMWarning",
    "formatting": "format_probability",
    "inference.results": "Batch Forecast Path Paths Sample Trellis",
    "inference.stream": "Stream",
    "io.models": "example load save",
    "io.readers.data": "read",
    "learning": "Fit Selection fit pseudo_residuals select",
    "learning.uncertainty.answers": "Estimate",
    "learning.uncertainty.bootstrap": "Bootstrap",
    "learning.uncertainty.comparison": "Comparison compare",
    "learning.uncertainty.summary": "Summary",
    "model": "HMM",
    "parameters.constraints": "Angle Covariance NonNegative Positive Real Simplex UnitInterval",
    "data.formulas": "Formula",
    "data.sequences": "Indices Sequences",
    "tagging": "Tagger",
    "transitions": "Durations Logit Rates",
    "worked": "Solution explain",
    "worked.checking": "Check",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
# These load Numba or need optional packages, so `from hmmx import *` leaves them out.
_SUBMODULES = ("distributed", "functional", "jax", "plot", "torch")

if not TYPE_CHECKING:  # Type checkers would take any misspelt name for a lazy one.
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            value = getattr(import_module(f"hmmx.{_HOMES[name]}"), name)
        elif name in _SUBMODULES:
            value = import_module(f"hmmx.{name}")
        elif name == "__version__":
            value = import_module("importlib.metadata").version("hmmx")
        else:
            raise AttributeError(f"module 'hmmx' has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return [*__all__, *_SUBMODULES, "__version__"]
