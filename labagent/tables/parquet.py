"""Parquet files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from labagent.tables.cells import MAX_ROWS, PADDING, Cells, limit
from labagent.tables.header import find_header


def read_parquet(path: Path, wanted: Sequence[str], optional: Sequence[str]) -> Cells:
    with parquet.ParquetFile(path) as file:
        limit(file.metadata.num_rows, MAX_ROWS, "rows")
        header = find_header([(None, 1, file.schema_arrow.names)], wanted, optional)
        table = file.read([header.cells[at] for at in header.positions.values()])
    columns = {}
    for name, at in header.positions.items():
        column = table[header.cells[at]]
        if not (pa.types.is_integer(column.type) or pa.types.is_float64(column.type)):
            column = pc.utf8_trim(column.cast(pa.string()), PADDING).fill_null("")
        columns[name] = column
    return Cells(2 + np.arange(len(table)), columns, header.units)
