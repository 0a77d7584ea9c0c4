"""Which knobs matter, and how."""

import numpy as np

from labagent.knob import Value, is_number
from labagent_report import plots, words
from labagent_report.campaign import additive
from labagent_report.campaign.additive import Effect
from labagent_report.campaign.answer import objective_name
from labagent_report.campaign.history import History
from labagent_report.page import Section
from labagent_report.plots import Json, Plot

TITLE = "Which knobs matter"
FEWEST_SETTINGS, MOST_SETTINGS = 8, 4000
LEAST_R2, LEAST_SHARE = 0.2, 0.02
MOST_BARS, MOST_CURVES, MOST_DOTS = 15, 6, 400


def section(history: History) -> Section | None:
    trials, problem = history.trials, history.problem
    used = plots.thinned(np.flatnonzero(np.isfinite(trials.objective)), MOST_SETTINGS)
    if not len(used):
        return None
    if len(used) < FEWEST_SETTINGS:
        return Section(TITLE, f"It takes {FEWEST_SETTINGS} settings to tell; the search measured {len(used)}.")
    # A few dreadful settings would otherwise decide every curve.
    loss = history.goal.sign * trials.objective[used]
    objective = history.goal.sign * np.minimum(loss, np.percentile(loss, 98, method="higher"))
    if np.ptp(objective) <= 1e-9 * np.abs(objective).max():
        return Section(TITLE, "None: the objective hardly differed from one setting to the next.")
    inputs = problem.knobs | (problem.conditions if history.collects else {})
    settings = [trials.runs[index].knobs | trials.runs[index].conditions for index in used]
    effects, r2 = additive.fit(inputs, settings, objective)
    basis = words.count(len(used), "setting")
    if r2 < LEAST_R2:
        why = "The knobs act only in combination, or noise hides them, or it takes more runs."
        return Section(TITLE, f"No knob's own effect stands out in {basis}. {why}")
    strong = {name: effect for name, effect in list(effects.items())[:MOST_CURVES] if effect.share >= LEAST_SHARE}
    intro = f"{words.listing(list(strong or effects)[:3])} moved the objective most. " if len(inputs) > 1 else ""
    intro += (
        f"One curve for each knob, fitted to {basis}, predicts {r2:.0%} of the variation in settings left out "
        "of the fit; the rest is noise, or knobs acting together. Dots have the other knobs' effects taken out."
    )
    curves = [_curve(history, name, effect) for name, effect in strong.items()]
    return Section(TITLE, intro, [*([_shares(effects)] if len(inputs) > 1 else []), *curves])


def _shares(effects: dict[str, Effect]) -> Plot:
    names = list(effects)[:MOST_BARS]
    caption = "Share of the explained variation"
    caption += f": the first {len(names)} of {len(effects)}" if len(names) < len(effects) else ""
    bars = plots.bars([100 * effects[name].share for name in names], plots.BLUE)
    x = {"ticksuffix": "%", "hoverformat": ".1f"}
    return Plot(caption, [bars], x, plots.rows(names), height=50 + 22 * len(names), width="whole")


def _curve(history: History, name: str, effect: Effect) -> Plot:
    term, result = effect.term, history.record.result
    drawn = plots.thinned(np.arange(len(term.values)), MOST_DOTS)
    chosen = "new" if result.verdict == "improved" else "best so far" if result.verdict == "unconfirmed" else ""
    marks = {"stock": (history.record.stock or {}).get(name), chosen: result.knobs.get(name) if chosen else None}
    if term.knob.kind == "unordered":
        place = {choice: index for index, choice in enumerate(term.choices)}
        x = np.array([place.get(term.values[index], np.nan) for index in drawn])
        x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
        fitted = plots.dots(list(place.values()), effect.at(term.choices), plots.BLUE, "diamond", 12)
        axis = plots.labelled(list(map(words.value, term.choices)))
        marks = {label: place.get(value) for label, value in marks.items() if value is not None}
    else:
        x, units = np.array([term.values[index] for index in drawn]), term.knob.to_unit(term.values)
        grid = np.unique(term.knob.from_unit(np.linspace(units.min(), units.max(), 60))).tolist()
        fitted = plots.line(grid, effect.at(grid), plots.BLUE, width=3)
        axis = {"type": "log", "dtick": "D2" if grid[-1] < 300 * grid[0] else None} if term.knob.log else {}
    traces = [plots.dots(x, effect.readings[drawn], plots.GREY, size=5, opacity=0.55), fitted]
    layout = {"shapes": _marks(marks, term.knob.log)}
    return Plot(name, traces, axis, plots.axis(words.shorten(objective_name(history.record), 30)), layout, 220, "third")


def _marks(marks: dict[str, Value | None], in_logs: bool) -> list[Json]:
    labels: dict[float, list[str]] = {}
    for label, value in marks.items():
        if value is not None and is_number(value) and (float(value) > 0 or not in_logs):
            labels.setdefault(float(value), []).append(label)
    return [
        plots.rule("x", at, " = ".join(names), plots.INK if "stock" in names else plots.GREEN)
        for at, names in labels.items()
    ]
