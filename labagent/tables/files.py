"""Each kind of file, cut into the cells of the wanted columns."""

import csv
import gzip
import io
import itertools
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labagent.errors import InputError
from labagent.tables.header import MAX_TITLE_ROWS, Header, find_header

MAX_BYTES = 4_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # once unzipped
MAX_ROWS = 20_000_000
MAX_LINE = 1_000_000
BLOCK = 2_000_000
SEPARATORS = ";,\t|"  # a lone column is split at the first, which keeps its decimal commas whole
_PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
_REMARK = r"^(#+ +[^ \d]|```)"
_SUMMARY = (
    r"(?i)^(average|avg|mean|median|min(imum)?|max(imum)?|(grand )?total|sum|count|std?[ ._]?dev|std|sigma)[.:]?$"
)
log = logging.getLogger(__name__)

Lines = NDArray[np.int64]
Rows = tuple[Lines, pa.ListArray]


@dataclass
class Cells:
    lines: Lines
    columns: dict[str, pa.ChunkedArray]
    separator: str = ""


def read_cells(path: Path, wanted: Sequence[str], optional: Sequence[str]) -> Cells:
    _limit(path.stat().st_size, MAX_BYTES, "bytes")
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            return _read_workbook(path, wanted, optional)
        case ".parquet" | ".pq":
            return _read_parquet(path, wanted, optional)
        case ".xls" | ".xlsb" | ".ods" | ".numbers":
            raise InputError("this kind of spreadsheet cannot be read; save it as .xlsx or .csv")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        header = find_header(_first_lines(file), wanted, optional)
        file.seek(0)
        for _ in range(header.line):
            file.readline()
        return _collect(_text_rows(file, header), header, header.place)


