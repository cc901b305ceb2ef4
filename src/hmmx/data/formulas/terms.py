"""A formula's operators: the terms that it expands to, and how each codes its factors."""

import re
from functools import lru_cache
from typing import Any, TypeAlias

from hmmx.errors import HMMError
from hmmx.limits import MAX_FORMULA_CHARACTERS, MAX_FORMULA_PRODUCTS

Term: TypeAlias = tuple[str, ...]
"""The text of each variable in a product. The intercept has none."""
CodedTerm: TypeAlias = tuple[tuple[str, bool], ...]
"""Each variable, and whether its first column is left out because other terms cover it."""

_TEXT_OR_BACKTICKS = re.compile(r"""'[^']*'|"[^"]*"|`([^`]*)`""")


def expand(text: str) -> tuple[Term, ...]:
    """The terms, from the intercept up to the longest interaction. A column becomes Q('name')."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if len(text) > MAX_FORMULA_CHARACTERS:
        raise HMMError(f"it is longer than the limit of {MAX_FORMULA_CHARACTERS:,} characters.")
    before, tilde, _ = text.partition("~")
    if before.strip() or not tilde:
        raise HMMError('it must begin with "~", with nothing to the left, as in "~ water".')
    text = _TEXT_OR_BACKTICKS.sub(lambda m: m[0] if m[1] is None else f"Q({m[1]!r})", text)
    try:
        _products(DefaultFormulaParser().get_ast(text))
        parsed = Formula(text)
    except HMMError:
        raise
    except (FormulaicError, SyntaxError, ValueError, TypeError, RecursionError) as error:
        reason = str(error.args[0]).splitlines()[0].rstrip(".")
        raise HMMError(
            f"it cannot be read: {reason:.120}. Put arithmetic and comparisons inside I(...), "
            "and an unusual column name inside backticks."
        ) from None
    if not isinstance(parsed, SimpleFormula):
        raise HMMError('it must be one sum of terms, without "|" or a second "~".')
    return tuple(
        tuple(
            f"Q({factor.expr!r})" if factor.eval_method.value == "lookup" else factor.expr
            for factor in term.factors
            if (factor.expr, factor.eval_method.value) != ("1", "literal")
        )
        for term in parsed
    )


def _products(node: Any) -> int:
    """At most how many products a piece of syntax expands to. Too many are refused unexpanded."""
    if not hasattr(node, "operator"):
        return 1
    sizes, symbol = [_products(each) for each in node.args], node.operator.symbol
    if symbol in ("**", "^"):
        power = str(node.args[1])
        count: int = max(sizes[0], 2) ** min(int(power), 64) if power.isdigit() else 2**64
    elif symbol in ("*", ":"):
        count = sizes[0] * sizes[1] + (sum(sizes) if symbol == "*" else 0)
    else:
        count = sum(sizes)
    if count > MAX_FORMULA_PRODUCTS:
        raise HMMError(f"it expands to more than the limit of {MAX_FORMULA_PRODUCTS:,} products.")
    return count


@lru_cache(maxsize=64)
def coded(terms: tuple[Term, ...], summing_to_one: frozenset[str]) -> tuple[CodedTerm, ...]:
    """The products that span the terms without overlap.

    The columns of a factor sum to 1, so with an intercept one of them is redundant, and likewise
    in interactions. formulaic works this out here on stand-ins for the variables.
    """
    if not summing_to_one:
        return tuple(tuple((variable, False) for variable in term) for term in terms)
    import pandas as pd
    from formulaic import model_matrix

    for term in terms:
        if 2 ** len(summing_to_one.intersection(term)) > MAX_FORMULA_PRODUCTS**0.5:
            raise HMMError("a formula has an interaction of too many factors to be fitted.")
    variables = dict.fromkeys(variable for term in terms for variable in term)
    aliases = {variable: f"v{number}" for number, variable in enumerate(variables)}
    originals = {alias: variable for variable, alias in aliases.items()}
    frame = pd.DataFrame(
        {
            alias: pd.Categorical(["a", "b"]) if variable in summing_to_one else [0.0, 1.0]
            for variable, alias in aliases.items()
        }
    )
    products = [":".join(aliases[variable] for variable in term) or "1" for term in terms]
    spec: Any = model_matrix(" + ".join(["0", *products]), frame, context={}).model_spec
    return tuple(
        tuple((originals[each.factor.expr], each.reduced) for each in product.factors)
        for term in spec.structure
        for product in term.scoped_terms
    )
