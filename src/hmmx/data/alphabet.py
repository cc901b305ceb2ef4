"""Names of symbols or states, and their translation to and from the codes 0 to M − 1."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hmmx import limits
from hmmx.arrays import Integers
from hmmx.data.frames import as_array, factorised
from hmmx.data.sequences import Indices, StepError, is_one_word, split_text
from hmmx.errors import HMMError, suggestion
from hmmx.frozen import Frozen

Name: TypeAlias = str | int

_UNSIGNED = {np.dtype(f"{kind}{size}"): np.dtype(f"u{size}") for kind in "iu" for size in "1248"}
_SHORT = 256
_NOT_A_CODE = 255


def as_name(value: object) -> Name:
    """Strings and whole numbers are names as they stand; anything else is named by its text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, str):
        return str.__str__(value)  # The value of a string enumeration, not its label.
    return value if type(value) in (int, bool) else str(value)  # type: ignore[return-value]


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"  # pandas.NA, without importing it


class Alphabet(Frozen):
    """Distinct names in order. Names match by their text, so the integer 1 is the name "1".

    The code M, one past the last name, stands for a missing step.
    """

    def __init__(self, names: Iterable[object], noun: str = "symbol") -> None:
        if isinstance(names, str):  # In "abc ", the space is a name too: it separates nothing.
            names = (
                list(names) if is_one_word(names.strip()) else split_text(names, lambda _: False)
            )
        if isinstance(names, Set) or not isinstance(names, Iterable):
            raise HMMError(f"{noun}s must be a list of names in order, not {names!r:.60}.")
        given = list(names)
        _check_count(len(given), noun)
        if any(map(is_missing, given)):
            raise HMMError(f"None and NaN mean a missing step, so they cannot name a {noun}.")
        self.noun = noun
        self.names: tuple[Name, ...] = tuple(map(as_name, given))
        self._codes = {str(name): code for code, name in enumerate(self.names)}
        if len(self._codes) < len(self.names):
            [(name, count)] = Counter(map(str, self.names)).most_common(1)
            raise HMMError(f"the {noun} {name!r} is listed {count} times. Names must be distinct.")

    @staticmethod
    @lru_cache(maxsize=16)
    def numbered(size: int, noun: str = "symbol") -> Alphabet:
        """The names 0, 1, 2… that apply when none are declared."""
        _check_count(size, noun)
        return Alphabet(range(size), noun)

    @cached_property
    def is_numbered(self) -> bool:
        """Whether each name is its own code."""
        return all(text == str(code) for text, code in self._codes.items())

    def __len__(self) -> int:
        return len(self.names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Alphabet) and list(self._codes) == list(other._codes)

    def __hash__(self) -> int:
        return hash(tuple(self._codes))

    def is_value(self, text: str) -> bool:
        """Whether this text is one step: a name or, where names are words, an unknown word."""
        if text in self._codes:
            return True
        is_word = self._is_of_words and len(text) > 1 and is_one_word(text)
        return is_word and not self._codes.keys() >= set(text)

    def find(self, name: object) -> int | None:
        """The code of a name, or None."""
        name = as_name(name)
        code = self._codes.get(str(name))
        return self._lookup.get(name) if code is None and name in (0, 1) else code  # True is 1.

    def index(self, name: object, place: str) -> int:
        """The code of a name that was found in `place`, or an error with the nearest name."""
        if (code := self.find(name)) is None:
            hint = suggestion(name, self.names)
            raise HMMError(f"unknown {self.noun} {as_name(name)!r} in {place}. {hint}")
        return code

    def decode(self, codes: Integers) -> NDArray[Any]:
        """The name of each code."""
        return self._name_array[codes]

    def encode(self, values: Any, unknown_is_missing: bool = False) -> Integers:
        """The code of each step of one sequence. Arrays that already hold codes are not copied."""
        if isinstance(values, np.ndarray):
            return self._from_array(as_array(values), unknown_is_missing)
        if isinstance(values, Indices):
            return self._from_indices(values)
        if isinstance(values, str):
            return self._from_text(values, unknown_is_missing)
        if isinstance(values, list | tuple):
            return self._from_names(values, unknown_is_missing)
        if (factors := factorised(values)) is None:
            return self._from_array(as_array(values), unknown_is_missing)
        distinct, positions = factors
        try:
            return self._from_names(distinct, unknown_is_missing)[positions]
        except StepError as error:
            raise self._unknown(
                distinct[error.index], (positions == error.index).argmax()
            ) from None

    @cached_property
    def _is_of_words(self) -> bool:
        return 2 * sum(len(text) > 1 for text in self._codes) > len(self)

    @cached_property
    def _name_array(self) -> NDArray[Any]:
        small = all(type(name) is int and abs(name) < 2**63 for name in self.names)
        return np.array(self.names, np.int64 if small else object)

    @cached_property
    def _code_type(self) -> type[np.uint8 | np.int64]:
        # Few types, since each is compiled for; bytes, since genomes are long.
        return np.uint8 if len(self) < _NOT_A_CODE else np.int64

    @cached_property
    def _lookup(self) -> dict[object, int]:
        """Codes by the values most often met, so that no Python runs for a step."""
        lookup: dict[object, int] = {None: len(self)}
        for text, code in self._codes.items():
            lookup[text] = lookup[self.names[code]] = code
        for text, code in self._codes.items():
            if text.isascii() and text.isdigit() and len(text) < 19 and text == str(int(text)):
                lookup[int(text)] = code
        return lookup

    @cached_property
    def _ascii_table(self) -> bytes:
        return bytes(self._codes.get(chr(byte), _NOT_A_CODE) for byte in range(256))

    def _from_text(self, text: str, unknown_is_missing: bool) -> Integers:
        steps = split_text(text, self.is_value)
        if isinstance(steps, str) and len(self) < _NOT_A_CODE and steps.isascii():
            codes = bytearray(steps, "ascii").translate(self._ascii_table)
            if unknown_is_missing:
                codes = codes.replace(bytes([_NOT_A_CODE]), bytes([len(self)]))
            if _NOT_A_CODE not in codes:
                return np.frombuffer(codes, np.uint8)
        return self._from_names(steps, unknown_is_missing)

    def _from_array(self, array: NDArray[Any], unknown_is_missing: bool) -> Integers:
        array = self._one_column(array)
        if self.is_numbered and _all_below(array, len(self.names)):
            return np.ascontiguousarray(array)
        if len(array) >= _SHORT and (keys := _small_keys(array)) is not None:
            names = map(chr if array.dtype.kind == "U" else int, range(int(keys.max()) + 1))
            unknown = len(self) + (not unknown_is_missing)
            table = [*(self._lookup.get(name, unknown) for name in names), len(self)]
            codes: NDArray[Any] = np.array(table, self._code_type)[keys]
            if codes.max() <= len(self):
                return codes
        return self._from_names(array.tolist(), unknown_is_missing)

    def _from_names(self, values: Sequence[Any], unknown_is_missing: bool) -> Integers:
        with suppress(KeyError, TypeError):
            return np.fromiter(map(self._lookup.__getitem__, values), self._code_type, len(values))
        try:
            distinct = dict.fromkeys(values)
        except TypeError:
            if (rows := as_array(values)).ndim > 1:
                return self._from_array(rows, unknown_is_missing)
            raise self._not_flat() from None
        lookup = {}
        for value in distinct:
            code = len(self) if is_missing(value) else self.find(value)
            if code is None and isinstance(value, tuple):
                raise self._not_flat()
            if code is None and not unknown_is_missing:
                raise self._unknown(value, values.index(value))
            lookup[value] = len(self) if code is None else code
        return np.fromiter(map(lookup.__getitem__, values), self._code_type, len(values))

    def _from_indices(self, indices: Indices) -> Integers:
        size, codes = len(self), self._one_column(indices.codes)
        if _all_below(codes, size + (indices.missing == size)):
            return np.ascontiguousarray(codes)
        if indices.missing is not None:
            codes = np.where(codes == indices.missing, np.nan, codes)
        return Alphabet.numbered(size, self.noun).encode(codes)

    def _one_column(self, array: NDArray[Any]) -> NDArray[Any]:
        if columns := array.dtype.names:
            if len(columns) > 1:
                remedy = self._for_several_columns(columns)
                raise HMMError(f"{self.noun}s come in one column. Choose one of {columns}.{remedy}")
            array = array[columns[0]]
        if array.ndim == 1:
            return array
        if array.ndim == 2 and array.shape[0] > array.shape[1] > 1 and self.noun == "symbol":
            shape = f"{array.shape[0]:,} rows and {array.shape[1]:,} columns"
            raise HMMError(
                f"symbols come in one column, but this has {shape}.{self._for_several_columns()} "
                "If instead each row is a sequence, wrap the rows in hmmx.Sequences."
            )
        if array.shape[1:] != (1,):
            raise self._not_flat()
        return array[:, 0]

    def _not_flat(self) -> HMMError:
        return HMMError(
            f"a sequence has one {self.noun} at each step, but this has lists or rows. "
            f"Wrap several sequences in hmmx.Sequences.{self._for_several_columns()}"
        )

    def _for_several_columns(self, names: Sequence[str] = ("a", "b")) -> str:
        if self.noun != "symbol":
            return ""
        families = ", ".join(f"{name!r}: hmmx.Categorical" for name in names[:3])
        return (
            " To model several columns of symbols, name them and give a dict of families: "
            f"{{{families}{', ...' * (len(names) > 3)}}} in a fit, or hmmx.Columns in a model."
        )

    def _unknown(self, value: object, index: Any) -> StepError:
        name = as_name(value)
        if self.is_numbered:
            complaint = f"is outside the alphabet: {self.noun}s run from 0 to {len(self) - 1}."
            shown = value if isinstance(value, float) and isinstance(name, str) else name
            return StepError(f"{self.noun} {shown!r:.60}", index, complaint)
        hint = suggestion(name, self.names)
        if isinstance(name, int):
            hint += " To give positions instead of names, wrap them in hmmx.Indices."
        elif len(steps := split_text(name, self.is_value)) > 1 and set(steps) <= set(self._codes):
            hint += " If it is a whole sequence, wrap the list of them in hmmx.Sequences."
        return StepError(f"unknown {self.noun} {name!r:.60}", index, f". {hint}")


