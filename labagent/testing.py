"""A pytest plugin: the `dry_lab` fixture tries a campaign file or a driver without hardware.

Every pytest session on a PC with labagent loads this module, so it imports the rest only when it is used.
"""

from collections.abc import Callable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from labagent.driver import Driver
    from labagent.record import Record

Campaign = Mapping[str, Any] | str | PathLike[str]
DEFAULT_RUNS = 100


class DryLab:
    """A campaign is a file's path, or a dict with its keys. No method changes the file or writes beside it."""

    def __init__(self, folders: Callable[[], Path]) -> None:
        self._new_folder = folders
        self.drivers: dict[str, type[Driver[Any]]] = {}

    def validate(self, campaign: Campaign) -> None:
        """Check the whole file, with its real device tables and their bindings. No device is opened."""
        from labagent.rehearsal import dry_run
        from labagent.study import Study

        dry_run(Study(campaign).problem, None)

    def simulate(self, campaign: Campaign, model: str, runs: int | None = None, **keys: Any) -> "Record":
        """Run it on the `sim` driver, whose other keys may follow."""
        return self.run(campaign, {"sim": {"driver": "sim", "model": model, **keys}}, runs)

    def replay(self, campaign: Campaign, table: str | PathLike[str], runs: int | None = None, **keys: Any) -> "Record":
        """Run it on a table of measurements. A relative path starts at the campaign file's folder."""
        return self.run(campaign, {"replay": {"driver": "replay", "table": str(table), **keys}}, runs)

    def call(self, campaign: Campaign, measure: Callable[..., Mapping[str, Any]], runs: int | None = None) -> "Record":
        """Run it on `measure(knobs, conditions)`, which returns the metrics or raises as a driver would."""
        self.add_driver("function", _driver_of(measure))
        return self.run(campaign, {"function": {"driver": "function"}}, runs)

    def run(self, campaign: Campaign, devices: Mapping[str, Mapping[str, Any]], runs: int | None = None) -> "Record":
        """Run it with these tables in place of its `[devices]` and `[benches]`.

        The budget is counted in runs alone, so that the outcome does not depend on the clock.
        """
        from labagent.campaign import run_campaign
        from labagent.problem import Problem
        from labagent.record import Record

        problem, folder = Problem.load(campaign), self._new_folder()
        budget = {"runs": runs or problem.budget.runs or DEFAULT_RUNS, "pairs": problem.budget.pairs}
        table = problem.table | {"devices": dict(devices), "benches": {}, "budget": budget}
        run_campaign(Problem(table, problem.base, problem.source), folder)
        return Record.load(folder)

    def conform(self, campaign: Campaign, *checks: str, observe: Callable[[], object] = lambda: None) -> None:
        """Hold the driver of the campaign's one device to its contract. This does open that device."""
        from labagent import conformance

        conformance.verify(campaign, *checks, observe=observe)

    def add_driver(self, name: str, driver: "type[Driver[Any]]") -> None:
        """For this test, let `driver = "NAME"` mean a class that no installed package offers."""
        self.drivers[name] = driver


@pytest.fixture
def dry_lab(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Iterator[DryLab]:
    """A lab of stand-ins, with a restore ledger and device locks of its own. It notifies nobody."""
    from labagent import plugins

    monkeypatch.setenv("LABAGENT_HOME", str(tmp_path_factory.mktemp("labagent-home")))
    monkeypatch.delenv("LABAGENT_NOTIFY", raising=False)
    lab = DryLab(lambda: tmp_path_factory.mktemp("campaign"))
    plugin = SimpleNamespace(labagent_drivers=plugins.hookimpl(lambda: lab.drivers))
    plugins.manager().register(plugin, "dry_lab")
    yield lab
    plugins.manager().unregister(name="dry_lab")


def _driver_of(measure: Callable[..., Mapping[str, Any]]) -> "type[Driver[Any]]":
    from labagent.driver import Driver
    from labagent.run import Metrics, Run

    class Function(Driver[Any]):
        takes_rest = True

        def __init__(self, config: Any, context: Any) -> None:
            super().__init__(config, context)
            self.simulated = True

        def reads(self) -> None:
            return None

        def work(self, run: Run) -> None:
            self._metrics = dict(measure(dict(run.knobs), dict(run.conditions)))

        def read(self) -> Metrics:
            return self._metrics

    return Function
