"""The race's tables, as Markdown, and its curves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.race.cpu import Timing
from benchmarks.race.curves import Curve
from benchmarks.race.problems import CONTENDERS, RIVALS, Entry
from benchmarks.race.reward import Attempt, median_runs
from benchmarks.race.score import Standing, geometric_mean, quality, standing, with_interval, worth


@dataclass(frozen=True)
class Heat:
    """All that is known of one problem."""

    entry: Entry
    curves: Mapping[str, Sequence[Curve]]
    standing: Standing

    @property
    def title(self) -> str:
        return self.entry.name + (" (held out)" if self.entry.held_out else "")

    def runs(self, tool: str) -> str:
        if tool not in self.curves:
            return ""
        return f"{self.standing.runs[tool][0]:.0f}" if self.standing.reached(tool) else "never"

    def final(self, tool: str) -> str:
        if not (curves := self.curves.get(tool)):
            return ""
        return f"{self.entry.sign * quality(curves, self.standing.budget):.4g} ({len(curves)})"


def heats(entries: Iterable[Entry], curves: Iterable[Curve]) -> list[Heat]:
    grouped: dict[str, dict[str, list[Curve]]] = {}
    for curve in curves:
        grouped.setdefault(curve.problem, {}).setdefault(curve.tool, []).append(curve)
    found = []
    for entry in entries:
        tools = grouped.get(entry.name, {})
        peers, ours = ({t: tools[t] for t in names if t in tools} for names in (RIVALS, CONTENDERS))
        if result := standing(peers, ours):
            found.append(Heat(entry, peers | ours, result))
    return found


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def tables(heats: Sequence[Heat]) -> str:
    tools = [tool for tool in (*CONTENDERS, *RIVALS) if any(tool in heat.curves for heat in heats)]
    sections = {f"`{tool}` against the best peer": _duels(heats, tool) for tool in CONTENDERS if tool in tools}
    sections["True objective at the end of the budget (seeds)"] = markdown(
        ["Problem", "Stock", *tools],
        (
            [heat.title, f"{heat.entry.sign * heat.curves[heat.standing.best_peer][0].stock:.4g}"]
            + [heat.final(tool) for tool in tools]
            for heat in heats
        ),
    )
    return "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items())


def _duels(heats: Sequence[Heat], tool: str) -> str:
    heats = [heat for heat in heats if tool in heat.curves]
    rows = [
        [
            heat.title,
            heat.standing.best_peer,
            f"{heat.entry.sign * heat.standing.level:.4g}",
            heat.runs(heat.standing.best_peer),
            heat.runs(tool),
            with_interval(heat.standing.speed_up(tool)),
        ]
        for heat in heats
    ]
    groups = {
        "all": heats,
        "held out": [heat for heat in heats if heat.entry.held_out],
        "several cases": [heat for heat in heats if heat.entry.several_cases],
    }
    for name, group in groups.items():
        if group:
            mean = geometric_mean([heat.standing.speed_up(tool) for heat in group])
            rows.append([f"**Geometric mean, {name}**", "", "", "", "", f"**{with_interval(mean)}**"])
    header = ["Problem", "Best peer", "Level", "Its runs", "Our runs", "Fewer runs (95% interval)"]
    if tool != "auto":
        header.append("Runs over a cold start's")
        for row, heat in zip(rows, heats, strict=False):
            runs = heat.standing.runs
            row.append(with_interval(runs[tool] / runs["auto"]) if "auto" in runs else "")
    return markdown(header, (row + [""] * (len(header) - len(row)) for row in rows))


def reward_table(auto: Sequence[Attempt], rival: Sequence[Attempt]) -> str:
    rng = np.random.default_rng(0)
    ours, theirs = median_runs(auto, rng), median_runs(rival, rng)
    rows = [
        [tries[0].method, f"{sum(each.passed for each in tries)} of {len(tries)}", f"{runs[0]:g}", ratio]
        for tries, runs, ratio in ((rival, theirs, ""), (auto, ours, with_interval(theirs / ours)))
    ]
    header = ["Optimizer", "Seeds that passed", "Median runs", "Fewer runs (95% interval)"]
    return f"### Runs to a true reward above 0.5, {auto[0].suite}\n\n{markdown(header, rows)}"


def cpu_table(timings: Sequence[Timing]) -> str:
    samples: dict[tuple[str, int], list[float]] = {}
    for timing in timings:
        samples.setdefault((timing.tool, timing.runs), []).append(timing.seconds)
    means = {key: float(np.mean(seconds)) for key, seconds in samples.items()}
    rows = [
        [
            tool,
            runs,
            f"{1000 * mean:.1f}",
            f"{rival / mean:.1f}×" if (rival := means.get(("optuna-gp", runs))) else "",
        ]
        for (tool, runs), mean in means.items()
    ]
    header = ["Optimizer", "Runs so far", "ms", "Less than Optuna's GP"]
    return f"### CPU time per proposal, 16 knobs\n\n{markdown(header, rows)}"


def draw(heats: Sequence[Heat], path: Path) -> None:
    from matplotlib.figure import Figure

    columns = 3
    rows = -(-len(heats) // columns)
    figure = Figure(figsize=(4.2 * columns, 2.9 * rows + 0.6), layout="constrained")
    colours = {tool: f"C{place}" for place, tool in enumerate((*RIVALS, *CONTENDERS[1:]))} | {"auto": "black"}
    lines = {}
    for place, heat in enumerate(heats, start=1):
        axes = figure.add_subplot(rows, columns, place)
        for tool, curves in heat.curves.items():
            runs = min(heat.standing.budget, max(curve.runs for curve in curves))
            mean = heat.entry.sign * np.mean([worth(curve, runs) for curve in curves], axis=0)
            width = 2.2 if tool in CONTENDERS else 1.1
            (lines[tool],) = axes.plot(np.arange(1, runs + 1), mean, color=colours[tool], linewidth=width)
        axes.axhline(heat.entry.sign * heat.standing.level, color="grey", linestyle=":")
        better = "lower" if heat.entry.sign > 0 else "higher"
        axes.set(title=heat.title, xlabel="runs", ylabel=f"true objective ({better} is better)")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=5)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
