"""Measurements to learn from: settings, conditions and parts, and one figure of merit for each row."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labagent.errors import InputError
from labagent.expression import Expression
from labagent.goal import Goal
from labagent.knob import Condition, Floats, Knob
from labagent.problem import Problem
from labagent.record import Record
from labagent.schema import within
from labagent.space import Space
from labagent.tables.column import Mask
from labagent.tables.infer import infer_condition, infer_knob
from labagent.tables.pooling import sort_out, together
from labagent.tables.sources import Source, campaign_source, table_source

KnobT = TypeVar("KnobT", bound=Knob)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every row is complete, and its target is finite."""

    knobs: dict[str, Knob]
    conditions: dict[str, Condition]
    inputs: pd.DataFrame
    """A column for each knob and condition, in their own units."""
    target: Floats
    target_name: str
    minimize: bool
    parts: list[str]
    """The parts' names. Data that names no part is one part."""
    part: NDArray[np.intp]
    """Each row's index into `parts`."""
    rules: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    """How many rows of the sources were left out, by reason."""
    unread: "Dataset | None" = None
    """The rows that were left out only for want of a reading, as when a setting fails. Their target is NaN."""

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def space(self) -> Space:
        return Space(self.knobs, [Expression(rule) for rule in self.rules])

    def points(self) -> Floats:
        """The rows in the unit cube: the knobs' columns, then the conditions'."""
        axes: dict[str, Knob] = {**self.knobs, **self.conditions}
        points = np.empty((len(self), len(axes)))
        for index, (name, axis) in enumerate(axes.items()):
            points[:, index] = axis.to_unit(self.inputs[name].to_numpy())
        return points

    def select(self, rows: NDArray[Any]) -> Self:
        """Some of the rows, by mask or by number, with the same knobs, conditions and list of parts."""
        inputs = self.inputs.iloc[rows].reset_index(drop=True)
        return replace(self, inputs=inputs, target=self.target[rows], part=self.part[rows])


def load_dataset(
    sources: Sequence[str | PathLike[str]],
    target: str | None = None,
    knobs: Sequence[str] = (),
    conditions: Sequence[str] = (),
    part: str | None = None,
    minimize: bool | None = None,
) -> Dataset:
    """From tables and campaign folders. A campaign supplies whatever is not given; a table is maximised.

    `part` is a column of the tables. Rows that name no part belong to one named after their file or folder.
    """
    paths = list({Path(source).resolve(): Path(source) for source in sources}.values())
    records = {path: Record.load(path) for path in paths if path.is_dir()}
    problems = [record.problem for record in records.values()]
    if problems:
        goal = problems[0].goal
        _check_alike(dict(zip(records, problems, strict=True)), same_goal=target is None)
        knobs, conditions = knobs or list(problems[0].knobs), conditions or list(problems[0].conditions)
        target = target or goal.objective.text
        minimize = _is_minimized(target, goal) if minimize is None else minimize
    if not paths or not target or not knobs:
        raise InputError("give campaign folders, or tables with their columns: --target y --knobs t1,t2")
    rows = together(dict(zip(paths, _read(paths, records, target, [*knobs, *conditions], part), strict=True)))
    is_complete, is_unread = sort_out(rows, target)
    inputs, declared = _some(rows.inputs, is_complete), problems if len(problems) == len(paths) else []
    codes, names = pd.factorize(rows.parts)
    parts = sorted(names[np.unique(codes[is_complete])], key=_natural)
    numbers = pd.Index(parts).get_indexer(names)[codes]
    rules = [rule.text for problem in problems for rule in problem.space.rules if rule.names <= set(knobs)]
    data = Dataset(
        knobs=_axes([each.knobs for each in declared], inputs[list(knobs)], infer_knob),
        conditions=_axes([each.conditions for each in declared], inputs[list(conditions)], infer_condition),
        inputs=inputs,
        target=rows.target[is_complete],
        target_name=target,
        minimize=bool(minimize),
        parts=parts,
        part=numbers[is_complete],
        rules=list(dict.fromkeys(rules)),
        left_out=dict(rows.left_out),
    )
    unread = replace(data, inputs=_some(rows.inputs, is_unread), target=rows.target[is_unread], part=numbers[is_unread])
    return replace(data, unread=unread if len(unread) else None)


def _is_minimized(target: str, goal: Goal) -> bool:
    """The goal's objective keeps its direction, however it is spaced."""
    if ast.dump(Expression(target).tree) == ast.dump(goal.objective.tree):
        return goal.minimize
    if goal.minimize and target in goal.objective.names:
        raise InputError(f"the campaign minimises {goal.objective}; say --minimize or --maximize for '{target}'")
    return False


def _read(
    paths: Sequence[Path], records: dict[Path, Record], target: str, inputs: list[str], part: str | None
) -> Iterator[Source]:
    for name, uses in Counter([*inputs, target, part]).items():
        if uses > 1:
            raise InputError(f"'{name}' is named twice among the target, knobs, conditions and part")
    for path, name in zip(paths, _source_names(paths), strict=True):
        if path in records:
            with within(path):
                yield campaign_source(records[path], name, target, inputs)
        else:
            yield table_source(path, name, target, inputs, part)


def _check_alike(problems: dict[Path, Problem], same_goal: bool) -> None:
    (first_path, first), *others = problems.items()
    for path, other in others:
        for name in sorted({*first.knobs, *first.conditions} ^ {*other.knobs, *other.conditions}):
            raise InputError(f"only one of {first_path} and {path} has '{name}'; give campaigns of one design")
        if same_goal and len({(p.goal.objective.text, p.goal.minimize) for p in (first, other)}) > 1:
            raise InputError(f"{first_path} and {path} have different goals; choose one with --target")


def _source_names(paths: Sequence[Path]) -> list[str]:
    names = [path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem for path in paths]
    return names if len(set(names)) == len(names) else [path.as_posix() for path in paths]


def _natural(name: str) -> list[int | str]:
    """Part 2 comes before part 10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d{1,30})", name))]


def _some(inputs: pd.DataFrame, rows: Mask) -> pd.DataFrame:
    return (inputs if rows.all() else inputs[rows]).reset_index(drop=True).infer_objects()


def _axes(
    declared: Sequence[dict[str, KnobT]], columns: pd.DataFrame, infer: Callable[[pd.Series], KnobT]
) -> dict[str, KnobT]:
    """Each as the campaigns declare it, if they agree; otherwise as it was measured."""
    axes = {}
    for name in columns.columns:
        first, *others = [each.get(name) for each in declared] or [None]
        agreed = first and all(other and _span(other) == _span(first) for other in others)
        if first and agreed and (first.kind != "unordered" or columns[name].isin(first.choices).all()):
            axes[name] = first
        else:
            axes[name] = infer(columns[name])
    return axes


def _span(knob: Knob) -> tuple[object, ...]:
    return knob.low, knob.high, knob.step, knob.log, knob.values
