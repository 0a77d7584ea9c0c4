"""The rows of one table or campaign folder, before any are left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from labagent.baseline import Baseline
from labagent.errors import InputError, suggest
from labagent.expression import Expression
from labagent.goal import goal_values
from labagent.knob import Floats
from labagent.record import Record
from labagent.tables.header import NoSuchColumn, match_names
from labagent.tables.reader import read_table


@dataclass
class Source:
    inputs: pd.DataFrame
    target: Floats
    parts: pd.Series
    left_out: Counter[str] = field(default_factory=Counter)
    units: dict[str, str] = field(default_factory=dict)


def table_source(path: Path, name: str, target: str, inputs: Sequence[str], part: str | None) -> Source:
    """`target` is a column if the table has one of that name, such as "Freq/Hz", and else an expression."""
    labels = [part] if part else []
    try:
        table = read_table(path, [*inputs, *labels, target], readings=[target], labels=labels)
        values = table[target].to_numpy(float)
    except NoSuchColumn as no_column:
        try:
            expression = Expression(target)
        except InputError as error:
            raise InputError(f"{no_column} (and the target is no formula: {error})") from None
        table = _read_for(expression, path, inputs, labels)
        values = _evaluate(expression, table)
    parts = table[part] if part else pd.Series(name, index=table.index)
    return Source(table[list(inputs)], values, parts, units=table.attrs["units"])


def _read_for(formula: Expression, path: Path, inputs: Sequence[str], labels: Sequence[str]) -> pd.DataFrame:
    """A name in the formula that has no column of its own may be an input's: `Trim_Code` for "Trim Code"."""

    def read(readings: list[str]) -> pd.DataFrame:
        return read_table(path, [*inputs, *labels, *readings], readings=readings, labels=labels)

    names = sorted(formula.names - {*inputs, *labels})
    try:
        return read(names)
    except NoSuchColumn:
        if not (twins := match_names(inputs, names)):
            raise
    table = read([name for name in names if name not in twins])
    return table.assign(**{name: table[inputs[at]] for name, (at, *_) in twins.items()})


def campaign_source(record: Record, name: str, target: str, inputs: Sequence[str]) -> Source:
    """The values are those that were in force, and `stock.` is stock as it read at the time."""
    problem, expression = record.problem, Expression(target)
    metrics = problem.metrics_in(expression.names)
    baseline = Baseline(None, metrics)
    rows, parts, failed, left_out = [], [], [], Counter[str]()
    for run in record.runs:
        baseline.observe(run)
        if run.is_stock and not all(run.setting.get(knob) in problem.knobs[knob] for knob in problem.knobs):
            left_out["stock is no setting of the knobs"] += 1
        elif run.status in ("ok", "failed"):
            stock = baseline.stock(run.bench, run.case)
            rows.append(goal_values(run.metrics, stock, run.knobs, run.conditions, run.applied))
            parts.append(run.part or name)
            failed.append(run.status == "failed")
    table = pd.DataFrame(rows)
    if all(failed):
        raise InputError("has no finished runs to learn from")
    for missing in sorted({*inputs, *expression.names} - set(table)):
        raise InputError(f"no run has '{missing}'; {suggest(missing, table.columns)}")
    return Source(
        table[list(inputs)], np.where(failed, np.nan, _evaluate(expression, table)), pd.Series(parts), left_out
    )


def _evaluate(expression: Expression, table: pd.DataFrame) -> Floats:
    """A missing reading spoils its row even where a comparison would hide it."""
    used = table[sorted(expression.names)]
    values = np.asarray(expression({name: used[name].to_numpy() for name in expression.names}))
    if values.dtype.kind not in "biuf":
        raise InputError(f"the target {expression} is not a number")
    return np.where(used.isna().any(axis=1), np.nan, values).astype(float)
