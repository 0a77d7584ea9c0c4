"""Confirming one given setting against stock, or stock against itself to learn the bench's noise."""

import json
from pathlib import Path

from labagent.errors import InputError
from labagent.problem import Problem
from labagent.record import Record
from labagent.runner import Runner
from labagent.schema import within
from labagent.session import Session
from labagent.space import Setting
from labagent.station import Station
from labagent.study import Study


def read_setting(source: str, problem: Problem) -> Setting:
    """From a campaign folder, or from JSON in a file or inline: the knobs, or an exported result."""
    with within("--setting"):
        try:
            if source.lstrip().startswith("{"):
                given = json.loads(source)
            elif Path(source).is_dir():
                result = Record.load(source, with_runs=False).result
                if result.knobs == result.stock or not result.knobs:
                    raise InputError(f"the answer of {source} is stock, so there is no setting to verify")
                given = result.knobs
            else:
                given = json.loads(Path(source).read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {source}: {error.strerror}") from None
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{source:.60} is not JSON: {error}") from None
        if not isinstance(given, dict):
            raise InputError('should be a JSON object such as {"gain": 1.5}')
        setting: Setting = given["knobs"] if isinstance(given.get("knobs"), dict) else given
        if objection := problem.space.objection(setting):
            raise InputError(objection)
        return {name: setting[name] for name in problem.knobs}


def verify(problem: Problem, stations: list[Station], setting: Setting | None) -> Study:
    budget = {"pairs": problem.budget.pairs} if problem.budget.pairs else {}
    study = Study(
        Problem(problem.table | {"optimizer": {"name": "random"}, "budget": budget}, problem.base, problem.source)
    )
    with Session(stations) as session:
        session.open()
        study.set_stock(next(iter(session.findings.values())).stock)
        finalist = study.schedule.baseline.setting if setting is None else setting
        if finalist is None:
            raise InputError(
                f"{problem.source}: there is no stock to measure; give every knob a stock, or pass --setting"
            )
        study.confirm(finalist)
        Runner(study, session).run()
    return study
