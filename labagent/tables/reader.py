"""The one way in for tables: CSV, TSV, either of them gzipped, spreadsheets and Parquet."""

import zipfile
import zlib
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from python_calamine import CalamineError

from labagent.errors import InputError
from labagent.knob import LARGEST_INTEGER
from labagent.problem import OVERLOAD
from labagent.tables import workbook
from labagent.tables.cells import MAX_BYTES, Cells, limit
from labagent.tables.column import Column, is_units_row
from labagent.tables.delimited import read_delimited
from labagent.tables.header import unit_in
from labagent.tables.parquet import read_parquet
from labagent.tables.placeholders import without_placeholders

MAX_UNITS_ROWS = 2
_READERS = dict.fromkeys(workbook.SUFFIXES, workbook.read_workbook) | {".parquet": read_parquet, ".pq": read_parquet}
_DAMAGE = (CalamineError, EOFError, KeyError, ValueError, pa.ArrowException, zipfile.BadZipFile, zlib.error)


def read_table(
    path: str | PathLike[str],
    wanted: Sequence[str],
    optional: Sequence[str] = (),
    *,
    numbers: Collection[str] = (),
    labels: Collection[str] = (),
    readings: Collection[str] = (),
) -> pd.DataFrame:
    """The `wanted` columns, and the `optional` ones that are there, under those names, indexed by line.

    A missing or overloaded reading is NaN. Columns named in `numbers` must hold numbers, and so must `readings`,
    which are known to be no knobs. Those in `labels` stay text, and any other is what its cells say.
    Whatever is ambiguous raises InputError. `attrs["units"]` has the units that the file states.
    """
    try:
        limit(Path(path).stat().st_size, MAX_BYTES, "bytes")
        read = _READERS.get(Path(path).suffix.lower(), read_delimited)
        cells = read(Path(path), list(dict.fromkeys(wanted)), optional)
        _drop_units_rows(cells)
        if not len(cells.lines):
            raise InputError("has no rows below its header")
        columns = _convert(cells, numbers, labels, readings)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: is damaged, or not the kind of file that its name says: {error}") from None
    table = pd.DataFrame(columns, index=pd.Index(cells.lines, name="line"), copy=False).infer_objects()
    pa.default_memory_pool().release_unused()  # of the cells' text, which can be gigabytes
    table.attrs["units"] = {name: unit for name, text in cells.units.items() if (unit := unit_in(text))}
    return table


def _drop_units_rows(cells: Cells) -> None:
    columns = list(cells.columns.values())
    if any(column.type != pa.string() for column in columns):
        return
    for count in range(min(MAX_UNITS_ROWS, len(cells.lines) - 1), 0, -1):
        below = [column[count : count + 10_000] for column in columns]
        if all(is_units_row([column[row].as_py() for column in columns], below) for row in range(count)):
            cells.units |= {name: unit for name, column in cells.columns.items() if (unit := column[0].as_py())}
            cells.lines = cells.lines[count:]
            cells.columns = {name: column[count:] for name, column in cells.columns.items()}
            return


def _convert(
    cells: Cells, numbers: Collection[str], labels: Collection[str], readings: Collection[str]
) -> dict[str, NDArray[Any]]:
    """Lets go of each column's text as soon as it is converted."""
    texts = [name for name, column in cells.columns.items() if column.type == pa.string()]
    texts = [name for name in texts if name not in labels]
    commas = (pc.any(pc.match_substring(cells.columns[name], ",")).as_py() for name in texts)
    in_doubt = cells.separator == ";" or any(commas)
    spelt = {name: Column(name, cells.columns[name], cells.lines) for name in texts if in_doubt}
    marks = {mark for column in spelt.values() for mark in column.marks}
    converted = {}
    for name in list(cells.columns):
        column = cells.columns.pop(name)
        if name in labels:
            values = Column(name, column, cells.lines).labels()
        elif name in spelt or (values := _plain_numbers(column)) is None:
            careful = spelt.pop(name, None) or Column(name, column, cells.lines)
            values = careful.values(marks, cells.separator, name in {*numbers, *readings})
        converted[name] = _tidy(name, values, name in readings) if values.dtype == float else values
    return converted


def _plain_numbers(column: pa.ChunkedArray) -> Any:
    """The quick way, for a column as a program prints it; otherwise None."""
    if column.type == pa.string():
        column = pc.if_else(pc.equal(column, ""), None, column)
    try:
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None


def _tidy(name: str, numbers: NDArray[np.float64], is_reading: bool) -> NDArray[Any]:
    numbers = without_placeholders(name, np.where(np.abs(numbers) < OVERLOAD, numbers, np.nan), is_reading)
    is_whole = np.abs(numbers).max() <= LARGEST_INTEGER and (numbers == np.rint(numbers)).all()
    return numbers.astype(np.int64) if is_whole else numbers
