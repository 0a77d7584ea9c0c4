import logging
import re
import subprocess
import sys
import time

import pytest

from labagent import Study, plugins
from labagent.campaign import run_campaign
from labagent.errors import LabagentError, RestoreFailed
from labagent.plugins import Notice
from labagent.problem import Problem

PROBLEM = {
    "knobs": {"io_percent": {"low": 30, "high": 100}},
    "goal": {"minimize": "power"},
    "optimizer": {"name": "random"},
    "budget": {"runs": 20},
}


def phone(**keys):
    return Problem(PROBLEM | {"devices": {"phone": {"driver": "sim", "model": "phone", **keys}}})


def test_a_finished_campaign_writes_its_report_and_says_where(tmp_path, read, caplog):
    with caplog.at_level(logging.INFO, "labagent"):
        result = run_campaign(phone(), tmp_path)
    assert result.verdict in read(tmp_path / "report.html").text
    assert str(tmp_path / "report.html") in caplog.text


def test_a_failed_campaign_says_why(tmp_path, read):
    with pytest.raises(LabagentError):
        run_campaign(phone(faults={"garbage": 1.0}), tmp_path)
    text = read(tmp_path / "report.html").text
    assert "The campaign failed" in text and "not believable" in text


def test_a_failed_restore_comes_before_everything(tmp_path, read):
    with pytest.raises(RestoreFailed):
        run_campaign(phone(restore_fails=True), tmp_path)
    page = read(tmp_path / "report.html")
    assert page.html.index('role="alert"') < page.html.index("<main>")
    assert "could not put back io_percent" in page.text


def test_an_ending_that_the_journal_missed_is_shown_until_the_restore(tmp_path, read):
    Study(PROBLEM | {"devices": {"rig": {"env": {"MODE": "restore"}}}}, tmp_path).close()
    message = str(RestoreFailed(["the phone is gone"]))
    plugins.announce(Notice("restore-failed", tmp_path, message))
    assert "A DEVICE COULD NOT BE PUT BACK: the phone is gone" in read(tmp_path / "report.html").text
    plugins.announce(Notice("restored", tmp_path, ""))
    assert "PUT BACK" not in read(tmp_path / "report.html").text


def test_progress_refreshes_the_page_and_the_ending_has_the_last_word(tmp_path, read):
    path = tmp_path / "report.html"
    with Study(PROBLEM, tmp_path) as study:
        study.tell(study.ask(), {"power": 1.0})
        plugins.announce(Notice("progress", tmp_path, ""))
        while not path.exists():
            time.sleep(0.05)
        assert re.search(r"still running This is how it stood at \d{4}-.* `labagent status ", read(path).text)
        plugins.announce(Notice("progress", tmp_path, ""))
    plugins.announce(Notice("interrupted", tmp_path, ""))
    assert "was interrupted" in read(path).text
    assert not list(tmp_path.glob(".report*"))


def test_a_report_imports_nothing_heavy():
    code = "import sys, labagent_report.campaign; print({'pandas', 'sklearn', 'plotly.graph_objs'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
