import contextlib
import json
import math
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from labagent import conformance, ledger, plugins
from labagent.bench import Bench, Job
from labagent.campaign import run_campaign
from labagent.devices import build_drivers
from labagent.driver import Context
from labagent.errors import BadSetting, BenchFault, InputError, Interrupted, RestoreFailed, Unsafe
from labagent.problem import Problem
from labagent.restore import finish_restores
from labagent.run import Run

RUN = Run(4, {"x": 2}, {"load": "idle"})
# Starts a child, says who both are, and hangs.
HANGS = """
import os, pathlib, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
print("waiting for the scope", file=sys.stderr, flush=True)
pathlib.Path("draft").write_text(f"{os.getpid()} {child.pid}")
os.replace("draft", "pids")
time.sleep(120)
"""


def campaign(**keys):
    return {
        "knobs": {"x": {"low": 0, "high": 9}},
        "conditions": {"load": {"values": ["idle"]}},
        "goal": {"minimize": "y"},
        "budget": {"runs": 5},
        "devices": {"rig": {"driver": "command", "command": ["python", "measure.py"], **keys}},
    }


def opened(folder, program=None, **keys):
    if program is not None:
        (folder / "measure.py").write_text(program, encoding="utf-8")
    problem = Problem(campaign(**keys), folder)
    (driver,) = build_drivers(problem.devices, Context("", problem))
    driver.open()
    driver.snapshot()
    return driver


def measure(folder, program, **keys):
    driver = opened(folder, program, **keys)
    driver.work(RUN)
    return driver.read()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def alive(folder):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [runs(int(pid)) for pid in (folder / "pids").read_text().split()]


def test_it_conforms(tmp_path):
    (tmp_path / "measure.py").write_text("print('{\"y\": 1}')")
    conformance.verify(Problem(campaign(), tmp_path))


def test_the_program_gets_the_run_its_folder_and_its_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    program = """
import json, os, sys
open("request.json", "w").write(sys.stdin.read())
print('{"y": 0}')
print("50%", end="\\r")
print(json.dumps({"y": os.environ["GAIN"], "z": 3, "x": 2, "note": "fine", "trace": [1]}), end="\\n\\n")
"""
    assert measure(tmp_path, program, env={"GAIN": 2.5}) == {"y": 2.5, "z": 3.0}
    request = json.loads((tmp_path / "request.json").read_text())
    assert request == {"knobs": {"x": 2}, "conditions": {"load": "idle"}, "run": 4, "is_stock": False}


@pytest.mark.parametrize("reading", ["null", "NaN"])
def test_no_reading_passes_on_as_nan(tmp_path, reading):
    assert math.isnan(measure(tmp_path, f"print('{{\"y\": {reading}}}')")["y"])


@pytest.mark.parametrize(
    ("program", "error", "message", "blameless"),
    [
        ("print('{\"y\": 1}'); raise SystemExit('no scope')", BenchFault, "exit code 1.*no scope", False),
        ("print('{\"y\": 1}'); print('done')", BenchFault, "'done', not a JSON object", False),
        ("print('[1]')", BenchFault, "not a JSON object", False),
        ("", BenchFault, "printed nothing", False),
        ('print(\'{"y": "slow"}\')', BenchFault, "y = 'slow', which is not a number", False),
        ('print(\'{"bench_fault": "cable"}\')', BenchFault, "cable", True),
        ('print(\'{"bad_setting": "no lock"}\'); raise SystemExit(3)', BadSetting, "no lock", None),
        ("print('{\"unsafe\": true}')", Unsafe, "unsafe", None),
    ],
)
def test_how_a_run_can_fail(tmp_path, program, error, message, blameless):
    with pytest.raises(error, match=message) as raised:
        measure(tmp_path, program)
    assert getattr(raised.value, "blameless", None) == blameless


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["no-such-program"], "no program 'no-such-program'"),
        (["python", "mesure.py"], "no 'mesure.py'"),
        (["./measure.py"], "put its interpreter first"),
        ("python measure.py", r'like \["python", "measure.py"\]'),
        ([], "command"),
    ],
)
def test_a_command_that_cannot_run_is_refused_beforehand(tmp_path, command, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, "", command=command)


