import matplotlib
import pytest
from matplotlib import pyplot

import hmmx

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def regimes():
    emissions = hmmx.Gaussian([0, 10], [1, 4])
    return hmmx.HMM([0.5, 0.5], [[0.99, 0.01], [0.02, 0.98]], emissions, states=["low", "high"])
