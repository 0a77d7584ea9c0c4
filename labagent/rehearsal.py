"""`check`: a short visit to the bench, with no search."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from labagent.baseline import Baseline
from labagent.bench import Bench, Findings, Job
from labagent.errors import BenchFault, InputError
from labagent.goal import goal_values
from labagent.knob import is_number
from labagent.problem import Problem
from labagent.readings import Readings
from labagent.run import Run
from labagent.schema import within
from labagent.session import Session, result_of
from labagent.space import Setting
from labagent.station import Station, bench_names

TRIES = 3
NOISE_REPEATS = 3
log = logging.getLogger(__name__)


@dataclass
class Rehearsal:
    """What one bench did in a rehearsal."""

    bench: str
    findings: Findings
    runs: list[Run] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def stock_differences(problem: Problem, findings: Findings) -> Iterator[str]:
    for name, declared in problem.declared_stock.items():
        found = (findings.stock or {}).get(name, declared)
        close = is_number(found) and is_number(declared) and math.isclose(float(found), float(declared), rel_tol=1e-6)
        if found != declared and not close:
            yield f"knobs.{name}.stock is {declared!r}, but the device has {found!r}"


def dry_run(problem: Problem, part: str | None) -> dict[str, dict[str, list[str]]]:
    """What each bench's devices would be sent for one run."""
    run = Run(1, _middle(problem), problem.cases[0].conditions)
    return {name: Bench(problem, name, part).describe(run) for name in bench_names(problem, part)}


def rehearse(problem: Problem, stations: list[Station]) -> list[Rehearsal]:
    with Session(stations) as session:
        session.open()
        if missing := [station.name for station in stations if station.name not in session.findings]:
            raise BenchFault(f"bench {', '.join(missing)} cannot be reached")
        with within(problem.source):
            for findings in session.findings.values():
                for difference in stock_differences(problem, findings):
                    raise InputError(f"{difference}; correct it, or leave it out to take the device's")
            return [_rehearse(problem, station, session.findings[station.name]) for station in stations]


def _rehearse(problem: Problem, station: Station, findings: Findings) -> Rehearsal:
    rehearsal, stock = Rehearsal(station.name, findings), problem.stock(findings.stock)
    baseline = Baseline(stock, problem.goal_metrics)
    readings = Readings(problem, baseline)
    cases = _covering_cases(problem)
    repeats = [cases[0]] * NOISE_REPEATS if problem.goal.limits and stock is not None else []
    for number, case in enumerate(repeats + cases, start=1):
        knobs = _middle(problem) if stock is None else stock
        run = Run(number, knobs, problem.cases[case].conditions, case, "probe", stock is not None, station.name)
        log.info(
            "bench %s: run %d of %d, case %s", station.name, number, len(repeats + cases), problem.cases[case].name
        )
        run, seconds = _measure(station, run, readings)
        rehearsal.seconds.append(seconds)
        rehearsal.runs.append(run)
        baseline.observe(run)
        readings.observe(run)
        if run.status == "failed":
            subject = "stock" if run.is_stock else "the middle setting"
            trouble = f"{subject} fails in case {problem.cases[case].name}: {run.why}"
            if problem.goal.needs_stock:
                raise InputError(f"{trouble}; the goal compares with stock")
            rehearsal.warnings.append(trouble)
    if all(run.status == "ok" for run in rehearsal.runs) and not any(c.cost for c in problem.conditions.values()):
        readings.refuse_unread(rehearsal.runs[-1].metrics)
    rehearsal.warnings += _tight_limits(problem, baseline, station.name, cases[0])
    return rehearsal


def _measure(station: Station, run: Run, readings: Readings) -> tuple[Run, float]:
    """The run and its seconds. Someone is waiting, so a faulty bench is given up far sooner than in a campaign."""
    for attempt in range(1, TRIES + 1):
        run = replace(run, attempt=attempt)
        outcome = result_of(station.measure(Job(run, back_off=0.25 if attempt > 1 else None)))
        if outcome.status == "ok":
            run = readings.judge(run, outcome.metrics, outcome.applied)
        else:
            run = replace(run, status="failed" if outcome.status == "failed" else "pending", why=outcome.why)
        if run.status != "pending":
            return run, outcome.seconds
        log.warning("try %d of %d did not count: %s", attempt, TRIES, run.why)
    raise BenchFault(f"bench {station.name} failed {TRIES} times: {run.why}")


def _covering_cases(problem: Problem) -> list[int]:
    """Few cases that between them have every value of every condition that is quick to change."""
    covered: set[tuple[str, object]] = set()
    chosen = []
    for index, case in enumerate(problem.cases):
        values = {item for item in case.conditions.items() if not problem.conditions[item[0]].cost}
        if not index or values - covered:
            chosen.append(index)
            covered |= values
    return chosen


def _tight_limits(problem: Problem, baseline: Baseline, bench: str, case: int) -> Iterator[str]:
    level, noise = baseline.stock(bench, case), baseline.noise(bench, case)
    values = goal_values(level, level, baseline.setting or {}, problem.cases[case].conditions)
    for limit in problem.goal.limits_on(values) if level else ():
        margin, error = float(limit.margin(values)), limit.error(values, noise)
        if error and abs(margin) <= error:
            yield (
                f"the limit '{limit.text}' leaves no margin for noise: stock is {abs(margin):.3g} from it and a "
                f"reading varies by {error:.3g}, so a setting as good as stock may fail it; allow a little more"
            )


def _middle(problem: Problem) -> Setting:
    """The legal setting nearest the middle of every range."""
    space = problem.space
    points = np.vstack([space.snap(np.full((1, len(space)), 0.5)), space.sample(np.random.default_rng(0), 4096)])
    points = points[space.legal(points)]
    return space.decode(points[np.abs(points - 0.5).sum(axis=1).argmin()])
