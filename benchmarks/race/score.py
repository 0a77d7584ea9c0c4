"""From curves to the race's figures. README.md gives the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.race.curves import Curve

Floats = NDArray[np.float64]

FADE = 0.01  # a recommendation this far past a limit has lost all its gain
MISS = 2  # a level never reached is charged this many times the best peer's budget
FEWEST_SEEDS = 3  # a peer with fewer is shown, but cannot set the level
RESAMPLES = 1000


def worth(curve: Curve, runs: int) -> Floats:
    """The cost of the recommendation after each of so many runs; past its end a curve stays level."""
    costs = np.full(runs, curve.stock)
    for run, cost, overshoot in curve.steps:
        costs[run - 1 :] = cost + max(curve.stock - cost, 0) * min(overshoot / FADE, 1)
    return costs


def quality(curves: Sequence[Curve], runs: int) -> float:
    """The mean cost over seeds after so many runs."""
    return float(np.mean([worth(curve, runs)[-1] for curve in curves]))


def resampled_means(curves: Sequence[Curve], runs: int, rng: np.random.Generator) -> Floats:
    """Mean curves, one a row: first of the seeds as they are, then of bootstrap samples of them."""
    count = len(curves)
    draws = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), draws]) / count
    return np.asarray(weights @ np.array([worth(curve, runs) for curve in curves]))


def runs_to_reach(means: Floats, levels: Floats) -> Floats:
    """For each row, the first run at which it is at its level or better."""
    reached = means <= (levels + 1e-9 * np.abs(levels))[:, None]
    return np.asarray(np.where(reached.any(axis=1), reached.argmax(axis=1) + 1.0, MISS * means.shape[1]))


@dataclass(frozen=True)
class Standing:
    """One problem's result. In each array the estimate comes first, then its bootstrap samples."""

    best_peer: str
    level: float
    budget: int
    runs: dict[str, Floats]  # what each tool took to reach the level

    def reached(self, tool: str) -> bool:
        return bool(self.runs[tool][0] <= self.budget)

    def speed_up(self, tool: str) -> Floats:
        return self.runs[self.best_peer] / self.runs[tool]


def standing(peers: Mapping[str, Sequence[Curve]], ours: Mapping[str, Sequence[Curve]]) -> Standing | None:
    """None while no peer has enough seeds."""
    ends = {tool: max(curve.runs for curve in curves) for tool, curves in peers.items()}
    finals = {tool: quality(curves, ends[tool]) for tool, curves in peers.items() if len(curves) >= FEWEST_SEEDS}
    if not finals:
        return None
    budget = max(ends.values())
    rng = np.random.default_rng(0)
    means = {tool: resampled_means(curves, budget, rng) for tool, curves in {**peers, **ours}.items()}

    def runs(tool: str, level_of: str) -> Floats:
        return runs_to_reach(means[tool], means[level_of][:, -1])

    # Of peers that end level, the one that got there first is the best.
    best = min(finals, key=lambda tool: (float(f"{finals[tool]:.7g}"), runs(tool, tool)[0]))
    return Standing(best, finals[best], budget, {tool: runs(tool, best) for tool in means})


def geometric_mean(ratios: Sequence[Floats]) -> Floats:
    return np.asarray(np.exp(np.mean(np.log(ratios), axis=0)))


def with_interval(ratio: Floats) -> str:
    low, high = np.quantile(ratio[1:], [0.025, 0.975])
    return f"{ratio[0]:.2f}× ({low:.2f}–{high:.2f})"
