"""Families of emissions: what each state says about the observation at its step."""

from hmmx.emissions.base import Emissions, Spec
from hmmx.emissions.bernoulli import Bernoulli
from hmmx.emissions.categorical import Categorical
from hmmx.emissions.columns import Columns
from hmmx.emissions.gamma import Gamma
from hmmx.emissions.gaussian import Gaussian
from hmmx.emissions.independent import Independent
from hmmx.emissions.mixture import Mixture
from hmmx.emissions.multinomial import Multinomial
from hmmx.emissions.negative_binomial import NegativeBinomial
from hmmx.emissions.poisson import Poisson
from hmmx.emissions.precomputed import Precomputed
from hmmx.emissions.rules import PseudoData
from hmmx.emissions.student_t import StudentT
from hmmx.emissions.von_mises import VonMises

FAMILIES: dict[str, type[Emissions]] = {
    each.family: each
    for each in (
        Bernoulli,
        Categorical,
        Columns,
        Gamma,
        Gaussian,
        Mixture,
        Multinomial,
        NegativeBinomial,
        Poisson,
        Precomputed,
        StudentT,
        VonMises,
    )
}

__all__ = [
    "FAMILIES",
    "Bernoulli",
    "Categorical",
    "Columns",
    "Emissions",
    "Gamma",
    "Gaussian",
    "Independent",
    "Mixture",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Precomputed",
    "PseudoData",
    "Spec",
    "StudentT",
    "VonMises",
]
