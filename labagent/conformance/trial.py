"""Driving one device through its phases, as a bench would."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from labagent.devices import build_drivers
from labagent.driver import Context, Driver, Snapshot, own
from labagent.errors import BadSetting, InputError
from labagent.problem import Problem
from labagent.run import Metrics, Run
from labagent.space import Setting

SETTINGS_TRIED = 30
Observer = Callable[[], object]


class Violation(AssertionError):
    """The driver breaks the contract."""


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
            expect(was in (restored.get(key), now), f"{key} was {was!r}, and is left as {now!r}")
        now = self.observe()
        expect(self.untouched in (seen, now), f"the device was {self.untouched!r}, and is left as {now!r}")

    def state(self) -> tuple[Snapshot, object]:
        return self.driver.snapshot(), self.observe()


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Violation(otherwise)


def _leaves(tree: object, path: str = "snapshot") -> dict[str, object]:
    if not isinstance(tree, dict):
        return {path: tree}
    return {at: leaf for key, branch in tree.items() for at, leaf in _leaves(branch, f"{path}.{key}").items()}
