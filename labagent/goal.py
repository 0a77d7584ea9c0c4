"""What makes a setting good: an objective, and limits that must hold in every case."""

import ast
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from labagent.errors import InputError
from labagent.expression import STOCK, Expression
from labagent.schema import Expressions, Table, within

ROUNDING = 1e-12


class GoalTable(Table):
    minimize: str | None = None
    maximize: str | None = None
    limits: Expressions = Field(default_factory=list)
    across: Literal["mean", "worst"] = "mean"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.minimize is None) == (self.maximize is None):
            raise ValueError("give exactly one of minimize and maximize")
        return self


@dataclass(frozen=True)
class Limit:
    """`small <= large`; `<` if strict, and `==` if exact."""

    text: str
    small: Expression
    large: Expression
    strict: bool
    exact: bool = False

    @property
    def names(self) -> frozenset[str]:
        return self.small.names | self.large.names

    def margin(self, values: Mapping[str, Any]) -> Any:
        """The room that is left, in the limit's own units; negative when it is broken."""
        small, large = self.small(values), self.large(values)
        with np.errstate(all="ignore"):
            margin = np.subtract(large, small, dtype=float)
            return np.where(np.abs(margin) < ROUNDING * np.abs(large), 0.0, -np.abs(margin) if self.exact else margin)

    def scale(self, values: Mapping[str, Any]) -> Any:
        """The size of what is compared, to set a margin against."""
        return np.maximum(np.abs(self.small(values)), np.abs(self.large(values)))

    def error(self, values: Mapping[str, Any], noise: Mapping[str, float]) -> float:
        """The margin's standard deviation, given that of each reading."""
        nudged = ({**values, name: values[name] + noise[name]} for name in sorted(self.names & noise.keys()))
        return math.hypot(*(self.margin(each) - self.margin(values) for each in nudged))

    def holds(self, margin: Any) -> Any:
        return margin > 0 if self.strict else margin >= 0


class Goal:
    """Works on arrays of predictions as it does on single readings."""

    def __init__(self, table: GoalTable) -> None:
        self.minimize = table.minimize is not None
        self.sign = 1.0 if self.minimize else -1.0
        """Turns the objective into a loss, which is better when lower, and back."""
        self.across = table.across
        with within("goal.minimize" if self.minimize else "goal.maximize"):
            self.objective = Expression(table.minimize or table.maximize or "")
        with within("goal.limits"):
            self.limits = [limit for text in table.limits for limit in _limits(text)]
        self.names = self.objective.names.union(*(limit.names for limit in self.limits))
        self.needs_stock = any(name.startswith(STOCK) for name in self.names)

    def loss(self, values: Mapping[str, Any]) -> Any:
        return np.multiply(self.sign, self.objective(values), dtype=float)

    def loss_if_read(self, values: Mapping[str, Any]) -> float | None:
        """The objective, too, applies wherever its metrics are read."""
        return float(self.loss(values)) if self.objective.names <= values.keys() else None

    def has_value(self, values: Mapping[str, Any]) -> bool:
        """False where the readings make it divide by zero or the like."""
        margins = (limit.margin(values) for limit in self.limits_on(values))
        return all(map(math.isfinite, (self.loss_if_read(values) or 0.0, *margins)))

    def boundless_part(self, values: Mapping[str, Any]) -> str | None:
        """The objective or limit that these readings make infinitely good, as log10(0) does."""
        if self.loss_if_read(values) == -math.inf:
            return self.objective.text
        return next((limit.text for limit in self.limits_on(values) if limit.margin(values) == math.inf), None)

    def limits_on(self, values: Mapping[str, Any]) -> list[Limit]:
        """A limit applies wherever its metrics are read."""
        return [limit for limit in self.limits if limit.names <= values.keys()]

    def combine(self, losses: ArrayLike, weights: Sequence[float]) -> Any:
        """One loss from those of the cases, which lie along the first axis."""
        if self.across == "worst":
            return np.max(losses, axis=0)
        return np.average(np.asarray(losses), axis=0, weights=weights)


def goal_values(
    metrics: Mapping[str, Any], stock: Mapping[str, Any] | None, *inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """The names that a goal can use: metrics, `stock.` metrics, and knobs and conditions as `inputs`."""
    values = {name: value for mapping in (*inputs, metrics) for name, value in mapping.items()}
    return values | {STOCK + name: value for name, value in (stock or {}).items()}


def _limits(text: str) -> list[Limit]:
    """A chain such as `0.9 <= v <= 1.1` is one limit per link."""
    tree = Expression(text).tree
    comparisons = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq)
    if not isinstance(tree, ast.Compare) or not all(isinstance(op, comparisons) for op in tree.ops):
        raise InputError(f"{text!r} should be one comparison with <=, >=, <, > or ==, like 'time <= 5'")
    sides = [tree.left, *tree.comparators]
    limits = []
    for op, left, right in zip(tree.ops, sides, sides[1:], strict=False):
        link = text.strip() if len(sides) == 2 else ast.unparse(ast.Compare(left, [op], [right]))
        small, large = ast.unparse(left), ast.unparse(right)
        if isinstance(op, ast.Gt | ast.GtE):
            small, large = large, small
        strict, exact = isinstance(op, ast.Lt | ast.Gt), isinstance(op, ast.Eq)
        limits.append(Limit(link, Expression(small), Expression(large), strict, exact))
    return limits
