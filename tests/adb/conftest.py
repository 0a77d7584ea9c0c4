import contextlib
import os

import pytest

from labagent.devices import build_drivers
from labagent.driver import Context
from labagent.problem import Problem
from labagent.run import Run
from labagent_adb import connection
from tests.adb import rig
from tests.adb.rig import trees


@pytest.fixture
def plug_in(tmp_path_factory, monkeypatch):
    """Boots a phone, and makes its adb the only one that is found."""
    if why := rig.why_unavailable():
        pytest.skip(why)
    monkeypatch.setattr(connection, "POLL_SECONDS", 0.1)
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)
    with contextlib.ExitStack() as phones:

        def plug_in(tree=None, **options):
            phone = rig.Phone(tmp_path_factory.mktemp("rig"), tree or trees.sm8150(), **options)
            phones.callback(phone.close)
            monkeypatch.setenv("PATH", str(phone.client.parent), prepend=os.pathsep)
            return phone

        yield plug_in


@pytest.fixture
def phone(plug_in):
    return plug_in()


class Session:
    """A driver that is called as a bench would call it, but whose faults reach the test."""

    def __init__(self, campaign):
        problem = Problem(campaign)
        (self.driver,) = build_drivers(problem.devices, Context("", problem))

    def begin(self):
        self.identity = self.driver.open()
        self.found = self.driver.snapshot()
        self.driver.prepare(self.found)
        return self

    def reconnect(self):
        self.driver.close()
        self.driver.open()
        self.driver.recover()
        self.driver.prepare(self.found)

    def run(self, **values):
        assert self.driver.ready() is None
        self.applied = self.driver.apply(values)
        self.driver.start()
        self.driver.work(Run(1, values, {}))
        self.driver.stop()
        return self.driver.read()

    def end(self):
        self.driver.restore(self.found)
        self.driver.close()


@pytest.fixture
def session():
    return lambda *knobs, **device: Session(rig.campaign(*knobs, **device))
