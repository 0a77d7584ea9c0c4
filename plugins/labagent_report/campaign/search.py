"""What the search saw: its progress, and what each limit costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labagent.goal import Limit, goal_values
from labagent.knob import Floats
from labagent.result import Estimate
from labagent_report import plots, words
from labagent_report.campaign.answer import objective_name, with_unit
from labagent_report.campaign.history import Flags, History
from labagent_report.page import Section
from labagent_report.plots import Json, Plot

MOST_LIMITS = 4
FENCE = 3.0  # interquartile ranges; a few dreadful settings must not flatten the rest


@dataclass(frozen=True)
class Curve:
    """The best objective so far."""

    runs: Floats
    seconds: Floats
    objective: Floats


def best_so_far(history: History) -> Curve:
    """By the readings; but where most settings skipped cases, only the optimizer could tell which was best."""
    trials, sign = history.trials, history.goal.sign
    if 2 * trials.whole.sum() < len(trials.whole):
        steps = np.array(history.record.trail, dtype=float).reshape(-1, 3)
        return Curve(*plots.thinned(steps).T)
    fit = sorted(
        np.flatnonzero(trials.whole & trials.within & np.isfinite(trials.objective)), key=lambda i: trials.runs[i].told
    )
    if not fit:
        return Curve(*np.empty((3, 0)))
    best = np.minimum.accumulate(sign * trials.objective[fit])
    steps = plots.thinned(np.flatnonzero(np.diff(best, prepend=np.inf)))
    runs = [*(trials.runs[fit[step]] for step in steps), max(trials.runs, key=lambda run: run.told)]
    objective = sign * best[[*steps, -1]]
    return Curve(np.array([run.told for run in runs], float), np.array([run.elapsed for run in runs]), objective)


def progress(history: History) -> Section | None:
    trials, record = history.trials, history.record
    if not np.isfinite(trials.objective).any():
        return None
    last, curve = history.told[-1], best_so_far(history)
    unit, length = words.time_unit(last.elapsed)
    confirming = next((run for run in history.told if run.role == "confirmation"), last)
    y, beyond = _objective_axis(history)
    by_runs = np.array([run.told for run in trials.runs]), curve.runs, confirming.told, last.told
    by_time = np.array([run.elapsed for run in trials.runs]), curve.seconds, confirming.elapsed, last.elapsed
    figures = []
    for title, scale, (x, curve_x, start, end) in (("runs", 1, by_runs), (unit, length, by_time)):
        traces = _cloud(history, x / scale, trials.within)
        if len(curve_x):
            traces.append(plots.line(curve_x / scale, curve.objective, plots.INK, shape="hv", name="Best so far"))
        traces += _finalist(history, (start + end) / 2 / scale)
        shapes = _stock_rule(history)
        if start < end:
            band = {"type": "rect", "x0": start / scale, "x1": end / scale, "yref": "paper", "y0": 0, "y1": 1}
            shapes.append(band | {"fillcolor": plots.GRID, "opacity": 0.6, "layer": "below", "line": {"width": 0}})
        caption = f"Over {title}: {words.better(history.goal.minimize)}"
        figures.append(Plot(caption, traces, plots.axis(title, rangemode="tozero"), y, {"shapes": shapes}, 360))
    intro = "Each dot is one run, in conditions of its own." if history.collects else "Each dot is one setting."
    if not trials.whole.all():
        intro += " For one that was run in only some cases, the objective is estimated from those."
    if len(trials.runs) > plots.MOST_POINTS:
        intro += f" A sample of the {len(trials.runs):,} is drawn."
    if beyond:
        intro += f" The worst {beyond:,} lie off the scale."
    if record.result.cases:
        intro += " The best of many noisy readings flatters, so the verdict rests on the shaded runs at the end."
    return Section("Progress", intro, figures)


def trade_off(history: History) -> Section | None:
    figures = [_trade_off(history, index) for index in range(len(history.goal.limits))[:MOST_LIMITS]]
    if not any(figures):
        return None
    intro = (
        "What each limit costs. A dot is a setting in its tightest case; the line joins those that no other "
        "beats on both axes and that meet the other limits. These are readings from the search, noise included."
    )
    if not history.trials.whole.all():
        intro += " A setting that was run in only some cases may have less room in the others."
    return Section("Trade-off", intro, [figure for figure in figures if figure])


def pareto_front(loss: Floats, room: Floats) -> NDArray[Any]:
    """The indices of the points that no other beats with less loss and more room, roomiest first."""
    order = np.lexsort((loss, -room))
    return order[np.diff(np.minimum.accumulate(loss[order]), prepend=np.inf) < 0]


def _trade_off(history: History, index: int) -> Plot | None:
    trials, limit = history.trials, history.goal.limits[index]
    title, bound, direction = _limit_axis(history, limit)
    room = 100 * trials.relative_margins[index] if bound is None else trials.margins[index]
    known = np.isfinite(room) & np.isfinite(trials.objective)
    if not known.any():
        return None
    for other, margin in zip(history.goal.limits, trials.margins, strict=True):
        if other is not limit:
            known &= np.isnan(margin) | other.holds(margin)
    x = (bound or 0.0) + direction * room
    front = np.flatnonzero(known)[pareto_front(history.goal.sign * trials.objective[known], room[known])]
    front = plots.thinned(front)
    traces = _cloud(history, x, trials.within)
    traces.append(plots.line(x[front], trials.objective[front], plots.INK, width=1.5, name="Pareto front"))
    traces[-1] |= {"mode": "lines+markers", "marker": {"size": 4}}
    margins = [each for case in history.record.result.cases for each in case.margins if each.limit == limit.text]
    if margins:
        least = min(100 * each.mean / (each.scale or 1) if bound is None else each.mean for each in margins)
        traces += _finalist(history, (bound or 0.0) + direction * least)
    shapes = [plots.rule("x", bound or 0.0, "limit", plots.RED), *_stock_rule(history)]
    axis = plots.axis(title, ticksuffix="%" if bound is None else "")
    return Plot(words.shorten(limit.text, 100), traces, axis, _objective_axis(history)[0], {"shapes": shapes}, 380)


def _limit_axis(history: History, limit: Limit) -> tuple[str, float | None, float]:
    """A title; the bound, if it is one number; and which way the axis runs as the room grows."""
    for metric, bound, direction in ((limit.small, limit.large, -1.0), (limit.large, limit.small, 1.0)):
        if not bound.names:
            return with_unit(history.record, metric.text), float(bound(goal_values({}, None))), direction
    return "room under the limit; below 0 it is broken", None, 1.0


def _cloud(history: History, x: Floats, within: Flags) -> list[Json]:
    trials, has_limits = history.trials, bool(history.goal.limits)
    drawn = plots.thinned(np.flatnonzero(np.isfinite(x) & np.isfinite(trials.objective)))
    kinds = (
        (drawn[~within[drawn]], plots.ORANGE, "x", "Breaks a limit"),
        (drawn[within[drawn]], plots.SKY, "circle", "Within limits" if has_limits else "Tried"),
    )
    return [
        plots.dots(
            x[at], trials.objective[at], colour, symbol, name=name, text=[f"run {trials.runs[i].number}" for i in at]
        )
        for at, colour, symbol, name in kinds
        if len(at)
    ]


def _finalist(history: History, x: float) -> list[Json]:
    result = history.record.result
    if result.objective is None or result.verdict != "improved":
        return []
    trace = plots.dots([x], [result.objective], plots.GREEN, "diamond", 13, name="Confirmed")
    trace["marker"] |= {"opacity": 1, "line": {"color": "white", "width": 1}}
    return [trace | {"error_y": plots.whiskers([Estimate(result.objective, result.interval)], plots.GREEN)}]


def _stock_rule(history: History) -> list[Json]:
    stock = history.record.result.stock_objective
    return [] if stock is None else [plots.rule("y", stock, "stock")]


def _objective_axis(history: History) -> tuple[Json, int]:
    """With the number of settings that are too poor to fit on it."""
    sign, result, trials = history.goal.sign, history.record.result, history.trials
    loss = sign * trials.objective[np.isfinite(trials.objective)]
    lower, upper = np.percentile(loss, [25, 75])
    marks = [
        sign * each for each in (result.objective, result.stock_objective, *(result.interval or ())) if each is not None
    ]
    marks += (sign * best_so_far(history).objective[-1:]).tolist()
    best, fence = min([loss.min(), *marks]), max([upper + FENCE * (upper - lower), *marks])
    title = objective_name(history.record)
    if loss.max() - best <= 2 * (fence - best) or fence == best:
        return plots.axis(title), 0
    pad = 0.08 * (fence - best)
    return plots.axis(title, range=sorted([sign * (best - pad), sign * (fence + pad)])), int(np.sum(loss > fence + pad))
