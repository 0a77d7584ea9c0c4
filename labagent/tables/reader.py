"""The one way in for tables: CSV, TSV, either of them gzipped, Excel and Parquet."""

import zipfile
import zlib
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labagent.errors import InputError
from labagent.knob import LARGEST_INTEGER
from labagent.problem import OVERLOAD
from labagent.tables.column import Column, is_units_row
from labagent.tables.files import Cells, read_cells

MAX_UNITS_ROWS = 2
_DAMAGE = (EOFError, KeyError, ParseError, ValueError, pa.ArrowException, zipfile.BadZipFile, zlib.error)


def read_table(
    path: str | PathLike[str],
    wanted: Sequence[str],
    optional: Sequence[str] = (),
    *,
    numbers: Collection[str] = (),
    labels: Collection[str] = (),
) -> pd.DataFrame:
    """The `wanted` columns, and the `optional` ones that are there, under those names, indexed by line.

    A missing or overloaded reading is NaN. Columns named in `numbers` must hold numbers, those in `labels`
    stay text, and any other is what its cells say. Whatever is ambiguous raises InputError.
    """
    try:
        cells = read_cells(Path(path), list(dict.fromkeys(wanted)), optional)
        _drop_units_rows(cells)
        if not len(cells.lines):
            raise InputError("has no rows below its header")
        columns = _convert(cells, numbers, labels)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: is damaged, or not the kind of file that its name says: {error}") from None
    return pd.DataFrame(columns, index=pd.Index(cells.lines, name="line"), copy=False).infer_objects()


def _drop_units_rows(cells: Cells) -> None:
    columns = list(cells.columns.values())
    if any(column.type != pa.string() for column in columns):
        return
    for count in range(min(MAX_UNITS_ROWS, len(cells.lines) - 1), 0, -1):
        below = [column[count : count + 10_000] for column in columns]
        if all(is_units_row([column[row].as_py() for column in columns], below) for row in range(count)):
            cells.lines = cells.lines[count:]
            cells.columns = {name: column[count:] for name, column in cells.columns.items()}
            return


def _convert(cells: Cells, numbers: Collection[str], labels: Collection[str]) -> dict[str, NDArray[Any]]:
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
            values = careful.values(marks, cells.separator, name in numbers)
        converted[name] = _tidy(values) if values.dtype == float else values
    return converted


def _plain_numbers(column: pa.ChunkedArray) -> Any:
    """The quick way, for a column as a program prints it; otherwise None."""
    if column.type == pa.string():
        column = pc.if_else(pc.equal(column, ""), None, column)
    try:
        return column.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None


def _tidy(numbers: NDArray[np.float64]) -> NDArray[Any]:
    sizes = np.abs(numbers)
    if sizes.max() <= LARGEST_INTEGER and (numbers == np.rint(numbers)).all():
        return numbers.astype(np.int64)
    return np.where(sizes < OVERLOAD, numbers, np.nan)
