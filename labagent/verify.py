"""Confirming one given setting against stock, or stock against itself to learn the bench's noise."""

import json
from pathlib import Path
from typing import Any

from labagent.errors import InputError
from labagent.files import read_small_file
from labagent.problem import Problem
from labagent.record import Record
from labagent.runner import Runner
from labagent.schema import within
from labagent.session import Session
from labagent.space import Setting, Space
from labagent.station import Station
from labagent.study import Study


def read_setting(source: str, problem: Problem) -> Setting:
    """From a campaign folder, or from JSON in a file or inline: some knobs, or an exported result."""
    with within("--setting"):
        is_inline = source.lstrip().startswith("{")
        given = _answer_of(source) if not is_inline and Path(source).is_dir() else _json_object(source, is_inline)
        setting = given["knobs"] if isinstance(given.get("knobs"), dict) else given
        if not setting:
            raise InputError("gives no knob a value")
        is_whole = not setting.keys() < problem.knobs.keys()
        return (problem.space if is_whole else Space({name: problem.knobs[name] for name in setting})).checked(setting)


def _answer_of(folder: str) -> dict[str, Any]:
    result = Record.load(folder, with_runs=False).result
    if result.knobs == result.stock or not result.knobs:
        raise InputError(f"the answer of {folder} is stock, so there is no setting to verify")
    return result.knobs


def _json_object(source: str, is_inline: bool) -> dict[str, Any]:
    remedy = 'give a campaign folder, or a JSON object such as {"gain": 1.5}, inline or in a file'
    try:
        given = json.loads(source if is_inline else read_small_file(Path(source)))
    except InputError as error:
        raise InputError(f"{source}: {error}; {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source:.60} is not JSON: {error}") from None
    if not isinstance(given, dict):
        raise InputError(remedy)
    return given


def verify(problem: Problem, stations: list[Station], setting: Setting | None) -> Study:
    """The knobs that `setting` leaves out stay at stock."""
    budget = {"pairs": problem.budget.pairs} if problem.budget.pairs else {}
    study = Study(
        Problem(problem.table | {"optimizer": {"name": "random"}, "budget": budget}, problem.base, problem.source)
    )
    with Session(stations) as session:
        session.open()
        study.set_stock(next(iter(session.findings.values())).stock)
        stock = study.schedule.stock.setting
        finalist = stock if setting is None else (stock or {}) | setting
        if finalist is None:
            raise InputError(
                f"{problem.source}: there is no stock to measure; give every knob a stock, or pass --setting"
            )
        study.confirm(finalist)
        Runner(study, session).run()
    return study
