"""Applying and verifying 20 knobs: the driver's batch against one write and one read call per knob.

    python -m benchmarks.adb

It runs as root on the tests' phone: the real adb client, server and adbd, which .ci/install-adb installs.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from labagent.devices import build_drivers
from labagent.driver import Context
from labagent.problem import Problem
from tests.adb import rig
from tests.adb.rig import trees

# A min_freq and a max_freq are among them, so the driver needs its second call, to order the writes.
NODES = {name: f"/sys/class/devfreq/bus/{name}" for name in ["min_freq", "max_freq", *(f"k{n}" for n in range(18))]}


def one_by_one(setting: dict[str, int]) -> dict[str, int]:
    def shell(command: str) -> str:
        return subprocess.check_output(["adb", "-s", rig.SERIAL, "shell", command], stdin=subprocess.DEVNULL, text=True)

    read_back = {}
    for name, value in setting.items():
        shell(f"echo {value} >{NODES[name]}")
        read_back[name] = int(shell(f"cat {NODES[name]}"))
    return read_back


def compare(rounds: int) -> None:
    problem = Problem(rig.campaign({name: ({"low": 0, "high": 10**6}, node) for name, node in NODES.items()}))
    (driver,) = build_drivers(problem.devices, Context("", problem))
    driver.open()
    driver.prepare(driver.snapshot())
    ways = {"batched": driver.apply, "one by one": one_by_one}
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    for number in range(rounds):
        for offset, (way, apply) in enumerate(ways.items(), start=1):
            setting = dict.fromkeys(NODES, 2 * number + offset)
            started = time.perf_counter()
            read_back = apply(setting)
            seconds[way].append(time.perf_counter() - started)
            assert read_back == setting
    for way, times in seconds.items():
        print(f"{way}: median {1000 * statistics.median(times):.0f} ms")
    ratios = [slow / fast for fast, slow in zip(*seconds.values(), strict=True)]
    print(f"ratio: median {statistics.median(ratios):.1f}, from {min(ratios):.1f} to {max(ratios):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.inside:
        compare(arguments.rounds)
        return
    if why := rig.why_unavailable():
        sys.exit(why)
    tree = trees.sm8150() | dict.fromkeys(NODES.values(), 0)
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(rig.Phone(Path(folder), tree)) as phone:
        # Inside the phone's namespaces, neither side pays for entering them on each call.
        inside = [sys.executable, "-m", "benchmarks.adb", "--inside", f"--rounds={arguments.rounds}"]
        subprocess.run([*phone.enter.split(), "env", "-C", Path.cwd(), *inside], check=True)


if __name__ == "__main__":
    main()
