import os

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True, scope="session")
def _no_real_home(tmp_path_factory):
    os.environ["LABAGENT_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def labagent_home(tmp_path_factory, monkeypatch):
    """Each test has its own restore ledger and device locks."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LABAGENT_HOME", str(home))
    return home


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every peer, so a skip there means that something is missing."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
