"""The `adb` driver: a rooted Android phone, phase by phase."""

import contextlib
import logging
import time
from collections.abc import Collection
from pathlib import Path

from labagent.driver import Context, Driver, Identity, Pause, Snapshot
from labagent.errors import BenchFault, InputError, suggest
from labagent.run import Metrics, Run
from labagent.space import Setting
from labagent_adb import boosts, governor, steady, throttling, workloads
from labagent_adb.config import AdbConfig, Workload
from labagent_adb.connection import Connection
from labagent_adb.custody import STOP_JOBS, Custody, refuse_if_held
from labagent_adb.found import Found
from labagent_adb.gates import Gates
from labagent_adb.knobs import Knobs, keep_governors
from labagent_adb.link import Link
from labagent_adb.meters import Meters, Trace
from labagent_adb.ordering import is_governor
from labagent_adb.shell import NEXT_SECTION, SECTION, Texts, call, lines, records

log = logging.getLogger(__name__)
WORKLOAD = "workload"
"""The condition that chooses among the workloads."""
TICK_TIMEOUT = 5.0  # other devices' guards wait meanwhile


class AdbDriver(Driver[AdbConfig]):
    Config = AdbConfig
    address_keys = ("serial", "adb", "timeout", "boot_timeout", "watchdog", "patience")

    def __init__(self, config: AdbConfig, context: Context) -> None:
        super().__init__(config, context)
        program = config.adb if Path(config.adb).name == config.adb else str(context.problem.base / config.adb)
        self.link = Link(program, context.clock, config.timeout)
        self.connection = Connection(self.link, config.serial, config.boot_timeout)
        self.knobs = Knobs(config.bindings, context.problem)
        self.gates = Gates(config, context.clock)
        self.meters = Meters(config, self.gates)
        self.weights = [name for name in governor.weight_names(config.policy) if name in context.problem.knobs]
        self.custody = Custody(self.link, Found())
        self._label = ""
        self._trace = Trace()
        self._governing = self._in_custody = False
        self._resting: bool | None = None
        """While a gate is shut, whether the battery is charging."""
        self._check_names()

    def sets(self) -> Collection[str]:
        chooses = self.config.workloads and WORKLOAD in self.knobs.declared
        return [*self.config.bindings, *self.weights, *([WORKLOAD] if chooses else [])]

    def reads(self) -> Collection[str]:
        return list(dict(self.config.readings))

    def describe(self, run: Run) -> list[str]:
        values = run.knobs | run.conditions
        workload = self.config.workloads.get(self._choose(values))
        scripts = (workload.setup, workloads.command(workload), workload.teardown) if workload else ()
        return [
            *(f"stop {name}" for name in self.config.stop_services),
            *(f"{bound.node} = {values[name]}" for name, bound in self.config.bindings.items() if name in values),
            *filter(None, scripts),
        ]

    def open(self) -> Identity:
        self.link.heartbeat = None
        properties = self.connection.open()
        number = properties.get("ro.serialno") or None
        details = {"model": properties.get("ro.product.model", ""), "root": self.link.shell}
        return Identity(
            f"adb:{number or self.link.serial}", properties.get("ro.build.fingerprint", ""), number, details
        )

    def snapshot(self) -> Snapshot:
        link, config = self.link, self.config
        refuse_if_held(link, unless_ours=True)
        if not config.allow_throttling or any(throttling.is_limit(bound.node) for bound in config.bindings.values()):
            throttling.outlast(link, config.patience)
        found = Found(post_boot_flag=self.connection.post_boot_flag, restarted_adbd=self.connection.restarted_adbd)
        self._mention_unused_workloads()
        self.gates.discover(link)
        self.knobs.discover(link, found)
        if config.policy:
            governor.discover(link, config.policy, found)
        keep_governors(link, [*filter(is_governor, found.stock), *governor.takeover(found)], found)
        steady.discover(link, config, found)
        self.meters.discover(link, found)
        readable = {node: text for node, text in found.stock.items() if node not in found.unreadable}
        found.stock |= boosts.at_rest(link, readable, config.boost_time)
        found.ceilings = throttling.usual_ceilings(link, found.stock)
        return found.model_dump(mode="json")

    def stock(self, snapshot: Snapshot) -> Setting | None:
        return None if self.config.policy else self.knobs.stock(Found(**snapshot))

    def prepare(self, snapshot: Snapshot) -> None:
        self.custody = Custody(self.link, Found(**snapshot))
        self._in_custody = True
        self.custody.arm(self.config.watchdog)
        self._rest(None)

    def ready(self) -> Pause | None:
        pause = self.gates.check(self.link, self.custody.ceilings)
        if (resting := self.gates.charging if pause else None) != self._resting:
            self._rest(resting)
        return pause

    def apply(self, values: Setting) -> Setting:
        found = self.custody.found
        self._label = self._choose(values)
        self._governing = any(name in values for name in self.weights)
        target = found.stock | found.held | found.unplugged | self.knobs.texts(values, found)
        last_steps = []
        if self.config.policy and self._governing:
            target = {node: text for node, text in target.items() if node not in governor.driven(found)}
            target |= governor.takeover(found)
            loop = governor.loop(self.config.policy, found, values)
            last_steps.append(f"{call('save', 'governor', loop)} && launch governor || exit")
        if workload := self._workload:
            self._set_up(workload, target)
            last_steps.append(f"{call('save', 'run', workloads.command(workload))} || exit")
            last_steps.append(workloads.reset_frames(workload))
        return self.knobs.in_force(values, target, self.custody.write(target, *last_steps), found)

    def start(self) -> None:
        self._trace = Trace()
        if not self._workload:  # another device drives the phone: measure across its work
            self._trace.before = self.link.ask(self.meters.begin(self.config.read))

    def work(self, run: Run) -> None:
        if not (workload := self._workload):
            return
        readings = self.meters.readings(workload)
        script = lines(
            self.meters.begin(readings),
            NEXT_SECTION,
            "finish run",
            self.meters.finish(readings),
            NEXT_SECTION,
            'cat "$home/run.out"',
        )
        before, after, output = self._run_step(script, workload).split(SECTION, 2)
        self._trace = Trace(records(before), records(after), output)
        workloads.check(self._label, "run", self._trace.after | {"run output": output})

    def stop(self) -> None:
        if not self._workload and self._trace.before:
            self._trace.after = self.link.ask(self.meters.finish(self.config.read))

    def read(self) -> Metrics:
        workload, trace = self._workload, self._trace
        script = lines(
            call("show", *self.custody.in_force),
            "alive governor || tell governor" if self._governing else "",
            workloads.frame_report(workload) if workload else "",
            STOP_JOBS,
        )
        reply = records(self.link.run(script, 2 * self.config.timeout))
        throttled = throttling.evidence(trace.before, trace.after, self.custody.ceilings)
        if throttled and not self.config.allow_throttling:
            raise BenchFault(f"throttled: {throttled}")
        self.custody.check(reply)
        if (last_words := reply.get("governor output")) is not None:
            raise BenchFault(f"the policy loop stopped during the run: {last_words.strip() or 'it was killed'}")
        workloads.check(self._label, "teardown", reply)
        trace.frames = reply.get("frames", "")
        return self.meters.metrics(self.meters.readings(workload), trace)

    def tick(self) -> None:
        with contextlib.suppress(BenchFault):  # the next command meets it too, and has a run to repeat
            self.link.keep_alive(TICK_TIMEOUT)

    def restore(self, snapshot: Snapshot) -> None:
        found = Found(**snapshot)
        self.connection.restarted_adbd |= found.restarted_adbd  # a crash may lie between
        Custody(self.link, found).restore(self.config.boost_time)
        self._in_custody = False

    def close(self) -> None:
        self.link.heartbeat = None
        if not self._in_custody:
            self.connection.release_root()

    @property
    def _workload(self) -> Workload | None:
        return self.config.workloads.get(self._label)

    def _choose(self, values: Setting) -> str:
        return str(values.get(WORKLOAD, next(iter(self.config.workloads), "")))

    def _check_names(self) -> None:
        config, chooser = self.config, self.knobs.declared.get(WORKLOAD)
        if chooser and config.workloads:
            for label in map(str, chooser.values or [f"{chooser.low} to {chooser.high}"]):
                if label not in config.workloads:
                    raise InputError(f"workloads: there is no '{label}'; {suggest(label, config.workloads)}")
        elif len(config.workloads) > 1:
            raise InputError(f"workloads: add {WORKLOAD} = {{ values = {list(config.workloads)} }} to [conditions]")
        for name in self.context.problem.declared_stock.keys() & self.weights:
            raise InputError(f"policy: stock is the phone's own governor; remove stock from knobs.{name}")
        if config.policy and not self.weights:
            raise InputError(f"policy: add its weights to [knobs]: {', '.join(governor.weight_names(config.policy))}")

    def _mention_unused_workloads(self) -> None:
        used = {self._choose(case.conditions) for case in self.context.problem.cases}
        if WORKLOAD not in self.context.problem.knobs:
            for label in (label for label in self.config.workloads if label not in used):
                log.warning("workloads.%s is never run; to tune on it, list it in conditions.%s", label, WORKLOAD)

    def _rest(self, charging: bool | None) -> None:
        """In a pause the knobs are at stock, so that no setting keeps the phone from cooling."""
        found = self.custody.found
        self._resting = charging
        self.custody.write(found.stock | found.held | ({} if charging else found.unplugged))
        if found.unplugged and not charging:
            self.wait(self.config.battery.settle)

    def _run_step(self, script: str, workload: Workload) -> str:
        deadline = time.monotonic() + workload.timeout
        try:
            return self.link.run(script, workload.timeout)
        except BenchFault:
            if time.monotonic() < deadline:
                raise
            raise BenchFault(
                f"workloads.{self._label} did not finish within {workload.timeout:g} s; if it needs longer, "
                "raise its timeout"
            ) from None

    def _set_up(self, workload: Workload, target: Texts) -> None:
        """Knobs are written before it and again after: starting an app makes the power HAL write too."""
        script = workloads.set_up(workload, self.config.timeout)
        if script or workload.settle:
            self.custody.write(target)
            workloads.check(self._label, "setup", records(self._run_step(script, workload)))
            self.wait(workload.settle)
