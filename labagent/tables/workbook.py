"""Spreadsheets: Excel's, old and new, and OpenDocument's."""

import itertools
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, MergedCellsNotSupported, PasswordError

from labagent.errors import InputError
from labagent.tables.cells import Cells, Rows, collect, limit
from labagent.tables.header import MAX_TITLE_ROWS, Header, find_header

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNZIPPED_BYTES = 1_000_000_000


def read_workbook(path: Path, wanted: Sequence[str], optional: Sequence[str]) -> Cells:
    """From the one sheet that has the columns."""
    headers, errors = [], []
    for sheet in _sheets(path):
        top = enumerate(itertools.islice(_texts(sheet), MAX_TITLE_ROWS), start=1)
        try:
            headers.append(find_header(((sheet, *row) for row in top), wanted, optional))
        except InputError as error:
            errors.append(type(error)(f"sheet '{sheet.name}': {error}"))
    if not headers:
        raise max(errors, key=lambda error: ("could both" in str(error), "did you mean" in str(error)))
    if len(headers) > 1:
        raise InputError(
            f"the sheets '{headers[0].place.name}' and '{headers[1].place.name}' both have these "
            "columns; keep one, or save each as a file of its own"
        )
    return collect(_rows(headers[0]), headers[0])


def _sheets(path: Path) -> Iterator[CalamineSheet]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limit(sum(member.file_size for member in archive.infolist()), MAX_UNZIPPED_BYTES, "bytes unzipped")
    try:
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                yield book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
    except PasswordError:
        raise InputError("is locked by a password; save a copy without one") from None


def _rows(header: Header[CalamineSheet]) -> Iterator[Rows]:
    texts = itertools.islice(_texts(header.place), header.line, None)
    first, filled = header.line + 1, _unmerged(texts, header)
    while rows := list(itertools.islice(filled, 10_000)):
        yield first + np.arange(len(rows)), pa.array(rows, pa.list_(pa.string()))
        first += len(rows)


def _unmerged(rows: Iterator[list[str]], header: Header[CalamineSheet]) -> Iterator[list[str]]:
    """A cell that is merged down a column, as a part's name often is, holds for each of its rows."""
    continued: dict[int, list[int]] = {}
    with suppress(MergedCellsNotSupported):
        for (top, column), (bottom, _) in header.place.merged_cell_ranges:
            if top >= header.line and column in header.positions.values():
                for number in range(top + 1, bottom + 1):
                    continued.setdefault(number, []).append(column)
    above: list[str] = []
    for number, row in enumerate(rows, start=header.line):
        for column in continued.get(number, ()):
            row[column] = above[column]
        yield (above := row)


def _texts(sheet: CalamineSheet) -> Iterator[list[str]]:
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    return ([*margin, *map(_text, row)] for row in sheet.iter_rows())


def _text(cell: object) -> str:
    """A number that the sheet holds as one gets a fourth decimal, so that 1.234 cannot pass for thousands."""
    if not isinstance(cell, float):
        return str(cell)
    text = str(cell).removesuffix(".0")
    return text + "0" if re.search(r"\.\d{3}$", text) else text
