"""The runner's promises, on scripted devices."""

import threading

import pytest

from labagent import (
    BadSetting,
    BenchFault,
    Driver,
    Identity,
    InputError,
    Pause,
    Record,
    Table,
    Unsafe,
    hookimpl,
    ledger,
    plugins,
)
from labagent.bench import Bench, Job
from labagent.campaign import run_campaign
from labagent.errors import LabagentError, RestoreFailed
from labagent.problem import Problem
from labagent.run import Run


class World:
    """The hardware: each device's values, the calls that it got, and what it does in a phase."""

    def __init__(self):
        self.values = {"supply": {"volts": 7}, "board": {"trim": 7}}
        self.calls, self.script, self.builds = [], {}, {}

    def phases(self, *wanted):
        return [f"{device}.{phase}" for device, phase in self.calls if phase in wanted]


class ScriptedTable(Table):
    set: list[str]
    address: str = ""
    late: bool = False
    real_time: bool = False


class Scripted(Driver):
    Config, address_keys, world = ScriptedTable, ("address",), None

    def __init__(self, config, context):
        super().__init__(config, context)
        self.simulated, self.needs_power = not config.real_time, config.late
        self.values = self.world.values[context.name]

    def act(self, phase, *arguments):
        self.world.calls.append((self.context.name, phase))
        return self.world.script.get(f"{self.context.name}.{phase}", lambda *_: None)(self, *arguments)

    def sets(self):
        return self.config.set

    def reads(self):
        return ["y"] * (self.context.name == "board")

    def open(self):
        self.act("open")
        return Identity(self.context.name, self.world.builds.get(self.context.name, ""))

    def snapshot(self):
        self.act("snapshot")
        return dict(self.values)

    def stock(self, snapshot):
        return snapshot

    def prepare(self, snapshot):
        self.act("prepare")

    def ready(self):
        return self.act("ready")

    def apply(self, values):
        self.values |= self.act("apply", values) or values
        return dict(self.values)

    def start(self):
        self.act("start")

    def work(self, run):
        self.act("work", run)

    def stop(self):
        self.act("stop")

    def read(self):
        self.act("read")
        return dict.fromkeys(self.reads(), 1 + abs(self.world.values["board"]["trim"] - 3))

    def tick(self):
        self.world.script.get(f"{self.context.name}.tick", lambda _: None)(self)

    def restore(self, snapshot):
        self.act("restore")
        self.values |= snapshot

    def safe(self, snapshot, emergency):
        self.act("cut" if emergency else "safe")
        return f"{self.context.name} is safe"


@pytest.fixture
def world():
    class Plugin:
        @hookimpl
        def labagent_drivers(self):
            return {"scripted": Scripted}

    Scripted.world = World()
    name = plugins.manager().register(Plugin())
    yield Scripted.world
    plugins.manager().unregister(name=name)


def problem(runs=20, supply=(), board=(), **changes):
    devices = {
        "supply": {"driver": "scripted", "set": ["volts"], **dict(supply)},
        "board": {"driver": "scripted", "set": ["trim"], **dict(board)},
    }
    knobs = {"volts": {"low": 0, "high": 5}, "trim": {"low": 0, "high": 5}}
    table = {"knobs": knobs, "goal": {"minimize": "y"}, "optimizer": {"name": "sobol"}, "budget": {"runs": runs}}
    return Problem(table | {"devices": devices} | changes)


def raises(error, when=lambda *_: True):
    def act(*arguments):
        if when(*arguments):
            raise error

    return act


def as_found(world):
    return world.values == {"supply": {"volts": 7}, "board": {"trim": 7}} and not ledger.entries()


def test_each_phase_covers_every_device_and_the_way_out_is_in_reverse(world, tmp_path):
    world.script["supply.prepare"] = lambda _: world.calls.append(("ledger", len(ledger.entries())))
    run_campaign(problem(runs=1), tmp_path)
    forward, backward = ["supply", "board"], ["board", "supply"]
    order = [("open", forward), ("snapshot", forward), ("prepare", forward), ("ready", forward), ("apply", forward)]
    order += [("start", forward), ("work", forward), ("stop", backward), ("read", forward)]
    order += [("restore", backward), ("safe", backward)]
    assert ("ledger", 2) in world.calls
    assert [call for call in world.calls if call[0] != "ledger"] == [
        (name, phase) for phase, names in order for name in names
    ]


def test_stock_is_the_device_as_found_even_outside_the_range(world, tmp_path):
    result = run_campaign(problem(), tmp_path)
    assert (result.verdict, result.stock, result.knobs["trim"]) == ("improved", {"volts": 7, "trim": 7}, 3)
    assert as_found(world)


