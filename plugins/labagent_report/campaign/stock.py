"""How steady the bench was, by its readings of stock."""

import statistics
from collections import defaultdict

import numpy as np

from labagent.knob import Floats
from labagent.run import Run
from labagent_report import plots, words
from labagent_report.campaign.answer import with_unit
from labagent_report.campaign.history import History
from labagent_report.page import Row, Section, Table
from labagent_report.plots import Plot

MOST_METRICS, MOST_SERIES = 4, 8
CLEAR_TREND = 3.0  # standard errors


def section(history: History) -> Section | None:
    tracks = [_Track(history, metric) for metric in sorted(history.problem.goal_metrics)]
    tracks = [track for track in tracks if track.runs]
    if not tracks:
        return None
    intro = (
        "Stock was measured again and again. Each dot is one reading, against the mean of its bench and case. "
        "Scatter is noise; a slope or a swing is drift, which is taken out of every comparison."
    )
    rows = [track.row(bench) for track in tracks for bench in dict.fromkeys(run.bench for run in track.runs)]
    table = Table(["Metric", "Bench", "Readings", "Noise of one reading", "Trend from first to last"], rows)
    return Section("Drift and noise", intro, [*(track.plot() for track in tracks[:MOST_METRICS]), table])


class _Track:
    """One metric of stock, wherever it was read more than once."""

    def __init__(self, history: History, metric: str) -> None:
        self._history, self._metric = history, metric
        groups: dict[tuple[str, int], list[Run]] = defaultdict(list)
        for run in history.told:
            if run.is_stock and run.status == "ok" and metric in run.metrics:
                groups[run.bench, run.case].append(run)
        groups = {key: runs for key, runs in groups.items() if len(runs) > 1}
        self._means = {key: statistics.fmean(run.metrics[metric] for run in runs) for key, runs in groups.items()}
        self.runs = [run for runs in groups.values() for run in runs]
        means = np.array([self._means[run.bench, run.case] for run in self.runs])
        offsets = np.array([run.metrics[metric] for run in self.runs]) - means
        self._relative = bool(np.all(np.abs(offsets) < 0.5 * np.abs(means)))  # a level near zero has no ratio
        self._offsets: Floats = 100 * offsets / np.abs(means) if self._relative else offsets
        self._seconds = np.array([run.elapsed for run in self.runs])

    def plot(self) -> Plot:
        unit, length = words.time_unit(self._history.told[-1].elapsed)
        cases, several = self._history.problem.cases, len({run.bench for run in self.runs}) > 1
        series: dict[str, list[int]] = defaultdict(list)
        for index in plots.thinned(np.arange(len(self.runs))).tolist():
            run = self.runs[index]
            series[run.bench if several else cases[run.case].name].append(index)
        if len(series) > MOST_SERIES:
            series = {"": [index for indices in series.values() for index in indices]}
        traces = [
            plots.dots(self._seconds[at] / length, self._offsets[at], *plots.series(number)[:2])
            | {"name": words.shorten(name, plots.LONGEST_LABEL), "text": [f"run {self.runs[i].number}" for i in at]}
            for number, (name, at) in enumerate(series.items())
        ]
        y = plots.axis("from its mean", ticksuffix="%" if self._relative else "")
        caption = f"Stock's {with_unit(self._history.record, self._metric)}"
        return Plot(caption, traces, plots.axis(unit, rangemode="tozero"), y, {"shapes": [plots.rule("y", 0)]}, 280)

    def row(self, bench: str) -> Row:
        here = np.array([run.bench == bench for run in self.runs])
        noises = [
            self._history.baseline.noise(bench, case)[self._metric] * (100 / abs(mean) if self._relative else 1)
            for (each, case), mean in self._means.items()
            if each == bench
        ]
        trend = _clear_trend(self._seconds[here], self._offsets[here])
        trend_text = "none that is clear" if trend is None else ("+" if trend > 0 else "") + self._amount(trend)
        name = with_unit(self._history.record, self._metric)
        return [name, bench, f"{here.sum():,}", self._amount(statistics.median(noises)), trend_text]

    def _amount(self, amount: float) -> str:
        return words.number(amount, 2) + ("%" if self._relative else "")


def _clear_trend(seconds: Floats, offsets: Floats) -> float | None:
    """The change along a straight line, unless noise could explain it."""
    if len(seconds) < 6 or not np.ptp(seconds) or np.ptp(offsets) < 1e-9:
        return None
    (slope, _), covariance = np.polyfit((seconds - seconds.min()) / np.ptp(seconds), offsets, 1, cov=True)
    return float(slope) if slope**2 > CLEAR_TREND**2 * covariance[0, 0] else None
