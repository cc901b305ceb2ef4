"""A family's parameters as the tables in which a model prints them."""

from collections.abc import Sequence

import numpy as np

from hmmx.data.alphabet import Name
from hmmx.display import Table
from hmmx.emissions.autoregressive import Autoregressive
from hmmx.emissions.base import Emissions
from hmmx.emissions.categorical import Categorical
from hmmx.emissions.regression import Regression


def parameter_tables(
    family: Emissions, states: Sequence[Name], features: tuple[str, ...] | None, prefix: str = ""
) -> list[Table]:
    """A table for each parameter that has a row for each state, also in nested families."""
    tables = []
    if isinstance(family, Regression):
        features = family.response.named or None
    for name, value in family.parameters().items():
        if isinstance(family, Regression) and name == "coefficients":
            by_feature = value.reshape(len(states), family.n_features, -1).swapaxes(0, 1)
            for feature, table in enumerate(by_feature):
                is_named = len(features or ()) == len(by_feature)
                response = features[feature] if features and is_named else feature
                of = f" of {response}" * (is_named or len(by_feature) > 1)
                tables.append(Table(prefix + name + of, states, family.terms, table))
        elif isinstance(family, Categorical) and family.order and name == "probabilities":
            rows = [f"{state} after {each}" for state in states for each in family.contexts]
            tables.append(Table(prefix + name, rows, family.symbols, value.reshape(len(rows), -1)))
        elif isinstance(family, Autoregressive) and name == "ar":
            tables.append(Table(prefix + name, family.lags.names, None, value))
        elif isinstance(value, np.ndarray) and value.shape[:1] == (len(states),):
            is_by_feature = value[0].size == len(features or ()) and name != "weights"
            columns = getattr(family, "symbols", features if is_by_feature else None)
            tables.append(Table(prefix + name, states, columns, value))
        elif isinstance(value, dict | list | tuple):
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(part, Emissions):
                    tables += parameter_tables(part, states, features, f"{prefix}{key}: ")
    return tables
