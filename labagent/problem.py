"""The top half of a campaign file: what to tune, under which conditions, to what end."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, model_validator
from pydantic_core import PydanticSerializationError

from labagent.budget import Budget
from labagent.errors import InputError, suggest
from labagent.expression import STOCK, Expression
from labagent.files import read_toml
from labagent.goal import Goal, GoalTable
from labagent.knob import Condition, Knob, Value, is_number
from labagent.schema import Expressions, Seconds, Table, Whole, parse, plain_table, within
from labagent.space import Setting, Space

MAX_KNOBS = 1_000
MAX_CASES = 1_000
OVERLOAD = 9e37  # instruments report overload and not-a-number from here up


class Metric(Table):
    unit: str = ""
    low: float = -OVERLOAD
    high: float = OVERLOAD
    invalid: Literal["bench-fault", "bad-setting"] = "bench-fault"

    def believable(self, reading: float) -> bool:
        return self.low <= reading <= self.high and abs(reading) < OVERLOAD


class CaseTable(Table):
    model_config = ConfigDict(extra="allow")
    name: str | None = None
    weight: float = Field(1.0, gt=0)


class OptimizerTable(Table):
    """The optimizer validates its own further keys."""

    model_config = ConfigDict(extra="allow")
    name: str = "auto"


class BenchTable(Table):
    devices: dict[str, dict[str, Any]] = Field(default_factory=dict)


class FileTable(Table):
    seed: Whole = Field(0, ge=0)
    rules: Expressions = Field(default_factory=list)
    knobs: dict[str, Knob] = Field(min_length=1, max_length=MAX_KNOBS)
    conditions: dict[str, Condition] = Field(default_factory=dict, max_length=MAX_KNOBS)
    cases: list[CaseTable] = Field(default_factory=list, max_length=MAX_CASES)
    metrics: dict[str, Metric] = Field(default_factory=dict)
    goal: GoalTable
    optimizer: OptimizerTable = Field(default_factory=OptimizerTable)
    budget: Budget = Field(default_factory=Budget)
    devices: dict[str, dict[str, Any]] = Field(default_factory=dict)
    benches: dict[str, BenchTable] = Field(default_factory=dict)
    patience: Seconds = 120.0
    """How long a bench may stay unreachable before it is given up."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_strays(cls, file: dict[str, Any]) -> dict[str, Any]:
        """In TOML, a key that is written after a table belongs to that table."""
        for name, key in itertools.product(
            [name for name in file if name != "optimizer"], ("seed", "rules", "patience")
        ):
            if isinstance(table := file[name], dict) and not isinstance(table.get(key, {}), dict):
                raise ValueError(f"{name}.{key}: belongs at the top level; move it above the first [table]")
        return file


@dataclass(frozen=True)
class Case:
    name: str
    conditions: Setting
    weight: float = 1.0


