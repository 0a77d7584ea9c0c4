"""Finding the rows of a table that hold given values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labagent.knob import Value
from labagent.tables.column import label_key


class Lookup:
    """Numbers match to 12 digits, so that a 0.3 that was computed finds one that was typed."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._size = len(table)
        self._numeric = {name for name in table.columns if table[name].dtype.kind in "iuf"}
        self._codes: dict[str, NDArray[np.intp]] = {}
        self._levels: dict[str, dict[str, int]] = {}
        for name in table.columns:
            codes, values = pd.factorize(table[name])
            levels = self._levels[name] = {}
            merged = [levels.setdefault(self.key(name, value), len(levels)) for value in values.tolist()]
            self._codes[name] = np.array([*merged, -1])[codes]  # an empty cell has the code -1

    def key(self, name: str, value: Value) -> str:
        if name not in self._numeric:
            return label_key(str(value))
        number = float(value)
        return str(int(number)) if number.is_integer() else f"{number:.12g}"

    def rows(self, values: Mapping[str, Value]) -> NDArray[np.intp]:
        rows = np.arange(self._size)
        for name, value in values.items():
            rows = rows[self._codes[name][rows] == self._levels[name].get(self.key(name, value), -2)]
        return rows
