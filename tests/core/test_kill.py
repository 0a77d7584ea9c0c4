"""Real signals to a real process, at random moments."""

import contextlib
import json
import random
import signal
import subprocess
import sys
import time

import pytest

from labagent import InputError, Record, ledger
from tests.core.helpers import LABAGENT, labagent, sim_campaign

AS_FOUND = {"io_percent": 60}


@pytest.fixture
def start(tmp_path):
    processes = []

    def start(name, **campaign):
        folder = tmp_path / name
        if not folder.exists():
            folder.mkdir()
            (folder / "c.toml").write_text(sim_campaign(**campaign))
            (folder / "phone.json").write_text(json.dumps(AS_FOUND))
        command = [*LABAGENT, "run", folder / "c.toml", "--out", folder / "out"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def finished_runs(folder):
    with contextlib.suppress(InputError):
        runs = Record.load(folder / "out").runs
        return [(run.number, run.role, run.knobs, run.conditions, run.metrics) for run in runs if run.status == "ok"]
    return []


def wait_for_runs(process, folder, count):
    while process.poll() is None and len(seen := finished_runs(folder)) < count:
        time.sleep(0.02)
    return seen if process.poll() is None else []


def device(folder):
    return json.loads((folder / "phone.json").read_text())


@pytest.mark.parametrize(
    ("name", "optimizer", "runs"),
    [("SIGKILL", "auto", 40), ("SIGKILL", "cem", 40), ("SIGINT", "sobol", 24), ("SIGTERM", "random", 24)],
)
def test_a_killed_campaign_resumes_as_if_nothing_had_happened(start, tmp_path, name, optimizer, runs):
    campaign = {"optimizer": optimizer, "runs": runs, "device": "real_seconds = 0.03"}
    rng, kills = random.Random(optimizer), 0
    expected = start("calm", **campaign).communicate()[0]
    while kills < 4:  # how many land in one campaign depends on the machine's pace
        rough = tmp_path / f"rough-{kills}-{rng.random()}"
        while True:
            process, before = start(rough.name, **campaign), len(finished_runs(rough))
            # Now and then the signal comes while it starts up, or while it undoes the last crash.
            seen = wait_for_runs(process, rough, before + rng.choice([0, 1, 2, 3, 4]))
            time.sleep(rng.uniform(0, 0.06 if len(seen) > before else 0.5))
            process.send_signal(getattr(signal, name))
            output, errors = process.communicate()
            if process.returncode == 0:
                break
            kills += 1
            assert finished_runs(rough)[: len(seen)] == seen
            if name != "SIGKILL":
                assert device(rough) == AS_FOUND and not ledger.entries()
                if len(seen) > before and Record.load(rough / "out").state == "stopped":
                    assert process.returncode == 130 and "the same command resumes" in errors, errors
        assert finished_runs(rough) == finished_runs(tmp_path / "calm") and output == expected
        assert device(rough) == AS_FOUND and not ledger.entries()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize(
    "body", ["exec(signal_now)", "try: exec(signal_now)\n    except BaseException: import missing"]
)
def test_a_signal_in_the_middle_of_an_import_gives_exit_code_130(tmp_path, name, body):
    """Modules run `exec` to define a dataclass, and those in C turn an interrupt into an ImportError."""
    (tmp_path / "program.py").write_text(f"""
from labagent import cli
signal_now = "import signal; signal.raise_signal(signal.{name})"
@cli.app.command()
def work():
    {body}
cli.main()
""")
    done = subprocess.run([sys.executable, "-m", "program", "work"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def test_restore_and_status_after_a_crash_and_one_writer_before_it(start, tmp_path, labagent_home):
    folder = tmp_path / "c"
    process = start("c", runs=5000, device="real_seconds = 0.2")
    wait_for_runs(process, folder, 2)
    assert json.loads(labagent("status", folder / "out", "--json").stdout)["state"] == "running"
    for refused in (
        ["run", folder / "c.toml", "--out", folder / "out"],
        ["run", folder / "c.toml", "--out", folder / "other"],
        ["check", folder / "c.toml"],
        ["restore", folder / "out"],
    ):
        second = labagent(*refused)
        assert second.returncode == 2 and f"in use by process {process.pid}" in second.stderr
    assert not (folder / "other").exists()
    while True:
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        if device(folder) != AS_FOUND:
            break
        process.send_signal(signal.SIGCONT)
        time.sleep(0.2)
    process.kill()
    process.wait()
    (labagent_home / "ledger/other.json").write_text("{damaged")
    moved = (folder / "out").rename(folder / "moved")
    assert "NOT PUT BACK: phone" in labagent("status", moved).stdout
    assert labagent("restore", moved).returncode == 0
    assert device(folder) == AS_FOUND and not ledger.entries()


def test_stop_ends_with_confirmation(start, tmp_path):
    process = start("c", runs=100_000, device="real_seconds = 0.02")
    wait_for_runs(process, tmp_path / "c", 20)
    assert labagent("stop", tmp_path / "c/out").returncode == 0
    assert process.wait() == 0
    assert Record.load(tmp_path / "c/out").result.verdict in ("improved", "no-gain")
    assert finished_runs(tmp_path / "c")[-1][1] == "confirmation"


def test_a_full_disk_stops_the_campaign_with_the_device_back_and_the_journal_whole(tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "c.toml").write_text(sim_campaign(runs=60))
    full = labagent(
        "run",
        "c.toml",
        "--out",
        "out",
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2),
    )
    assert full.returncode == 1 and "disk has room" in full.stderr and "Traceback" not in full.stderr
    assert not (tmp_path / "phone.json").exists() and not ledger.entries()
    before = finished_runs(tmp_path)
    assert 0 < len(before) < 40
    assert labagent("run", "c.toml", "--out", "out", cwd=tmp_path).returncode == 0
    assert finished_runs(tmp_path)[: len(before)] == before
