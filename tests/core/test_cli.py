import csv
import io
import json
import os
import subprocess
import sys

import pytest

from labagent import Record, Study
from labagent.export import export
from tests.core.helpers import drive, labagent, sim_campaign


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "out"
    return folder, labagent("demo", "--out", folder)


def test_the_demo_finds_a_gain_and_leaves_a_log_and_a_report(demo):
    folder, done = demo
    assert done.returncode == 0 and done.stdout.startswith("improved")
    assert all(line[:2] == "20" and "\x1b" not in line for line in done.stderr.splitlines())
    assert "run 1 (stock on main) ok" in (folder / "labagent.log").read_text()
    assert (folder / "report.html").exists()


def test_status_and_exports_agree(demo):
    folder, _ = demo
    status = json.loads(labagent("status", folder, "--json").stdout)
    rows = list(csv.DictReader(io.StringIO(labagent("export", folder, "--format", "csv").stdout)))
    assert (status["state"], status["runs"]) == ("finished", len(rows))
    assert [row["run"] for row in rows] == [str(n + 1) for n in range(len(rows))]
    assert {"status", "workload", "power", *status["result"]["knobs"]} <= rows[0].keys()
    assert json.loads(labagent("export", folder, "--format", "json").stdout) == status["result"]


def test_verify_confirms_a_folders_winner_and_measures_noise(demo):
    folder, _ = demo
    verified = labagent("verify", folder / "phone.toml", "--setting", folder).stdout
    assert verified.startswith("improved") and verified.count("holds") == 4
    assert "smallest gain that this bench can show" in labagent("verify", folder / "phone.toml").stdout


def test_verify_refuses_a_setting_out_of_range_and_fails_one_that_breaks_a_limit(tmp_path):
    (tmp_path / "c.toml").write_text(sim_campaign().replace("1.05", "0.5"))
    setting = {"io_percent": 50, "hispeed_load": 90, "headroom": 1100}
    assert labagent("verify", tmp_path / "c.toml", "--setting", json.dumps(setting)).returncode == 3
    partial = labagent("verify", tmp_path / "c.toml", "--setting", '{"headroom": 1100}').stdout
    assert ["io_percent", "80", "80"] in map(str.split, partial.splitlines())
    refused = labagent("verify", tmp_path / "c.toml", "--setting", json.dumps(setting | {"headroom": 9}))
    assert refused.returncode == 2 and "headroom = 9 is outside" in refused.stderr


def test_init_writes_a_file_that_passes_check_and_overwrites_nothing(tmp_path):
    assert labagent("init", "phone", cwd=tmp_path).returncode == 0
    checked = labagent("check", "phone.toml", cwd=tmp_path)
    assert checked.returncode == 0 and "workload=game" in checked.stdout and "warning" not in checked.stdout
    assert labagent("init", "phone", cwd=tmp_path).returncode == 2


def test_check_warns_of_a_limit_without_margin_and_fails_a_wrong_stock(tmp_path):
    (tmp_path / "c.toml").write_text(sim_campaign().replace("1.05 * ", ""))
    assert "leaves no margin for noise" in labagent("check", tmp_path / "c.toml").stdout
    (tmp_path / "c.toml").write_text(sim_campaign().replace("low = 30,", "stock = 33, low = 30,"))
    failed = labagent("check", tmp_path / "c.toml")
    assert failed.returncode == 2 and "knobs.io_percent.stock is 33, but the device has 80" in failed.stderr


@pytest.mark.parametrize(
    ("campaign", "code", "message"),
    [
        (sim_campaign().replace("1.05", "0.1"), 3, "infeasible"),
        (sim_campaign(device="restore_fails = true"), 1, "COULD NOT BE PUT BACK"),
        (sim_campaign(device="modle = 1"), 2, "c.toml: devices.phone.modle: unknown key; did you mean 'model'"),
    ],
    ids=["infeasible", "restore", "input"],
)
def test_exit_codes(tmp_path, campaign, code, message):
    (tmp_path / "c.toml").write_text(campaign)
    done = labagent("run", "c.toml", cwd=tmp_path)
    assert done.returncode == code and message in done.stdout + done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "arguments", ["run none.toml", "status none", "export .", "restore none", "stop .", "demo fone", "report ."]
)
def test_a_wrong_argument_gets_one_line(tmp_path, arguments):
    done = labagent(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)


def test_a_campaigns_file_and_folder_may_be_named_for_each_other(tmp_path):
    (tmp_path / "c.toml").write_text(sim_campaign())
    Study(tmp_path / "c.toml", tmp_path / "c.campaign").close()
    assert labagent("status", "c.toml", cwd=tmp_path).stdout.startswith("stopped")
    assert "did you mean c.toml?" in labagent("run", "c.campaign", cwd=tmp_path).stderr


def test_a_terminal_gets_a_live_display(tmp_path):
    pytest.importorskip("pty")
    (tmp_path / "c.toml").write_text(sim_campaign(device="real_seconds = 0.05"))
    spawn = "import pty, sys; pty.spawn([sys.executable, '-m', 'labagent', 'run', 'c.toml'])"
    shown = subprocess.run(
        [sys.executable, "-c", spawn],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
    ).stdout
    assert all(word in shown for word in ("\x1b[", "/30 runs", "best", "left"))


def test_help_imports_nothing_heavy():
    script = "import sys, labagent.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pydantic", "pandas", "rich"} & set(loaded)


def test_exported_text_stays_text_and_only_a_confirmed_setting_ships(tmp_path):
    table = {"knobs": {"k": {"values": ["=1+1", "-2"]}, "n": {"values": [-2]}}, "goal": {"minimize": "y"}}
    with Study(table, tmp_path) as study:
        study.fail(study.ask(), "@SUM(A1)")
        drive(study, lambda run: {"y": -1.5, "=cmd": 1}, most=1)
    rows = list(csv.DictReader(io.StringIO(export(Record.load(tmp_path), "csv"))))
    assert {row["k"] for row in rows} == {"'=1+1", "'-2"}
    assert (rows[0]["why"], rows[1]["n"], rows[1]["y"], rows[1]["'=cmd"]) == ("'@SUM(A1)", "-2", "-1.5", "1.0")
    with pytest.raises(ValueError, match=r"unconfirmed.*--force"):
        export(Record.load(tmp_path), "sh")