class Problem:
    """`table` holds the file's keys, and relative paths start at `base`."""

    def __init__(self, table: Mapping[str, Any], base: Path | None = None, source: str = "") -> None:
        self.source = source
        """The file's name, for messages."""
        file = parse(FileTable, plain_table(table))
        try:
            self.table = file.model_dump(mode="json", exclude_unset=True)
        except PydanticSerializationError as error:
            raise InputError(f"a problem may hold only what a campaign file can: {error}") from None
        self.base = base or Path.cwd()
        self.seed, self.optimizer, self.budget = file.seed, file.optimizer, file.budget
        self.knobs, self.conditions, self.metrics = file.knobs, file.conditions, file.metrics
        self.devices, self.benches, self.patience = file.devices, file.benches, file.patience
        self._check_names()
        self.space = _space(file)
        self.cases = _listed_cases(file) if file.cases else _all_cases(file.conditions)
        self.goal = Goal(file.goal)
        for name in sorted(self.goal.names & {STOCK + name for name in (*self.knobs, *self.conditions)}):
            raise InputError(f"goal: in '{name}', 'stock.' goes with metrics only; write the stock value itself")
        self.goal_metrics = self.metrics_in(self.goal.names)
        self.declared_stock = {name: k.stock for name, k in file.knobs.items() if k.stock is not None}

    @classmethod
    def load(cls, source: "Problem | Mapping[str, Any] | str | PathLike[str]") -> "Problem":
        if isinstance(source, Problem):
            return source
        if isinstance(source, Mapping):
            return cls(source)
        if not isinstance(source, str | PathLike):
            raise InputError(f"give a dict with a campaign file's keys, or the file's path, not {source!r:.60}")
        with within(source):
            return cls(read_toml(Path(source)), Path(source).resolve().parent, str(source))

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.table, self.base, self.source)

    def metrics_in(self, names: frozenset[str]) -> frozenset[str]:
        """The metrics behind the names that an expression uses."""
        return frozenset(name.removeprefix(STOCK) for name in names) - {*self.knobs, *self.conditions}

    def stock(self, found: Setting | None) -> Setting | None:
        """A baseline run's knobs, given what a bench found; None if there is no baseline to run."""
        known = self.declared_stock | (found or {})
        if found is not None and known.keys() >= self.knobs.keys():
            return {name: known[name] for name in self.knobs}
        return {} if found is None or self.goal.needs_stock else None

    def combine(self, losses: Mapping[int, float]) -> float:
        """One loss from those of the cases with these indices."""
        if len(losses) == 1:
            return next(iter(losses.values()))
        return float(self.goal.combine(list(losses.values()), [self.cases[case].weight for case in losses]))

    def change_cost(self, before: Mapping[str, Value], after: Mapping[str, Value]) -> float:
        """What it costs, in runs, to go from one set of conditions to another."""
        return sum(
            condition.cost
            for name, condition in self.conditions.items()
            if name in before and before[name] != after[name]
        )

    def _check_names(self) -> None:
        for name in self.conditions.keys() & self.knobs.keys():
            raise InputError(f"conditions.{name}: a knob has the same name; rename one")
        for name, metric in self.metrics.items():
            if name in self.knobs or name in self.conditions:
                raise InputError(f"metrics.{name}: a knob or condition has the same name; rename one")
            if metric.low > metric.high:
                raise InputError(f"metrics.{name}: low ({metric.low}) is above high ({metric.high}); swap them")


def _space(file: FileTable) -> Space:
    with within("rules"):
        space = Space(file.knobs, [Expression(rule) for rule in file.rules])
        for rule in space.rules:
            if _is_empty(Space({name: file.knobs[name] for name in sorted(rule.names)}, [rule])):
                raise InputError(f"no setting obeys {rule}; loosen it or widen the knobs")
        if len(space.rules) > 1 and _is_empty(space):
            raise InputError("no setting obeys all the rules; loosen them or widen the knobs")
    return space


def _is_empty(space: Space) -> bool:
    return not any(len(space.sample(np.random.default_rng(0), count)) for count in (16, 4096))


def _all_cases(conditions: dict[str, Condition]) -> list[Case]:
    """Every combination, with the condition that is dearest to change moving least often."""
    names = sorted(conditions, key=lambda name: -conditions[name].cost)
    levels = [conditions[name].tuning_levels() for name in names]
    if (count := math.prod(map(len, levels))) > MAX_CASES:
        raise InputError(f"conditions: they make {count:,} cases, above {MAX_CASES:,}; list fewer as [[cases]]")
    combinations = (dict(zip(names, values, strict=True)) for values in itertools.product(*levels))
    ordered = ({name: values[name] for name in conditions} for values in combinations)
    return [Case(_label(values), values) for values in ordered]


def _listed_cases(file: FileTable) -> list[Case]:
    cases: list[Case] = []
    for number, table in enumerate(file.cases, start=1):
        with within(f"cases, number {number}"):
            values = _case_values(table.model_extra or {}, file.conditions)
            cases.append(Case(table.name or _label(values), values, table.weight))
    if len({case.name for case in cases}) < len(cases):
        raise InputError("cases: two have the same name or conditions; remove or rename one")
    return cases


def _case_values(given: dict[str, Any], conditions: dict[str, Condition]) -> Setting:
    for name, value in given.items():
        if name not in conditions:
            raise InputError(f"'{name}' is not under [conditions]; {suggest(name, [*conditions, 'name', 'weight'])}")
        condition = conditions[name]
        in_range = condition.values is None and is_number(value) and condition.low <= value <= condition.high
        if not in_range and value not in (condition.values or []):
            raise InputError(f"{name} = {value!r} is outside conditions.{name}; widen it")
    for name in conditions.keys() - given.keys():
        raise InputError(f"give a value for the condition '{name}'")
    return {name: given[name] for name in conditions}


def _label(conditions: Setting) -> str:
    return ", ".join(f"{name}={value}" for name, value in conditions.items()) or "default"
