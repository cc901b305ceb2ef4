"""The arithmetic inside a term, read into a tree that can hold nothing but what is listed here."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hmmx.data.formulas.codings import CODINGS, Coding
from hmmx.data.formulas.covariates import is_text
from hmmx.errors import HMMError, suggestion

Reader: TypeAlias = Callable[[str, int], NDArray[Any]]
"""Gives a column's values, from so many rows before each row that is wanted."""

_FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in "abs ceil cos exp floor log log10 log1p log2 maximum minimum sin sqrt tanh".split()  # noqa: SIM905
}
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_LISTED = sorted([*_FUNCTIONS, *CODINGS, "I", "Q", "lag", "offset"], key=str.lower)


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Lag:
    argument: Expression
    steps: int


@dataclass(frozen=True)
class Operation:
    function: np.ufunc
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Coded:
    """A call such as `scale(x)` or `C(z)`, whose values depend on the data first seen."""

    text: str
    function: str
    argument: Expression
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Offset:
    argument: Expression


Expression: TypeAlias = float | str | Column | Lag | Operation | Coded | Offset


def parse(text: str) -> Expression:
    """One variable of a formula. Nothing in it is run."""
    try:
        expression = _read(ast.parse(text, mode="eval").body)
    except (SyntaxError, RecursionError, OverflowError):
        raise HMMError(f"{text:.60} cannot be read.") from None
    for inner in list(walk(expression))[1:]:
        if isinstance(inner, Offset) or (isinstance(inner, Coded) and is_wide(inner)):
            raise HMMError(f"in {text}, offset, C, poly and the splines must be outermost.")
    if not reads(expression):
        remedy = " For a column of that name, write Q('pi')." if "pi" in text else ""
        raise HMMError(f"{text} reads no column.{remedy}")
    return expression


def is_wide(call: Coded) -> bool:
    return CODINGS[call.function].is_wide


def _read(node: ast.expr) -> Expression:
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Constant(str() as text):
            return text
        case ast.Name("pi"):
            return math.pi
        case ast.Name(name):
            return Column(name)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _operation(operator, _read(left), _read(right))
        case ast.BinOp(ast.Compare() as left, ast.BitAnd() | ast.BitOr(), ast.Compare() as right):
            joint = ast.And() if isinstance(node.op, ast.BitAnd) else ast.Or()
            return _operation(joint, _read(left), _read(right))
        case ast.BinOp(_, ast.BitXor(), _):
            raise HMMError(f"in {ast.unparse(node)}, write a power as **.")
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _operation(sign, _read(operand))
        case ast.BoolOp(joint, operands):
            return reduce(lambda a, b: _operation(joint, a, b), map(_read, operands))
        case ast.Compare(first, tests, others) if all(type(test) in _OPERATORS for test in tests):
            sides = [_read(each) for each in (first, *others)]
            pairs = map(_operation, tests, sides, sides[1:])
            return reduce(lambda a, b: _operation(ast.And(), a, b), pairs)
        case ast.Call():
            return _call(node)
    raise HMMError(
        f"{ast.unparse(node):.60} is not allowed. A formula holds columns, numbers, arithmetic, "
        "comparisons and the listed functions. Put an unusual column name inside backticks."
    )


def _operation(operator: ast.AST, *arguments: Expression) -> Expression:
    return Operation(_OPERATORS[type(operator)], arguments)


