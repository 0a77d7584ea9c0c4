"""How much of a budget goes to confirmation."""

from labagent.baseline import Baseline
from labagent.problem import Problem

QUIET_NOISE, QUIET_PAIRS = 0.001, 3


def planned_pairs(problem: Problem, runs_per_pair: int, benches: int, total_runs: float) -> int:
    """Pairs per case: those wanted if a third of the budget pays for them, and never more than half."""
    if not problem.budget.pairs:
        return 0
    wanted = max(problem.budget.pairs, 2 * benches)
    affordable = total_runs / (runs_per_pair * len(problem.cases))
    fewest = 3 if len(problem.cases) == 1 else 2
    pairs = int(min(wanted, max(affordable / 3, min(fewest, affordable / 2))))
    return pairs if pairs > 1 else 0


def reserved_runs(problem: Problem, runs_per_pair: int, benches: int, total_runs: float) -> int:
    """Under limits, a large budget also keeps runs for a close call or a second finalist."""
    runs = planned_pairs(problem, runs_per_pair, benches, total_runs) * runs_per_pair * len(problem.cases)
    return 2 * runs if problem.goal.limits and 2 * runs <= total_runs / 3 else runs


def is_quiet(problem: Problem, baseline: Baseline, bench: str) -> bool:
    return baseline.repeats(bench) > 1 and all(
        noise <= QUIET_NOISE * abs(baseline.stock(bench, case)[name])
        for case in range(len(problem.cases))
        for name, noise in baseline.noise(bench, case).items()
    )
