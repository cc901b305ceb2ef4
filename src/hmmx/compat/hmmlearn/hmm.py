"""The five estimators, where `hmmlearn.hmm` has them."""

from hmmx.compat.hmmlearn.base import BaseHMM
from hmmx.compat.hmmlearn.discrete import CategoricalHMM, MultinomialHMM, PoissonHMM
from hmmx.compat.hmmlearn.gaussian import GaussianHMM
from hmmx.compat.hmmlearn.mixture import GMMHMM

__all__ = ["GMMHMM", "BaseHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]
