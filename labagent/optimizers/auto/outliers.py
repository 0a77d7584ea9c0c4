"""Readings that the rest of the sample contradicts are set aside."""

import numpy as np

from labagent.knob import Floats
from labagent.optimizers.auto import gp
from labagent.optimizers.auto.features import Ints

OUTLIER = 5.0  # standard deviations from what the other readings predict
MOST_OUTLIERS = 0.1  # of the readings
SET_ASIDE = 100.0  # an outlier's further variance, in warped units


def doubts(process: gp.Process, cells: Ints) -> Floats:
    """`cells` number each reading's setting and case.

    A surprisingly good reading may be a discovery, so only a repeat can contradict it. A bad one may be a cliff:
    it must be twice as surprising, and counts again once a neighbour bears it out.
    """
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    precision, residuals = process.precision, process.residuals
    is_out = np.zeros(len(cells), dtype=bool)
    for _ in range(1 + int(MOST_OUTLIERS * len(cells))):
        signed = precision @ residuals / np.sqrt(np.maximum(precision.diagonal(), 1e-12))
        surprises = np.where(counts[cell] > 1, np.abs(signed), signed / 2 * process.sample.is_warped) * ~is_out
        worst = np.argmax(surprises)
        if surprises[worst] < OUTLIER:
            break
        is_out[worst] = True
        counts[cell[worst]] -= 1
        precision = precision - np.outer(precision[worst], precision[worst]) / precision[worst, worst]
    return SET_ASIDE * is_out
