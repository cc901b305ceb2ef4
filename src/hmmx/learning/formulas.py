"""What a fit does for formulas: it reads them, checks their terms, and reports runaways."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hmmx.arrays import Booleans
from hmmx.data.formulas import Formula, TermMoments
from hmmx.emissions import Regression
from hmmx.emissions.regression.nesting import regressions_in
from hmmx.emissions.variables import variables_of
from hmmx.errors import HMMError
from hmmx.learning.data.dataset import Dataset
from hmmx.learning.data.partitions import Examples, Partitions
from hmmx.learning.data.shard import Shard
from hmmx.learning.results import Fit
from hmmx.model import HMM
from hmmx.parameters.reading import is_sparse, place
from hmmx.parameters.rules import Rules
from hmmx.sums import total
from hmmx.transitions import Matrix
from hmmx.transitions.logit import Logit, LogitSpec
from hmmx.transitions.logit_start import LogitStart
from hmmx.transitions.logit_transitions import LogitTransitions

_MOST_NAMED = 6


def read_formulas(start: Any, transitions: Any, stationary: bool) -> tuple[Any, Any]:
    """The arguments of `fit`, with a `LogitSpec` for each that is a formula."""
    is_stationary = stationary or (isinstance(start, str) and start == "stationary")
    if isinstance(start, Formula) or (isinstance(start, str) and "~" in start):
        start = Logit.spec(start)
    if isinstance(transitions, Formula | str):
        transitions = Logit.spec(transitions)
    if isinstance(start, LogitSpec):
        if stationary:
            raise HMMError("give either a formula for the start or stationary=True, and not both.")
        start = replace(start, role=LogitStart)
    if isinstance(transitions, LogitSpec):
        transitions = replace(transitions, role=LogitTransitions, is_stationary=is_stationary)
    return start, transitions


def with_formulas(model: HMM, examples: Partitions, start: Any, transitions: Any) -> HMM:
    """A starting model whose plain probabilities become a `Logit` that says the same, zeros too."""
    changes = {}
    for name, spec in {"start": start, "transitions": transitions}.items():
        if not isinstance(spec, LogitSpec):
            continue
        part = model.chain_parts[name]
        if part.varies or (name == "transitions" and not isinstance(part, Matrix)):
            raise HMMError(
                f"a formula for {name} takes the place of plain probabilities, which the starting "
                "model does not have there. Set it in the model, or fit from nothing."
            )
        shares: Any = getattr(model, name)
        shares = shares.toarray() if is_sparse(shares) else shares
        if spec.allowed is None:
            spec = replace(spec, allowed=shares > 0)
        survey = total(examples.collect(partial(_survey, spec)))
        changes[name] = spec.blank(survey, model.alphabet).near(shares)
    return model.replace(**changes) if changes else model


def _survey(spec: LogitSpec, _: int, examples: Examples) -> Any:
    return spec.survey(examples.x)


def with_checked_terms(model: HMM, data: Dataset, rules: Rules) -> HMM:
    """Refuse collinear terms, unless a prior or a frozen value may tell them apart.

    In the model that is returned, each regression knows the mean of its terms.
    """
    if not model.reads:
        return model
    _refuse_reading_ahead(model)
    declared, found = model.declared(), total(data.visit(partial(_term_moments, model)))
    for path, moments in found.items():
        part, _, values, constraint = declared[path]
        is_free = constraint.can_move(values) & ~rules.fixed.get(path, np.False_)
        if path not in rules.prior and is_free.all(axis=-1).any():
            part.formula.check_independent(moments)  # type: ignore[attr-defined]
    return model.with_parts(emissions=_centred(model.emissions, found))


def _centred(family: Any, moments: Mapping[str, TermMoments], prefix: str = "") -> Any:
    if isinstance(family, Regression):
        return family.around(moments[f"{prefix}coefficients"].means)
    parts = {
        name: _centred(each, moments, f"{prefix}{name}.") for name, each in family.parts.items()
    }
    return family.with_parts(parts) if parts else family


def _refuse_reading_ahead(model: HMM) -> None:
    """A state that is chosen by its own observation would explain that observation twice."""
    variables = variables_of(model.emissions, model.columns)
    observed = [name for each in variables for name in each.columns]
    for name, part in model.chain_parts.items():
        for column, lag in part.formula.reads if isinstance(part, Logit) else ():
            if column in observed and not lag:
                raise HMMError(
                    f"the formula for the {name} reads {column!r}, which is the observation at "
                    f"that same step. For the observation before it, write lag({column})."
                )


def _term_moments(model: HMM, _: int, shard: Shard) -> dict[str, TermMoments]:
    found: dict[str, TermMoments] = {}
    for name, rows in shard.covariates.items():
        part = model.chain_parts[name]
        own = part.term_moments(rows, shard.data.offsets)
        found |= {part.prefix + path: moments for path, moments in own.items()}
    for names, regression in regressions_in(model.emissions):
        rows = shard.data.values
        for name in names:  # A column has rows of its own, which a mixture's components share.
            rows = rows[name] if name in (rows.dtype.names or ()) else rows
        found[".".join([*names, "coefficients"])] = regression.term_moments(rows)
    return found


def logits_tell_states_apart(model: HMM, priors: Mapping[str, Any]) -> bool:
    """Whether a `Logit` has zeros, or a prior on the log odds against one particular state."""
    return any(
        not part.treats_states_alike()
        or (part.has_one_reference and f"{name}.coefficients" in priors)
        for name, part in model.chain_parts.items()
        if isinstance(part, Logit)
    )


def with_runaways(found: Fit, data: Dataset, rules: Rules) -> Fit:
    """The fit, with any coefficients that the data does not bound marked and noted."""
    model, declared = found.model, found.model.declared()
    if not model.reads or not found.n_iterations:
        return found
    [expected] = data.gather([(model, "update")])
    masks: dict[str, Booleans] = {}
    for part, statistics in zip(
        model.chain_parts.values(), (expected.start, expected.transitions), strict=True
    ):
        assert statistics is not None
        own = part.runaway(statistics, rules.under(part.prefix))
        masks |= {part.prefix + path: mask for path, mask in own.items() if mask.any()}
    for names, regression in regressions_in(model.emissions):
        statistics, prefix = expected.emissions, "".join(f"{name}." for name in names)
        for name in names:
            statistics = statistics and statistics[name]
        if statistics and (mask := regression.runaway(statistics, rules.under(prefix))).any():
            masks[f"{prefix}coefficients"] = mask
    places = [
        place(path, index, declared[path].part.axes(declared[path].name, model.alphabet))
        for path, mask in masks.items()
        for index in np.argwhere(mask).tolist()
    ]
    if not places:
        return found
    note = (
        f"Some coefficients run off to infinity: {', '.join(places[:_MOST_NAMED])}"
        f"{' and more' * (len(places) > _MOST_NAMED)}. The data has no case that bounds them, so "
        "their values mean nothing, though the likelihood is sound. A prior, or fewer terms, "
        "keeps them finite."
    )
    return replace(found, runaway=masks, notes=(*found.notes, note))
