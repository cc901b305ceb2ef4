"""Worked solutions in exact arithmetic, and a checker for calculations done by hand.

`problem` turns a model into exact quantities, `recursions` does the arithmetic, `narration` puts it
in a `document`, and `render` writes that in each format. `checking` marks the user's own table.
Nothing here loads the engine.
"""

from hmmx.worked.solution import Solution, explain

__all__ = ["Solution", "explain"]
