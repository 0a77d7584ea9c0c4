"""A real Bench, taken through single runs."""

from labagent.bench import Bench, Job
from labagent.problem import Problem
from labagent.run import DEFAULT_BENCH, Run

VDD = {"vdd": {"low": 0.6, "high": 1.1}}


def visa(peer, **table):
    return {"driver": "visa", "resource": peer.resource} | table


def campaign(devices, knobs=VDD, **more):
    """Its goal is the first metric that is read, or else the first knob."""
    metrics = [name for table in devices.values() for name in table.get("read", ())]
    return {"knobs": knobs, "goal": {"minimize": [*metrics, *knobs][0]}, "devices": devices} | more


class Rig:
    def __init__(self, devices, folder, **problem):
        self.problem = Problem(campaign(devices, **problem), folder)
        self.bench = Bench(self.problem, DEFAULT_BENCH, folder=folder)
        self._faulted, self._handover = False, None

    def open(self):
        self.findings = self.bench.open()
        return self

    def attempt(self, **values):
        """As the runner does, it reconnects after a fault."""
        knobs = {name: value for name, value in values.items() if name in self.problem.knobs}
        conditions = {name: value for name, value in values.items() if name not in knobs}
        outcome = self.bench.measure(Job(Run(1, knobs, conditions), 0.0 if self._faulted else None))
        self._faulted = outcome.status == "fault"
        return outcome

    def measure(self, **values):
        outcome = self.attempt(**values)
        assert outcome.status == "ok", outcome.why
        return outcome.metrics

    def close(self):
        self._handover = self._handover or self.bench.close()
        return self._handover

    def crash(self):
        """Leave the devices as they are, as `kill -9` would."""
        for slot in self.bench._slots:
            slot.claimed = False
        self.close()