def test_a_board_that_needs_power_is_opened_after_its_supply_is_prepared(world, tmp_path):
    run_campaign(problem(runs=1, board={"late": True}), tmp_path)
    assert world.phases("open", "prepare") == ["supply.open", "supply.prepare", "board.open", "board.prepare"]


def test_what_is_recorded_is_what_was_in_force(world, tmp_path):
    world.script["board.apply"] = lambda _, values: {"trim": max(values["trim"], 4)}
    assert run_campaign(problem(), tmp_path).knobs["trim"] == 4
    assert min(run.setting["trim"] for run in Record.load(tmp_path).runs) == 4


def test_a_lost_link_is_retried_and_a_bad_setting_is_not(world, tmp_path):
    world.script["supply.work"] = raises(
        BenchFault("link lost"), lambda _, run: run.number % 3 == 0 and run.attempt < 3
    )
    world.script["board.work"] = raises(BadSetting("no lock"), lambda _, run: run.knobs["trim"] == 0)
    run_campaign(problem(runs=30), tmp_path)
    runs = Record.load(tmp_path).runs
    assert {run.why for run in runs if run.status != "ok"} == {"board: no lock"}
    assert all((run.status == "failed") == (run.knobs["trim"] == 0) for run in runs)
    assert world.phases("start").count("board.start") == world.phases("stop").count("board.stop")


def test_a_setting_that_hangs_the_device_is_blamed_once_stock_reads_well(world, tmp_path):
    world.script["board.work"] = raises(BenchFault("no answer"), lambda _, run: run.knobs["trim"] == 5)
    assert run_campaign(problem(runs=30), tmp_path).verdict == "improved"
    assert {run.status for run in Record.load(tmp_path).runs if run.knobs["trim"] == 5} == {"failed"}


def test_a_bench_that_stays_broken_ends_the_campaign_and_blames_no_setting(world, tmp_path):
    world.script["board.work"] = raises(BenchFault("meter is off"), lambda _, run: run.number > 4)
    with pytest.raises(BenchFault, match=r"faults in a row.*board: meter is off"):
        run_campaign(problem(), tmp_path)
    assert as_found(world) and not Record.load(tmp_path).counts["failed"]
    world.script.clear()
    assert run_campaign(problem(), tmp_path).verdict == "improved"


def test_a_bug_in_a_driver_still_puts_the_devices_back(world, tmp_path):
    world.script["board.read"] = raises(KeyError("oops"), lambda driver: driver.values["trim"] != 7)
    with pytest.raises(LabagentError, match="board: its driver broke in read: KeyError"):
        run_campaign(problem(), tmp_path)
    assert as_found(world) and "Traceback" in (tmp_path / "labagent.log").read_text()


def test_a_failed_restore_stops_nothing_else_and_the_next_campaign_finishes_it(world, tmp_path, caplog):
    world.script["board.restore"] = raises(BenchFault("stuck"))
    with pytest.raises(RestoreFailed, match="board: stuck"):
        run_campaign(problem(runs=4), tmp_path / "first")
    assert world.values["supply"] == {"volts": 7} and world.phases("safe") == ["board.safe", "supply.safe"]
    assert world.values["board"] != {"trim": 7} and "is safe" not in caplog.text
    with pytest.raises(BenchFault, match="could not be undone"):
        run_campaign(problem(), tmp_path / "second")
    world.script.clear()
    assert run_campaign(problem(board={"address": "moved"}), tmp_path / "second").stock == {"volts": 7, "trim": 7}
    assert as_found(world) and "board is safe" in caplog.text


def test_another_device_at_the_same_address_is_never_written_to(world, tmp_path):
    def swap(driver, run):
        if run.number == 3:
            world.builds["board"] = "other"
            world.calls.clear()
            raise BenchFault("link lost")

    world.script["board.work"] = swap
    with pytest.raises(RestoreFailed, match="answers in place of"):
        run_campaign(problem(), tmp_path)
    assert not [call for call in world.phases("prepare", "apply", "restore", "safe") if call.startswith("board")]


def test_a_guard_cuts_the_power_while_another_device_is_stuck_in_its_work(world, tmp_path):
    working, cut = threading.Event(), threading.Event()
    world.script["board.work"] = lambda _, run: run.number == 2 and (working.set(), cut.wait(60))
    world.script["supply.tick"] = raises(Unsafe("too much current"), lambda _: working.is_set())
    world.script["supply.cut"] = lambda _: cut.set()
    with pytest.raises(Unsafe, match="supply: too much current"):
        run_campaign(problem(board={"real_time": True}), tmp_path)
    assert world.phases("cut", "restore")[0] == "supply.cut" and world.phases("apply").count("supply.apply") == 2
    assert as_found(world) and Record.load(tmp_path).runs[1].status == "failed"


