"""Families of emissions: what each state says about the observation at its step."""

from hmmx.emissions.autoregressive import Autoregressive
from hmmx.emissions.base import Emissions, Spec
from hmmx.emissions.bernoulli import Bernoulli
from hmmx.emissions.beta import Beta
from hmmx.emissions.binomial import Binomial
from hmmx.emissions.categorical import Categorical
from hmmx.emissions.columns import Columns
from hmmx.emissions.gamma import Gamma
from hmmx.emissions.gaussian import Gaussian
from hmmx.emissions.independent import Independent
from hmmx.emissions.log_normal import LogNormal
from hmmx.emissions.mixture import Mixture
from hmmx.emissions.multinomial import Multinomial
from hmmx.emissions.negative_binomial import NegativeBinomial
from hmmx.emissions.poisson import Poisson
from hmmx.emissions.precomputed import Precomputed
from hmmx.emissions.regression import Regression
from hmmx.emissions.student_t import StudentT
from hmmx.emissions.von_mises import VonMises
from hmmx.emissions.weibull import Weibull
from hmmx.emissions.wrapped_cauchy import WrappedCauchy
from hmmx.parameters.rules import PseudoData

FAMILIES: dict[str, type[Emissions]] = {
    each.family: each
    for each in (
        Autoregressive,
        Bernoulli,
        Beta,
        Binomial,
        Categorical,
        Columns,
        Gamma,
        Gaussian,
        LogNormal,
        Mixture,
        Multinomial,
        NegativeBinomial,
        Poisson,
        Precomputed,
        StudentT,
        VonMises,
        Weibull,
        WrappedCauchy,
    )
}

__all__ = [
    "FAMILIES",
    "Autoregressive",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Columns",
    "Emissions",
    "Gamma",
    "Gaussian",
    "Independent",
    "LogNormal",
    "Mixture",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Precomputed",
    "PseudoData",
    "Regression",
    "Spec",
    "StudentT",
    "VonMises",
    "Weibull",
    "WrappedCauchy",
]
