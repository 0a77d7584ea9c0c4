"""The simulated devices behind one interface: settings in, noise-free measurements out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import Literal

from labagent.policy import Kind
from labagent.run import Metrics
from labagent_sim import chip
from labagent_sim.control import Choice, Control, Range, Values, stock_of
from labagent_sim.phone import governors, playback, soc, workloads

ModelName = Literal["phone", "chip"]
PolicyName = Literal["governor"] | Kind


class Model(ABC):
    knobs: Mapping[str, Control]
    conditions: Mapping[str, Control]
    metrics: tuple[str, ...]

    @abstractmethod
    def measure(self, part: str, values: Values) -> Metrics:
        """What ideal instruments read. Knobs and conditions that `values` leaves out are at stock."""

    @abstractmethod
    def derive(self, measurements: Metrics) -> Metrics:
        """The metrics that are computed from measurements, and so share their errors."""


class Phone(Model):
    metrics = ("time", "power", "energy", "temperature", "jank")

    def __init__(self, policy: PolicyName) -> None:
        self.policy = policy
        self.knobs = governors.TUNABLES if policy == "governor" else governors.weights_of(policy)
        self.conditions = {
            "workload": Choice(tuple(workloads.WORKLOADS), "browse"),
            "ambient": Range(-20.0, 60.0, 25.0),
        }
        self._defaults = stock_of(governors.TUNABLES) | stock_of(self.conditions)

    def measure(self, part: str, values: Values) -> Metrics:
        values = {**self._defaults, **values}
        if self.policy == "governor" or values.keys().isdisjoint(self.knobs):
            govern = governors.rule_governor(values)
        else:
            govern = governors.learned_governor(self.policy, values)
        trace = workloads.trace_of(values["workload"])
        return playback.play(trace, soc.silicon_of(part), govern, values["ambient"])

    def derive(self, measurements: Metrics) -> Metrics:
        return {"energy": measurements["time"] * measurements["power"] / 1000}


class Chip(Model):
    knobs = chip.REGISTERS
    conditions = chip.CONDITIONS
    metrics = (*chip.SPECIFICATION, "y")

    def measure(self, part: str, values: Values) -> Metrics:
        values = {**stock_of(self.knobs), **stock_of(self.conditions), **values}
        return {name: float(value) for name, value in chip.measure(chip.die_of(part), values).items()}

    def derive(self, measurements: Metrics) -> Metrics:
        return {"y": float(chip.merit(measurements))}


@cache
def model_of(name: ModelName, policy: PolicyName = "governor") -> Model:
    return Phone(policy) if name == "phone" else Chip()
