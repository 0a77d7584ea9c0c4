"""What labagent itself costs: starting up, each run, and each command on a long campaign.

python -m benchmarks.overhead [RUNS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from labagent import Driver, Run, hookimpl, plugins
from labagent.campaign import run_campaign
from labagent.problem import Problem

WINDOW = 200
CPU_TIMES: list[float] = []


class Instant(Driver):
    """A device that takes no time, and notes the process's CPU time at each run."""

    takes_rest = True

    def reads(self) -> None:
        return None

    def work(self, run: Run) -> None:
        CPU_TIMES.append(time.process_time())
        self.total = sum(run.knobs.values())

    def read(self) -> dict[str, float]:
        return {"power": 100 + self.total, "time": 100 - self.total / 10}


class Plugin:
    @hookimpl
    def labagent_drivers(self) -> dict:
        return {"instant": Instant}


def problem(runs: int) -> Problem:
    return Problem(
        {
            "knobs": {f"k{n}": {"low": 0, "high": 100, "stock": 50} for n in range(16)},
            "goal": {"minimize": "power / stock.power", "limits": ["time <= 1.02 * stock.time"]},
            "optimizer": {"name": "random"},
            "budget": {"runs": runs},
            "devices": {"device": {"driver": "instant"}},
        }
    )


def cpu_seconds(*command: object) -> float:
    before = os.times()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def time_the_readers(folder: str) -> None:
    resume = f"import labagent as l; l.Study(l.Record.load({folder!r}, with_runs=False).problem, {folder!r})"
    print(f"resume: {cpu_seconds('-c', resume):.1f} s")
    print(f"Record.load: {cpu_seconds('-c', f'import labagent; labagent.Record.load({folder!r})'):.1f} s")
    for command in ("status", "export", "report"):
        print(f"{command}: {cpu_seconds('-m', 'labagent', command, folder):.1f} s")


def main(runs: int) -> None:
    plugins.manager().register(Plugin())
    bare = statistics.median(cpu_seconds("-c", "pass") for _ in range(9))
    helping = statistics.median(cpu_seconds("-m", "labagent", "--help") for _ in range(9))
    print(f"labagent --help: {helping:.2f} s (Python alone: {bare:.2f} s)")
    with tempfile.TemporaryDirectory() as folder:
        run_campaign(problem(runs), Path(folder))
        for at in (100, runs // 10, runs - 2 * WINDOW):
            steps = [CPU_TIMES[n + 1] - CPU_TIMES[n] for n in range(at, at + WINDOW)]
            print(f"from run {at:,}: {1000 * statistics.mean(steps):.2f} ms a run")
        print(
            f"over all {len(CPU_TIMES):,} runs: {1000 * (CPU_TIMES[-1] - CPU_TIMES[0]) / len(CPU_TIMES):.2f} ms a run"
        )
        print(f"memory: {psutil.Process().memory_info().rss / 1e6:.0f} MB")
        time_the_readers(folder)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
