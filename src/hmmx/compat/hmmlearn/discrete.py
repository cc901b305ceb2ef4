"""The estimators for symbols and counts. `BaseHMM` describes the arguments that they share."""

# ruff: noqa: N803 (hmmlearn's argument is X.)

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.compat.hmmlearn.arguments import (
    broadcast,
    dirichlet,
    floats,
    for_all_features,
    shaped,
    width,
)
from hmmx.compat.hmmlearn.attributes import CHAIN, Parameter
from hmmx.compat.hmmlearn.base import BaseHMM
from hmmx.data.frames import as_array
from hmmx.data.sequences import Indices
from hmmx.emissions import Categorical, Multinomial, Poisson, PseudoData
from hmmx.emissions.numeric import encode_counts
from hmmx.errors import HMMError
from hmmx.inference.problem import whole_number


class _TableHMM(BaseHMM):
    """An estimator with a row of probabilities for each state, in `emissionprob_`."""

    @property
    def _letters(self) -> Mapping[str, Parameter]:
        return CHAIN | {"e": Parameter("emissionprob_", "probabilities")}

    def _table(self, n_features: int | None) -> Floats:
        axes = {"n_components": self.n_components, "n_features": n_features}
        return shaped("emissionprob_", self.emissionprob_, axes)

    def _values_in(self, emissions: Categorical | Multinomial) -> dict[str, Floats]:
        return {"e": emissions.probabilities}

    def _n_features_in(self, emissions: Categorical | Multinomial) -> int:
        return int(emissions.probabilities.shape[1])

    def _n_emission_parameters(self) -> int:
        return int(self.n_components * (self.n_features - 1))


class CategoricalHMM(_TableHMM):
    """One symbol, from 0 to `n_features` − 1, at each step. Its letter is "e", for `emissionprob_`.

    Args:
        emissionprob_prior: Dirichlet concentrations; 1 is no prior.
        n_features: the number of symbols. By default, enough for the largest in the data.
    """

    _settings = ("n_components", "n_features")

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        *,
        emissionprob_prior: Any = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 1000,
        tol: float = 0.01,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    def _steps(self, X: Any) -> NDArray[Any]:
        steps = as_array(X)
        if steps.ndim == 2 and len(steps) == 1:  # hmmlearn also takes one sequence as a row.
            steps = steps.T
        if width(steps) > 1:
            raise HMMError(
                f"X has {width(steps)} columns, but a step is one symbol. Put sequences end to end "
                "with X.reshape(-1, 1) and give their lengths. For counts, use MultinomialHMM."
            )
        steps = steps[steps.dtype.names[0]] if steps.dtype.names else steps
        return steps if steps.dtype.kind in "iu" else floats("X", steps)

    def _data(self, steps: Any, lengths: Any) -> Any:
        return super()._data(Indices(steps), lengths)

    def _read_emission(self, letter: str, n_features: int | None) -> dict[str, Floats]:
        return {"probabilities": self._table(self.n_features)}

    def _emissions(self, arrays: Mapping[str, Floats]) -> Categorical:
        return Categorical(arrays["probabilities"])

    def _spec(self, kept: str) -> Any:
        size = self._table(self.n_features).shape[1] if "e" in kept else self.n_features
        if size is None:
            return Categorical
        return Categorical.spec(symbols=range(whole_number("n_features", size, 1)))

    def _emission_priors(self, n_features: int) -> dict[str, Any]:
        return dirichlet("probabilities", "emissionprob_prior", self.emissionprob_prior)


class MultinomialHMM(_TableHMM):
    """A row of counts at each step. Its letter is "e", for `emissionprob_`.

    Args:
        n_trials: the total of every row, or of each. `fit` checks it, and `sample` needs one
            total: by default that of the fitted data.
    """

    _settings = ("n_components", "_one_total")
    _fitted_trials: int | None = None

    def __init__(
        self,
        n_components: int = 1,
        n_trials: Any = None,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 1000,
        tol: float = 0.01,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    def fit(self, X: Any, lengths: Any = None) -> Self:
        counts = encode_counts(X)
        totals = np.einsum("td->t", counts)
        if self.n_trials is not None:
            expected = broadcast("n_trials", self.n_trials, totals.shape)
            if (wrong := abs(totals - expected) > 0).any():
                row = wrong.argmax()
                raise HMMError(
                    f"row {row} of X sums to {totals[row]:.0f}, but n_trials is "
                    f"{expected[row]:.15g}. Leave n_trials as None to take any totals."
                )
        super().fit(counts, lengths)
        self._fitted_trials = _only_value(totals)
        return self

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[NDArray[Any], Integers]:
        if self._one_total is None:
            raise HMMError(f"n_trials is {self.n_trials!r:.60}. To sample, set it to one number.")
        return super().sample(n_samples, random_state, currstate)

    @property
    def _one_total(self) -> int | None:
        if self.n_trials is None:
            return self._fitted_trials
        return self.n_trials if type(self.n_trials) is int else _only_value(self.n_trials)

    def _read_emission(self, letter: str, n_features: int | None) -> dict[str, Floats]:
        return {"probabilities": self._table(n_features)}

    def _emissions(self, arrays: Mapping[str, Floats]) -> Multinomial:
        total = self._one_total
        return Multinomial(arrays["probabilities"], 1 if total is None else total)

    def _spec(self, kept: str) -> Any:
        return Multinomial

    def _emission_priors(self, n_features: int) -> dict[str, Any]:
        return {}


class PoissonHMM(BaseHMM):
    """Independent counts at each step. Its letter is "l", for the rates `lambdas_`.

    Args:
        lambdas_prior, lambdas_weight: a gamma prior, as imaginary events in imaginary steps.
    """

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        lambdas_prior: Any = 0.0,
        lambdas_weight: Any = 0.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 1000,
        tol: float = 0.01,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
    ) -> None:
        self._keep_arguments(locals())

    @property
    def _letters(self) -> Mapping[str, Parameter]:
        return CHAIN | {"l": Parameter("lambdas_", "rates")}

    def _read_emission(self, letter: str, n_features: int | None) -> dict[str, Floats]:
        axes = {"n_components": self.n_components, "n_features": n_features}
        return {"rates": shaped("lambdas_", self.lambdas_, axes)}

    def _emissions(self, arrays: Mapping[str, Floats]) -> Poisson:
        return Poisson(arrays["rates"])

    def _values_in(self, emissions: Poisson) -> dict[str, Floats]:
        return {"l": emissions.table(emissions.rates)}

    def _spec(self, kept: str) -> Any:
        return Poisson

    def _emission_priors(self, n_features: int) -> dict[str, Any]:
        shape = (self.n_components, n_features)
        events = broadcast("lambdas_prior", self.lambdas_prior, shape)
        steps = for_all_features("lambdas_weight", self.lambdas_weight, shape)
        if not (events.any() or steps.any()):
            return {}
        # hmmlearn lets events take no time at all; the native prior asks for some.
        return {"rates": PseudoData(events, np.where(steps == 0, np.finfo(float).tiny, steps))}

    def _n_emission_parameters(self) -> int:
        return int(self.n_components * self.n_features)


def _only_value(totals: Any) -> int | None:
    """The one total that all rows have, apart from missing rows; None if they differ."""
    low, high = (each.reduce(np.ravel(totals) * 1.0, initial=np.nan) for each in (np.fmin, np.fmax))
    return int(low) if low == high else None
