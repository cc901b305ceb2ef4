"""The likelihood-ratio test of one fit against a larger one."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmmx.arrays import Floats
from hmmx.emissions import Categorical, Columns
from hmmx.errors import HMMError, suggestion
from hmmx.learning.data.shard import Shard
from hmmx.learning.results import Fit
from hmmx.learning.uncertainty.refits import Refitter, batch_size, replicate
from hmmx.learning.uncertainty.setting import Setting
from hmmx.learning.uncertainty.simulation import Simulator
from hmmx.parameters.constraints import Real
from hmmx.parameters.part import Part
from hmmx.transitions import Logit, Matrix

_METHODS = ("auto", "chi-squared", "bootstrap")
_SLACK = 1e-3  # Two fits that reach the same maximum may stop this far apart.
_ENOUGH_SEQUENCES = 20  # For the start to be estimated as other parameters are.


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """A likelihood-ratio test. A small `p_value` is evidence for the larger model.

    Attributes:
        statistic: twice the gain in log-likelihood.
        degrees_of_freedom: how many more free parameters the larger fit has.
        null_statistics: for the bootstrap, the statistic on each simulated data set.
    """

    statistic: float
    degrees_of_freedom: int
    p_value: float
    method: Literal["chi-squared", "bootstrap"]
    null_statistics: Floats | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        more = f"{self.degrees_of_freedom} more parameter{'s' * (self.degrees_of_freedom != 1)}"
        p_value = "p < 0.0001" if self.p_value < 1e-4 else f"p = {self.p_value:.4f}"
        notes = (textwrap.fill(note, 96, subsequent_indent="  ") for note in self.notes)
        heading = f"Likelihood-ratio statistic {self.statistic:.3f} for {more}: {p_value}"
        return "\n".join([f"{heading}, by {self.method}", *notes])


def compare(
    smaller: Fit,
    larger: Fit,
    *,
    method: Literal["auto", "chi-squared", "bootstrap"] = "auto",
    n: int = 199,
    rng: Any = 0,
    progress: bool = True,
) -> Comparison:
    """Test whether the data needs the larger of two models, of which the smaller is a special case.

    Args:
        method: by default χ² where its theory holds, and the bootstrap elsewhere.
        n: how many data sets the bootstrap simulates from the smaller fit.
        progress: whether to show a bar while it does so, in a terminal or a notebook.
    """
    if method not in _METHODS:
        raise HMMError(f"method={method!r:.60} is unknown. {suggestion(method, _METHODS)}")
    null, full = _settings(smaller, larger)
    statistic = max(2 * (larger.log_likelihood - smaller.log_likelihood), 0)
    extra, obstacle = larger.n_parameters - smaller.n_parameters, _obstacle(null, full)
    notes = [
        f"The {name} fit {fault}, so the test cannot be relied on."
        for name, each in (("smaller", smaller), ("larger", larger))
        for fault, has_it in (
            ("has not converged", not each.converged),
            ("is on a floor", each.floored),
        )
        if has_it
    ]
    if obstacle:
        notes.insert(0, f"The χ² distribution does not apply, because {obstacle}.")
    if method == "chi-squared" or (method == "auto" and not obstacle):
        from scipy.special import chdtrc

        p_value = float(chdtrc(extra, statistic))
        return Comparison(statistic, extra, p_value, "chi-squared", None, tuple(notes))

    simulated = _null_statistics(null, full, n, rng, progress, is_regular=not obstacle)
    n_reached = int((simulated >= statistic - _SLACK).sum())
    notes.append(f"{n_reached:,} of {n:,} data sets simulated from the smaller fit gained as much.")
    if not n_reached:
        notes[-1] += " No lower p can come from so few: raise n to look for one."
    p_value = (1 + n_reached) / (1 + len(simulated))
    return Comparison(statistic, extra, p_value, "bootstrap", simulated, tuple(notes))


def _settings(smaller: Fit, larger: Fit) -> tuple[Setting, Setting]:
    """Those of the two fits, once it is clear that they can be compared."""
    for name, each in ("smaller", smaller), ("larger", larger):
        if not isinstance(each, Fit):
            raise HMMError(f"compare takes two results of hmmx.fit, but {name} is {each!r:.60}.")
        if each._setting.has_priors:
            raise HMMError(
                f"the {name} fit has priors, so it is no maximum of the likelihood, and a "
                "likelihood-ratio test does not apply. Fit it without prior."
            )
    if smaller.n_parameters >= larger.n_parameters:
        raise HMMError(
            f"the first fit has {smaller.n_parameters} free parameters, and the second "
            f"{larger.n_parameters}. Give the smaller first; or, if neither is a special case of "
            "the other, compare their aic or bic."
        )
    if not math.isclose(smaller.n_observations, larger.n_observations, rel_tol=1e-12):
        raise HMMError(
            f"the fits score different data: {smaller.n_observations:,.10g} observations and "
            f"{larger.n_observations:,.10g}. "
            "With lags, both must leave the same rows unscored."
        )
    null, full = smaller._setting, larger._setting
    if not _have_same_data(null, full):
        raise HMMError("the fits are of different data, labels or weights. Fit both to the same.")
    if larger.log_likelihood < smaller.log_likelihood - _SLACK:
        raise HMMError(
            f"the larger fit has the lower log-likelihood: {larger.log_likelihood:.4f} against "
            f"{smaller.log_likelihood:.4f}. Either it missed its best maximum, and needs more "
            "restarts, or the smaller model is not a special case of it."
        )
    return null, full


def _have_same_data(null: Setting, full: Setting) -> bool:
    """As far as can be told: a fit may have let go of its data, or have encoded it otherwise."""
    shards = [each.kept and each.kept.shards_in_memory for each in (null, full)]
    if not shards[0] or not shards[1] or len(shards[0]) != len(shards[1]):
        return True
    for one, other in zip(shards[0], shards[1], strict=True):
        ours, theirs = _contents(null, one), _contents(full, other)
        if not all(
            np.array_equal(ours[k], theirs[k], equal_nan=True) for k in ours.keys() & theirs
        ):
            return False
    return True


def _contents(setting: Setting, shard: Shard) -> dict[object, NDArray[Any]]:
    """What a fit has scored, under keys that two fits share only if the arrays should be equal."""
    labels, emissions = shard.labels, setting.model.emissions
    contents: dict[object, NDArray[Any]] = {
        "offsets": shard.data.offsets,
        "weights": shard.weights_or_ones(),
        "labelled": np.flatnonzero(labels is not None and labels.codes != labels.n_states),
    }
    columns = emissions.columns if isinstance(emissions, Columns) else {"": emissions}
    if len(columns) > 1:
        contents["columns"] = np.frombuffer(repr(sorted(columns)).encode(), np.uint8)
    for name, family in columns.items():
        values = shard.data.values[name] if isinstance(emissions, Columns) else shard.data.values
        key, missing = name * (len(columns) > 1), family.missing_steps(values)
        contents[key, "missing"], scored = missing, np.delete(values, missing, axis=0)
        if isinstance(
            family, Categorical
        ):  # With an order, the last digit of a code is its symbol.
            contents[key, family.symbols] = scored % len(family.symbols)
        elif values.dtype == float:  # Any terms or lags come after the observations.
            contents[key, float] = scored[:, : family.n_features]
    return contents


def _form(part: Part) -> object:
    inner = [(name, _form(each)) for name, each in part.parts.items()]
    return getattr(part, "family", type(part)), inner


def _obstacle(null: Setting, full: Setting) -> str | None:
    """Why the statistic may not be χ², if there is a reason. The bootstrap is right either way."""
    small, large = null.model, full.model
    if small.n_states != large.n_states:
        return "the numbers of states differ"
    if _form(small.emissions) != _form(large.emissions):
        return "the families differ, so the smaller may lie on the larger's boundary"
    kinds = type(small.transition_part), type(large.transition_part)
    if kinds[0] is not kinds[1] and not (kinds[0] is Matrix and issubclass(kinds[1], Logit)):
        return "the kinds of transition differ, so the smaller may lie on the larger's boundary"
    first_models = null.objective.structure, full.objective.structure
    parts = ([*each.chain_parts.values(), each.emissions] for each in first_models)
    if any(_n_ruled_out(own) > _n_ruled_out(other) for own, other in zip(*parts, strict=True)):
        return "the smaller model rules something out, and so lies on the larger's boundary"
    is_start_freed = "start" in full.objective.space.moving.keys() - null.objective.space.moving
    if is_start_freed and full.n_sequences < _ENOUGH_SEQUENCES:
        return "only the larger fit estimates the start, from few sequences"
    return None


def _n_ruled_out(part: Part) -> int:
    """How many outcomes a part allows no chance, such as moves or symbols."""
    if isinstance(part, Logit):
        return int(np.count_nonzero(~part.allowed))
    count = 0
    for owner, name, values, constraint in part.declared().values():
        if not isinstance(constraint, Real):
            n_absent = math.prod(owner.table_shape(name)) - values.size  # From a sparse table.
            count += n_absent + int(constraint.is_structural(values).sum())
    return count


def _null_statistics(
    null: Setting, full: Setting, n: int, rng: Any, progress: bool, is_regular: bool
) -> Floats:
    source, target, small, large = Simulator(null), Simulator(full), Refitter(null), Refitter(full)
    pattern = target.pattern
    is_encoded_alike = source.pattern.data.values.tobytes() == pattern.data.values.tobytes()

    def for_both(rng: np.random.Generator) -> tuple[Shard, Shard]:
        if source.needs_columns or target.needs_columns or not is_encoded_alike:
            observations, states = source.draw(rng)
            return source.read(observations, states), target.read(observations, states)
        shard, _ = source.simulate(rng)
        return shard, replace(shard, covariates=pattern.covariates)

    def statistics(generators: list[np.random.Generator]) -> list[float]:
        own, shards = zip(*map(for_both, generators), strict=True)
        before = np.array([each.log_likelihood for each in small.many(own)])
        after = np.array([each.log_likelihood for each in large.many(shards)])
        if not is_regular:  # States that the data does not need have many maxima.
            climbs = map(large.from_many_starts, shards, generators)
            after = np.maximum(after, [climb.history[-1] for climb in climbs])
        found: list[float] = np.maximum(2 * (after - before), 0).tolist()
        return found

    n_together = batch_size(large.objective, pattern) if is_regular else 1
    n_cells = len(pattern.data.values) * full.model.n_states
    return np.array(
        replicate(statistics, n, rng, n_together=n_together, n_cells=n_cells, is_shown=progress)
    )
