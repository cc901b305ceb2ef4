"""One Baum-Welch update: expected counts from γ and ξ, and new parameters from those counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hmmx.emissions import Bernoulli, Categorical, Emissions, Gaussian, Poisson, Precomputed
from hmmx.errors import HMMError
from hmmx.model import HMM
from hmmx.transitions.start import StationaryStart
from hmmx.worked.exercise import Exercise, printable
from hmmx.worked.expressions import (
    Equation,
    Expression,
    Formula,
    Quantity,
    define,
    evaluate,
    product,
    quotient,
    squared_gap,
    total,
)
from hmmx.worked.smoothing import Smoothing
from hmmx.worked.tables import Row, WorkedTable

_USE_FIT = "For the numbers alone, use hmmx.fit(x, model, max_iter=1)."
_MOST_SYMBOLS_LISTED = 30  # Of a larger alphabet, only the symbols that occur are worked out.
# Exact fractions grow many times longer with each update, so a model keeps only those below this.
_LARGEST_DENOMINATOR_KEPT = 10**15
_MEANS = {Gaussian: ("means", "μ′"), Poisson: ("rates", "λ′"), Bernoulli: ("probabilities", "p′")}


class Estimation(NamedTuple):
    """The working for one part of the model: sums of posteriors, and then its new parameters."""

    counts: list[WorkedTable]
    parameters: list[WorkedTable]


class WorkedUpdate(NamedTuple):
    """`is_rounded` says whether `model` holds floats in place of fractions that are too long."""

    start: WorkedTable
    transitions: Estimation
    emissions: Estimation
    model: HMM
    is_rounded: bool

    def tables(self) -> list[WorkedTable]:
        parts = (self.transitions, self.emissions)
        return [self.start, *(table for part in parts for group in part for table in group)]


class _Observed(NamedTuple):
    """A step that is not missing: its symbol's code or its number, and its row of γ."""

    value: Any
    symbol: str
    gamma: Row


Smoothed: TypeAlias = Sequence[tuple[Exercise, Smoothing]]


def check_model(model: HMM) -> None:
    """Refuse a model whose update is not a ratio of sums that could be worked by hand."""
    family = model.emissions
    if model.varies:
        raise HMMError(
            "probabilities that depend on covariates cannot be updated by counting. The method "
            f"'smooth' shows γ and ξ. {_USE_FIT}"
        )
    if isinstance(model.start_part, StationaryStart):
        raise HMMError(
            "a stationary start follows the transitions, so its update cannot be worked by "
            "counting. To let the start go free, explain model.replace(start=model.start)."
        )
    if type(family) in (Categorical, Precomputed) and not family.lookback:
        return
    if type(family) not in _MEANS or family.n_features > 1:
        name = type(family).__name__ + (" of several features" if type(family) in _MEANS else "")
        if family.has_formula or family.lookback:
            name = "emissions that read covariates or earlier steps"
        raise HMMError(
            "a Baum-Welch update is shown for Categorical emissions, and for Gaussian, Poisson or "
            f"Bernoulli ones of one feature, but not for {name}. The method 'smooth' shows γ and ξ "
            f"for any family. {_USE_FIT}"
        )


def update(model: HMM, sequences: Smoothed) -> WorkedUpdate:
    """The update from the posteriors of one or more sequences, none empty or impossible."""
    start, transitions = _start(sequences), _transitions(sequences)
    family, states = model.emissions, sequences[0][0].states
    observed = [] if isinstance(family, Precomputed) else list(_observed(family, sequences))
    chain = {table.name: _array(table) for table in (start, *transitions.parameters)}
    chain |= {name: chain[name].ravel() for name in chain.keys() - {"transitions"}}
    if isinstance(family, Categorical):
        emissions, chain["emissions"] = _symbols(family, states, observed)
    else:
        emissions = _moments(family, states, observed) if observed else Estimation([], [])

    longest = max(each.denominator for array in chain.values() for each in array.flat)
    is_rounded = longest > _LARGEST_DENOMINATOR_KEPT
    changes = {name: (a.astype(float) if is_rounded else a).tolist() for name, a in chain.items()}
    if isinstance(family, Categorical):
        changes["emissions"] = family.replace(probabilities=changes["emissions"])
    elif emissions.parameters:
        changes["emissions"], is_rounded = _with_moments(family, emissions.parameters), True
    return WorkedUpdate(start, transitions, emissions, model.replace(**changes), is_rounded)


