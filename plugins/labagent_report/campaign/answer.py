"""The top of the page: the verdict, the gain and the setting."""

import math

from labagent.clock import duration
from labagent.knob import Knob, Value, is_number
from labagent.record import Record
from labagent.result import CaseResult, Estimate, Result
from labagent_report import words
from labagent_report.campaign.history import History
from labagent_report.page import Cell, Row, Scale, Section, Table, Tile, Tone

TONES: dict[str, Tone] = {"improved": "good", "no-gain": "", "infeasible": "bad", "unconfirmed": "warn"}


def headline(history: History) -> tuple[str, Tone]:
    record, result = history.record, history.record.result
    if result.verdict == "improved":
        has_yardstick = result.gain or record.problem.goal.limits
        text = "Ship the new setting" if has_yardstick else "The best setting found works"
    elif result.verdict == "no-gain":
        text = "Keep stock"
    elif result.verdict == "infeasible":
        text = f"Nothing to ship: no setting {'met the limits' if record.problem.goal.limits else 'worked'}"
    elif not record.counts["ok"]:
        text = "Nothing to ship: no run has worked" if history.told else "Nothing has been measured yet"
    elif history.collects:
        text = f"A data set of {words.count(record.counts['ok'], 'run')}; no setting is confirmed"
    else:
        text = "Not ready to ship: no setting is confirmed"
    return text, TONES[result.verdict]


def sentence(record: Record) -> str:
    """The command line's own, unless that would say that a stopped campaign goes on."""
    result = record.result
    if record.state == "stopped":
        return f"The campaign ended during its {record.progress.phase}, after {words.count(runs_told(record), 'run')}."
    text = result.sentence().removeprefix(f"{result.verdict}: ")
    return text if text.startswith("budget.") else text[:1].upper() + text[1:]


def goal_text(record: Record) -> str:
    goal, cases = record.problem.goal, len(record.problem.cases)
    across = f", {'worst' if goal.across == 'worst' else 'mean'} of {cases} cases" if cases > 1 else ""
    return f"{'minimize' if goal.minimize else 'maximize'} {goal.objective.text}{across}"


def with_unit(record: Record, name: str) -> str:
    metric = record.problem.metrics.get(name)
    return f"{name} ({metric.unit})" if metric and metric.unit else name


def objective_name(record: Record) -> str:
    return with_unit(record, record.problem.goal.objective.text)


def runs_told(record: Record) -> int:
    return sum(record.counts[status] for status in ("ok", "failed", "dropped"))


def gain_cell(result: Result, gain: Estimate) -> Cell:
    ends = " to ".join(map(result.amount, gain.interval or ()))
    return Cell(result.amount(gain.mean), f"95% interval {ends}" if ends else "from one pair of runs")


def breaks_a_limit(result: Result) -> bool:
    return not all(margin.holds for case in result.cases for margin in case.margins)


def is_worse(record: Record, case: CaseResult) -> bool:
    """Whether its whole interval is worse than stock, which a gain in the mean of the cases can hide."""
    sign, ends = record.problem.goal.sign, case.objective and case.objective.interval
    return bool(
        ends and case.stock_objective is not None and all(sign * (end - case.stock_objective) > 0 for end in ends)
    )


def facts(record: Record) -> list[str]:
    limits = [limit.text for limit in record.problem.goal.limits]
    devices = {f"{name} ({device.driver})": None for found in record.benches.values() for name, device in found.items()}
    benches = f" on {len(record.benches)} benches" if len(record.benches) > 1 else ""
    began = min((run.started for run in record.runs if run.started), default=None)
    found = [
        f"Goal: {goal_text(record)}",
        f"Limits: {words.listing(limits, 3)}" if limits else "",
        f"Devices: {words.listing(devices, 4)}{benches}" if devices else "",
        f"Began {words.moment(began)}" if began else "",
    ]
    return list(filter(None, found))


def tiles(record: Record) -> list[Tile]:
    return [tile for tile in (_gain(record), _objective(record), _limits(record), _effort(record)) if tile]


