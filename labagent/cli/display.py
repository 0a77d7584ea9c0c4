"""Progress and results, as people read them."""

import contextlib
import logging
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from labagent.budget import Allowance
from labagent.clock import duration
from labagent.errors import BenchFault
from labagent.problem import Problem
from labagent.result import Interval, Progress, Result
from labagent.throttle import Throttle

if TYPE_CHECKING:  # `status` needs neither
    from labagent.rehearsal import Rehearsal
    from labagent.study import Study

MOST_CASES_SHOWN = 12
log = logging.getLogger(__name__)


@contextlib.contextmanager
def progress_display(problem: Problem) -> Iterator[Callable[[Progress], None]]:
    """A live bar on a terminal; plain lines for a pipe or a service."""
    if not sys.stderr.isatty():
        lines = Throttle(2.0)
        yield lambda progress: lines.run(lambda: log.info("%s", progress_line(problem, progress)))
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.SpinnerColumn(), bars.BarColumn(20), bars.TextColumn("{task.description}", markup=False)
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("opening the bench", total=None)

        def show(progress: Progress) -> None:
            total = None if progress.seconds_left is None else progress.elapsed + progress.seconds_left
            display.update(task, description=progress_line(problem, progress), completed=progress.elapsed, total=total)

        yield show


def progress_line(problem: Problem, progress: Progress) -> str:
    result, of = progress.result, f"/{problem.budget.runs}" if problem.budget.runs else ""
    parts = [f"{progress.phase}: {progress.runs}{of} runs in {duration(progress.elapsed)}"]
    if result.objective is not None:
        stock = "" if result.stock_objective is None else f" (stock {result.stock_objective:.4g})"
        parts.append(f"best {result.objective:.4g}{stock}")
    if progress.seconds_left:
        parts.append(f"{duration(progress.seconds_left)} left")
    return ", ".join(parts)


def result_text(problem: Problem, result: Result) -> str:
    lines = [result.sentence()]
    if result.objective is not None:
        stock = "" if result.stock_objective is None else f"; stock {result.stock_objective:.5g}"
        lines.append(f"{problem.goal.objective.text} = {_with_interval(result.objective, result.interval)}{stock}")
    stock_knobs = result.stock or {}
    knobs = [[name, _value(value), _value(stock_knobs.get(name, ""))] for name, value in result.knobs.items()]
    margins = [(margin, case.name) for case in result.cases for margin in case.margins]
    margins.sort(key=lambda entry: entry[0].mean / (entry[0].scale or 1))
    limits = [
        [margin.limit, case, _with_interval(margin.mean, margin.interval, 3), "holds" if margin.holds else "BROKEN"]
        for margin, case in margins[:MOST_CASES_SHOWN]
    ]
    gains = [[name, _with_interval(gain.mean, gain.interval, 3)] for name, gain in result.benches.items()]
    for header, rows in (
        (["knob", "setting", "stock" if stock_knobs else ""], knobs),
        (["limit", "case", "finalist's margin", ""], limits),
        (["bench", "gain, in the objective's units"], gains),
    ):
        lines += ["", *aligned([header, *rows])] if rows else []
    return "\n".join(lines)


def rehearsal_text(problem: Problem, rehearsals: list["Rehearsal"]) -> str:
    lines = [f"knobs: {len(problem.knobs)}, cases: {len(problem.cases)}, optimizer: {problem.optimizer.name}"]
    for rehearsal in rehearsals:
        part = f", part {rehearsal.findings.part}" if rehearsal.findings.part else ""
        lines.append(f"bench {rehearsal.bench}{part}")
        for name, device in rehearsal.findings.devices.items():
            lines.append(f"  {name} ({device.driver}): {device.identity.id or ''} {device.identity.build}".rstrip())
        for run in {run.case: run for run in rehearsal.runs}.values():
            readings = (f"{name} = {value:.5g}" for name, value in run.metrics.items())
            lines.append(f"  case {problem.cases[run.case].name}: {run.why or ', '.join(readings)}")
        lines += (f"warning: {warning}" for warning in rehearsal.warnings)
    pace = 1 / sum(1 / max(statistics.median(rehearsal.seconds), 1e-6) for rehearsal in rehearsals)
    budget = problem.budget
    seconds = min(
        Allowance(budget, budget.deadline(time.time()), 0, 0).seconds_left(), (budget.runs or math.inf) * pace
    )
    whole = "there is no budget" if math.isinf(seconds) else f"about {seconds / pace:,.0f} runs in {duration(seconds)}"
    return "\n".join([*lines, f"ok: what labagent wrote is undone. A run takes {duration(pace)}; {whole}."])


def noise_text(study: "Study") -> str:
    baseline, result = study.schedule.baseline, study.best()
    rows = [["bench", "case", "metric", "stock", "noise"]]
    for bench in baseline.benches:
        for index, case in enumerate(study.problem.cases):
            for name, noise in baseline.noise(bench, index).items():
                level = baseline.stock(bench, index)[name]
                share = f" ({noise / abs(level):.2%})" if level else ""
                rows.append([bench, case.name, name, f"{level:.5g}", f"{noise:.3g}{share}"])
    if not result.gain or not result.gain.interval:
        raise BenchFault(f"stock could not be measured against itself: {result.why}")
    reach = result.gain.mean - result.gain.interval[0]
    return "\n".join([*aligned(rows), f"The smallest gain that this bench can show is about {result.amount(reach)}."])


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _with_interval(mean: float, interval: Interval | None, digits: int = 5) -> str:
    ends = f" (95%: {interval[0]:.{digits}g} to {interval[1]:.{digits}g})" if interval else ""
    return f"{mean:.{digits}g}{ends}"


def _value(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
