"""The examples of docs/phones.md, as the page gives them."""

import re
import tomllib

import pytest

from labagent.record import Record
from labagent_adb.starter import to_toml
from tests.adb import rig
from tests.adb.conftest import Session
from tests.adb.rig import SERIAL, trees
from tests.adb.rig.trees import BATTERY, CPU, IO_PERCENT
from tests.adb.test_workloads import GFXINFO
from tests.docs.manual import example, shell, swapped

TIMER = f"{CPU}/policy0/interactive/timer_rate"
IN_A_HURRY = 'driver = "adb"\nboost_time = 0\nbattery = { settle = 0, interval = 0.01 }'
SMALL_LOAD = 'load = "cpu", bursts = 1, size = 0.01, rest = 0.2'


def test_from_plugging_in_to_an_exported_result(plug_in, tmp_path):
    phone = plug_in(trees.pixel1())
    phone.adb("connect", SERIAL)
    found, file = phone.state(), tmp_path / "phone.toml"
    shell(example("docs/phones.md", "labagent init --adb"), tmp_path)

    draws = f"echo $(( $(<{TIMER}) * 5 - 600000 )) >{BATTERY}/current_now"  # a slower timer saves power
    workload = {"setup": draws, "run": "sleep 0.2", "teardown": f"echo -500000 >{BATTERY}/current_now"}
    edits = {
        '{ load = "cpu" }': to_toml(workload),
        '"cpu", "memory"': '"cpu"',
        "1.03 * stock.time": "60",
        "runs = 600": "runs = 10\npairs = 2",
        'driver = "adb"': IN_A_HURRY,
    }
    file.write_text(swapped(file.read_text(), edits))
    assert "power = 2000" in shell(example("docs/phones.md", "labagent check"), tmp_path)
    assert shell(example("docs/phones.md", "labagent run"), tmp_path).startswith("improved")
    assert "workloads.memory is never run" in (tmp_path / "phone.campaign/labagent.log").read_text()
    assert phone.state() == found

    shell(example("docs/phones.md", "labagent export"), tmp_path)
    best = Record.load(tmp_path / "phone.campaign").result.knobs["cpu0_timer_rate"]
    assert "Ship the new setting" in (tmp_path / "phone.campaign/report.html").read_text()
    assert f"write {TIMER} {best}" in (tmp_path / "tuned.rc").read_text()
    phone["/state/tuned.sh"] = (tmp_path / "tuned.sh").read_text()
    assert phone.adb("shell", "sh /state/tuned.sh").returncode == 0
    assert int(phone[TIMER]) == best > 20000


def test_each_kind_of_knob(plug_in):
    boost, up = "/sys/module/example/parameters/boost", "/proc/sys/walt/sched_upmigrate"
    latch, refresh = "/state/property/debug.sf.latch_unsignaled", "/state/setting/system/peak_refresh_rate"
    phone = plug_in(trees.sm8150() | {boost: 0, up: "95 95", latch: 0, refresh: 120})
    found, bindings = phone.state(), tomllib.loads(example("docs/phones.md", "set.io_percent"))["set"]
    knobs = {
        name: ({"low": 0, "high": 120} | ({"stock": 0} if name == "boost" else {}), binding)
        for name, binding in bindings.items()
    }
    bench = Session(rig.campaign(knobs)).begin()
    bench.run(io_percent=50, big_up=90, boost=1, latch=1, refresh=60)
    assert [phone[node] for node in (IO_PERCENT, up, boost, latch, refresh)] == ["50", "95 90", "1", "1", "60"]
    bench.end()
    assert phone.state() == found


def test_each_kind_of_workload(phone):
    phone["/data/local/tmp/bench.sh"], phone["/state/drawn"] = "sleep 0.1", GFXINFO
    shorter = {'"6s"': '"0s"', 'load = "cpu"': SMALL_LOAD, 'driver = "adb"': f'{IN_A_HURRY}\nserial = "{SERIAL}"'}
    campaign = rig.campaign() | tomllib.loads(swapped(example("docs/phones.md", "workloads.script"), shorter))
    campaign["devices"]["phone"]["set"] = {"io": IO_PERCENT}
    bench = Session(campaign).begin()
    metrics = {name: bench.run(io=50, workload=name) for name in campaign["conditions"]["workload"]["values"]}
    assert metrics["launch"] == {"time": pytest.approx(0.412)}
    assert metrics["scroll"]["jank"] == pytest.approx(2.5)
    assert metrics["script"]["time"] >= 0.1 and metrics["cpu"]["time"] >= 0.2


def test_a_learned_policy(phone, tmp_path):
    phone.adb("connect", SERIAL)
    shell("labagent init phone-sigmoid", tmp_path)
    file = tmp_path / "phone-sigmoid.toml"
    rest = re.sub(r"^\[(conditions|devices\.phone)\].*?\n\n", "", file.read_text(), flags=re.DOTALL | re.MULTILINE)
    device = swapped(
        example("docs/phones.md", "policy.ddr"), {'load = "cpu"': SMALL_LOAD, 'driver = "adb"': IN_A_HURRY}
    )
    file.write_text(f"{rest}\n{device}")
    assert "power = 2000" in shell("labagent check phone-sigmoid.toml", tmp_path)
