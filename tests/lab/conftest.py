"""A lab on loopback: a real scheduler, workers and coordinator, each a process of its own."""

import os
import re
import subprocess
import sysconfig
import time
from pathlib import Path

import psutil
import pytest

from labagent import InputError, Record

SCRIPTS = Path(sysconfig.get_path("scripts"))
CAMPAIGN = """
seed = 1
patience = {patience}
[knobs]
io_percent = {{ low = 10, high = 50 }}
headroom = {{ low = 1024, high = 1200 }}
[goal]
minimize = "power / stock.power"
[optimizer]
name = "random"
[budget]
pairs = 2
[devices.phone]
driver = "sim"
model = "phone"
real_seconds = {seconds}
[benches.a.devices.phone]
state = "a.json"
[benches.b.devices.phone]
state = "b.json"
"""
STOCK = '{"io_percent": 60}'


class Process(subprocess.Popen):
    def __init__(self, command, folder, label, environment):
        self.output = folder / f"{label}-{time.monotonic_ns()}.log"
        with self.output.open("w") as file:
            program, *arguments = command
            super().__init__(
                [SCRIPTS / program, *arguments],
                cwd=folder,
                env=os.environ | environment,
                stdout=file,
                stderr=subprocess.STDOUT,
            )

    @property
    def said(self):
        return self.output.read_text()

    def ends_with(self, code):
        assert self.wait(120) == code, self.said
        assert "Traceback" not in self.said, self.said
        return self.said

    def listens_at(self):
        return [tuple(each.laddr) for each in psutil.Process(self.pid).net_connections() if each.status == "LISTEN"]


class Lab:
    """Each bench is on a PC of its own, with its own ledger."""

    def __init__(self, folder):
        self.folder, self.processes, self.environment = folder, [], {}
        self.write_campaign()
        for bench in "ab":
            (folder / f"{bench}.json").write_text(STOCK)

    def write_campaign(self, patience=60, seconds=0.1):
        (self.folder / "phone.toml").write_text(CAMPAIGN.format(patience=patience, seconds=seconds))

    def start(self, label, *command, **environment):
        home = {"LABAGENT_HOME": str(self.folder / f"home-{label}")}
        self.processes.append(Process(command, self.folder, label, self.environment | home | environment))
        return self.processes[-1]

    def scheduler(self, address="tcp://127.0.0.1:0"):
        return self.await_address(self.start("scheduler", "labagent-dask", "scheduler", address))

    def await_address(self, scheduler):
        self.address = self.until(lambda: re.match(r"(t..://\S+)\n", scheduler.said))[1]
        return scheduler

    def worker(self, *benches, **environment):
        options = [f"--bench={bench}" for bench in benches]
        return self.start(benches[0], "labagent-dask", "worker", self.address, *options, **environment)

    def coordinator(self, command="run", **environment):
        return self.start("coordinator", "labagent", command, "phone.toml", "--scheduler", self.address, **environment)

    def finish(self):
        (self.folder / "phone.campaign" / "stop-requested").touch()

    def record(self):
        return Record.load(self.folder / "phone.campaign")

    def good_runs(self, bench):
        try:
            return [run for run in self.record().runs if run.status == "ok" and run.bench == bench]
        except InputError:
            return []

    def see_progress(self, benches="ab"):
        before = {bench: len(self.good_runs(bench)) for bench in benches}
        self.until(lambda: all(len(self.good_runs(bench)) >= before[bench] + 3 for bench in benches))

    def is_stock(self, bench):
        return (self.folder / f"{bench}.json").read_text() == STOCK

    def is_put_back(self, bench):
        return self.is_stock(bench) and not list((self.folder / f"home-{bench}" / "ledger").glob("*.json"))

    def kill_while_tuned(self, process, bench):
        """A stock run leaves the device as it was found, which would prove nothing."""
        frozen = psutil.Process(process.pid)
        while True:
            frozen.suspend()
            self.until(lambda: frozen.status() == psutil.STATUS_STOPPED)
            if not self.is_stock(bench):
                break
            frozen.resume()
            time.sleep(0.05)
        process.kill()
        process.wait()

    def until(self, holds):
        give_up = time.monotonic() + 90
        while not (answer := holds()):
            assert time.monotonic() < give_up, "\n".join(f"{each.args}\n{each.said}" for each in self.processes)
            time.sleep(0.1)
        return answer


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    for process in lab.processes:
        process.kill()
        process.wait()
