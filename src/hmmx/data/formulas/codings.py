"""The functions whose values depend on the data first seen: factors, centring and splines.

Each is a set of options. A survey of the data fills in those that the user left out, so options
that are typed and options that come from a model file are checked in the same way.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from hmmx.arrays import Floats
from hmmx.data.formulas.survey import Spread
from hmmx.data.sequences import StepError
from hmmx.errors import suggestion
from hmmx.limits import MAX_TERMS

_Count = Annotated[int, Meta(ge=1, le=MAX_TERMS)]
_Degree = Annotated[int, Meta(ge=1, le=30)]
_Positive = Annotated[float, Meta(gt=0)]
_Numbers = Annotated[list[float], Meta(max_length=MAX_TERMS)]


class Coding(Struct, frozen=True, forbid_unknown_fields=True):
    """Turns one variable into columns. A ValueError says what is wrong with options or data."""

    is_wide: ClassVar[bool] = True

    @property
    def sums_to_one(self) -> bool:
        """Whether the columns add up to the intercept, so that one is redundant beside it."""
        return False

    def lacking(self) -> list[str]:
        """The options that are still to be found from data."""
        return [name for name in self.__struct_fields__ if getattr(self, name) is None]

    def learnt(self, finding: Any) -> dict[str, Any]:
        """Values for those options, as plain data."""
        raise NotImplementedError

    def labels(self) -> Sequence[object]:
        """What tells the columns apart in the names of terms."""
        raise NotImplementedError

    def columns(self, values: NDArray[Any]) -> Sequence[Floats]:
        raise NotImplementedError


class Factor(Coding, frozen=True):
    levels: Annotated[list[str | bool | int | float], Meta(min_length=1)] | None = None

    def __post_init__(self) -> None:
        if len(levels := self.labels()) > MAX_TERMS:
            raise ValueError(f"it has {len(levels):,} levels, and the limit is {MAX_TERMS:,}")
        if len(set(levels)) < len(levels):
            raise ValueError("its levels repeat")

    @property
    def sums_to_one(self) -> bool:
        return True

    def learnt(self, finding: frozenset[str | float]) -> dict[str, Any]:
        if len(finding) < 2:
            raise ValueError(f"its only level in the data is {_plain(*finding)!r}")
        ordered = sorted(finding, key=lambda level: (isinstance(level, str), level))
        return {"levels": list(map(_plain, ordered))}

    def labels(self) -> Sequence[object]:
        return self.levels or ()

    def columns(self, values: NDArray[Any]) -> Sequence[Floats]:
        places = {level: place for place, level in enumerate(self.labels())}
        codes = np.fromiter(map(places.get, values.tolist(), repeat(-1)), np.intp, len(values))
        if (codes < 0).any():
            new = _plain(values[codes.argmin()])
            complaint = f"is {new!r:.60}, a level that the model has not seen."
            raise StepError("", int(codes.argmin()), f"{complaint} {suggestion(new, places)}")
        return [(codes == place).astype(float) for place in places.values()]


def _plain(level: str | float) -> str | float:
    if isinstance(level, str):
        return str(level)
    return int(level) if float(level).is_integer() else float(level)


class Center(Coding, frozen=True):
    is_wide: ClassVar[bool] = False
    center: float | None = None

    def learnt(self, finding: Spread) -> dict[str, Any]:
        return {"center": float(finding.moments.means[0])}

    def columns(self, values: NDArray[Any]) -> Sequence[Floats]:
        return [values - self.center]


class Scale(Center, frozen=True):
    scale: _Positive | None = None

    def learnt(self, finding: Spread) -> dict[str, Any]:
        _require_distinct(finding, 2)
        variance = finding.moments.products[0, 0] / (finding.moments.count - 1)
        return super().learnt(finding) | {"scale": float(np.sqrt(variance))}

    def columns(self, values: NDArray[Any]) -> Sequence[Floats]:
        return [(values - self.center) / self.scale]


class Polynomial(Coding, frozen=True):
    """Orthogonal polynomials by their three-term recurrence, with the options that R keeps."""

    degree: _Degree = 1
    raw: bool = False
    alpha: _Numbers | None = None
    norms2: list[_Positive] | None = None

    def __post_init__(self) -> None:
        for given, size in (self.alpha, self.degree), (self.norms2, self.degree + 1):
            if given is not None and len(given) != size:
                raise ValueError("alpha and norms2 do not suit its degree")

    def lacking(self) -> list[str]:
        return [] if self.raw else super().lacking()

    def learnt(self, finding: Spread) -> dict[str, Any]:
        _require_distinct(finding, self.degree + 1)
        x, weights = finding.values, finding.counts * (finding.moments.count / finding.counts.sum())
        alpha: list[float] = []
        norms2 = [float(weights.sum())]
        before, now = np.zeros(len(x)), np.ones(len(x))
        for degree in range(self.degree):
            alpha.append(float(weights @ (x * now**2)) / norms2[degree])
            before, now = now, (x - alpha[-1]) * now - norms2[degree] / norms2[degree - 1] * before
            norms2.append(float(weights @ now**2))
        return {"alpha": alpha, "norms2": norms2}

    def labels(self) -> Sequence[object]:
        return range(1, self.degree + 1)

    def columns(self, values: NDArray[Any]) -> Sequence[Floats]:
        from formulaic.transforms import poly

        state = {"alpha": self.alpha, "norms2": self.norms2}
        return list(np.asarray(poly(values, self.degree, self.raw, _state=state)).T)


class Spline(Coding, frozen=True):
    """Beyond its bounds a spline carries on as it ended, unless it is cyclic."""

    df: _Count | None = None
    knots: _Numbers | None = None
    lower_bound: float | None = None
    upper_bound: float | None = None

    def __post_init__(self) -> None:
        if self.df is None and self.knots is None:
            raise ValueError("it needs df, its number of columns, or a list of knots")
        if self.df is not None and self.df < self.columns_without_knots:
            raise ValueError(f"df must be at least {self.columns_without_knots}")
        if self.knots is not None and self.df not in (None, len(self.labels())):
            raise ValueError("df does not suit its knots; give only one of them")
        if not (np.diff(self.all_knots) > 0).all():
            raise ValueError(f"its bounds and knots must rise, but are {self.all_knots}; lower df")

    @property
    def columns_without_knots(self) -> int:
        raise NotImplementedError

    @property
    def all_knots(self) -> list[float]:
        knots = [self.lower_bound, *(self.knots or ()), self.upper_bound]
        return [knot for knot in knots if knot is not None]

    def lacking(self) -> list[str]:
        names = "knots", "lower_bound", "upper_bound"
        return [name for name in names if getattr(self, name) is None]

    def learnt(self, finding: Spread) -> dict[str, Any]:
        lower = float(finding.lowest) if self.lower_bound is None else self.lower_bound
        upper = float(finding.highest) if self.upper_bound is None else self.upper_bound
        _require_distinct(finding, self.df or 2)
        if not (inside := (lower <= finding.values) & (finding.values <= upper)).any():
            raise ValueError("no value lies between its bounds")
        knots = self.knots
        if knots is None:
            shares = np.linspace(0, 1, (self.df or 0) - self.columns_without_knots + 2)[1:-1]
            knots = self.quantiles(finding.values[inside], finding.counts[inside], shares).tolist()
        return {"knots": knots, "lower_bound": lower, "upper_bound": upper}

    def quantiles(self, values: Floats, counts: NDArray[Any], shares: Floats) -> Floats:
        """Where the knots go: among the distinct values, as in mgcv."""
        return np.quantile(values, shares)

    def labels(self) -> Sequence[object]:
        return range(1, len(self.knots or ()) + self.columns_without_knots + 1)


class BSpline(Spline, frozen=True):
    degree: _Degree = 3
    include_intercept: bool = False

    @property
    def columns_without_knots(self) -> int:
        return self.degree + self.include_intercept

    @property
    def sums_to_one(self) -> bool:
        return self.include_intercept

    def quantiles(self, values: Floats, counts: NDArray[Any], shares: Floats) -> Floats:
        """Among all the values, as in R; but knots that would coincide are spread out."""
        ends = np.cumsum(counts)
        ranks = np.column_stack([ends - counts, ends - 1]).ravel()
        knots: Floats = np.interp(shares * (ends[-1] - 1), ranks, np.repeat(values, 2))
        are_apart = (np.diff(knots, prepend=values[0], append=values[-1]) > 0).all()
        return knots if are_apart else super().quantiles(values, counts, shares)

    def columns(self, values: NDArray[Any]) -> Sequence[Floats]:
        from formulaic.transforms import basis_spline

        knots = self.all_knots
        basis = basis_spline(
            values,
            knots=knots[1:-1],
            degree=self.degree,
            include_intercept=self.include_intercept,
            lower_bound=knots[0],
            upper_bound=knots[-1],
            extrapolation="extend",
            _state={},
        )
        return list(basis.values())


class NaturalSpline(Spline, frozen=True):
    """With `constraints="center"`, the columns are recombined so that each averages 0."""

    is_cyclic: ClassVar[bool] = False
    constraints: Literal["center"] | _Numbers | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.constraints, list) and len(self.constraints) != len(self.labels()) + 1:
            raise ValueError("its constraints do not suit its knots")

    @property
    def columns_without_knots(self) -> int:
        return 2 - self.is_cyclic - (self.constraints is not None)

    @property
    def sums_to_one(self) -> bool:
        return self.constraints is None

    def lacking(self) -> list[str]:
        return super().lacking() + ["constraints"] * (self.constraints == "center")

    def learnt(self, finding: Spread) -> dict[str, Any]:
        found = super().learnt(finding)
        if self.constraints == "center":
            basis = type(self)(**found).columns(finding.values)
            found["constraints"] = np.average(basis, axis=1, weights=finding.counts).tolist()
        return found

    def columns(self, values: NDArray[Any]) -> Sequence[Floats]:
        from formulaic.transforms import cyclic_cubic_spline, natural_cubic_spline

        knots = self.all_knots
        state = {
            "knots": knots,
            "lower_bound": knots[0],
            "upper_bound": knots[-1],
            "constraints": None if self.constraints is None else np.array([self.constraints]),
        }
        spline = cyclic_cubic_spline if self.is_cyclic else natural_cubic_spline
        return list(spline(values, _state=state).values())


class CyclicSpline(NaturalSpline, frozen=True):
    is_cyclic: ClassVar[bool] = True


def _require_distinct(finding: Spread, least: int) -> None:
    if (count := len(finding.values)) < least:
        raise ValueError(f"it needs {least} distinct values, and the data has {count}")


CODINGS: dict[str, type[Coding]] = {
    "C": Factor,
    "center": Center,
    "scale": Scale,
    "poly": Polynomial,
    "bs": BSpline,
    "cr": NaturalSpline,
    "cc": CyclicSpline,
}
