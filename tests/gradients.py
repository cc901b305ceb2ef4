"""The check that a model's gradient is that of its likelihood."""

import numpy as np
from numpy.testing import assert_allclose

from hmmx.learning import Examples
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.partitions import InMemory
from hmmx.learning.gradient import Surface
from hmmx.learning.objective import Objective
from hmmx.learning.options import NamedParameters
from hmmx.learning.tied import read_tied
from hmmx.parameters.space import ParameterSpace


def assert_gradient_is_right(model, x, fixed=(), tied=(), prior=None, labels=None):
    """Against Richardson's extrapolation of the public log-likelihood, away from the origin."""
    parameters = NamedParameters(model)
    space = ParameterSpace(model, parameters.read_fixed(fixed), read_tied(parameters, tied)[0])
    space = space.at(space.constrained(model))
    objective = Objective(space, {} if prior is None else parameters.read_prior(prior), {})
    surface = Surface(Dataset.read(InMemory([Examples(x, labels)]), model), objective, space)

    def value(point):
        moved = surface.model(point).checked()
        return np.sum(moved.log_likelihood(x, labels=labels)) + objective.log_prior(moved)

    point = 0.1 * np.random.default_rng(0).standard_normal(space.n_free)
    expected = [
        (8 * (value(point + h) - value(point - h)) - value(point + 2 * h) + value(point - 2 * h))
        / 0.024
        for h in 0.002 * np.eye(space.n_free)
    ]
    assert_allclose(surface.evaluate(point)[2], expected, rtol=1e-6, atol=1e-6)
    return space
