"""How much of a budget goes to confirmation."""

from labagent.problem import Problem

QUIET_PAIRS = 3


def pairs_within(problem: Problem, runs_per_pair: int, benches: int, runs: float) -> int:
    """The pairs per case that so many runs pay for, up to those wanted. One alone gives no interval."""
    wanted = problem.budget.pairs and max(problem.budget.pairs, 2 * benches)
    pairs = int(min(wanted, runs / (runs_per_pair * len(problem.cases))))
    return pairs if pairs > 1 else 0


def reserved_runs(problem: Problem, runs_per_pair: int, benches: int, is_quiet: bool, total_runs: float) -> int:
    """A third of the budget at most, or half if it takes that to get a usable interval.

    Under limits and noise, a large budget also keeps runs for a close call or a second finalist.
    """
    one_pair_each = runs_per_pair * len(problem.cases)
    usable = one_pair_each * (3 if len(problem.cases) == 1 else 2)
    share = max(total_runs / 3, min(usable, total_runs / 2))
    runs = pairs_within(problem, runs_per_pair, benches, share) * one_pair_each
    if is_quiet:
        return min(runs, QUIET_PAIRS * one_pair_each)
    return 2 * runs if problem.goal.limits and 2 * runs <= total_runs / 3 else runs
