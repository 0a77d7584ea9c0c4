"""What a campaign leaves in its folder."""

import sys
import tomllib

import pytest

from labagent import InputError, Record, campaign, plugins
from labagent.campaign import run_campaign
from labagent.problem import Problem
from tests.core.helpers import sim_campaign

SECRETIVE = """
knobs.x = {{ low = 1, high = 9 }}
goal.minimize = "y"
optimizer.name = "grid"
budget = {{ runs = {runs}, pairs = 0 }}
[devices.rig]
driver = "command"
command = [{python!r}, "-S", "rig.py", "--key={secret}"]
env = {{ {name} = "{secret}" }}  # it was "letmein"
"""
RIG = """
import json, os, sys
x = json.load(sys.stdin)["knobs"]["x"]
print(json.dumps({"y": x} if x > 1 else {"bad_setting": "denied: " + os.environ["KEY"]}))
"""


def test_no_env_value_reaches_the_folder_yet_a_change_is_noticed(tmp_path, monkeypatch, labagent_home):
    def run(secret, runs, name="KEY"):
        (tmp_path / "c.toml").write_text(SECRETIVE.format(python=sys.executable, secret=secret, runs=runs, name=name))
        run_campaign(Problem.load(tmp_path / "c.toml"), tmp_path / "out")

    (tmp_path / "rig.py").write_text(RIG)
    run("hunter2", 2)
    with pytest.raises(InputError, match=r"devices\.rig\.env\.KEY on bench main: has another value") as refusal:
        run("swordfish", 2)
    with pytest.raises(InputError, match=r"env\.TOKEN"):
        run("hunter2", 3, name="TOKEN")
    monkeypatch.setenv("LABAGENT_HOME", str(elsewhere := labagent_home / "of another user"))
    run("hunter2", 3)
    assert sys.platform == "win32" or not elsewhere.stat().st_mode & 0o077
    assert [run.why for run in Record.load(tmp_path / "out").runs] == ["rig: denied: [hidden]", "", ""]
    stored = b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir()) + str(refusal.value).encode()
    assert not any(secret in stored for secret in (b"hunter2", b"swordfish", b"letmein"))


@pytest.mark.parametrize(("owner", "step", "notices"), [(campaign, "_end", ["finished"]), (plugins, "announce", [])])
def test_a_campaign_that_was_killed_at_its_end_still_gets_its_report(tmp_path, monkeypatch, owner, step, notices):
    problem, heard, announce = Problem(tomllib.loads(sim_campaign(runs=8)), tmp_path), [], plugins.announce
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(owner, step, lambda *_: sys.exit())
        run_campaign(problem, tmp_path / "out")
    assert not (tmp_path / "out/report.html").exists()
    monkeypatch.setattr(plugins, "announce", lambda notice: (heard.append(notice.kind), announce(notice)))
    run_campaign(problem, tmp_path / "out")
    assert (tmp_path / "out/report.html").exists() and heard == notices


def test_a_report_of_something_else_is_not_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="choose another folder"):
        run_campaign(Problem(tomllib.loads(sim_campaign()), tmp_path), tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
