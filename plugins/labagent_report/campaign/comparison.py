"""Several campaigns side by side."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from labagent.clock import duration
from labagent.record import Record
from labagent.result import Estimate
from labagent_report import plots, words
from labagent_report.campaign import answer
from labagent_report.campaign.history import History
from labagent_report.campaign.search import best_so_far
from labagent_report.campaign.state import State
from labagent_report.page import Alert, Cell, Page, Row, Section, Table, Tile
from labagent_report.plots import Plot


def page(histories: list[History]) -> Page:
    named = dict(zip(_names([each.record.folder for each in histories]), histories, strict=True))
    records = {name: history.record for name, history in named.items()}
    alike: dict[object, dict[str, History]] = defaultdict(dict)
    for name, history in named.items():
        alike[_question(history.record)][name] = history
    alerts = [
        replace(alert, title=f"{name}: {alert.title}")
        for name, record in records.items()
        for alert in State.of(record).alerts()
    ]
    if len(alike) > 1:
        alerts.append(Alert("Their goals differ", "Only campaigns with the same goal, limits and cases share a plot."))
    improved = [name for name, record in records.items() if record.result.verdict == "improved"]
    runs, seconds = (
        sum(map(answer.runs_told, records.values())),
        sum(each.progress.elapsed for each in records.values()),
    )
    return Page(
        kind="Comparison",
        subject=words.listing(records, 4),
        headline=f"{len(improved)} of {words.count(len(records), 'campaign')} confirmed a new setting",
        sentence=_sentence({name: records[name] for name in improved}, comparable=len(alike) == 1),
        facts=[],
        alerts=alerts,
        tiles=[Tile("Campaigns", str(len(records))), Tile("Runs", f"{runs:,}", f"in {duration(seconds)}")],
        sections=[_verdicts(records), *map(_race, alike.values()), _settings(records)],
    )


def _names(folders: list[Path]) -> list[str]:
    """The shortest endings of their paths that tell the folders apart."""
    paths = [folder.resolve().parts for folder in folders]
    for length in range(1, max(map(len, paths)) + 1):
        names = [os.sep.join(parts[-length:]) for parts in paths]  # noqa: PTH118
        if len(set(names)) == len(set(paths)):
            break
    return names


def _question(record: Record) -> object:
    """Objectives can be compared only between campaigns that agree in this."""
    problem = record.problem
    cases = sorted(repr((sorted(case.conditions.items()), case.weight)) for case in problem.cases)
    limits = frozenset("".join(limit.text.split()) for limit in problem.goal.limits)
    return "".join(answer.goal_text(record).split()), limits, tuple(cases)


def _sentence(improved: dict[str, Record], comparable: bool) -> str:
    results = {name: record.result for name, record in improved.items() if record.result.interval}
    if not improved:
        return "None has a setting to ship."
    if not comparable or len(results) < 2:
        return f"{words.listing(improved)} {'has' if len(improved) == 1 else 'have'} a setting to ship."
    sign = next(iter(improved.values())).problem.goal.sign
    losses = {name: sorted(sign * end for end in result.interval or ()) for name, result in results.items()}
    best = min(results, key=lambda name: sign * (results[name].objective or 0.0))
    rivals = [name for name, (low, _) in losses.items() if name != best and low <= losses[best][1]]
    doubt = (
        f"but its interval overlaps that of {words.listing(rivals)}"
        if rivals
        else "and its interval is clear of the rest"
    )
    return f"{best} has the best confirmed objective, {words.number(results[best].objective)}, {doubt}."


def _verdicts(records: dict[str, Record]) -> Section:
    rows: list[Row] = []
    for name, record in records.items():
        result, counts = record.result, record.counts
        parts = sorted({run.part for run in record.runs if run.part})
        about = f"optimizer {record.problem.optimizer.name}" + (f", part {words.listing(parts, 3)}" if parts else "")
        improved = result.verdict == "improved"
        rows.append(
            [
                Cell(name, about),
                Cell(result.verdict, result.why, answer.TONES[result.verdict]),
                answer.gain_cell(result, result.gain) if result.gain and improved else words.NOTHING,
                Cell(words.number(result.objective), words.span(result.interval)),
                words.number(result.stock_objective),
                Cell(f"{answer.runs_told(record):,}", duration(record.progress.elapsed)),
                f"{counts['failed']:,} / {counts['faults']:,}",
            ]
        )
    header = ["Campaign", "Verdict", "Gain over its stock", "Objective", "Stock", "Runs", "Failed / faults"]
    return Section("Verdicts", "Each folder's report.html has the rest.", [Table(header, rows, shown=50)])


def _race(histories: dict[str, History]) -> Section | None:
    first = next(iter(histories.values())).record
    curves = {name: curve for name, each in histories.items() if len((curve := best_so_far(each)).runs)}
    results = [each.record.result for each in histories.values()]
    confirmed = {
        row: Estimate(each.objective, each.interval)
        for row, each in enumerate(results)
        if each.objective is not None and each.interval and each.verdict != "infeasible"
    }
    objective, figures = plots.axis(answer.objective_name(first)), []
    if confirmed:
        stock = {row: each.stock_objective for row, each in enumerate(results) if each.stock_objective is not None}
        traces = [
            plots.estimates(confirmed, plots.BLUE, name="Confirmed answer"),
            plots.dots(list(stock.values()), list(stock), plots.INK, "circle-open", 11, name="Stock"),
        ]
        height, labels = plots.height_of(len(results)), plots.rows(list(histories))
        figures.append(
            Plot("In fresh runs, with 95% intervals", traces, objective, labels, height=height, width="whole")
        )
    unit, length = words.time_unit(max(each.record.progress.elapsed for each in histories.values()))
    for title in ("runs", unit) if curves else ():
        traces = []
        for index, (name, curve) in enumerate(curves.items()):
            x, (colour, _, dash) = curve.runs if title == "runs" else curve.seconds / length, plots.series(index)
            traces.append(plots.line(x, curve.objective, colour, dash, shape="hv", name=words.shorten(name, 40)))
        x_axis = plots.axis(title, rangemode="tozero")
        figures.append(
            Plot(f"Best so far in the search, over {title}", traces, x_axis, objective, {"showlegend": True})
        )
    limits = [limit.text for limit in first.problem.goal.limits]
    intro = f"{words.listing(histories)}: {answer.goal_text(first)}" + (
        f", with {words.listing(limits)}." if limits else "."
    )
    return Section(words.shorten(first.problem.goal.objective.text, 40), intro, figures) if figures else None


def _settings(records: dict[str, Record]) -> Section:
    def cell(record: Record, knob: str) -> Cell:
        value = record.result.knobs.get(knob) if record.result.verdict != "infeasible" else None
        stock = (record.stock or {}).get(knob)
        if value is None or value == stock:
            return Cell(words.value(value), tone="quiet")
        return Cell(words.value(value), "" if stock is None else f"stock {words.value(stock)}")

    knobs = dict.fromkeys(knob for record in records.values() for knob in record.problem.knobs)
    rows: list[Row] = [[knob, *(cell(record, knob) for record in records.values())] for knob in knobs]
    header = ["Knob", *(f"{name} ({record.result.verdict})" for name, record in records.items())]
    return Section("Settings", "Each campaign's answer. Values in grey are its stock.", [Table(header, rows)])