def test_a_program_beside_the_campaign_file_is_found(tmp_path):
    (tmp_path / "my rig").write_text("#!/bin/sh\necho '{\"y\": '$1'}'\n")
    (tmp_path / "my rig").chmod(0o755)
    assert measure(tmp_path, "", command=["./my rig", 7]) == {"y": 7.0}


def test_the_deadline_kills_the_whole_tree_and_quotes_stderr(tmp_path):
    for timeout in (0.5, 4, 30):  # on a loaded machine, the program may need longer to get going
        with pytest.raises(BenchFault, match="did not finish") as raised:
            measure(tmp_path, HANGS, timeout=timeout)
        if (tmp_path / "pids").exists():
            break
    assert "waiting for the scope" in str(raised.value)
    eventually(lambda: alive(tmp_path) == [False, False])


@pytest.mark.parametrize(("alarm", "cleaned"), [(Interrupted("stop"), True), (Unsafe("too hot"), False)])
def test_an_interrupted_program_may_clean_up_unless_there_is_danger(tmp_path, alarm, cleaned):
    program = """
import pathlib, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a test run in the background ignores it
try:
    pathlib.Path("on").touch()
    time.sleep(120)
finally:
    time.sleep(0.1)
    pathlib.Path("on").unlink()
"""
    driver = opened(tmp_path, program)
    with ThreadPoolExecutor() as pool:
        working = pool.submit(driver.work, RUN)
        eventually((tmp_path / "on").exists)
        driver.context.clock.raise_alarm(alarm)
    assert working.exception() is alarm
    assert (tmp_path / "on").exists() != cleaned


def test_a_program_that_ignores_the_interruption_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("labagent_command.programs.GRACE_SECONDS", 0.1)
    with pytest.raises(BenchFault, match="did not finish"):
        measure(tmp_path, "", command=["sh", "-c", "trap '' INT; sleep 30; touch survived"], timeout=0.3)
    assert not (tmp_path / "survived").exists()


def test_only_an_orphan_of_this_folder_is_ended_before_the_next_run(tmp_path, labagent_home):
    (tmp_path / "elsewhere").mkdir()
    driver, neighbour = opened(tmp_path, HANGS), opened(tmp_path / "elsewhere", "")
    code = "import sys, pathlib, runpy; t = runpy.run_path(sys.argv[1]); t['measure'](pathlib.Path.cwd(), None)"
    owner = subprocess.Popen([sys.executable, "-c", code, __file__], cwd=tmp_path)
    try:
        eventually(lambda: (tmp_path / "pids").exists() and any(labagent_home.glob("programs/*")))
        driver.prepare({})
        assert alive(tmp_path) == [True, True]
    finally:
        owner.kill()
        owner.wait()
    neighbour.prepare({})
    assert alive(tmp_path) == [True, True]
    driver.prepare({})
    assert not alive(tmp_path)[0]
    eventually(lambda: alive(tmp_path) == [False, False])
    assert not any(labagent_home.glob("programs/*"))


def test_a_reused_process_id_is_left_alone(tmp_path, labagent_home, monkeypatch):
    driver = opened(tmp_path, "")
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with driver._programs.orphanage.watch() as register:
        with monkeypatch.context() as long_ago:
            long_ago.setattr(psutil.Process, "create_time", lambda self: 1.0)
            register(bystander.pid)
        driver.prepare({})
    bystander.communicate(b"\n")
    assert bystander.returncode == 0


