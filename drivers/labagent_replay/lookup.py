"""Finding the rows of a table that hold given values."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labagent.knob import Value
from labagent.tables.column import label_key

EMPTY, ABSENT = 0, -1
"""The codes of an empty cell, and of a value that no cell holds."""


class Lookup:
    """The rows, sorted by their values. Numbers match to 12 digits: a computed 0.3 finds one that was typed."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._numeric = {name for name in table.columns if table[name].dtype.kind in "iuf"}
        self._levels: dict[str, dict[str, int]] = {}
        codes = {name: self._encode(name, table[name]) for name in table.columns}
        self._order = np.lexsort(list(codes.values())[::-1]) if codes else np.arange(len(table))
        self._sorted = {name: column[self._order] for name, column in codes.items()}

    def key(self, name: str, value: Value) -> str:
        if name not in self._numeric:
            return label_key(str(value))
        number = float(value)
        return str(int(number)) if number.is_integer() else f"{number:.12g}"

    def rows(self, values: Mapping[str, Value]) -> NDArray[np.intp]:
        """`values` are of all columns, or of the first few."""
        start, end = 0, len(self._order)
        for name in list(self._sorted)[: len(values)]:
            column, code = self._sorted[name].data, self._levels[name].get(self.key(name, values[name]), ABSENT)
            start, end = bisect_left(column, code, start, end), bisect_right(column, code, start, end)
        return self._order[start:end]

    def repeats(self) -> int:
        """How many rows hold the same values as an earlier one."""
        same = np.full(len(self._order) - 1, True)
        for column in self._sorted.values():
            same &= (column[1:] == column[:-1]) & (column[1:] != EMPTY)
        return int(same.sum())

    def _encode(self, name: str, column: pd.Series) -> NDArray[np.unsignedinteger]:
        codes, values = pd.factorize(column)  # an empty cell gets -1
        levels = self._levels[name] = {}
        merged = [levels.setdefault(self.key(name, value), len(levels) + 1) for value in values.tolist()]
        return np.array([*merged, EMPTY], np.min_scalar_type(len(levels)))[codes]  # small types sort faster
