import pytest

from labagent.errors import BenchFault, InputError
from labagent_adb import app_output
from tests.adb.rig import wait_for
from tests.adb.rig.trees import IO_PERCENT

APP = "com.example/.Main$Inner"
DIARY = "/data/local/tmp/diary"
GFXINFO = """Total frames rendered: 1200
Janky frames: 30 (2.50%)
Janky frames (legacy): 84 (7.00%)
50th percentile: 7ms
90th percentile: 12ms
99th percentile: 31ms
50th gpu percentile: 3ms
Total frames rendered: 7
Janky frames: 7 (100.00%)"""


def test_set_up_and_teardown_lie_outside_the_measured_work(phone, session):
    steps = {step: f"echo {step} $(cat {IO_PERCENT}) >>{DIARY}" for step in ("setup", "run", "teardown")}
    steps["setup"] += f"; echo 80 >{IO_PERCENT}"  # as the power HAL does when an app starts
    driver = session(workloads={"w": steps}).begin().driver
    driver.apply({"io": 50})
    driver.start()
    assert phone[DIARY] == "setup 50"
    driver.work(None)
    driver.stop()
    assert phone[DIARY].splitlines() == ["setup 50", "run 50"]
    driver.read()
    assert phone[DIARY].splitlines() == ["setup 50", "run 50", "teardown 50"]


def test_metrics_by_pattern_file_and_duration(phone, session):
    counter = "/data/local/tmp/counter"
    phone[counter] = "joules 5000000000"
    read = {
        "time": {"from": "duration", "scale": 1000},
        "score": {"pattern": r"^score: (\S+)"},
        "joules": {"file": "/data/local/tmp/count*", "pattern": r"joules (\d+)", "change": True},
        "io": {"file": IO_PERCENT},
    }
    script = f"""sleep 0.2; echo joules 5000000007 >{counter}
        echo score: 1; printf '\\035\\036\\377\\n'; echo score: 2.5e1 >&2; exit # done"""
    metrics = session(workloads={"w": script}, read=read).begin().run(io=50)
    assert 200 <= metrics.pop("time") < 60_000
    assert metrics == {"score": 25, "joules": 7, "io": 50}


def test_a_failed_command_is_never_parsed_and_is_still_torn_down(phone, session):
    workloads = {
        "fails": {"run": "echo error 13; exit 3", "teardown": f"echo tidy >{DIARY}"},
        "silent": ":",
        "absent": "no-such-benchmark",
        "unready": {"setup": "echo no app; false", "run": "echo 1"},
        "stuck": {"run": "echo 1", "teardown": "sleep 600"},
        "untidy": {"run": "echo 1", "teardown": "echo stuck; false"},
    }
    bench = session(workloads=workloads, read={"n": {"pattern": r"(\d+)"}}, timeout=3).begin()
    for name, error, message in [
        ("fails", BenchFault, "workloads.fails failed with status 3: error 13"),
        ("silent", BenchFault, "nothing matches"),
        ("absent", InputError, "workloads.absent cannot be run.*not found"),
        ("unready", BenchFault, "workloads.unready.setup failed with status 1: no app"),
        ("stuck", BenchFault, "workloads.stuck.teardown failed with status 137: timed out"),
        ("untidy", BenchFault, "workloads.untidy.teardown failed with status 1: stuck"),
    ]:
        with pytest.raises(error, match=message):
            bench.run(io=50, workload=name)
        bench.reconnect()
    assert phone[DIARY] == "tidy"


def test_what_a_workload_leaves_in_the_background_ends_with_it(phone, session):
    driver = session(workloads={"w": {"setup": "sleep 602 &", "run": "sleep 603 &"}}).begin().driver
    driver.apply({"io": 50})
    driver.work(None)
    wait_for(lambda: phone.processes("602") and phone.processes("603"))
    driver.read()
    wait_for(lambda: not phone.processes("602") and not phone.processes("603"))


def test_launch_and_frames_each_give_their_own_metrics(phone, session):
    phone["/state/drawn"], phone["/state/running"] = GFXINFO, ""
    workloads = {
        "launch": {"launch": APP},
        "scroll": {"run": "input swipe 1 2 3 4", "frames": "com.example"},
        "still": {"run": ":", "frames": "com.example"},
    }
    read = {
        "ms": {"from": "launch"},
        "jank": {"from": "jank"},
        "p99": {"from": "frame_time", "percentile": 99},
    }
    bench = session(workloads=workloads, read=read).begin()
    assert bench.run(workload="launch") == bench.run(workload="launch") == {"ms": 412}
    assert f"am start -W -n {APP}" in phone["/state/log"]
    assert bench.run(workload="scroll") == {"jank": 2.5, "p99": 31}
    with pytest.raises(BenchFault, match=r"drew no frames"):
        bench.run(workload="still")


def test_a_zero_from_androids_tools_is_no_result_even_by_pattern(phone, session):
    phone["/state/running"] = ""
    workloads = {
        "launch": {"run": "am start -W -n a/.B", "read": {"ms": {"pattern": r"TotalTime: (\d+)"}}},
        "scroll": {
            "run": "dumpsys gfxinfo a reset; dumpsys gfxinfo a",
            "read": {"jank": {"pattern": r"Janky frames: (\d+)"}},
        },
    }
    bench = session(workloads=workloads).begin()
    for name, message in (("launch", "no launch was timed"), ("scroll", "drew no frames")):
        with pytest.raises(BenchFault, match=message):
            bench.run(workload=name)


@pytest.mark.parametrize(
    "report",
    [
        "Status: ok\nLaunchState: UNKNOWN (0)\nWaitTime: 9\nComplete",
        "Status: timeout\nLaunchState: UNKNOWN (-1)\nTotalTime: 10000\nComplete",
        "Error type 3\nError: Activity class {a/a.B} does not exist.",
        "",
    ],
)
def test_a_launch_that_did_not_happen(report):
    with pytest.raises(BenchFault):
        app_output.launch_ms(report)


def test_a_launch_before_android_10():
    assert app_output.launch_ms("Status: ok\nActivity: a/.B\nThisTime: 300\nTotalTime: 350\nWaitTime: 360") == 350


def test_the_built_in_loads_do_their_work_and_report_a_failure(phone, session):
    shape = {"threads": 2, "bursts": 3, "rest": 0.05}
    workloads = {
        "cpu": {"load": "cpu", "size": 1e-9, **shape},
        "memory": {"load": "memory", "size": 0.03, **shape},
    }
    bench = session(workloads=workloads).begin()
    assert all(bench.run(workload=name)["time"] >= 0.15 for name in workloads)
    phone["/system/bin/dd"] = f"#!/bin/sh\necho $* >>{DIARY}; echo out of memory; exit 1"
    phone.path("/system/bin/dd").chmod(0o755)
    with pytest.raises(BenchFault, match=r"out of memory"):
        bench.run(workload="memory")
    assert "bs=33554432 count=1" in phone[DIARY]
