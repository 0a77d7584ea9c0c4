"""Courses on the simulated phone and chip, with the `sim` driver's noise and drift."""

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
    return _course("phone", policy, _phone_problem(policy, workloads, LEAST_POWER), seed, part)


def reward_course(policy: Kind, seed: int) -> Course:
    """The paper's problem, as the examples state it."""
    problem = _phone_problem(policy, ["launch"], {"maximize": REWARD})
    return _course("phone", policy, problem, seed, part=1, noise=QUIET, drift=0.0)


def chip_course(conditions: dict[str, Any], seed: int, part: int = 1) -> Course:
    """The best figure of merit in the worst case."""
    goal = {"maximize": "y", "across": "worst"}
    problem = {"knobs": knob_tables("chip"), "conditions": conditions, "goal": goal}
    return _course("chip", "governor", problem, seed, part)


def _phone_problem(policy: PolicyName, workloads: list[str], goal: dict[str, Any]) -> dict[str, Any]:
    knobs = knob_tables("phone", policy)
    if policy != "governor":
        low, high = WEIGHT_RANGE
        knobs = {name: knob | {"low": low, "high": high} for name, knob in knobs.items()}
    return {"knobs": knobs, "conditions": {"workload": {"values": workloads}}, "goal": goal}


def _course(
    model: ModelName,
    policy: PolicyName,
    problem: dict[str, Any],
    seed: int,
    part: int,
    noise: float = NOISE,
    drift: float = DRIFT,
) -> Course:
    device = model_of(model, policy)
    run_numbers = count(1)

    def measure(knobs: Setting, conditions: Setting) -> Metrics:
        exact = device.measure(str(part), {**knobs, **conditions})
        measurements = disturb(exact, noise, drift, str(seed), next(run_numbers))
        return measurements | device.derive(measurements)

    return Course(problem, measure, lambda knobs, conditions: truth(model, part, knobs, conditions, policy))
