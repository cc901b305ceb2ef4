"""Emissions whose mean follows a formula: switching regression and autoregression.

A family says only which of its parameters is the mean, and by which link. The rest is here.
"""

from hmmx.emissions.regression.family import Regression
from hmmx.emissions.regression.spec import RegressionSpec, regression_of

__all__ = ["Regression", "RegressionSpec", "regression_of"]