def _check_count(count: int, noun: str) -> None:
    limit = limits.MAX_STATES if noun == "state" else limits.MAX_SYMBOLS
    if not 1 <= count <= limit:
        raise HMMError(f"there must be between 1 and {limit:,} {noun}s, not {count:,}.")


def _all_below(codes: NDArray[Any], size: int) -> bool:
    """Whether these are integers in 0..size − 1, in one pass: unsigned, a negative is huge."""
    unsigned = _UNSIGNED.get(codes.dtype)
    if unsigned is None or not len(codes):
        return False
    if codes.itemsize < 4 and codes.dtype.kind == "i":
        size = min(size, 1 << (8 * codes.itemsize - 1))
    view = codes.view(unsigned)
    # argmax starts faster than max, but copies a read-only array.
    largest: int = view.item(view.argmax()) if len(view) < _SHORT else int(view.max())
    return largest < size


def _small_keys(array: NDArray[Any]) -> Integers | None:
    """Characters or whole numbers as indices into a table no longer than they are; −1 for NaN."""
    if array.dtype == "U1":
        array = array.view(np.uint32)
    if array.dtype.kind not in "iuf":
        return None
    if not 0 <= np.fmin.reduce(array) <= float(np.fmax.reduce(array)) < len(array):
        return None
    if array.dtype.kind != "f":
        return array
    keys: Integers = np.fmax(array, -1).astype(np.int64)
    return None if (keys < array).any() else keys
