"""Checks that a driver keeps the contract in `labagent.driver`. With pytest:

    @pytest.mark.parametrize("check", conformance.CHECKS)
    def test_conforms(check):
        conformance.verify("small-campaign.toml", check)

The driver is found as in any campaign, through its entry point. The checks write to the campaign's one device,
inside the knobs' ranges, and put it back.
"""

import contextlib
import json
import math
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from labagent.devices import build_drivers
from labagent.driver import Context, Driver, Snapshot, own
from labagent.errors import BadSetting, InputError, Interrupted, LabagentError, suggest
from labagent.knob import is_number
from labagent.problem import Problem
from labagent.run import Metrics, Run
from labagent.space import Setting

SETTINGS_TRIED = 30
Observer = Callable[[], object]
Check = Callable[["Trial"], None]
CHECKS: dict[str, Check] = {}


class Violation(AssertionError):
    """The driver breaks the contract."""


def verify(
    campaign: Problem | Mapping[str, Any] | str | PathLike[str],
    *checks: str,
    observe: Observer = lambda: None,
) -> None:
    """Run the named checks, or all of them, and raise Violation at the first that fails.

    `observe` reads the device's state without the driver, and so catches one that is wrong about its own device.
    """
    problem = Problem.load(campaign)
    if len(problem.devices) != 1:
        raise InputError(f"devices: the conformance checks take one device, not {len(problem.devices)}")
    for name in checks or CHECKS:
        if name not in CHECKS:
            raise InputError(f"unknown check '{name}'; {suggest(name, CHECKS)}")
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(problem, observe, Path(folder))
            try:
                with trial.guarded():
                    CHECKS[name](trial)
            except InputError:
                raise
            except Exception as error:
                cause = error if isinstance(error, Violation) else f"it raised {error!r}"
                raise Violation(f"{name}: {cause}") from error


class Trial:
    """One check's dealings with the device. `driver` is open, and `found` is its first snapshot."""

    def __init__(self, problem: Problem, observe: Observer, folder: Path) -> None:
        self.problem, self.observe, self.folder = problem, observe, folder
        self.number = 0

    def build(self, **more_keys: object) -> Driver[Any]:
        tables = {name: table | more_keys for name, table in self.problem.devices.items()}
        (driver,) = build_drivers(tables, Context("", self.problem, folder=self.folder))
        driver.context.clock.simulated = driver.simulated
        return driver

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        self.untouched = self.observe()
        self.driver = self.build()
        try:
            self.identity = self.driver.open()
            self.found = self.driver.snapshot()
            try:
                yield
            except BaseException:
                with contextlib.suppress(Exception):  # the first failure is the one to report
                    self.put_back()
                raise
            self.put_back()
        finally:
            self.driver.close()

    def put_back(self) -> None:
        self.driver.context.clock.winding_down = True
        try:
            self.driver.restore(self.found)
        finally:
            self.driver.safe(self.found, False)

    def crash(self) -> None:
        """Go on as a new process would, knowing only what the ledger holds."""
        self.driver.close()
        self.driver, self.found = self.build(), json.loads(json.dumps(self.found))
        self.identity = self.driver.open()

    def stock(self, snapshot: Snapshot) -> Setting:
        return own(self.driver.stock(snapshot) or {}, self.driver)

    def take(self, run: Run) -> Metrics:
        driver = self.driver
        while pause := driver.ready():
            driver.wait(pause.seconds)
        self.asked = own(run.knobs | run.conditions, driver)
        self.applied = driver.apply(dict(self.asked))
        try:
            driver.start()
            driver.work(run)
        finally:
            driver.stop()
        return driver.read()

    def tune(self, case: int = 0) -> tuple[Run, Metrics]:
        """Prepare, and take a run with a setting that works, as far from stock as can be found."""
        self.driver.prepare(self.found)
        space, stock = self.problem.space, self.stock(self.found)
        settings = [space.decode(point) for point in space.sample(np.random.default_rng(0), SETTINGS_TRIED)]
        for setting in sorted(settings, key=lambda setting: len(setting.items() & stock.items())):
            self.number += 1
            run = Run(self.number, setting, self.problem.cases[case].conditions, case)
            with contextlib.suppress(BadSetting):
                return run, self.take(run)
        raise InputError(f"knobs: none of {SETTINGS_TRIED} random settings works; narrow them")

    def expect_put_back(self) -> None:
        """Knobs come back with `restore`, and power with `safe`, which may switch off what was found on."""
        self.driver.restore(self.found)
        restored, seen = _leaves(self.driver.snapshot()), self.observe()
        self.driver.safe(self.found, False)
        safe, found = _leaves(self.driver.snapshot()), _leaves(self.found)
        for key in sorted(found.keys() | safe.keys()):
            was, now = found.get(key), safe.get(key)
            _expect(was in (restored.get(key), now), f"{key} was {was!r}, and is left as {now!r}")
        now = self.observe()
        _expect(self.untouched in (seen, now), f"the device was {self.untouched!r}, and is left as {now!r}")

    def state(self) -> tuple[Snapshot, object]:
        return self.driver.snapshot(), self.observe()


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Violation(otherwise)


def _leaves(tree: object, path: str = "snapshot") -> dict[str, object]:
    if not isinstance(tree, dict):
        return {path: tree}
    return {at: leaf for key, branch in tree.items() for at, leaf in _leaves(branch, f"{path}.{key}").items()}


def _agree(one: Any, other: Any) -> bool:
    return math.isclose(one, other, rel_tol=1e-6) if is_number(one) and is_number(other) else one == other


def _check(function: Check) -> Check:
    CHECKS[function.__name__] = function
    return function


