"""The `sim` driver: a model, behind everything that makes real hardware hard to measure."""

import hashlib
import math
from collections.abc import Collection
from pathlib import Path
from typing import Self

from pydantic import Field, StrictBool, StrictInt, model_validator

from labagent.driver import Context, Driver, Identity, Snapshot
from labagent.errors import BenchFault, InputError, suggest
from labagent.home import home
from labagent.run import Metrics, Run
from labagent.schema import Seconds, Table
from labagent.space import Setting
from labagent_sim.control import Values, objection, stock_of
from labagent_sim.imperfections import DEFAULT_NOISE, Faults, disturb
from labagent_sim.models import ModelName, PolicyName, model_of
from labagent_sim.state import StateFile

SETUP_SECONDS = 20.0
HANG_SECONDS = 300.0
BOOT_SECONDS = 45.0
GARBAGE = (math.nan, 9.9e37)


class SimulatorTable(Table):
    model: ModelName
    policy: PolicyName = "governor"
    part: StrictInt | str = 1
    noise: float = Field(DEFAULT_NOISE, ge=0, le=1)
    drift: float = Field(0.02, ge=0, le=1)
    faults: Faults = Field(default_factory=Faults)
    restore_fails: StrictBool = False
    state: Path | None = None
    real_seconds: Seconds = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.model != "phone" and self.policy != "governor":
            raise ValueError("only the phone has a policy; remove that key")
        return self


class Simulator(Driver[SimulatorTable]):
    Config = SimulatorTable
    address_keys = ("state", "real_seconds", "faults", "restore_fails")
    takes_rest = True

    def __init__(self, config: SimulatorTable, context: Context) -> None:
        super().__init__(config, context)
        self.simulated = not config.real_seconds
        self._model = model_of(config.model, config.policy)
        self._controls = {**self._model.knobs, **self._model.conditions}
        self._weights = self._model.knobs.keys() if config.policy != "governor" else ()
        self._factory = {name: v for name, v in stock_of(self._controls).items() if name not in self._weights}
        self._part = context.part or str(config.part)
        self._seed = f"{context.problem.seed} {context.bench} {self._part}"
        self._linked = False
        self._found: Snapshot = {}
        self._written: Setting = {}
        self._metrics: Metrics = {}

    def reads(self) -> Collection[str]:
        return self._model.metrics

    def bind(self, names: Collection[str]) -> None:
        problem = self.context.problem
        for name in names:
            key = f"{'knobs' if name in problem.knobs else 'conditions'}.{name}"
            if name not in self._controls:
                raise InputError(f"{key}: the simulated {self._title} has none; {suggest(name, self._controls)}")
            declared = problem.knobs.get(name) or problem.conditions[name]
            for value in declared.values or [declared.value_at(0)]:
                if why := objection(self._controls[name], value):
                    raise InputError(f"{key}: {why}")
        super().bind(names)

    def open(self) -> Identity:
        self._state = StateFile(self._state_path())
        self._linked = True
        self._in_force()
        return Identity(f"sim:{self._state.path}", self._title, self._part)

    def snapshot(self) -> Snapshot:
        return self._in_force()

    def stock(self, snapshot: Snapshot) -> Setting | None:
        knobs = [name for name in self.names if name in self.context.problem.knobs]
        return {name: snapshot[name] for name in knobs} if snapshot.keys() >= set(knobs) else None

    def prepare(self, snapshot: Snapshot) -> None:
        self._found = snapshot

    def apply(self, values: Setting) -> Setting:
        accepted = {name: self._controls[name].accept(value) for name, value in values.items()}
        self._written = self._found | accepted
        self._write(self._written)
        return {name: accepted[name] for name in values}

    def work(self, run: Run) -> None:
        fault = self.config.faults.striking(self._seed, run)
        self._suffer(fault)
        exact = self._model.measure(self._part, self._in_force())
        measurements = disturb(exact, self.config.noise, self.config.drift, self._seed, run.number)
        self._metrics = measurements | self._model.derive(measurements)
        if fault == "garbage":
            self._metrics = dict.fromkeys(self._metrics, GARBAGE[run.number % len(GARBAGE)])
        self._spend(SETUP_SECONDS + exact.get("time", SETUP_SECONDS))

    def read(self) -> Metrics:
        in_force = self._in_force()
        for name, value in self._written.items():
            if in_force.get(name) != value:
                message = f"{name} changed from {value} to {in_force.get(name)} during the run"
                raise BenchFault(message, blameless=True)
        return self._metrics

    def restore(self, snapshot: Snapshot) -> None:
        if not self.config.restore_fails:
            self._write(snapshot)
        in_force = self._in_force()
        if wrong := sorted(name for name in in_force | snapshot if in_force.get(name) != snapshot.get(name)):
            raise BenchFault(f"could not put back {', '.join(wrong)}")

    def close(self) -> None:
        self._linked = False

    @property
    def _title(self) -> str:
        return f"{self.config.model} ({self.config.policy})" if self._weights else self.config.model

    def _state_path(self) -> Path:
        """By default, each bench of each campaign folder has a device of its own."""
        context = self.context
        if self.config.state:
            return (context.problem.base / self.config.state).resolve()
        owner = f"{(context.folder or context.problem.base).resolve()} {context.bench} {context.name}"
        return home("sim") / f"{hashlib.sha256(f'{owner} {self._title}'.encode()).hexdigest()[:16]}.json"

    def _in_force(self) -> Setting:
        self._check_link()
        changed = self._state.read()
        for name, value in changed.items():
            if name not in self._controls or objection(self._controls[name], value):
                raise InputError(
                    f"state: {self._state.path} holds {name} = {value!r}, which the simulated {self._title} "
                    "cannot take; correct it or name another file"
                )
        return self._factory | changed

    def _write(self, values: Values) -> None:
        self._check_link()
        self._state.write({name: value for name, value in values.items() if value != self._factory.get(name)})

    def _check_link(self) -> None:
        if not self._linked:
            raise BenchFault("the link is down", blameless=True)

    def _suffer(self, fault: str | None) -> None:
        match fault:
            case "lost_link":
                self._linked = False
                self._check_link()
            case "hang":
                self._spend(HANG_SECONDS)
                raise BenchFault(f"no answer within {HANG_SECONDS:.0f} s")
            case "reboot":
                self._write({})
                self._linked = False
                self._spend(BOOT_SECONDS)
                raise BenchFault("the device rebooted")
            case "clamp":
                self._clamp_a_knob()

    def _clamp_a_knob(self) -> None:
        """As a vendor's daemon does, behind the campaign's back."""
        for name in self._model.knobs:
            lowest = self._controls[name].accept(0)
            if name in self.names and self._written.get(name, lowest) != lowest:
                self._write(self._written | {name: lowest})
                return

    def _spend(self, simulated_seconds: float) -> None:
        self.context.clock.skip(simulated_seconds)
        self.wait(self.config.real_seconds)
