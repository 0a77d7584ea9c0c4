"""Users' arithmetic on named values, element by element when the values are arrays."""

import ast
import functools
import operator
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from simpleeval import SimpleEval

from labagent.errors import InputError, suggest

MAX_LENGTH = 10_000
MAX_DEPTH = 250
STOCK = "stock."

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    # In floats, so that no expression can overflow an integer or build a huge string.
    ast.Add: functools.partial(np.add, dtype=float),
    ast.Sub: functools.partial(np.subtract, dtype=float),
    ast.Mult: functools.partial(np.multiply, dtype=float),
    ast.USub: functools.partial(np.negative, dtype=float),
    ast.UAdd: functools.partial(np.positive, dtype=float),
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": lambda *values: functools.reduce(np.minimum, values),
    "max": lambda *values: functools.reduce(np.maximum, values),
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "tanh": np.tanh,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
}
_BOOLEANS = {"true": True, "false": False}  # as TOML spells them
_PLAIN_NODES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Load, *_OPERATORS)


class Expression:
    """`names` are the names that it uses; a stock reading is named like "stock.power"."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"an expression may have {MAX_LENGTH:,} characters, not {len(text):,}")
        self.text = text.strip()
        source = " ".join(self.text.splitlines())
        try:
            self.tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError) as error:
            remedy = "write arithmetic without units, and compare with <=, >=, <, >, == or !="
            raise InputError(f"{self} is not an expression: {error.args[0]}; {remedy}") from None
        except (RecursionError, MemoryError):
            raise self._too_deep() from None
        if not self.text.isascii():
            self._keep_spellings(source)
        self.names = frozenset(self._names_in(self.tree, depth=0))

    def __call__(self, values: Mapping[str, Any]) -> Any:
        """Arithmetic that has no answer, such as 1 / 0, gives a non-finite number."""
        try:
            with np.errstate(all="ignore"):
                _evaluator.names = values
                return _evaluator.eval(self.text, self.tree)
        except (TypeError, OverflowError):
            raise InputError(f"{self} does arithmetic on something that is not a number") from None

    def __str__(self) -> str:
        return repr(self.text if len(self.text) <= 100 else self.text[:97] + "...")

    def texts_compared(self) -> Iterator[tuple[str, str]]:
        """Each name that is compared with quoted text, and that text."""
        for node in ast.walk(self.tree):
            match node:
                case ast.Compare(left=ast.Name(id=name), comparators=[ast.Constant(value=str(text))]):
                    yield name, text

    def _keep_spellings(self, source: str) -> None:
        """Python's parser turns the micro sign into Greek mu, and the like; a metric's name must stay as typed."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Name):
                node.id = ast.get_source_segment(source, node) or node.id
            elif isinstance(node, ast.Attribute):
                node.attr = (ast.get_source_segment(source, node) or node.attr).rpartition(".")[2].strip()

    def _names_in(self, node: ast.AST, depth: int) -> set[str]:
        """Also refuses whatever is not plain arithmetic."""
        if depth > MAX_DEPTH:
            raise self._too_deep()
        match node:
            case ast.Name(id=name):
                return {name} - _BOOLEANS.keys()
            case ast.Attribute(value=ast.Name(id="stock"), attr=metric):
                return {STOCK + metric}
            case ast.Constant(value=int() | float() | str()):
                return set()
            case ast.Call(func=ast.Name(id=function), args=arguments, keywords=[]):
                self._check_call(function, len(arguments))
                children: list[ast.AST] = list(arguments)
            case _ if isinstance(node, _PLAIN_NODES):
                children = list(ast.iter_child_nodes(node))
            case ast.BitXor():
                raise InputError(f"{self}: write a power with ** instead of ^")
            case _:
                raise InputError(
                    f"{self} may hold only names, stock.NAME, numbers, arithmetic, comparisons, "
                    f"and/or/not, if/else and the functions {', '.join(_FUNCTIONS)}"
                )
        names: set[str] = set()
        for child in children:
            names |= self._names_in(child, depth + 1)
        return names

    def _check_call(self, function: str, arguments: int) -> None:
        if function not in _FUNCTIONS:
            raise InputError(f"{self}: unknown function '{function}'; {suggest(function, _FUNCTIONS)}")
        takes_many = function in ("min", "max")
        if arguments < 2 if takes_many else arguments != 1:
            raise InputError(f"{self}: {function} takes {'two or more values' if takes_many else 'one value'}")

    def _too_deep(self) -> InputError:
        return InputError(f"{self} is nested more than {MAX_DEPTH} deep; simplify it")


class _Evaluator(SimpleEval, threading.local):  # type: ignore[misc]
    """simpleeval without short cuts, which arrays cannot take. Each thread has its own state."""

    def _eval_name(self, node: ast.Name) -> Any:
        return _BOOLEANS[node.id] if node.id in _BOOLEANS else self.names[node.id]

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        return self.names[STOCK + node.attr]

    def _eval_boolop(self, node: ast.BoolOp) -> Any:
        return functools.reduce(_OPERATORS[type(node.op)], map(self._eval, node.values))

    def _eval_compare(self, node: ast.Compare) -> Any:
        sides = [self._eval(side) for side in (node.left, *node.comparators)]
        steps = (_OPERATORS[type(op)](a, b) for op, a, b in zip(node.ops, sides, sides[1:], strict=False))
        return functools.reduce(np.logical_and, steps)

    def _eval_ifexp(self, node: ast.IfExp) -> Any:
        return np.where(self._eval(node.test), self._eval(node.body), self._eval(node.orelse))


_evaluator = _Evaluator(_OPERATORS, _FUNCTIONS)
