"""Noise, drift and faults. Each is drawn from its own labels, never from the time or from earlier draws,
so a resumed campaign reads exactly as an uninterrupted one."""

from math import exp, sin, tau
from random import Random
from typing import Annotated

from pydantic import Field

from labagent.run import Metrics, Run
from labagent.schema import Table

DEFAULT_NOISE = 0.01
DRIFT_PERIOD_RUNS = 400

Probability = Annotated[float, Field(ge=0, le=1)]


class Faults(Table):
    """The chance of each fault, per attempt at a run."""

    lost_link: Probability = 0.0
    hang: Probability = 0.0
    reboot: Probability = 0.0
    garbage: Probability = 0.0
    clamp: Probability = 0.0

    def striking(self, seed: str, run: Run) -> str | None:
        """The fault of this attempt, if it has one."""
        random = Random(f"fault {seed} {run.number} {run.attempt}")
        return next((fault for fault, chance in self if random.random() < chance), None)


def disturb(measurements: Metrics, noise: float, drift: float, seed: str, run_number: int) -> Metrics:
    """Each measurement gets its own relative noise, and its own slow swing of `drift` in all."""
    phases, errors = Random(f"drift {seed}"), Random(f"noise {seed} {run_number}")
    cycles = run_number / DRIFT_PERIOD_RUNS
    return {
        name: value * exp(errors.normalvariate(0, noise) + drift / 2 * sin(tau * (cycles + phases.random())))
        for name, value in measurements.items()
    }
