"""Worked solutions in exact arithmetic, and a checker for calculations done by hand.

`exercise` turns a model and a sequence into exact quantities. `recursions`, `filtering`,
`smoothing` and `baum_welch` do the arithmetic, `narration` puts it in a `document`, and `render`
writes that in each format. `checking` marks the user's own tables.
Nothing here loads the engine, unless the moves depend on covariates.
"""

from hmmx.worked.solution import Solution, explain

__all__ = ["Solution", "explain"]
