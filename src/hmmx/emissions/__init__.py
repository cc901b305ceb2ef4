"""Families of emissions: what each state says about the observation at its step."""

from hmmx.emissions.base import Emissions
from hmmx.emissions.categorical import Categorical
from hmmx.emissions.gaussian import Gaussian
from hmmx.emissions.poisson import Poisson
from hmmx.emissions.precomputed import Precomputed

FAMILIES: dict[str, type[Emissions]] = {
    each.family: each for each in (Categorical, Gaussian, Poisson, Precomputed)
}

__all__ = ["FAMILIES", "Categorical", "Emissions", "Gaussian", "Poisson", "Precomputed"]
