"""Faults and pauses: when each bench measured, and what got in the way."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from labagent.clock import duration
from labagent.journal import Event
from labagent.record import Record
from labagent_report import plots, words
from labagent_report.page import Row, Section, Table
from labagent_report.plots import Json, Plot

TITLE = "Faults and pauses"
MOST_MARKS, MOST_MESSAGES, LONGEST_MESSAGE = 400, 100, 600
FINEST_GAP = 1 / 300  # of the whole axis
_KINDS = {  # name, colour, symbol, and place in the bench's lane
    "fault": ("Bench fault", plots.RED, "x", -0.27),
    "failed": ("Bad setting", plots.PURPLE, "triangle-up", 0.27),
    "dropped": ("Run given up", plots.GREY, "circle-open", 0.27),
    "pause": ("Pause", plots.ORANGE, "square", 0.0),
    "set-aside": ("Bench set aside", plots.INK, "diamond", 0.0),
}


def section(record: Record) -> Section | None:
    troubles = [event for event in record.events if event.kind in _KINDS]
    troubles += [
        Event(run.finished, run.status, run.bench, run.number, run.why) for run in record.runs if run.status in _KINDS
    ]
    starts = [event.time for event in record.events if event.kind == "start"]
    if not troubles and len(starts) < 2:
        return Section(TITLE, "None: no bench fault, pause or bad setting.") if record.counts["ok"] else None
    counts = Counter(event.kind for event in troubles)
    paused = duration(sum(event.seconds for event in troubles if event.kind == "pause"))
    sentences = (
        (counts["fault"], "bench fault", "{}: such a run is taken again, and teaches nothing."),
        (counts["failed"], "run", "{} failed because of the setting."),
        (counts["dropped"], "run", "{} could not be measured."),
        (counts["pause"], "pause", f"{{}} took {paused} in all."),
        (len(starts) - 1, "time", "The campaign was resumed {}."),
    )
    intro = " ".join(text.format(words.count(number, noun)) for number, noun, text in sentences if number > 0)
    return Section(TITLE, intro, [_plot(record, troubles, starts), _messages(troubles)])


def _plot(record: Record, troubles: list[Event], starts: list[float]) -> Plot:
    runs = [run for run in record.runs if run.status in ("ok", "failed")]
    times = [*starts, *(event.time for event in troubles), *(at for run in runs for at in (run.started, run.finished))]
    began, whole = min(times), max(times) - min(times)
    unit, length = words.time_unit(whole)
    benches = [*record.benches, *(run.bench for run in runs), *(event.bench for event in troubles)]
    lanes = {bench: lane for lane, bench in enumerate(dict.fromkeys(benches))}

    def place(moment: float) -> float:
        return (moment - began) / length

    busy = [(lanes[run.bench], run.started, run.finished) for run in runs]
    pauses = [(lanes[each.bench], each.time, each.time + each.seconds) for each in troubles if each.kind == "pause"]
    traces = [
        _stretches(busy, whole * FINEST_GAP, place, plots.SKY) | {"name": "Measuring"},
        _stretches(pauses, 0 if len(pauses) < MOST_MARKS else whole * FINEST_GAP, place, plots.ORANGE),
    ]
    for kind, (name, colour, symbol, shift) in _KINDS.items():
        every = [event for event in troubles if event.kind == kind]
        if events := [every[index] for index in plots.thinned(np.arange(len(every)), MOST_MARKS)]:
            x, y = [place(event.time) for event in events], [lanes[event.bench] + shift for event in events]
            text = [(f"run {each.run}: " if each.run else "") + words.shorten(each.message, 80) for each in events]
            traces.append(plots.dots(x, y, colour, symbol, 8, name=name, text=text, hoverinfo="text"))
    layout = {"shapes": [plots.rule("x", place(start), "resumed") for start in starts[1:][-20:]]}
    x_axis = plots.axis(f"{unit} from {words.moment(began)}")
    return Plot("By the clock", traces, x_axis, plots.rows(list(lanes)), layout, 130 + 44 * len(lanes), "whole")


def _stretches(
    spans: Sequence[tuple[int, float, float]], gap: float, place: Callable[[float], float], colour: str
) -> Json:
    """Thick lines along the lanes. Spans closer than `gap` merge, so that their number stays small."""
    merged: list[tuple[int, float, float]] = []
    for lane, start, end in sorted(spans):
        if merged and merged[-1][0] == lane and start - merged[-1][2] <= gap:
            merged[-1] = lane, merged[-1][1], max(end, merged[-1][2])
        else:
            merged.append((lane, start, end))
    x = [each for _, start, end in merged for each in (place(start), place(end), None)]
    y = [each for lane, _, _ in merged for each in (lane, lane, None)]
    return plots.line(x, y, colour, width=9, hoverinfo="skip")


def _messages(troubles: list[Event]) -> Table:
    """Messages that differ only in their numbers count as one."""
    alike: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in troubles:
        alike[event.kind, re.sub(r"[-+.\d]*\d", "", event.message)].append(event)
    rows: list[Row] = [
        [
            _KINDS[events[0].kind][0],
            f"{len(events):,}",
            words.listing(dict.fromkeys(event.bench for event in events), 3),
            str(events[0].run or words.NOTHING),
            words.shorten(events[0].message, LONGEST_MESSAGE),
        ]
        for events in sorted(alike.values(), key=len, reverse=True)[:MOST_MESSAGES]
    ]
    caption = f"The {MOST_MESSAGES} commonest of {len(alike):,} messages" if len(alike) > MOST_MESSAGES else ""
    return Table(["What", "Times", "Bench", "First run", "Its message"], rows, caption, shown=8)
