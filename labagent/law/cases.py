"""A law's answers for cases as users give them: typed, in a table, or on a grid."""

import csv
import itertools
import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from labagent.errors import InputError, suggest
from labagent.knob import Value
from labagent.law.arena import span_of
from labagent.law.file import Across
from labagent.law.law import Law
from labagent.law.policy import Sensor
from labagent.schema import within
from labagent.space import Setting
from labagent.tables.header import NoSuchColumn, match_names

MOST_STEPS, USUAL_ROWS, MAX_ROWS = 21, 15_000, 2_000_000
log = logging.getLogger(__name__)


def parse_case(law: Law, pairs: Sequence[str], unknown: Sequence[str]) -> Setting:
    sensors, case = {sensor.name: sensor for sensor in law.sensors}, Setting()
    for pair in pairs:
        name, equals, text = map(str.strip, pair.partition("="))
        if not equals:
            raise InputError(f"'{pair}' should be NAME=VALUE, with a point for decimals; a table goes after --cases")
        name = _condition(law, name)
        if name in case:
            raise InputError(f"'{name}' is given twice")
        case[name] = _value(sensors[name], text)
    known = _known(law, unknown)
    if missing := [name for name in known if name not in case]:
        log.info("not given, and so held to their worst case: %s", ", ".join(missing))
    return {name: value for name, value in case.items() if name in known or name in law.file.unknown}


def answer_table(
    law: Law, path: Path, part: str | None, across: Across | None, unknown: Sequence[str], out: TextIO
) -> None:
    """Each row may name its part. Nothing is written unless every row has an answer."""
    from labagent.tables.reader import read_table

    law.subject(part, across)
    known = _known(law, unknown)
    sensors = [sensor for sensor in law.sensors if sensor.name in known]
    numbers = [sensor.name for sensor in sensors if not sensor.labels]
    columns = dict.fromkeys([law.file.part_column, "part"]).keys() - law.conditions.keys()
    by_row = sorted(columns) if part is None and across is None else []
    try:
        table = read_table(path, known or [law.file.part_column], by_row, numbers=numbers, labels=columns)
    except NoSuchColumn as error:
        remedy = "name with --unknown a condition that it lacks" if known else "this law has no conditions to look up"
        raise InputError(f"{error} ({remedy})") from None
    rows, cells = [], table.astype(object).where(table.notna(), None).to_dict("index")
    for line, row in cells.items():
        with within(f"{path}, line {line}"):
            case = {each.name: _value(each, row[each.name]) for each in sensors if row[each.name] is not None}
            named = next((row[name] for name in by_row if row.get(name) is not None), part)
            rows.append([*row.values(), *law(case, named, across).values()])
    if by_row and len(law.parts) > 1 and not set(by_row) & set(table):
        log.info("%s has no column '%s', so its answers are for all parts", path, law.file.part_column)
    if gaps := int(table[known].isna().any(axis=1).sum()):
        log.warning("%s rows lack a condition, which was held to its worst case", f"{gaps:,}")
    _write([*table.columns, *law.knobs], rows, out)


def lookup_table(
    law: Law, steps: int | None, part: str | None, across: Across | None, unknown: Sequence[str], out: TextIO
) -> None:
    law.subject(part, across)
    known = _known(law, unknown)
    steps = steps or max(min(int(USUAL_ROWS ** (1 / max(len(known), 1))), MOST_STEPS), 2)
    if (count := math.prod(law.conditions[name].size or steps for name in known)) > MAX_ROWS:
        raise InputError(f"the table would have {count:,} rows, above {MAX_ROWS:,}; lower --steps, or use --unknown")
    axes = [
        list(map(sensor.value_at, span_of(law.conditions[sensor.name], steps)))
        for sensor in law.sensors
        if sensor.name in known
    ]
    cases = (dict(zip(known, values, strict=True)) for values in itertools.product(*axes))
    _write([*known, *law.knobs], ([*case.values(), *law(case, part, across).values()] for case in cases), out)


def _known(law: Law, unknown: Sequence[str]) -> list[str]:
    with within("--unknown"):
        left_out = {_condition(law, name) for name in unknown}
    return [name for name in law.known if name not in left_out]


def _condition(law: Law, written: str) -> str:
    """As the law spells it. Names are as free as in a table's header."""
    names = list(law.conditions)
    if len(found := match_names(names, [written]).get(written, [])) != 1:
        raise InputError(f"'{written}' is not a condition of the law; {suggest(written, names)}")
    return names[found[0]]


def _value(sensor: Sensor, written: Value) -> Value:
    """What cannot be understood is left as it is, for the law to refuse."""
    if sensor.labels:
        return _label(sensor.labels, written)
    try:
        return float(written)
    except ValueError:
        return written


def _label(labels: Sequence[Value], written: Value) -> Value:
    """As the law spells it."""
    from labagent.tables.column import label_key

    if written in labels:
        return written
    return {label_key(str(label)): label for label in labels}.get(label_key(str(written)), written)


def _write(header: Sequence[str], rows: Iterable[Sequence[object]], out: TextIO) -> None:
    from labagent.export import spreadsheet_cell

    csv.writer(out, lineterminator="\n").writerows(
        map(spreadsheet_cell, row) for row in itertools.chain([header], rows)
    )
