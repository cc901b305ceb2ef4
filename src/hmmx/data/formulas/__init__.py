"""Formulas such as "~ water + cos(2*pi*hour/24)", which turn columns of a table into terms.

formulaic expands the operators, decides how factors are coded, and evaluates the splines. It is
never given anything to run, since it would run any Python: `expressions` does the arithmetic.
"""

from hmmx.data.formulas.formula import Design, Formula
from hmmx.data.formulas.moments import TermMoments
from hmmx.data.formulas.survey import Survey

__all__ = ["Design", "Formula", "Survey", "TermMoments"]
