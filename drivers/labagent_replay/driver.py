"""The `replay` driver: each run is answered from a table, in no time."""

import functools
import hashlib
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from labagent.driver import Context, Driver, Identity, own
from labagent.errors import BadSetting, InputError, suggest
from labagent.run import Metrics, Run
from labagent.schema import Seconds, Table
from labagent.space import Setting
from labagent.tables.column import label_key
from labagent.tables.reader import read_table
from labagent_replay.lookup import Lookup

log = logging.getLogger(__name__)


class ReplayTable(Table):
    table: Path
    columns: dict[str, str] = Field(default_factory=dict)
    """The column of a knob, condition or metric, where it has another name."""
    repeats: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)
    """Columns that hold single readings of a metric."""
    part_column: str | None = None
    run_time: Seconds = 60.0


class Replay(Driver[ReplayTable]):
    Config = ReplayTable
    address_keys = ("table",)
    takes_rest = True

    def __init__(self, config: ReplayTable, context: Context) -> None:
        super().__init__(config, context)
        self.simulated = True
        problem = context.problem
        self._path = problem.base / config.table
        self._axes = {**problem.knobs, **problem.conditions}
        metrics = sorted({*problem.goal_metrics, *problem.metrics})
        for key, given, known in (
            ("columns", config.columns, [*self._axes, *metrics]),
            ("repeats", config.repeats, metrics),
        ):
            for name in sorted(given.keys() - known):
                raise InputError(f"{key}.{name}: the campaign uses no such name; {suggest(name, known)}")
        self._sources = {name: config.repeats.get(name) or [self._column(name)] for name in metrics}
        self._alone = len(problem.devices) == 1
        self._metrics: Metrics = {}

    def reads(self) -> Collection[str] | None:
        """Beside other devices, it reads those metrics that its table turns out to have."""
        return self._sources.keys() if self._alone else None

    def bind(self, names: Collection[str]) -> None:
        super().bind(names)
        table, part = self._one_part(self._read())
        digest = hashlib.sha256(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
        self._identity = Identity(None, f"table {digest.hexdigest()[:12]}", part)
        conditions_first = sorted(names, key=self.context.problem.knobs.__contains__)
        inputs = pd.DataFrame({name: table[self._column(name)] for name in conditions_first}, table.index)
        self._lookup = self._index(inputs)
        self._readings = {
            name: table[columns].to_numpy(float)
            for name, columns in self._sources.items()
            if set(columns) <= set(table)
        }
        for name in own(self.context.problem.knobs, self):
            self._check_knob(name, inputs[name].dropna().unique().tolist())
        self._usable = self._usable_rows(inputs)

    def open(self) -> Identity:
        return self._identity

    def apply(self, values: Setting) -> Setting:
        self._values = own(self.context.problem.declared_stock, self) | values
        return values

    def work(self, run: Run) -> None:
        self.wait(self.config.run_time)
        for name in sorted(set(self.names) - self._values.keys()):
            raise BadSetting(f"a table has no stock of its own; give knobs.{name} a stock")
        rows = self._lookup.rows(self._values)
        if not rows.size:
            raise BadSetting("the table has no row for this setting")
        if not (rows := rows[self._usable[rows]]).size:
            raise BadSetting("the table's row for this setting has no reading")
        rng = np.random.default_rng([self.context.problem.seed, run.number])
        row, repeat = rng.choice(rows), rng.random()  # one draw for all metrics, so that a repeat's stay together
        taken = {name: cells[row][~np.isnan(cells[row])] for name, cells in self._readings.items()}
        self._metrics = {name: float(each[int(repeat * each.size)]) for name, each in taken.items() if each.size}

    def read(self) -> Metrics:
        return self._metrics

    def _column(self, name: str) -> str:
        return self.config.columns.get(name, name)

    def _read(self) -> pd.DataFrame:
        readings = [column for columns in self._sources.values() for column in columns]
        labels = [self.config.part_column] if self.config.part_column else []
        numbers: list[str] = []
        for name in self.names:
            has_text = any(isinstance(value, str) for value in self._axes[name].values or [])
            (labels if has_text else numbers).append(self._column(name))
        wanted, optional = (readings, []) if self._alone else ([], readings)
        columns = numbers + labels + wanted
        return read_table(self._path, columns, optional, numbers=numbers, labels=labels, readings=readings)

    def _one_part(self, table: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
        if not self.config.part_column:
            return table, None
        column = table[self.config.part_column]
        parts = {label_key(part): part for part in column.dropna().unique()}
        chosen = self.context.part or (next(iter(parts)) if len(parts) == 1 else "")
        if label_key(chosen) not in parts:
            fault = f"has no part '{chosen}'" if chosen else "has several parts, so give --part"
            raise InputError(f"part_column: {self._path} {fault}; {suggest(chosen, parts.values())}")
        return table[column == parts[label_key(chosen)]], parts[label_key(chosen)]

    def _index(self, inputs: pd.DataFrame) -> Lookup:
        for name in inputs.columns[inputs.isna().all()]:
            raise InputError(f"table: column '{self._column(name)}' of {self._path} is empty; fill it, or drop {name}")
        lookup = Lookup(inputs)
        if repeats := lookup.repeats():
            log.warning(
                f"%s: {repeats:,} of {len(inputs):,} rows have the knobs and conditions of an earlier row, and count "
                "as its repeats; if a column tells them apart, make it a knob, a condition or the part_column",
                self._path.name,
            )
        return lookup

    def _check_knob(self, name: str, measured: list[Any]) -> None:
        """A campaign in which nearly every run would fail is a slip in its file."""
        knob, key = self._axes[name], functools.partial(self._lookup.key, name)
        remedy = f"list its values from {self._path.name}: {str(sorted(measured)[:20])[1:-1]}"
        if knob.size is None:
            raise InputError(f"knobs.{name}: a table cannot answer a continuous range; {remedy}")
        listed = set(map(key, knob.values or []))
        if len(listed) < len(knob.values or []):
            raise InputError(f"knobs.{name}: a table cannot tell two of these values apart; rename one")
        found = sum(key(value) in listed or value in knob for value in measured)
        if not found:
            raise InputError(f"knobs.{name}: the table has none of these values; {remedy}")
        if 2 * found < knob.size:
            log.warning("knobs.%s: the table has only %d of its %d values; %s", name, found, knob.size, remedy)

    def _usable_rows(self, inputs: pd.DataFrame) -> NDArray[np.bool_]:
        """Rows with every metric of the goal that their case reads: metrics may differ by case."""
        problem, count = self.context.problem, len(inputs)
        present = {name: ~np.isnan(cells).all(axis=1) for name, cells in self._readings.items()}
        usable = np.zeros(count, dtype=bool)
        for has in present.values():
            usable |= has
        usable &= inputs.notna().all(axis=1).to_numpy()
        for case in problem.cases:
            rows = self._lookup.rows(own(case.conditions, self))
            if not rows.size:
                raise InputError(f"conditions: {self._path} has no row with {case.name}; remove that case")
            for name in problem.goal_metrics & present.keys():
                if present[name][rows].any():
                    usable[rows] &= present[name][rows]
        if not usable.any():
            raise InputError(f"table: no row of {self._path} has a reading of {', '.join(self._sources)}")
        if lacking := count - int(usable.sum()):
            log.warning(f"%s: {lacking:,} of {count:,} rows lack a value and are left out", self._path.name)
        return usable