def test_the_compress_example_measures_a_real_trade_off():
    problem = Problem.load(plugins.find("example", "compress"))
    (driver,) = build_drivers(problem.devices, Context("", problem))
    driver.open()
    sizes = []
    for level in (1, 6):
        driver.work(Run(1, problem.declared_stock | {"level": level}, {}))
        sizes.append(driver.read()["size"])
    assert sizes[0] > 1.05 * sizes[1]


@contextlib.contextmanager
def bench_in(folder, name="main", benches=(), **keys):
    bench = Bench(Problem(campaign(**keys) | {"benches": dict(benches)}, folder), name)
    try:
        bench.open()
        yield bench
    finally:
        bench.close()


def test_a_failing_program_gives_no_secret_away(tmp_path, monkeypatch):
    monkeypatch.setenv("LABAGENT_NOTIFY", "json://token@127.0.0.1")
    program = 'import os, sys; sys.exit(f\'{os.environ["KEY"]} {os.environ.get("LABAGENT_NOTIFY")}\')'
    (tmp_path / "measure.py").write_text(program)
    with bench_in(tmp_path, env={"KEY": "open  sesame"}) as bench:
        assert bench.measure(Job(RUN)).why.endswith("exit code 1: [hidden] None")


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ({}, {}, True),
        ({}, {"command": ["python3", "sub/../measure.py", "--fast"], "env": {"MODE": 2}}, True),
        ({}, {"command": ["python", "other.py"]}, False),
        ({"command": ["sh", "-c", ": " * 3000]}, {"command": ["true"]}, True),
        ({"lock": "scope"}, {"lock": "scope", "command": ["python", "other.py"]}, True),
        ({"lock": "left"}, {"lock": "right"}, False),
        ({"lock": False}, {"lock": False}, False),
        ({}, {"name": "second", "benches": {"second": {"devices": {"rig": {"env": {"PORT": 2}}}}}}, False),
    ],
)
def test_one_campaign_at_a_time_drives_a_rig(tmp_path, first, second, shared):
    (tmp_path / "sub").mkdir()
    for name in ("measure.py", "other.py"):
        (tmp_path / name).touch()
    refusal = pytest.raises(InputError, match="is in use by process") if shared else contextlib.nullcontext()
    with bench_in(tmp_path, **first), refusal, bench_in(tmp_path, **second):
        pass


def test_the_restore_program_gets_stock_and_is_owed_until_it_has_worked(tmp_path):
    (tmp_path / "measure.sh").write_text("cat >rig; echo '{\"y\": 1}'")
    (tmp_path / "reset.sh").write_text("[ -e cable ] && cat >rig || { echo unplugged >&2; exit 4; }")
    table = campaign(command=["sh", "measure.sh"], restore=["sh", "reset.sh"])
    table |= {"knobs": {"x": {"low": 0, "high": 9, "stock": 7}}, "optimizer": {"name": "random"}}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RestoreFailed, match="exit code 4: unplugged"):
        patch.setattr("labagent.restore.RETRY_PAUSES", ())
        run_campaign(Problem(table, tmp_path), tmp_path / "out")
    (tmp_path / "cable").touch()
    (tmp_path / "measure.sh").unlink()
    assert not finish_restores(ledger.left_by(tmp_path / "out")).problems
    assert json.loads((tmp_path / "rig").read_text()) == {"knobs": {"x": 7}}
    assert not ledger.entries()


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"restore": ["no-such-program"]}, "restore: there is no"), ({"restore": ["true"], "lock": False}, "be shared")],
)
def test_a_restore_that_could_not_be_kept_is_refused_beforehand(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, "", **keys)


@pytest.mark.parametrize("keys", [{}, {"restore": ["true"]}])
def test_a_rig_is_not_said_to_be_back_when_nothing_restores_it(tmp_path, keys):
    (tmp_path / "measure.sh").write_text("echo '{\"y\": 1}'")
    with bench_in(tmp_path, command=["sh", "measure.sh"], **keys) as bench:
        bench.measure(Job(RUN))
        assert any("stays changed" in line for line in bench.close().lines) == (not keys)
