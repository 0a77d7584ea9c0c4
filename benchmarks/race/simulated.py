"""Courses on the simulated phone and chip, with the `sim` driver's noise and drift."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any

from benchmarks.race.course import Course, Metrics, Setting
from labagent.policy import REWARD, WEIGHT_RANGE, Kind
from labagent_sim.imperfections import disturb
from labagent_sim.models import ModelName, PolicyName, model_of
from labagent_sim.truth import knob_tables, truth

NOISE, DRIFT = 0.01, 0.02  # the driver's defaults
QUIET = 0.002  # as in the phone-sigmoid example: the paper's reward jumps where time equals stock's
LEAST_POWER = {"minimize": "power / stock.power", "limits": ["time <= 1.03 * stock.time"]}


def phone_course(policy: PolicyName, workloads: list[str], seed: int, part: int = 1) -> Course:
    """The least power at about stock's speed, in every workload."""
    conditions = {"workload": {"values": workloads}}
    problem = {"knobs": _phone_knobs(policy), "conditions": conditions, "goal": LEAST_POWER}
    return _course("phone", policy, problem, seed, part)


def reward_course(policy: Kind, workloads: Sequence[str], seed: int) -> Course:
    """The paper's problem. One run plays the workloads back to back, for one time and one mean power."""
    run_numbers = count(1)

    @lru_cache(maxsize=2)  # the truth of a setting is asked for right after it is measured
    def play_all(knobs: tuple[tuple[str, float], ...]) -> dict[str, float]:
        plays = [truth("phone", 1, dict(knobs), {"workload": workload}, policy) for workload in workloads]
        time = sum(play["time"] for play in plays)
        return {"time": time, "power": sum(play["power"] * play["time"] for play in plays) / time}

    def exact(knobs: Setting, _conditions: Setting) -> dict[str, float]:
        return play_all(tuple(knobs.items()))

    def measure(knobs: Setting, conditions: Setting) -> Metrics:
        return disturb(exact(knobs, conditions), QUIET, 0.0, str(seed), next(run_numbers))

    return Course({"knobs": _phone_knobs(policy), "goal": {"maximize": REWARD}}, measure, exact)


def chip_course(conditions: dict[str, Any], seed: int, part: int = 1) -> Course:
    """The best figure of merit in the worst case."""
    goal = {"maximize": "y", "across": "worst"}
    problem = {"knobs": knob_tables("chip"), "conditions": conditions, "goal": goal}
    return _course("chip", "governor", problem, seed, part)


def _phone_knobs(policy: PolicyName) -> dict[str, Any]:
    bounds = {} if policy == "governor" else dict(zip(("low", "high"), WEIGHT_RANGE, strict=True))
    return {name: knob | bounds for name, knob in knob_tables("phone", policy).items()}


def _course(model: ModelName, policy: PolicyName, problem: dict[str, Any], seed: int, part: int) -> Course:
    device = model_of(model, policy)
    run_numbers = count(1)

    def measure(knobs: Setting, conditions: Setting) -> Metrics:
        exact = device.measure(str(part), {**knobs, **conditions})
        measurements = disturb(exact, NOISE, DRIFT, str(seed), next(run_numbers))
        return measurements | device.derive(measurements)

    return Course(problem, measure, lambda knobs, conditions: truth(model, part, knobs, conditions, policy), NOISE)
