"""Devices that have a shell and little else: no Android tools, battery, thermal zones or /data."""

import os
import shutil
import sys

import pytest

from labagent.campaign import run_campaign
from labagent.errors import BenchFault, InputError
from labagent.problem import Problem
from labagent.record import Record
from tests.adb import rig
from tests.adb.conftest import Session
from tests.adb.rig import SERIAL, trees, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in for adb needs Linux's tools")
ADB = f"""case $1 in
    devices) printf 'List of devices attached\\n{SERIAL}\\tdevice\\n' ;;
    -s) shift 3; exec sh -c "$*" ;;
esac"""


class Board:
    """An `adb` that runs commands here, in the given shell. Knobs are plain files."""

    def __init__(self, folder, shell):
        self.bin, self.tmp, self.knob = folder / "bin", folder / "a tmp", folder / "it's a $knob"
        self.bin.mkdir()
        self.tmp.mkdir()
        self.knob.write_text("80\n")
        (self.bin / "sh").symlink_to(shutil.which(shell) or pytest.skip(f"{shell} is not installed"))
        self.install("adb", f"export TMPDIR='{self.tmp}' KNOB=$(echo {folder}/it*); {ADB}")
        self.install("id", "echo 0")

    def install(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def campaign(self, **device):
        knobs = {"io": ({"values": [20, 50, 80]}, str(self.knob))}
        return rig.campaign(knobs, screen=None, boost_time=None, **device)


@pytest.fixture
def board(request, tmp_path_factory, monkeypatch):
    board = Board(tmp_path_factory.mktemp("board"), getattr(request, "param", "dash"))
    monkeypatch.setenv("PATH", str(board.bin), prepend=os.pathsep)
    return board


@pytest.mark.parametrize("board", ["dash", "bash", "mksh"], indirect=True)
def test_a_campaign_runs_in_any_shell_and_leaves_nothing(board, tmp_path):
    result_file = tmp_path / "result"
    workload = {
        "setup": f"echo 0 >{result_file}",
        "run": f'cat "$KNOB" >{result_file}; echo "cost: $((100 + $(cat "$KNOB")))" # a comment',
        "teardown": f"rm {result_file}",
    }
    read = {"cost": {"pattern": r"cost: (\d+)"}, "seen": {"file": str(result_file)}, "time": {"from": "duration"}}
    campaign = board.campaign(workloads={"w": workload}, read=read) | {"budget": {"runs": 10, "pairs": 2}}
    assert run_campaign(Problem(campaign), tmp_path / "out").knobs == {"io": 20}
    for run in Record.load(tmp_path / "out").runs:
        assert (run.metrics["cost"], run.metrics["seen"]) == (100 + run.knobs["io"], run.knobs["io"])
        assert run.metrics["time"] > 0
    assert board.knob.read_text() == "80\n"
    assert not [*board.tmp.iterdir(), *tmp_path.glob("result")]


def test_the_watchdog_and_the_built_in_load_work_in_a_plain_shell(board):
    load = {"load": "cpu", "bursts": 2, "size": 0.001, "rest": 0.1}
    bench = Session(board.campaign(workloads={"w": load}, watchdog=3)).begin()
    assert bench.run(io=20)["time"] > 0.2
    wait_for(lambda: not any(board.tmp.iterdir()))
    assert board.knob.read_text() == "80\n"


def test_tools_that_are_only_half_there_block_nothing(board):
    board.install("getprop", "echo")
    board.install("dumpsys", "echo mWakefulness=Asleep")
    bench = Session(board.campaign(boot_timeout=1)).begin()
    bench.run(io=20)
    bench.end()
    assert board.knob.read_text() == "80\n"


def test_setting_the_clock_does_not_change_a_duration(board):
    board.install("date", f"[ -e {board.bin}/set ] && echo 5000.5 || echo 1000.5")
    bench = Session(board.campaign(workloads={"w": f"sleep 0.1; touch {board.bin}/set"})).begin()
    assert 0.08 < bench.run(io=20)["time"] < 1000
    bench.end()


def test_a_script_that_arrives_in_part_does_not_run(board):
    bench = Session(board.campaign()).begin()
    whole = (board.bin / "adb").read_text()
    board.install("adb", whole.replace("exec sh", "head -n -1 | sh"))
    with pytest.raises(BenchFault, match="mid-command"):
        bench.driver.apply({"io": 20})
    assert board.knob.read_text() == "80\n"
    board.install("adb", whole)
    bench.end()


def test_the_policy_says_that_it_needs_mksh(board):
    with pytest.raises(InputError, match="needs mksh"):
        Session(rig.campaign({"cpu_bias": ({"low": -1.0, "high": 1.0}, None)}, policy={})).begin()


def test_a_bare_adbd_works_and_is_left_as_it_was(plug_in, session):
    phone = plug_in({trees.IO_PERCENT: 80}, android=False)
    shutil.rmtree(phone.path("/data"))
    phone.path("/tmp").mkdir()
    bench = session(screen=None, boost_time=None).begin()
    assert bench.run(io=20)["time"] > 0
    bench.end()
    assert phone[trees.IO_PERCENT] == "80"
    assert not [*phone.path("/tmp").iterdir(), *phone.root.glob("data")]
