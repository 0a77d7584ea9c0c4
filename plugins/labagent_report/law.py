"""The page that says what a tuning law is worth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labagent.clock import duration
from labagent.knob import Value, is_number
from labagent.law.findings import ConditionMap, Contest, Training
from labagent_report import plots, words
from labagent_report.page import REPORT_NAME, Alert, Cell, Page, Row, Section, Table, Tile, Tone
from labagent_report.plots import Json, Plot

MOST_KNOBS, MOST_ROWS = 12, 50
_WAYS = {"law": "Law", "monte_carlo": "Monte Carlo", "fixed": "Best fixed setting"}


def report(training: Training, folder: Path) -> Path:
    summary = _summary(training)
    lead = (summary.fixed - summary.law) * (1 if training.minimize else -1)
    figures = {way: words.number(getattr(summary, way)) for way in _WAYS}
    short = [each.part for each in training.margins if each.margin is not None and each.margin < 0]
    alerts = [Alert(f"Part {part} was set aside", why) for part, why in training.set_aside.items()]
    if short:
        text = f"With the one fixed setting, in the worst conditions: part {words.listing(short)}."
        alerts.append(Alert(f"{words.count(len(short), 'part')} would miss the specification", text))
    page = Page(
        kind="Tuning law",
        subject=training.target,
        headline="The law beats one fixed setting" if lead > 0 else "One fixed setting does as well as the law",
        sentence=(
            f"For the {summary.subject}, predicted {training.target} averages {figures['law']} with the law, "
            f"{figures['fixed']} with the best fixed setting and {figures['monte_carlo']} with a Monte Carlo search; "
            f"{words.better(training.minimize)}. These are a surrogate's predictions: confirm them on hardware."
        ).replace("For the part", "For part"),
        facts=[
            f"Surrogate: {training.model}, from {words.count(training.rows, 'row')}",
            *(
                [f"Unknown conditions, taken at their worst: {words.listing(training.unknown)}"]
                if training.unknown
                else []
            ),
            f"Trained in {duration(training.seconds)}",
        ],
        tone="good" if lead > 0 else "",
        alerts=alerts,
        tiles=[
            Tile(_WAYS["law"], figures["law"], "a setting for each condition"),
            Tile(_WAYS["monte_carlo"], figures["monte_carlo"], f"best of {training.monte_carlo_samples:,} each time"),
            Tile(_WAYS["fixed"], figures["fixed"], "one for all conditions"),
        ],
        sections=[_contests(training), _map(training), _fixed(training)],
    )
    return page.write(folder / REPORT_NAME)


def _summary(training: Training) -> Contest:
    """The answer when no part is named."""
    sound = (each for each in training.contests if each.subject.removeprefix("part ") not in training.set_aside)
    return next((each for each in training.contests if each.subject.startswith(training.across)), next(sound))


def _contests(training: Training) -> Section:
    drawn = training.contests[:MOST_ROWS]
    looks = (plots.BLUE, "circle"), (plots.ORANGE, "diamond-open"), (plots.INK, "square-open")
    traces = [
        plots.dots(
            [getattr(each, way) for each in drawn], list(range(len(drawn))), *look, 10, name=name, hoverinfo="x+name"
        )
        for (way, name), look in zip(_WAYS.items(), looks, strict=True)
    ]
    x, labels = plots.axis(f"predicted {training.target}"), plots.rows([each.subject for each in drawn])
    plot = Plot(words.better(training.minimize).capitalize(), traces, x, labels, height=plots.height_of(len(drawn)))
    rows: list[Row] = [
        [each.subject, *(words.number(getattr(each, way)) for way in _WAYS)] for each in training.contests
    ]
    intro = "Three ways to choose a setting, each averaged over the same random conditions."
    if any(each.subject.endswith(" of parts") for each in training.contests):
        intro += " The rows for the mean and the worst of parts are for one answer that all sound parts share."
    return Section("Law against search", intro, [plot, Table(["For", *_WAYS.values()], rows, "The figures", 0)])


def _map(training: Training) -> Section | None:
    if not (grid := training.map):
        return None
    surfaces = {name: np.asarray(getattr(grid, way)) for way, name in _WAYS.items()}
    if grid.y_name is None:
        x, axis = _places(grid.x_name, grid.x)
        traces = [
            plots.line(x, surface[0], plots.series(index)[0], dash, name=name)
            for index, ((name, surface), dash) in enumerate(
                zip(surfaces.items(), ("solid", "dot", "dash"), strict=True)
            )
        ]
        figures = [Plot(f"Predicted {training.target}", traces, axis, {}, width="whole")]
    else:
        every = np.array(list(surfaces.values()))
        scale = {"zmin": every.min(), "zmax": every.max(), "colorscale": "Viridis", "reversescale": training.minimize}
        figures = [_heat_map(f"{name}: predicted {training.target}", grid, z, scale) for name, z in surfaces.items()]
    moving = {
        name: answers for name, answers in grid.knobs.items() if len({each for row in answers for each in row}) > 1
    }
    figures += [_knob_map(name, grid, answers) for name, answers in list(moving.items())[:MOST_KNOBS]]
    intro = f"What each way achieves on part {grid.part}, then the law's answer for each knob."
    if grid.held:
        intro += f" Held at: {_spelled(grid.held)}."
    if still := {name: answers[0][0] for name, answers in grid.knobs.items() if name not in moving}:
        intro += f" Throughout, the law gives {_spelled(still)}."
    return Section("Map over conditions", intro, figures)


def _places(name: str, values: Sequence[Value]) -> tuple[Sequence[Value], Json]:
    """Where the values lie on an axis, and that axis."""
    if all(map(is_number, values)):
        return values, plots.axis(name)
    return list(range(len(values))), plots.axis(name, **plots.labelled(list(map(words.value, values))))


def _heat_map(caption: str, grid: ConditionMap, z: object, scale: Json) -> Plot:
    (x, x_axis), (y, y_axis) = _places(grid.x_name, grid.x), _places(grid.y_name or "", grid.y)
    bar = {"thickness": 10, "outlinewidth": 0, "xpad": 4} | scale.get("colorbar", {})
    trace = {"type": "heatmap", "x": x, "y": y, "z": z, "hoverinfo": "x+y+z"} | scale | {"colorbar": bar}
    return Plot(caption, [trace], x_axis, y_axis | {"showgrid": False}, height=260, width="third")


def _knob_map(name: str, grid: ConditionMap, answers: list[list[Value]]) -> Plot:
    levels = list(dict.fromkeys(each for row in answers for each in row))
    places, axis = _places("", levels)
    place = dict(zip(levels, places, strict=True))
    z = [[place[each] for each in row] for row in answers]
    if grid.y_name is None:
        x, x_axis = _places(grid.x_name, grid.x)
        return Plot(name, [plots.line(x, z[0], plots.BLUE, shape="hvh")], x_axis, axis, height=220, width="third")
    ticks = (
        {"tickvals": places, "ticktext": list(map(words.value, levels))}
        if len(levels) <= 10 or "tickvals" in axis
        else {}
    )
    return _heat_map(f"The law's {name}", grid, z, {"colorscale": "Cividis", "colorbar": ticks})


def _fixed(training: Training) -> Section:
    rows: list[Row] = []
    for each in training.margins:
        tone: Tone = "" if each.margin is None else "good" if each.margin >= 0 else "bad"
        verdict = {"": "", "good": "✓ meets it by ", "bad": "✗ misses it by "}[tone]
        margin = [] if each.margin is None else [Cell(verdict + words.number(abs(each.margin), 3), tone=tone)]
        part = Cell(each.part, "set aside" if each.part in training.set_aside else "")
        rows.append([part, words.number(each.worst), *margin, _spelled(each.conditions) or words.NOTHING])
    against = [] if training.spec is None else [f"Specification: {words.number(training.spec)}"]
    setting: list[Row] = [[name, words.value(value)] for name, value in training.fixed_setting.items()]
    tables = [
        Table(["Knob", "Value"], setting),
        Table(["Part", f"Worst predicted {training.target}", *against, "In these conditions"], rows, "On each part"),
    ]
    intro = "For a device that cannot run the law: the one setting whose worst case is best"
    intro += f", by the {training.across} of the parts." if len(training.margins) > 1 else "."
    return Section("One setting for all", intro, tables)


def _spelled(setting: dict[str, Value]) -> str:
    spell = {
        name: words.number(each, 3) if isinstance(each, float) else words.value(each) for name, each in setting.items()
    }
    return words.listing((f"{name} = {text}" for name, text in spell.items()), 12) if spell else ""