def _call(node: ast.Call) -> Expression:
    name, text = ast.unparse(node.func), ast.unparse(node)
    if name not in _LISTED:
        nearest = suggestion(name, _LISTED)
        remedy = nearest if nearest.endswith("?") else f"Choose from {', '.join(_LISTED)}."
        raise HMMError(f"the function {name:.60} is not allowed. {remedy}")
    match name, node.args, node.keywords:
        case "Q", [ast.Constant(str() as column)], []:
            return Column(column)
        case "I", [argument], []:
            return _read(argument)
        case "offset", [argument], []:
            return Offset(_read(argument))
        case "lag", [argument], []:
            return Lag(_read(argument), 1)
        case ("lag", [argument, n], []) | ("lag", [argument], [ast.keyword("n", n)]):
            if type(steps := _option(n)) is not int or not 0 <= steps < 2**31:
                raise HMMError(f"in {text}, the lag must be a whole number of steps, 0 or more.")
            return Lag(_read(argument), steps)
        case _, arguments, [] if name in _FUNCTIONS and len(arguments) == _FUNCTIONS[name].nin:
            return Operation(_FUNCTIONS[name], tuple(map(_read, arguments)))
        case _, [argument, *rest], _ if name in CODINGS:
            if len(rest) <= len(fields := CODINGS[name].__struct_fields__):
                options = dict(zip(fields, map(_option, rest), strict=False))
                options |= {str(each.arg): _option(each.value) for each in node.keywords}
                inner = _read(argument)
                if any(isinstance(each, Coded) for each in walk(inner)):
                    raise HMMError(f"in {text}, give {name} the column without centring it.")
                return Coded(text, name, inner, options)
    raise HMMError(f"{text:.60} has the wrong arguments for {name}.")


def _option(node: ast.expr) -> Any:
    """A constant such as 4, 2*pi, 'north' or a list of them."""
    if isinstance(node, ast.List | ast.Tuple):
        return [_option(each) for each in node.elts]
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float | str):
        return node.value
    expression = _read(node)
    if not all(isinstance(each, float | Operation) for each in walk(expression)):
        raise HMMError(f"{ast.unparse(node):.60} must be a constant.")
    with np.errstate(all="ignore"):
        return float(evaluate(expression, lambda name, lag: np.empty(0), {}))


def walk(expression: Expression) -> Iterator[Expression]:
    """An expression, and then everything in it."""
    yield expression
    if isinstance(expression, Operation):
        for argument in expression.arguments:
            yield from walk(argument)
    elif isinstance(expression, Lag | Coded | Offset):
        yield from walk(expression.argument)


def reads(expression: Expression, lag: int = 0) -> list[tuple[str, int]]:
    """Each column that is read, and from how many rows back."""
    match expression:
        case Column(name):
            return [(name, lag)]
        case Lag(argument, steps):
            return reads(argument, lag + steps)
        case Operation(_, arguments):
            return [each for argument in arguments for each in reads(argument, lag)]
        case Coded(argument=argument) | Offset(argument):
            return reads(argument, lag)
    return []


def evaluate(
    expression: Expression, read: Reader, codings: Mapping[str, Coding], lag: int = 0
) -> Any:
    """A constant, or the values at each row: numbers, or text for a column of text."""
    match expression:
        case Column(name):
            return read(name, lag)
        case Lag(argument, steps):
            return evaluate(argument, read, codings, lag + steps)
        case Operation(function, arguments):
            values = [evaluate(each, read, codings, lag) for each in arguments]
            texts = [is_text(each) for each in values]
            if any(texts) and not (all(texts) and function in (np.equal, np.not_equal)):
                raise not_numbers(expression)
            return np.asarray(function(*values), float)
        case Coded(text, _, argument):
            return codings[text].columns(numbers(argument, read, codings, lag))[0]
        case Offset(argument):
            return numbers(argument, read, codings, lag)
    return expression


def numbers(
    expression: Expression, read: Reader, codings: Mapping[str, Coding], lag: int = 0
) -> Any:
    if is_text(values := evaluate(expression, read, codings, lag)):
        raise not_numbers(expression)
    return values


def not_numbers(expression: Expression) -> HMMError:
    columns = " and ".join(dict.fromkeys(repr(name) for name, _ in reads(expression))) or "a term"
    return HMMError(
        f"a formula takes text for a number where it reads {columns}. Text can only be compared "
        "with text, or be a factor. In a model built by hand, list a factor's levels, as in "
        "C(habitat, levels=['field', 'wood'])."
    )
