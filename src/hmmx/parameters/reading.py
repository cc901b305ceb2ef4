"""Parameters as users give them (named or positional, decimals or ratios), read and checked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from hmmx import limits
from hmmx.arrays import Floats
from hmmx.data.alphabet import Alphabet
from hmmx.errors import HMMError
from hmmx.frozen import Frozen, unwritable

Index: TypeAlias = tuple[int, ...]

# Named rows for more states than this are held sparse, unless they are mostly filled.
LARGEST_DENSE_FROM_NAMES = 1_000


class Numbers(Frozen):
    """An array of parameters that remembers how it was typed.

    Constructors accept one in place of an array, which is how copies of a model keep their "1/3".

    Attributes:
        values: the floats to compute with; a read-only array, or a SciPy `csr_array`.
        typed: the same before any row was rescaled.
        ratios: the entries that were given as ratios, by index.
        rescaled: the rows that were rescaled to sum to 1. A start vector is row 0.
    """

    typed: Any
    values: Any
    ratios: Mapping[Index, Fraction]
    rescaled: tuple[int, ...]
    _summands: tuple[Numbers, ...]

    def __init__(
        self,
        typed: Any,
        ratios: Mapping[Index, Fraction] | None = None,
        values: Any = None,
        rescaled: tuple[int, ...] = (),
        summands: tuple[Numbers, ...] = (),
    ) -> None:
        typed = _unwritable(typed)
        values = typed if values is None else _unwritable(values)
        # All at once, since an optimiser may build a model for every likelihood.
        vars(self).update(
            typed=typed, values=values, ratios=ratios or {}, rescaled=rescaled, _summands=summands
        )

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, _unwritable(value))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.typed.shape)

    @property
    def typed_entries(self) -> Floats:
        """The typed array, or the stored entries of a sparse one."""
        entries: Floats = self.typed.data if is_sparse(self.typed) else self.typed
        return entries

    def typed_sums(self) -> Floats:
        """For numbers that were rescaled: what every row summed to, with any end probability."""
        first, *ends = (part.typed for part in self._summands)
        sums: Floats = np.atleast_1d(first.sum(axis=-1)) + sum(ends)
        return sums

    def exact(self) -> Any:
        """Nested lists of Fractions: 0.1 is 1/10, "1/6" a sixth, and rescaled rows sum to 1."""
        table = self._fractions.copy()
        for row in self.rescaled:
            whole_vector = self._summands[0].typed.ndim == 1
            table[... if whole_vector else row] /= self.typed_sum(row)
        return table.tolist()

    def typed_sum(self, row: int) -> Fraction:
        """What a rescaled row summed to as typed, with its end probability if it has one."""
        first, *others = (part._fractions for part in self._summands)
        return Fraction(np.atleast_2d(first)[row].sum() + sum(end[row] for end in others))

    def as_typed(self) -> Any:
        """Nested lists of floats and strings such as "1/3", from which the same bits come back."""
        table = _dense(self.typed).astype(object)
        for index, ratio in self.ratios.items():
            table[index] = str(ratio)
        return table.tolist()

    def nonzero_as_typed(self) -> Iterator[tuple[Index, float | str]]:
        """The entries of `as_typed` that are not zero, in row order, without a dense table."""
        where = self.typed.nonzero()
        values = self.typed.data if is_sparse(self.typed) else self.typed[where]
        indices = zip(*(axis.tolist() for axis in where), strict=True)
        for index, value in zip(indices, values.tolist(), strict=True):
            yield index, str(self.ratios[index]) if index in self.ratios else value

    def take(self, rows: Sequence[int]) -> Numbers:
        """The numbers as typed, with the first axis in another order."""
        ratios: dict[Index, Fraction] = {}
        moved = {old: new for new, old in enumerate(rows)}
        for (row, *rest), ratio in self.ratios.items():
            if row in moved:
                ratios[(moved[row], *rest)] = ratio
        return Numbers(self.typed[list(rows)], ratios)

    @cached_property
    def _fractions(self) -> Any:
        # The shortest decimal that gives a float is the one that was typed.
        table = np.frompyfunc(lambda value: Fraction(repr(value)), 1, 1)(_dense(self.typed))
        for index, ratio in self.ratios.items():
            table[index] = ratio
        return table


def _unwritable(value: Any) -> Any:
    if is_sparse(value):
        for part in (value.data, value.indices, value.indptr):
            part.flags.writeable = False
    return unwritable(value)


def is_sparse(value: object) -> bool:
    """Whether this is a SciPy sparse array or matrix, without importing SciPy."""
    return hasattr(value, "tocsr")


class _Labelled(dict[Any, Any]):
    """Entries from a series or frame. Where nothing has names, as features do not, order counts."""


def is_unlabelled(index: Any) -> bool:
    """Whether a pandas index is just 0, 1, 2… pandas makes a range of any evenly spaced keys."""
    return type(index).__name__ == "RangeIndex" and range(
        index.start, index.stop, index.step
    ) == range(len(index))


def with_labels(given: Any) -> Any:
    """A labelled series or frame as the mappings it stands for; anything else as it is."""
    if type(given) is np.ndarray:
        return given
    if hasattr(given, "to_dicts"):  # Polars, whose columns always have names, if only these.
        unnamed = given.columns == [f"column_{n}" for n in range(given.width)]
        return given.rows() if unnamed else list(map(_Labelled, given.to_dicts()))
    if hasattr(given, "to_pylist") and hasattr(given, "column_names"):  # Arrow
        return list(map(_Labelled, given.to_pylist()))
    if _has_labelled_rows(given):
        return list(map(with_labels, given))
    if isinstance(given, dict) and _has_labelled_rows(list(islice(given.values(), 1))):
        return {key: with_labels(row) for key, row in given.items()}
    if not hasattr(given, "iloc"):
        return given
    rows = [with_labels(row) for _, row in given.iterrows()] if given.ndim == 2 else given.tolist()
    if is_unlabelled(given.index):
        return rows
    if not given.index.is_unique:
        raise HMMError(f"the labels {list(given.index)!r:.200} repeat. Names must be distinct.")
    return _Labelled(zip(given.index, rows, strict=True))


def place(name: str, index: Sequence[int], axes: Sequence[Alphabet | None]) -> str:
    """An entry as the user would write it: transitions['Sunny']['Rainy'] or transitions[0][1]."""
    keys = (
        axis.names[i] if axis is not None and i < len(axis) else int(i)
        for i, axis in zip(index, (*axes, *[None] * len(index)), strict=False)
    )
    return name + "".join(f"[{key!r}]" for key in keys)


def read_numbers(
    name: str, given: Any, axes: Sequence[Alphabet | None] = (), allow_sparse: bool = False
) -> Numbers:
    """Finite numbers from an array, or from nested lists and mappings whose keys are in `axes`.

    Names left out of a mapping are zeros. The result never shares memory with `given`.
    """
    if isinstance(given, Numbers):
        return given
    numbers = None
    if type(given) is np.ndarray and given.dtype.kind == "f":
        numbers = Numbers(given.astype(np.float64, order="C"))
    elif is_sparse(given):
        if not allow_sparse:
            _check_cells(name, given.shape)
        numbers = Numbers(_canonical(given) if allow_sparse else given.toarray().astype(float))
    elif not isinstance(given, Mapping) and not _has_labelled_rows(given):
        with suppress(ValueError):  # Ragged rows, which the walk below reports with their place.
            if (array := np.asarray(given)).dtype.kind in "biuf":
                numbers = Numbers(np.array(array, np.float64, order="C"))
    if numbers is None:
        numbers = _Walk(name, axes).read(given, allow_sparse)
    if not numbers.shape:
        raise HMMError(f"{name} must have a value or a row for each state, not just {given!r}.")
    require(name, numbers, np.isfinite, "is not a finite number", axes)
    return numbers


def require(
    name: str, numbers: Numbers, test: Any, complaint: str, axes: Sequence[Alphabet | None] = ()
) -> None:
    """Raise an error naming the first entry that fails an elementwise test."""
    typed, entries = numbers.typed, numbers.typed_entries
    if np.count_nonzero(passed := test(entries)) < entries.size:  # Quicker than `all`.
        first = passed.argmin()
        if is_sparse(typed):
            index = [axis[first] for axis in typed.tocoo().coords]
        else:
            index = list(np.unravel_index(first, typed.shape))
        raise HMMError(f"{place(name, index, axes)} {complaint}: {entries.flat[first]:.12g}.")


class _Walk:
    """Collects the entries of nested lists and mappings, and the shape that they imply."""

    def __init__(self, name: str, axes: Sequence[Alphabet | None]) -> None:
        self.name, self.axes = name, axes
        self.shape: list[int] = []
        self.entries: dict[Index, float] = {}
        self.ratios: dict[Index, Fraction] = {}

    def read(self, given: Any, allow_sparse: bool) -> Numbers:
        self._visit(given, ())
        shape = tuple(self.shape)
        for index in self.entries:
            if len(index) != len(shape):
                raise HMMError(f"{self._place(index)} is one number, where others have a row.")
        if not shape:
            return Numbers(np.zeros(()))
        where: Any = tuple(np.array(list(self.entries), np.intp).reshape(-1, len(shape)).T)
        values = np.fromiter(self.entries.values(), float)
        large = len(shape) == 2 and shape[0] > LARGEST_DENSE_FROM_NAMES
        if allow_sparse and large and 2 * len(values) < shape[0] * shape[1]:
            from scipy.sparse import coo_array

            return Numbers(_canonical(coo_array((values, where), shape=shape)), self.ratios)
        _check_cells(self.name, shape)
        table = np.zeros(shape)
        table[where] = values
        return Numbers(table, self.ratios)

    def _visit(self, given: Any, index: Index) -> None:
        given = given.tolist() if isinstance(given, np.ndarray) else with_labels(given)
        if not isinstance(given, list | tuple | Mapping):
            self.entries[index] = self._number(given, index)
            return
        depth = len(index)
        if depth == limits.MAX_NESTING:
            raise HMMError(f"{self.name} is nested more than {depth} deep.")
        if not isinstance(given, Mapping):
            size, children = len(given), dict(enumerate(given))
        elif depth < len(self.axes) and (axis := self.axes[depth]) is not None:
            here = self._place(index)
            size, children = len(axis), {axis.index(k, here): v for k, v in given.items()}
            if len(children) < len(given):
                raise HMMError(f"{here} names a {axis.noun} twice: {list(given)!r:.200}.")
        elif isinstance(given, _Labelled):
            size, children = len(given), dict(enumerate(given.values()))
        else:
            raise HMMError(f"{self._place(index)} must be a number or a list, not a mapping.")
        if depth == len(self.shape):
            self.shape.append(size)
        if size != self.shape[depth]:
            raise HMMError(
                f"{self._place(index)} has {size} entries, where others have {self.shape[depth]}."
            )
        for position, child in children.items():
            self._visit(child, (*index, position))

    def _number(self, given: Any, index: Index) -> float:
        try:
            if isinstance(given, Fraction) or (isinstance(given, str) and "/" in given):
                given = self.ratios[index] = Fraction("".join(str(given).split()))
            return float(given)
        except (TypeError, ValueError, ArithmeticError):
            raise HMMError(
                f"{self._place(index)} is {given!r:.60}, which is not a number. "
                'Write a decimal such as 0.25, or a ratio such as "1/4".'
            ) from None

    def _place(self, index: Index) -> str:
        return place(self.name, index, self.axes)


def _has_labelled_rows(given: Any) -> bool:
    """Whether this is a list of series, whose labels NumPy would drop."""
    return isinstance(given, list | tuple) and bool(given) and hasattr(given[0], "iloc")


def _canonical(matrix: Any) -> Any:
    """A private csr_array of floats, with sorted indices and no duplicates or stored zeros."""
    from scipy.sparse import csr_array

    try:
        result = csr_array(matrix, dtype=np.float64, copy=True)
        result.check_format(full_check=True)  # SciPy lets indices lie outside the shape.
    except ValueError as error:
        raise HMMError(f"the sparse matrix is malformed: {error}.") from None
    result.sum_duplicates()
    result.eliminate_zeros()
    return result


def _dense(table: Any) -> Floats:
    dense: Floats = table.toarray() if is_sparse(table) else table
    return dense


def _check_cells(name: str, shape: tuple[int, ...]) -> None:
    remedy = "Use fewer states or symbols."
    limits.check_size(name, *shape, limit=limits.MAX_PARAMETER_CELLS, remedy=remedy)
