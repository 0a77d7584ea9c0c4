"""Reads an earlier campaign or a table of measurements, and restates its runs in this problem's terms."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labagent.errors import InputError
from labagent.knob import Floats, Knob
from labagent.problem import Problem
from labagent.record import Record
from labagent.run import Run
from labagent.tables.column import label_key
from labagent.tables.reader import read_table

FARTHEST = 1.0  # a run up to this many ranges outside a knob's range is learned from, where it lies
NEAR_ENOUGH = 0.15  # of the span of a list of values: a run this far outside counts as one at the end
KEPT_ANYWAY = 10  # the nearest runs, however far outside they lie
IS_STOCK, BENCH = "(stock)", "(bench)"  # columns that no knob, condition or metric can be named like


def earlier_runs(path: Path, problem: Problem) -> list[Run]:
    table = _campaign(path) if path.is_dir() else _table(path, problem)
    _check(path, table, problem)
    knobs, outside = _settings(table, problem)
    is_stock = table[IS_STOCK].to_numpy()
    searched = outside[~is_stock & np.isfinite(outside)]
    is_inside = outside <= max(NEAR_ENOUGH, np.sort(searched)[:KEPT_ANYWAY].max(initial=0))
    cases, benches = _cases(table, problem)
    metrics = table.reindex(columns=sorted(problem.goal_metrics)).astype(float)
    rows = np.flatnonzero(is_stock | is_inside).tolist()
    return [
        Run(
            row + 1,
            setting if is_inside[row] else {},
            {},
            cases[row],
            is_stock=bool(is_stock[row]),
            bench=benches[row],
            status="failed" if problem.goal_metrics and all(map(np.isnan, readings.values())) else "ok",
            metrics=readings,
        )
        for row, setting, readings in zip(rows, _records(knobs, rows), _records(metrics, rows), strict=True)
    ]


def _records(table: pd.DataFrame, rows: list[int]) -> list[dict[Any, Any]]:
    return table.iloc[rows].to_dict("records")


def _campaign(folder: Path) -> pd.DataFrame:
    rows = [
        {**run.knobs, **run.conditions, **run.applied, **(run.metrics if run.status == "ok" else {})}
        | {IS_STOCK: run.is_stock, BENCH: run.bench}
        for run in Record.load(folder).runs
        if run.status in ("ok", "failed")
    ]
    if not rows:
        raise InputError(f"{folder}: has no finished runs to learn from; leave it out")
    return pd.DataFrame(rows)


def _table(path: Path, problem: Problem) -> pd.DataFrame:
    """A column named `part` tells chips apart, and rows at the declared stock are stock runs."""
    inputs = problem.knobs | problem.conditions
    labels = [name for name, knob in inputs.items() if knob.kind == "unordered"]
    numbers = sorted(problem.goal_metrics | (inputs.keys() - labels))
    optional = [*numbers, *labels, "part"]
    table = read_table(path, [], optional, numbers=numbers, labels=labels, readings=problem.goal_metrics)
    stock = {name: value for name, value in problem.declared_stock.items() if name in table}
    is_stock = [_units(problem.knobs[name], table[name]) == problem.knobs[name].to_unit(stock[name]) for name in stock]
    has_parts = "part" in table and "part" not in {*numbers, *labels}
    return table.assign(
        **{IS_STOCK: np.all(is_stock, axis=0) if stock else False, BENCH: table["part"] if has_parts else ""}
    )


def _check(path: Path, table: pd.DataFrame, problem: Problem) -> None:
    for kind, names in (("knobs", problem.knobs), ("goal's metrics", problem.goal_metrics)):
        if names and not any(name in table and table[name].notna().any() for name in names):
            listed = ", ".join(sorted(names)[:10])
            raise InputError(f"{path}: has none of the {kind} ({listed}); use the same names, or leave it out")


def _settings(table: pd.DataFrame, problem: Problem) -> tuple[pd.DataFrame, Floats]:
    """Each row's setting as the models can take it, and how far that is from the truth.

    A knob that the table lacks is taken to have been at stock. A row with a blank knob is infinitely far.
    """
    settings: dict[str, Any] = {}
    outside = np.zeros(len(table))
    for name, knob in problem.knobs.items():
        if name not in table:
            stock = np.nan if knob.stock is None else knob.to_unit([knob.stock])
            settings[name] = knob.from_unit(np.full(len(table), np.nan_to_num(stock, nan=0.5)))
            continue
        units = _units(knob, table[name])
        beyond = np.nan_to_num(np.abs(units - 0.5) - 0.5, nan=2 * FARTHEST)
        settings[name] = knob.from_unit(np.nan_to_num(units, nan=0.5))
        if knob.values is None and (stays := (beyond > 0) & (beyond <= FARTHEST)).any():
            settings[name] = np.where(stays, pd.to_numeric(table[name], errors="coerce"), settings[name])
            beyond[stays] = 0
        outside = np.maximum(outside, np.where(table[name].isna(), np.inf, beyond))
    return pd.DataFrame(settings), outside


def _units(knob: Knob, column: "pd.Series[Any]") -> Floats:
    """Like `Knob.to_unit`, but beyond the ends of a list too, and NaN for whatever does not fit."""
    if knob.kind == "unordered":
        cells = {label_key(str(choice)): knob.to_unit(choice).item() for choice in knob.choices}
        return np.array([cells.get(label_key(str(value)), np.nan) for value in column])
    values = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if knob.kind != "ordered":
        return knob.to_unit(values)
    low, high = float(knob.choices[0]), float(knob.choices[-1])
    excess = (values - np.clip(values, low, high)) / (high - low or 1)
    return np.where(excess == 0, knob.to_unit(values), (excess > 0) + excess)


def _cases(table: pd.DataFrame, problem: Problem) -> tuple[list[int], list[str]]:
    """Each row's nearest case, and its bench. A workload that is no longer run counts as a bench of its own."""
    distances = np.zeros((len(table), len(problem.cases)), dtype=np.float32)
    benches = table[BENCH].astype(str)
    for name, condition in problem.conditions.items():
        if name in table:
            units = _units(condition, table[name])
            gaps = np.subtract.outer(units, condition.to_unit([case.conditions[name] for case in problem.cases]))
            distances += gaps != 0 if condition.kind == "unordered" else np.nan_to_num(gaps**2)
            benches += table[name].astype(str).where(np.isnan(units), "")
    return distances.argmin(axis=1).tolist(), benches.fillna("").tolist()
