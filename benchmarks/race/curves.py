"""Curves: the true worth of a tool's recommendation, run by run, and the files that keep them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.race import records
from benchmarks.race.judge import Outcome


@dataclass
class Curve:
    tool: str
    problem: str
    seed: int
    stock: float  # stock's true cost
    runs: int = 0  # how far the curve goes
    cpu_seconds: float = 0.0
    # From this run on, the recommendation has this true cost and is this far (relative) past its worst limit.
    steps: list[tuple[int, float, float]] = field(default_factory=list)

    def record(self, runs: int, truth: Outcome | None) -> None:
        """Note the recommendation after so many runs. With none, or one that fails, the user keeps stock."""
        cost, overshoot = (truth.cost, max([0.0, *truth.excesses])) if truth else (self.stock, 0.0)
        step = (runs, float(f"{cost:.7g}"), round(overshoot, 5))
        if not self.steps or self.steps[-1][1:] != step[1:]:
            self.steps.append(step)
        self.runs = runs


def store(curve: Curve, folder: Path) -> None:
    records.append(folder / f"{curve.tool}.jsonl", curve)


def load(folder: Path, tools: Iterable[str]) -> dict[tuple[str, str, int], Curve]:
    """Curves by tool, problem and seed."""
    curves = (Curve(**record) for tool in tools for record in records.read(folder / f"{tool}.jsonl"))
    return {(curve.tool, curve.problem, curve.seed): curve for curve in curves}
