import subprocess
import sys

import pytest

import labagent
from labagent.conformance import Violation

CAMPAIGN = """
[knobs]
io_percent = { values = [20, 50, 80], stock = 80 }
[goal]
minimize = "power"
[optimizer]
name = "grid"
[budget]
until = "07:30"
[devices.phone]
driver = "untouchable"
[benches.second.devices.phone]
"""


class Untouchable(labagent.Driver):
    takes_rest = True

    def reads(self):
        return ["power"]

    def open(self):
        raise AssertionError("the real device was opened")


@pytest.fixture
def campaign(tmp_path, dry_lab):
    dry_lab.add_driver("untouchable", Untouchable)
    (tmp_path / "phone.toml").write_text(CAMPAIGN)
    return tmp_path / "phone.toml"


def test_the_real_devices_are_validated_and_not_opened(dry_lab, campaign):
    dry_lab.validate(campaign)
    campaign.write_text(CAMPAIGN.replace('"power"', '"powr"'))
    with pytest.raises(labagent.InputError, match=r"phone\.toml: goal: no device reads 'powr'"):
        dry_lab.validate(campaign)


def test_a_simulator_stands_in(dry_lab, campaign):
    record = dry_lab.simulate(campaign, "phone", runs=40, faults={"reboot": 0.3})
    assert record.counts["faults"] > 0
    assert record.result.verdict in ("improved", "no-gain")
    assert list(campaign.parent.iterdir()) == [campaign]


def test_a_table_stands_in(dry_lab, campaign):
    campaign.with_name("measured.csv").write_text("io_percent,power\n20,9\n50,3\n80,5\n")
    assert dry_lab.replay(campaign, "measured.csv").result.knobs == {"io_percent": 50}


def test_a_function_stands_in(dry_lab, campaign):
    def measure(knobs, conditions):
        if knobs["io_percent"] == 20:
            raise labagent.BadSetting("it hangs")
        return {"power": knobs["io_percent"]}

    record = dry_lab.call(campaign, measure)
    assert (record.result.verdict, record.result.knobs) == ("improved", {"io_percent": 50})
    assert [run.knobs for run in record.runs if run.status == "failed"] == [{"io_percent": 20}]


def test_a_driver_is_held_to_its_contract(dry_lab):
    class Forgetful(Untouchable):
        def open(self):
            return labagent.Identity("the one")

        def snapshot(self):
            return {"levels": (1, 2)}

    dry_lab.add_driver("forgetful", Forgetful)
    campaign = {
        "knobs": {"x": {"low": 0, "high": 1}},
        "goal": {"minimize": "power"},
        "devices": {"it": {"driver": "forgetful"}},
    }
    with pytest.raises(Violation, match="snapshot_is_json"):
        dry_lab.conform(campaign, "snapshot_is_json")


def test_a_teams_own_suite_is_isolated_and_loads_nothing_heavy_unasked(tmp_path, monkeypatch, labagent_home):
    monkeypatch.setenv("LABAGENT_NOTIFY", "json://127.0.0.1:1")
    (tmp_path / "test_team.py").write_text(f"""
import os, sys

def test_before():
    assert not {{"numpy", "pydantic"}} & sys.modules.keys()

def test_inside(dry_lab):
    assert "LABAGENT_NOTIFY" not in os.environ
    assert os.environ["LABAGENT_HOME"] != {str(labagent_home)!r}
""")
    assert "2 passed" in run_pytest(tmp_path)


def run_pytest(folder):
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={folder / 'temp'}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