def test_a_silent_device_does_not_hold_up_anothers_guard(world, tmp_path):
    silent, cut, waits = threading.Event(), threading.Event(), []
    world.script["supply.work"] = lambda driver, run: driver.wait(60)
    world.script["board.tick"] = lambda _: (silent.set(), waits.append(cut.wait(60)))
    world.script["supply.tick"] = raises(Unsafe("too hot"), lambda _: silent.is_set())
    world.script["supply.cut"] = lambda _: cut.set()
    with pytest.raises(Unsafe):
        run_campaign(problem(board={"real_time": True}), tmp_path)
    assert waits[0]


def test_a_pause_is_waited_out_and_recorded(world, tmp_path):
    pauses = [Pause(600, "too hot")] * 3
    world.script["board.ready"] = lambda _: pauses.pop() if pauses else None
    run_campaign(problem(), tmp_path)
    (pause,) = (event for event in Record.load(tmp_path).events if event.kind == "pause")
    assert (pause.message, pause.seconds) == ("too hot", pytest.approx(1800, abs=30))


def test_no_pause_outlasts_the_budget_or_lasts_for_ever(world, tmp_path):
    world.script["board.ready"] = lambda _: Pause(600, "too hot")
    run_campaign(problem(budget={"time": "1h"}), tmp_path / "timed")
    assert Record.load(tmp_path / "timed").progress.elapsed == pytest.approx(3600, abs=60)
    with pytest.raises(LabagentError, match="not ready within 6 h: too hot"):
        run_campaign(problem(), tmp_path / "untimed")


def test_a_device_has_one_writer(world, tmp_path):
    holder = Bench(problem(), "main")
    holder.open()
    holder.measure(Job(Run(1, {"volts": 1, "trim": 1}, {})))
    with pytest.raises(InputError, match=r"supply .* is in use by process \d+"):
        run_campaign(problem(), tmp_path)
    assert world.values["board"] == {"trim": 1}
    assert not holder.close().problems and as_found(world)


def test_resuming_allows_a_new_address_but_no_other_part_build_or_binding(world, tmp_path):
    run_campaign(problem(runs=6), tmp_path, part="A1")
    world.calls.clear()
    with pytest.raises(InputError, match='part: was "A1", is now "B2"'):
        run_campaign(problem(), tmp_path, part="B2")
    with pytest.raises(InputError, match=r"devices\.board\.real_time: was absent"):
        run_campaign(problem(board={"real_time": True}), tmp_path, part="A1")
    world.builds["board"] = "v2"
    with pytest.raises(InputError, match=r'build\.board: was "", is now "v2"'):
        run_campaign(problem(), tmp_path, part="A1")
    assert not world.phases("prepare", "apply", "safe")
    assert Record.load(tmp_path).progress.phase == "done"
    world.builds.clear()
    world.values["board"]["trim"] = 1
    with pytest.raises(InputError, match=r"stock\.trim: was 7, is now 1"):
        run_campaign(problem(), tmp_path, part="A1")
    world.values["board"]["trim"] = 7
    with pytest.raises(InputError, match="real_time"):  # even with nothing left to run
        run_campaign(problem(runs=6, board={"real_time": True}), tmp_path, part="A1")
    run_campaign(problem(board={"address": "moved"}), tmp_path, part="A1")
    assert len(Record.load(tmp_path).runs) > 12


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"board": {"set": []}}, "knobs.trim: no device binds it"),
        ({"board": {"set": ["trin"]}}, "devices.board: binds 'trin'.*did you mean 'trim'"),
        ({"board": {"set": ["trim", "volts"]}}, "'volts' is bound by supply too"),
        ({"board": {"adress": ""}}, "devices.board.adress: unknown key; did you mean 'address'"),
        ({"board": {"driver": "scriptd"}}, "devices.board.driver: unknown driver 'scriptd'"),
        ({"goal": {"minimize": "yy"}}, "goal: no device reads 'yy'; did you mean 'y'"),
        ({"optimizer": {"name": "sobol", "kappa": 1}}, "optimizer.kappa: unknown key"),
        ({"benches": {"b": {"devices": {"bord": {}}}}}, "benches.b.devices.bord: .*did you mean 'board'"),
    ],
)
def test_bad_input_touches_no_device(world, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run_campaign(problem(**changes), tmp_path / "out")
    assert not world.calls and not (tmp_path / "out").exists()
