"""An estimator's assignable arrays, and the native model that is kept in step with them."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hmmx.arrays import Floats
from hmmx.compat.hmmlearn import scope
from hmmx.compat.hmmlearn.arguments import choice, floats, shaped
from hmmx.emissions import Emissions
from hmmx.inference.problem import whole_number
from hmmx.model import HMM


class Parameter(NamedTuple):
    """What hmmlearn and hmmx each call a parameter."""

    attribute: str
    native: str


CHAIN = {"s": Parameter("startprob_", "start"), "t": Parameter("transmat_", "transitions")}


class Attributes(BaseEstimator, ABC):  # type: ignore[misc]
    """The half of `BaseHMM` that holds the parameters, and refuses hmmlearn's hooks."""

    _settings: ClassVar[tuple[str, ...]] = ("n_components",)  # They too shape the native model.
    _built: tuple[object, HMM] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        scope.refuse_hooks(cls, dir(cls))
        super().__init_subclass__(**options)

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        if inspect.isabstract(cls):
            raise scope.UnsupportedError(
                f"{cls.__name__} has no emissions: use one of the five classes in hmm. "
                + scope.ALTERNATIVES
            )
        return object.__new__(cls)

    def to_native(self) -> HMM:
        """The `hmmx.HMM` with the present parameters. It is rebuilt only if they have changed."""
        built = self._built
        if built is not None and built[0] == self._fingerprint():
            return built[1]
        self._check_settings()
        self._require(*self._letters.values())
        arrays = self._read(self._letters)
        start, transitions = arrays.pop("start"), arrays.pop("transitions")
        model = HMM(start, transitions, self._emissions(arrays))
        self.n_features = self._n_features_in(model.emissions)
        self._built = self._fingerprint(), model
        return model

    @property
    @abstractmethod
    def _letters(self) -> Mapping[str, Parameter]:
        """The parameters, by their letters in `params`."""

    @abstractmethod
    def _read_emission(self, letter: str, n_features: int | None) -> dict[str, Floats]:
        """One letter's part of `_read`. `n_features` is the width of the data, if there is any."""

    @abstractmethod
    def _emissions(self, arrays: Mapping[str, Floats]) -> Emissions:
        """The family with the arrays from `_read`."""

    def _n_features_in(self, emissions: Any) -> int:
        return int(emissions.n_features)

    def _check_settings(self) -> None:
        scope.refuse_hooks(type(self), dir(type(self)))  # The class may have been patched.
        whole_number("n_components", self.n_components, 1)
        choice("implementation", self.implementation, ("log", "scaling"))

    def _read(self, letters: Iterable[str], n_features: int | None = None) -> dict[str, Floats]:
        """Some attributes, checked, by the names and in the shapes that `hmmx.fit` uses."""
        size, arrays = self.n_components, {}
        for letter in letters:
            if letter == "s":
                arrays["start"] = shaped("startprob_", self.startprob_, {"n_components": size})
            elif letter == "t":
                axes = {"rows": size, "columns": size}
                arrays["transitions"] = shaped("transmat_", self.transmat_, axes)
            else:
                arrays |= self._read_emission(letter, n_features)
        return arrays

    def _stored(self, parameter: Parameter) -> Any:
        """What was last assigned to the attribute, or None."""
        return vars(self).get(parameter.attribute)

    def _require(self, *parameters: Parameter) -> None:
        if absent := [each.attribute for each in parameters if self._stored(each) is None]:
            raise NotFittedError(
                f"this {type(self).__name__} has no {', '.join(absent)} yet. "
                "Call fit, or assign values."
            )

    def _fingerprint(self) -> list[object]:
        """Values, not identities, so that an edit in place is noticed."""
        marks: list[object] = [getattr(self, name) for name in self._settings]
        for each in self._letters.values():
            array = floats(each.attribute, self._stored(each))
            marks += array.shape, array.tobytes()
        return marks

    def __setattr__(self, name: str, value: Any) -> None:
        scope.refuse_hooks(type(self), [name])
        super().__setattr__(name, value)

    if not TYPE_CHECKING:  # Type checkers would accept any misspelt name.

        def __getattr__(self, name: str) -> Any:
            hint = f" hmmlearn's hooks are not provided. {scope.ALTERNATIVES}"
            message = f"this {type(self).__name__} has no attribute {name!r}."
            raise AttributeError(message + hint * (name in scope.HOOKS), name=name, obj=self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in super().__getstate__().items() if name != "_built"}

    def __sklearn_is_fitted__(self) -> bool:
        return all(self._stored(each) is not None for each in self._letters.values())