def setting(record: Record) -> Section | None:
    result, knobs = record.result, record.problem.knobs
    stock, rejected = record.stock or {}, result.verdict in ("no-gain", "infeasible")
    shown = (result.finalist if result.verdict == "no-gain" else None) or result.knobs
    if not shown:
        return None
    is_stock = shown == stock
    name = "Stock" if is_stock else "Rejected" if rejected else "New" if result.verdict == "improved" else "Best so far"
    beside = bool(stock) and not is_stock
    rows: list[Row] = []
    for knob_name, knob in knobs.items():
        value, before = shown.get(knob_name), stock.get(knob_name)
        tone: Tone = "quiet" if value == before or rejected else "good" if result.verdict == "improved" else ""
        values: Row = [Cell(words.value(value), tone=tone), *([words.value(before)] if beside else [])]
        rows.append([knob_name, *values, _scale(knob, value, before)])
    header = ["Knob", name, *(["Stock"] if beside else []), "Range (● setting, ○ stock)" if beside else "Range"]
    changed = sum(shown.get(knob_name) != stock.get(knob_name) for knob_name in knobs)
    intro = {
        "Stock": "Nothing that was tried is known to be better than stock.",
        "Rejected": "This finalist was rejected: do not ship it.",
        "New": "This setting was confirmed in fresh runs.",
        "Best so far": "The search ranks this setting first. Fresh runs have not confirmed it.",
    }[name]
    if beside:
        intro += f" It differs from stock in {changed} of {words.count(len(knobs), 'knob')}."
    elif record.stock == {}:
        intro += " Stock is the device's own behaviour, and has no knob values."
    return Section("The setting", intro, [Table(header, rows)])


def _scale(knob: Knob, value: Value | None, stock: Value | None) -> Scale | Cell:
    if knob.kind == "unordered":
        return Cell(
            ", ".join(map(words.value, knob.choices[:8])) + (", …" if len(knob.choices) > 8 else ""), tone="quiet"
        )
    ends = (knob.choices[0], knob.choices[-1]) if knob.values else (knob.low, knob.high)
    low, high = knob.to_unit(ends)

    def place(each: Value | None) -> float | None:
        if not is_number(each):
            return None
        unit = float((knob.to_unit(each) - low) / (high - low)) if high > low else 0.5
        return min(max(unit, -0.04), 1.04) if math.isfinite(unit) else None  # stock may lie outside the range

    return Scale(words.value(ends[0]), words.value(ends[1]), place(value), place(stock))


def _gain(record: Record) -> Tile | None:
    result = record.result
    if not result.gain or (result.verdict != "improved" and breaks_a_limit(result)):
        return None
    cell = gain_cell(result, result.gain)
    if result.verdict != "improved":
        return Tile("Rejected finalist's gain", cell.text, cell.note)
    worse = [case.name for case in result.cases if is_worse(record, case)]
    note = cell.note + (f"; worse than stock in {words.listing(worse, 2)}" if worse and len(result.cases) > 1 else "")
    return Tile("Gain over stock", cell.text, note, "good" if result.gain.mean > 0 else "warn")


def _objective(record: Record) -> Tile | None:
    result = record.result
    if result.objective is None:
        return None
    notes = [f"95% interval {words.span(result.interval)}" if result.interval else "not confirmed"]
    if result.verdict == "no-gain":
        notes = ["with stock", *notes[: bool(result.interval)]]
    elif result.stock_objective is not None:
        notes.append(f"stock {words.number(result.stock_objective)}")
    return Tile(words.shorten(objective_name(record), 60), words.number(result.objective), "; ".join(notes))


def _limits(record: Record) -> Tile | None:
    result = record.result
    margins = [margin for case in result.cases for margin in case.margins]
    if not margins:
        return None
    label = "Limits" if result.verdict == "improved" else "Finalist's limits"
    checks = words.count(len(margins), "check")
    if broken := sum(not margin.holds for margin in margins):
        return Tile(label, f"{broken} broken", f"of {checks}", "bad")
    close = sum(not margin.interval or margin.interval[0] < 0 for margin in margins)
    return Tile(label, "All hold", checks + (f", {close} by less than the noise" if close else ""), "good")


def _effort(record: Record) -> Tile:
    counts, progress = record.counts, record.progress
    notes = [f"in {duration(progress.elapsed)}"]
    notes += [f"{duration(progress.seconds_left)} left"] if progress.seconds_left and record.state == "running" else []
    notes += [f"{counts['failed']:,} failed"] if counts["failed"] else []
    notes += [words.count(counts["faults"], "bench fault")] if counts["faults"] else []
    return Tile("Runs", f"{runs_told(record):,}", ", ".join(notes))
