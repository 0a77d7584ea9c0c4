"""A campaign as text for other programs."""

import csv
import dataclasses
import datetime as dt
import functools
import io
import json

from labagent import plugins
from labagent.errors import InputError, suggest
from labagent.record import Record

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export(record: Record, form: str, force: bool = False) -> str:
    if form in _PLAIN_FORMATS:
        return _PLAIN_FORMATS[form](record)
    if form not in (shipping := plugins.catalogue("export")):
        raise InputError(f"--format: unknown format '{form}'; {suggest(form, [*_PLAIN_FORMATS, *shipping])}")
    if record.result.verdict not in ("improved", "no-gain") and not force:
        raise InputError(
            f"{record.folder}: the result is {record.result.verdict}; finish the campaign, or pass --force"
        )
    return str(plugins.find("export", form)(record))


def spreadsheet_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _runs_as_csv(record: Record) -> str:
    problem = record.problem
    own_names = [*problem.knobs, *problem.conditions]
    metrics = [name for name in record.metric_names if name not in own_names]
    details = ["role", "is_stock", "bench", "part", "attempt", "started", "finished", "why"]
    taken = {*own_names, *metrics}
    run_name, status_name, *detail_names = (
        f"labagent_{name}" if name in taken else name for name in ["run", "status", *details]
    )
    text, text_cell = io.StringIO(), functools.lru_cache(1024)(spreadsheet_cell)
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(spreadsheet_cell, [run_name, status_name, *own_names, *metrics, *detail_names]))
    for run in record.runs:
        in_force = run.knobs | run.conditions | run.applied
        row = [run.number, run.status, *map(in_force.get, own_names), *map(run.metrics.get, metrics)]
        row += [run.role, run.is_stock, run.bench, run.part, run.attempt]
        row += [_moment(run.started), _moment(run.finished), run.why]
        writer.writerow([text_cell(cell) if type(cell) is str else cell for cell in row])
    return text.getvalue()


def _result_as_json(record: Record) -> str:
    return json.dumps(dataclasses.asdict(record.result), indent=2) + "\n"


def _moment(timestamp: float) -> str:
    return dt.datetime.fromtimestamp(timestamp, dt.UTC).isoformat(timespec="milliseconds") if timestamp else ""


_PLAIN_FORMATS = {"csv": _runs_as_csv, "json": _result_as_json}