def _first_lines(file: IO[str]) -> Iterator[tuple[str, int, list[str]]]:
    """Each way to read each line as the header, with the line on which that would end."""
    lines = io.StringIO(file.read(MAX_LINE)).readlines()
    for start, line in enumerate(lines[:MAX_TITLE_ROWS]):
        if "\0" in line.strip("\0\n"):
            raise InputError("is not UTF-8 text; save it as CSV UTF-8, .xlsx or .parquet")
        present = [separator for separator in SEPARATORS if separator in line]
        for separator in sorted(present, key=line.count, reverse=True) or SEPARATORS[0]:
            reader = csv.reader(lines[start : start + 100], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells = next(reader)
                yield separator, start + reader.line_num, cells


def _text_rows(file: IO[str], header: Header[str]) -> Iterator[Rows]:
    done, size = header.line, 0
    while block := file.read(BLOCK):
        rest = file.readline(MAX_LINE + 1)
        _limit(len(rest), MAX_LINE, "characters on a line")
        block += rest
        _limit(size := size + len(block), MAX_BYTES, "bytes")
        if '"' in block:
            lines, rows = _quoted_rows(block, file, header.place, done)
        else:  # several times faster
            texts = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").flatten()
            lines, rows = done + 1 + np.arange(len(texts)), pc.split_pattern(texts, header.place)
        done = int(lines[-1])
        _refuse_spills(lines, rows, header)
        yield lines, rows


def _quoted_rows(block: str, file: IO[str], separator: str, done: int) -> Rows:
    """The block's last cell may run on into the file."""
    texts = io.StringIO(block).readlines()
    source = itertools.chain(texts, iter(lambda: file.readline(MAX_LINE), ""))
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    lines, rows = [done], []
    try:
        while reader.line_num < len(texts):
            rows.append(next(reader))
            lines.append(done + reader.line_num)
    except csv.Error as error:
        raise InputError(f"line {lines[-1] + 1}: its quotation marks do not pair up ({error})") from None
    return np.array(lines[1:]), pa.array(rows, pa.list_(pa.string()))


def _refuse_spills(lines: Lines, rows: pa.ListArray, header: Header[str]) -> None:
    """A cell that holds the separator would shift the rest of its row into the wrong columns."""
    named = max(at for at, cell in enumerate(header.cells, start=1) if cell.strip())
    long = np.flatnonzero(np.diff(rows.offsets) > len(header.cells))
    beyond = pc.utf8_trim_whitespace(pc.binary_join(pc.list_slice(rows.take(long), named), ""))
    for row in long[np.asarray(pc.not_equal(beyond, ""))]:
        if not re.match(_REMARK, rows[row][0].as_py()):
            raise InputError(
                f"line {lines[row]} has {len(rows[row])} cells, but the header on line {header.line} has "
                f"{named}; put quotes around a cell that holds {header.place!r}, or name the extra column"
            )


def _collect(blocks: Iterator[Rows], header: Header[Any], separator: str = "") -> Cells:
    """Keep the wanted cells, less blank rows, remarks, summaries and repeats of the header."""
    kept_lines, count = [np.empty(0, np.int64)], 0
    chunks: dict[str, list[pa.Array]] = {name: [] for name in header.positions}
    for lines, rows in blocks:
        _limit(count := count + len(rows), MAX_ROWS, "rows")
        cells = {at: _cells_at(rows, at) for at in {0, *header.positions.values()}}
        blank, repeat = np.ones((2, len(rows)), dtype=bool)
        for at in header.positions.values():
            blank &= np.asarray(pc.equal(cells[at], ""))
            if repeat.any():
                repeat &= np.asarray(pc.equal(cells[at], header.cells[at].strip(_PADDING)))
        keep = ~(blank | repeat | np.asarray(pc.match_substring_regex(cells[0], _REMARK)))
        if 0 not in header.positions.values():
            keep &= ~_summaries(lines, cells[0], keep)
        kept_lines.append(lines[keep])
        for name, at in header.positions.items():
            chunks[name].append(cells[at] if keep.all() else cells[at].filter(keep))
    columns = {name: pa.chunked_array(parts, pa.string()) for name, parts in chunks.items()}
    return Cells(np.concatenate(kept_lines), columns, separator)


def _summaries(lines: Lines, first_cells: pa.Array, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those of the `rows` that say "Average" or the like, once, where the others have a serial number or nothing."""
    found = rows & np.asarray(pc.match_substring_regex(first_cells, _SUMMARY))
    words = first_cells.filter(found).to_pylist()
    others = first_cells.filter(rows & ~found)
    if not words or len(set(words)) < len(words) or not pc.all(pc.match_substring_regex(others, r"\d|^$")).as_py():
        return np.zeros_like(rows)
    for line, word in zip(lines[found], words, strict=True):
        log.warning("line %s is left out: '%s' is a summary, not a measurement", line, word)
    return np.asarray(found)


def _cells_at(rows: pa.ListArray, position: int) -> pa.Array:
    offsets = np.asarray(rows.offsets)
    index = offsets[:-1] + position
    return pc.utf8_trim(rows.values.take(pa.array(index, mask=index >= offsets[1:])), _PADDING).fill_null("")


def _read_workbook(path: Path, wanted: Sequence[str], optional: Sequence[str]) -> Cells:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _limit(sum(member.file_size for member in archive.infolist()), MAX_WORKBOOK_BYTES, "bytes unzipped")
    with (
        warnings.catch_warnings(action="ignore"),  # of styles and extensions that openpyxl does not keep
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        headers, errors = [], []
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            top = enumerate(itertools.islice(_sheet_texts(sheet, 1), MAX_TITLE_ROWS), start=1)
            try:
                headers.append(find_header(((sheet, *row) for row in top), wanted, optional))
            except InputError as error:
                errors.append(type(error)(f"sheet '{sheet.title}': {error}"))
        if not headers:
            raise max(errors, key=lambda error: ("could both" in str(error), "did you mean" in str(error)))
        if len(headers) > 1:
            raise InputError(
                f"the sheets '{headers[0].place.title}' and '{headers[1].place.title}' both have these "
                "columns; keep one, or save each as a file of its own"
            )
        return _collect(_sheet_rows(headers[0]), headers[0])


def _sheet_rows(header: Header[Any]) -> Iterator[Rows]:
    first = header.line + 1
    texts = _sheet_texts(header.place, first, len(header.cells))
    while rows := list(itertools.islice(texts, 10_000)):
        yield first + np.arange(len(rows)), pa.array(rows, pa.list_(pa.string()))
        first += len(rows)


def _sheet_texts(sheet: Any, first: int, width: int | None = None) -> Iterator[list[str]]:
    for row in sheet.iter_rows(min_row=first, max_col=width, values_only=True):
        yield [_typed(cell) for cell in row]


def _typed(cell: object) -> str:
    """A number that the sheet holds as one gets a fourth decimal, so that 1.234 cannot pass for thousands."""
    text = "" if cell is None else str(cell)
    return text + "0" if isinstance(cell, float) and re.search(r"\.\d{3}$", text) else text


def _read_parquet(path: Path, wanted: Sequence[str], optional: Sequence[str]) -> Cells:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        _limit(file.metadata.num_rows, MAX_ROWS, "rows")
        header = find_header([(None, 1, file.schema_arrow.names)], wanted, optional)
        table = file.read([header.cells[at] for at in header.positions.values()])
    columns = {}
    for name, at in header.positions.items():
        column = table[header.cells[at]]
        if not (pa.types.is_integer(column.type) or pa.types.is_float64(column.type)):
            column = pc.utf8_trim(column.cast(pa.string()), _PADDING).fill_null("")
        columns[name] = column
    return Cells(2 + np.arange(len(table)), columns)


def _limit(amount: int, most: int, what: str) -> None:
    if amount > most:
        raise InputError(f"a table may have {most:,} {what}; split this one, or keep a sample of it")