def _start(sequences: Smoothed) -> WorkedTable:
    """π′(i) is γ₁(i), averaged over the sequences."""
    states, count = sequences[0][0].states, Quantity(("n",), Fraction(len(sequences)))
    row = []
    for i, state in enumerate(states):
        starts = total(smoothing.gamma.rows[1][i].result for _, smoothing in sequences)
        row.append(
            define(("π′(", state, ")"), quotient(starts, count) if sequences[1:] else starts)
        )
    return WorkedTable("start", "the new start", "π′({})", states, {1: row}, row_names=[""])


def _transitions(sequences: Smoothed) -> Estimation:
    """a′(i→j) is the expected moves from i to j, as a share of all the departures from i."""
    first = sequences[0][0]
    states, size, old = first.states, len(first.states), first.transitions_into(2)
    xis = [row for _, smoothing in sequences for row in smoothing.xi.rows.values()]
    lasts = [smoothing.gamma.rows[exercise.length] for exercise, smoothing in sequences]
    moves, stops, departures, new, ends = [], [], [], [], []
    for i, state in enumerate(states):
        counts = [
            define(("N(", state, "→", to, ")"), total(row[i * size + j].result for row in xis))
            for j, to in enumerate(states)
        ]
        stop = [define(("N(", state, "→end)"), total(row[i].result for row in lasts))]
        stop = stop if first.end else []
        leaving = define(("N(", state, "→any)"), total(each.result for each in counts + stop))
        moves.append(counts)
        stops.append(stop)
        departures.append([leaving])
        new.append(
            [
                _share(("a′(", state, "→", to, ")"), counts[j].result, leaving.result, old[i][j])
                for j, to in enumerate(states)
            ]
        )
        symbol = ("end′(", state, ")")
        ends.append([_share(symbol, each.result, leaving.result, first.end[i]) for each in stop])

    tables = Estimation(
        [
            _by_state("transition_counts", "the expected moves", "N(i→{})", states, moves, states),
            _by_state("stops", "the expected stops", "N(i→end)", states, stops),
            _by_state("departures", "the expected departures", "N(i→any)", states, departures),
        ],
        [
            _by_state("transitions", "the new transitions", "a′(i→{})", states, new, states),
            _by_state("end", "the new end probabilities", "end′(i)", states, ends),
        ],
    )
    return Estimation(*([table for table in group if table.rows[1]] for group in tables))


def _symbols(
    family: Categorical, states: Sequence[str], observed: Sequence[_Observed]
) -> tuple[Estimation, Any]:
    """b′(o|i) is the share of i's visits at which o is seen. Also gives the whole K×M table."""
    whole = np.array(family.numbers["probabilities"].exact())
    codes = list(range(len(family.symbols)))
    if len(codes) > _MOST_SYMBOLS_LISTED:
        codes = sorted({step.value for step in observed})
    names = [printable(family.symbols[code]) for code in codes]
    visits, counts, new = _visits(states, observed), [], []
    for i, state in enumerate(states):
        row, shares = [], []
        for code, name in zip(codes, names, strict=True):
            seen = total(step.gamma[i].result for step in observed if step.value == code)
            row.append(define(("N(", name, "|", state, ")"), seen))
            old = Quantity(("b(", name, "|", state, ")"), whole[i, code])
            symbol = ("b′(", name, "|", state, ")")
            shares.append(_share(symbol, row[-1].result, visits.rows[i + 1][0].result, old))
        counts.append(row)
        new.append(shares)
        if visits.rows[i + 1][0].value:
            whole[i] = Fraction(0)
            whole[i, codes] = [each.value for each in shares]
    expected = _by_state(
        "emission_counts", "the expected emissions", "N({}|i)", states, counts, names
    )
    shared = _by_state("emissions", "the new emissions", "b′({}|i)", states, new, names)
    return Estimation([expected, visits], [shared]) if codes else Estimation([], []), whole