@_check
def unknown_keys_are_refused(trial: Trial) -> None:
    keys = {field.alias or name for name, field in trial.driver.Config.model_fields.items()}
    for key in trial.driver.address_keys:
        _expect(key in keys, f"address_keys names '{key}', which is no key of its Config")
    with contextlib.suppress(InputError):
        trial.build(no_such_key=1)
        raise Violation("its Config accepts the key 'no_such_key'")


@_check
def identity_is_stable(trial: Trial) -> None:
    first = trial.identity
    _expect(first.id or not trial.found, "it has state to restore, but no id to file that under")
    trial.tune()
    trial.crash()
    before, after = ((identity.id, identity.build, identity.part) for identity in (first, trial.identity))
    _expect(before == after, f"it was {before}, and is {after} when opened again")


@_check
def snapshot_is_json(trial: Trial) -> None:
    _expect(isinstance(trial.found, dict), f"the snapshot is not a dict: {trial.found!r}")
    stored = json.loads(json.dumps(trial.found, allow_nan=False))
    _expect(stored == trial.found, f"{trial.found!r} comes back from the ledger as {stored!r}")


@_check
def looking_writes_nothing(trial: Trial) -> None:
    """The constructor, open, snapshot, describe and close, on a device as found and on a tuned one."""
    _expect(trial.observe() == trial.untouched, "open or snapshot changed the device")
    _expect(trial.driver.snapshot() == trial.found, "two snapshots in a row differ")
    run, _ = trial.tune()
    tuned = trial.state()
    trial.crash()
    trial.driver.describe(run)
    now = trial.state()
    _expect(now == tuned, f"close, open or describe changed the device from {tuned!r} to {now!r}")


@_check
def apply_reads_back(trial: Trial) -> None:
    trial.tune()
    for name in trial.asked:
        _expect(name in trial.applied, f"apply did not return '{name}'")
    stock, now = trial.stock(trial.found), trial.stock(trial.driver.snapshot())
    # A write-only register always gives its declared stock.
    readable = {name for name in now if now[name] != trial.problem.declared_stock.get(name)}
    for name in sorted(readable & trial.applied.keys()):
        said = trial.applied[name]
        _expect(_agree(said, now[name]), f"apply said {name} = {said!r}, but the device has {now[name]!r}")
    moved = [name for name in stock.keys() & trial.asked.keys() if stock[name] != trial.asked[name]]
    _expect(not moved or any(trial.applied[name] != stock[name] for name in moved), "apply changed nothing")


@_check
def omitted_knobs_go_to_stock(trial: Trial) -> None:
    run, _ = trial.tune()
    trial.driver.apply(own(run.conditions, trial.driver))
    stock, now = (trial.driver.stock(snapshot) for snapshot in (trial.found, trial.driver.snapshot()))
    if stock and now:
        stock, now = ({name: each[name] for name in run.knobs if name in each} for each in (stock, now))
    _expect(now == stock, f"stock is {stock!r}, but applying no knobs leaves {now!r}")


@_check
def metrics_are_finite_and_declared(trial: Trial) -> None:
    read: set[str] = set()
    for case in range(len(trial.problem.cases)):
        _, metrics = trial.tune(case)
        for name, reading in metrics.items():
            _expect(is_number(reading) and math.isfinite(reading), f"it read {name} = {reading!r}")
        read |= metrics.keys()
    declared = trial.driver.reads()
    undeclared = set() if declared is None else read - set(declared)
    _expect(not undeclared, f"reads() does not list {sorted(undeclared)}")
    promised = trial.problem.goal_metrics & set(trial.problem.goal_metrics if declared is None else declared)
    _expect(promised <= read, f"no case read {sorted(promised - read)}")


@_check
def restore_puts_back(trial: Trial) -> None:
    trial.tune()
    trial.expect_put_back()


@_check
def restore_works_after_a_crash(trial: Trial) -> None:
    trial.tune()
    trial.crash()
    trial.expect_put_back()


@_check
def runs_go_on_after_a_reconnect(trial: Trial) -> None:
    trial.tune()
    trial.driver.close()
    trial.driver.open()
    trial.driver.recover()
    trial.tune()
    trial.expect_put_back()


@_check
def phases_can_be_repeated(trial: Trial) -> None:
    trial.build().close()
    trial.driver.prepare(trial.found)
    trial.tune()
    trial.driver.tick()
    trial.expect_put_back()
    once = trial.state()
    trial.put_back()
    twice = trial.state()
    _expect(twice == once, f"a second restore and safe changed the device from {once!r} to {twice!r}")
    trial.driver.close()
    trial.crash()


@_check
def an_emergency_stop_still_restores(trial: Trial) -> None:
    trial.tune()
    trial.driver.context.clock.winding_down = True
    trial.driver.safe(trial.found, True)
    trial.put_back()
    stock, now = trial.stock(trial.found), trial.stock(trial.driver.snapshot())
    _expect(now == stock, f"stock is {stock!r}, but it is left as {now!r}")


@_check
def an_alarm_ends_a_wait(trial: Trial) -> None:
    """It takes a workload of a second or more to show a driver that sleeps through the alarm."""
    run, _ = trial.tune()
    clock, alarm = trial.driver.context.clock, Interrupted("the conformance check's alarm")
    trial.driver.start()
    timer = threading.Timer(0.05, clock.raise_alarm, [alarm])
    started = time.monotonic()
    timer.start()
    try:
        trial.driver.work(run)
        _expect(time.monotonic() - started < 1, "work went on after the alarm; wait with self.wait")
    except LabagentError as error:
        _expect(error is alarm, f"work turned the alarm into {error!r}")
    finally:
        timer.join()
        clock.winding_down = True
        trial.driver.stop()
    trial.expect_put_back()
