"""What the five estimators share: hmmlearn's methods, each passed on to a native model."""

# ruff: noqa: N803 (hmmlearn's argument is X.)

import logging
import math
import numbers
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats, Integers
from hmmx.compat.hmmlearn.arguments import choice, dirichlet, floor_from, seed, width
from hmmx.compat.hmmlearn.attributes import CHAIN, Attributes
from hmmx.compat.hmmlearn.monitor import ConvergenceMonitor
from hmmx.compat.hmmlearn.training import Training
from hmmx.data.frames import as_array
from hmmx.data.sequences import Sequences, flat
from hmmx.emissions import Precomputed
from hmmx.errors import HMMError
from hmmx.inference.problem import whole_number
from hmmx.model import HMM

__all__ = ["DECODER_ALGORITHMS", "BaseHMM", "ConvergenceMonitor"]

DECODER_ALGORITHMS = ("map", "viterbi")
_MONITORED = ("n_iter", "tol", "verbose")
_log = logging.getLogger(__name__)


class BaseHMM(Attributes):
    """A scikit-learn estimator whose parameters are plain arrays, to be assigned or edited at will.

    In each method X has a row for each step, and `lengths` cuts it into sequences.

    Args:
        n_components: the number of states.
        startprob_prior, transmat_prior: Dirichlet concentrations; 1 is no prior.
        algorithm: "viterbi" or "map", for `decode` and `predict`.
        random_state: a seed, a RandomState or a Generator.
        n_iter, tol: `fit` stops after so many iterations, or after one that gains less than this.
        verbose: whether to print each iteration to standard error.
        params, init_params: the letters of the parameters that `fit` updates, and of those for
            which it chooses starting values. It also chooses any that have not been assigned.
        implementation: "log" or "scaling". Both give the same exact answers.
    """

    def _keep_arguments(self, arguments: Mapping[str, Any]) -> None:
        """Store a constructor's `locals()` untouched, as scikit-learn requires."""
        self.__dict__.update({name: each for name, each in arguments.items() if name != "self"})
        self.monitor_ = ConvergenceMonitor(self.tol, self.n_iter, self.verbose)

    def fit(self, X: Any, lengths: Any = None) -> Self:
        """Estimate the parameters named in `params`. If that fails, they stay as they were."""
        self._check_settings()
        self._check_fit_settings()
        steps, kept = self._steps(X), self._kept_letters()
        prior = {
            **dirichlet("start", "startprob_prior", self.startprob_prior),
            **dirichlet("transitions", "transmat_prior", self.transmat_prior),
            **self._emission_priors(width(steps)),
        }
        fixed = {each.native for letter, each in self._letters.items() if letter not in self.params}
        n_iter = min(whole_number("n_iter", each.n_iter) for each in (self, self.monitor_))
        data, floor = self._data(steps, lengths), floor_from(getattr(self, "min_covar", None))
        training = Training(data, prior, fixed, self.monitor_, n_iter, floor)

        self.monitor_._reset()
        if len(kept) == len(self._letters):
            result = training.from_model(self.to_native())
        else:
            result = training.from_nothing(
                self._spec(kept),
                self.n_components,
                self._read(kept, width(steps)),
                rng=seed(self.random_state),
                restarts=1 if self._letters.keys() - kept <= CHAIN.keys() else None,
            )
        if result.floored:
            _log.warning("%s", result.notes[0])

        model = result.model
        values = {"s": model.start, "t": model.transitions, **self._values_in(model.emissions)}
        for letter, each in self._letters.items():
            if letter in self.params or letter not in kept:
                setattr(self, each.attribute, np.array(values[letter]))
        self.n_features = self._n_features_in(model.emissions)
        return self

    def score(self, X: Any, lengths: Any = None) -> float:
        """The log-likelihood, summed over the sequences."""
        return _total(self.to_native().log_likelihood(self._data(self._steps(X), lengths)))

    def predict_proba(self, X: Any, lengths: Any = None) -> Floats:
        """T×K: the probability of each state at each step, given the whole of its sequence."""
        posteriors: Floats = flat(self.to_native().smooth(self._data(self._steps(X), lengths)))
        return posteriors

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Floats]:
        """The results of `score` and `predict_proba`."""
        model, data = self.to_native(), self._data(self._steps(X), lengths)
        return _total(model.log_likelihood(data)), flat(model.smooth(data))

    def decode(
        self, X: Any, lengths: Any = None, algorithm: str | None = None
    ) -> tuple[float, Integers]:
        """log P(X, path), and the path: the best as a whole, or for "map" the best at each step."""
        model, data = self.to_native(), self._data(self._steps(X), lengths)
        algorithm = choice("algorithm", algorithm or self.algorithm, DECODER_ALGORITHMS)
        path = model.viterbi(data) if algorithm == "viterbi" else model.posterior_path(data)
        return _total(path.log_joint), flat(path.indices)

    def predict(self, X: Any, lengths: Any = None) -> Integers:
        """The path from `decode`."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[NDArray[Any], Integers]:
        """Observations and their states, of which the first is `currstate` if that is given."""
        model = self.to_native()
        if currstate is not None:
            first = model.alphabet.index(currstate, "currstate")
            model = model.replace(start=np.arange(model.n_states) == first)
        rng = seed(self.random_state if random_state is None else random_state)
        drawn = model.sample(whole_number("n_samples", n_samples), rng)
        steps = drawn.observations
        return steps[:, None] if steps.ndim == 1 else steps, drawn.states

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's criterion; lower is better. Every parameter counts, whatever `params` says."""
        return -2 * self.score(X, lengths) + 2 * self._n_parameters()

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion, with the parameters counted as in `aic`."""
        steps = self._steps(X)
        return -2 * self.score(steps, lengths) + math.log(len(steps) or 1) * self._n_parameters()

    def get_stationary_distribution(self) -> Floats:
        """The long-run share of time in each state. It needs only `transmat_`."""
        self._require(CHAIN["t"])
        transitions = self._read("t")["transitions"]
        start = np.full(len(transitions), 1 / len(transitions))
        return HMM(start, transitions, Precomputed()).stationary()

    # What each estimator supplies

    @abstractmethod
    def _values_in(self, emissions: Any) -> dict[str, Floats]:
        """The value of each letter's attribute in a fitted family."""

    @abstractmethod
    def _spec(self, kept: str) -> Any:
        """The family to fit from nothing, but for the letters whose values are kept."""

    @abstractmethod
    def _emission_priors(self, n_features: int) -> dict[str, Any]: ...

    @abstractmethod
    def _n_emission_parameters(self) -> int:
        """For all states together."""

    def _steps(self, X: Any) -> NDArray[Any]:
        return as_array(X)

    def _data(self, steps: Any, lengths: Any) -> Any:
        if lengths is None:
            return steps
        sizes: Any = lengths if np.iterable(lengths) else [lengths]
        return Sequences.from_lengths(steps, sizes)

    # Shared parts

    def _check_fit_settings(self) -> None:
        if not isinstance(tol := self.monitor_.tol, numbers.Real):
            raise HMMError(f"tol is {tol!r:.60}. Give a number.")
        if unknown := "".join(letter for letter in self.params if letter not in self._letters):
            known = "".join(self._letters)
            _log.warning("params has %r, which is ignored: the letters are %r.", unknown, known)

    def _kept_letters(self) -> str:
        """The parameters whose values a fit starts from."""
        held = {key: each for key, each in self._letters.items() if self._stored(each) is not None}
        if dropped := [each.attribute for key, each in held.items() if key in self.init_params]:
            _log.warning(
                "fit discards the present %s. To start from there, take letters out of "
                "init_params=%r.",
                ", ".join(dropped),
                self.init_params,
            )
        return "".join(letter for letter in held if letter not in self.init_params)

    def _n_parameters(self) -> int:
        return int(self.n_components**2 - 1 + self._n_emission_parameters())

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _MONITORED and "monitor_" in vars(self):
            setattr(self.monitor_, name, value)
        super().__setattr__(name, value)


def _total(values: Any) -> float:
    return values if type(values) is float else float(values.sum())