def _moments(family: Emissions, states: Sequence[str], observed: Sequence[_Observed]) -> Estimation:
    """The mean, and a Gaussian's variance, of the observations weighted by γ."""
    name, letter = _MEANS[type(family)]
    visits = _visits(states, observed)
    weights = [row[0].result for row in visits.rows.values()]
    numbers = [Quantity((step.symbol,), _as_typed(step.value)) for step in observed]

    def weighted(i: int, terms: Sequence[Expression]) -> list[Expression]:
        pairs = zip(observed, terms, strict=True)
        return [product(step.gamma[i].result, term) for step, term in pairs]

    def estimate(letter: str, i: int, terms: Expression, weight: Expression, old: Any) -> Row:
        before = Quantity((f"{letter.replace('′', '')}(", states[i], ")"), _as_typed(old.flat[i]))
        return [_share((f"{letter}(", states[i], ")"), terms, weight, before)]

    means = [
        estimate(letter, i, total(weighted(i, numbers)), weight, getattr(family, name))
        for i, weight in enumerate(weights)
    ]
    tables = [_by_state(name, f"the new {name}", f"{letter}(i)", states, means)]
    if isinstance(family, Gaussian):
        squares = [
            weighted(i, [squared_gap(number, mean.result) for number in numbers])
            for i, (mean,) in enumerate(means)
        ]
        variances = []
        for i in range(len(states)):
            pooled = range(len(states)) if family.tied else [i]
            terms = total(term for k in pooled for term in squares[k])
            weight = total(weights[k] for k in pooled)
            variances.append(estimate("v′", i, terms, weight, family.spreads))
        tables.append(_by_state("variances", "the new variances", "v′(i)", states, variances))
    return Estimation([visits], tables)


def _with_moments(family: Emissions, tables: Sequence[WorkedTable]) -> Emissions:
    changes = {}
    for table in tables:
        values, name = _array(table).astype(float), table.name
        if isinstance(family, Gaussian) and name == "variances":
            name = family.spread_name
            if not values.all():
                raise HMMError(
                    f"this update gives {table.row_names[values.argmin()]} a variance of 0, since "
                    "all its weight lies on one value. Give more varied observations, or use "
                    "hmmx.fit, which keeps each variance above a lower limit."
                )
        changes[name] = values.reshape(getattr(family, name).shape)
    return family.replace(**changes)


def _observed(family: Emissions, sequences: Smoothed) -> Iterator[_Observed]:
    for exercise, smoothing in sequences:
        for t, value in enumerate(exercise.encoded.ravel().tolist(), 1):
            if not exercise.is_missing(t):
                yield _Observed(value, exercise.letter("o", t), smoothing.gamma.rows[t])


def _visits(states: Sequence[str], observed: Sequence[_Observed]) -> WorkedTable:
    rows = [
        [define(("N(", state, ")"), total(step.gamma[i].result for step in observed))]
        for i, state in enumerate(states)
    ]
    return _by_state("visits", "the expected visits", "N(i)", states, rows)


def _share(symbol: Formula, part: Expression, whole: Expression, old: Quantity) -> Equation:
    if evaluate(whole):
        return define(symbol, quotient(part, whole))
    return replace(define(symbol, old), note="Nothing was counted for this state, so it is kept.")


def _by_state(
    name: str,
    title: str,
    pattern: str,
    states: Sequence[str],
    rows: Sequence[Row],
    columns: Sequence[str] = (),
) -> WorkedTable:
    """A table with a row for each state. Without `columns`, it has one, headed by `pattern`."""
    numbered = dict(enumerate(rows, 1))
    return WorkedTable(name, title, pattern, columns or [pattern], numbered, row_names=states)


def _array(table: WorkedTable) -> Any:
    return np.array(table.values(), object)


def _as_typed(number: float) -> Fraction:
    """The shortest decimal that gives a float is the one that was typed."""
    return Fraction(repr(float(number)))
