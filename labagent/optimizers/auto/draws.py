"""Fixed, evenly spread draws, by which the goal is averaged over what a prediction allows."""

from functools import cache

import numpy as np
from scipy.special import stdtrit

from labagent.knob import Floats

WIDENING = 1.9  # draws are spread wider than the prediction, and weighted back, to see into its tails
TAILS = 5.0  # degrees of freedom: a fitted process is surprised more often than a normal distribution would be


@cache
def draws(dimensions: int) -> tuple[Floats, Floats]:
    """Draws of Student's t [draw, dimension], the first at the centre, and their weights."""
    if dimensions == 0:
        return np.zeros((1, 0)), np.ones(1)
    reach = stdtrit(3, _lattice(31 if dimensions == 1 else 89, dimensions))
    steps = (1 + (WIDENING - 1) / dimensions) * reach
    # The density that is wanted, over the one that the draws have.
    weights = ((1 + steps**2 / TAILS) ** (-(TAILS + 1) / 2) * (1 + reach**2 / 3) ** 2).prod(axis=1)
    return steps, weights / weights.sum()


@cache
def case_steps(count: int, cases: int) -> Floats:
    """Independent draws for each case, which are 0 in the central draw: [draw, 1, case]."""
    steps = np.random.default_rng(0).standard_normal((count // 2, 1, cases))
    return np.concatenate([np.zeros((1, 1, cases)), steps, -steps[::-1]])


def _lattice(count: int, dimensions: int) -> Floats:
    """The Korobov lattice whose dimensions are least correlated. It starts at the centre of the unit cube."""

    def of(generator: int) -> Floats:
        strides = [pow(generator, power, count) for power in range(dimensions)]
        return np.asarray((np.outer(np.arange(count), strides) / count + 0.5) % 1)

    return min(map(of, range(2, count // 2)), key=lambda points: np.square((points - 0.5).T @ (points - 0.5)).sum())
