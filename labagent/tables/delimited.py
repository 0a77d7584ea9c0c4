"""Text tables, whatever separates their cells."""

import csv
import gzip
import io
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from labagent.errors import InputError
from labagent.tables.cells import MAX_BYTES, REMARK, Cells, Lines, Rows, collect, limit
from labagent.tables.header import MAX_TITLE_ROWS, Header, find_header

MAX_LINE = 1_000_000
BLOCK = 2_000_000
SEPARATORS = ";,\t|"  # a lone column is split at the first, which keeps its decimal commas whole


def read_delimited(path: Path, wanted: Sequence[str], optional: Sequence[str]) -> Cells:
    with gzip.GzipFile(path) if path.suffix.lower() == ".gz" else path.open("rb") as raw:
        file = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), errors="replace")  # UTF-8, -16 or -32
        header = find_header(_first_lines(file), wanted, optional)
        file.seek(0)
        for _ in range(header.line):
            file.readline()
        return collect(_text_rows(file, header), header, header.place)


def _first_lines(file: IO[str]) -> Iterator[tuple[str, int, list[str]]]:
    """Each way to read each line as the header, with the line on which that would end."""
    lines = io.StringIO(file.read(MAX_LINE)).readlines()
    for start, line in enumerate(lines[:MAX_TITLE_ROWS]):
        if "\0" in line.strip("\0\n"):
            raise InputError("is not text; save it as CSV UTF-8, .xlsx or .parquet")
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
        limit(len(rest), MAX_LINE, "characters on a line")
        block += rest
        limit(size := size + len(block), MAX_BYTES, "bytes")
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
        if not re.match(REMARK, rows[row][0].as_py()):
            raise InputError(
                f"line {lines[row]} has {len(rows[row])} cells, but the header on line {header.line} has "
                f"{named}; put quotes around a cell that holds {header.place!r}, or name the extra column"
            )
