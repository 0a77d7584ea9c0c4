"""One run's traffic on loopback: 7 knobs set and verified, and 3 metrics read.

    python -m benchmarks.visa [--runs N]

The loops take turns against one scpipy server, in a process of its own.
"""

import argparse
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import pyvisa

from labagent.bench import Bench, Job
from labagent.problem import Problem
from labagent.run import DEFAULT_BENCH, Run
from tests.instruments.peers import Scpi

KNOBS = [f"TRIM:{letter}" for letter in "ABCDEFG"]
METRICS = [f"MEAS:{letter}" for letter in "XYZ"]
Loop = Callable[[list[int]], list[float]]


def serve(pipe: Connection) -> None:
    server = Scpi()
    for knob in KNOBS:
        server.setting(knob, 0)
    for metric in METRICS:
        server.on(f"{metric}?", lambda: sum(map(int, server.values.values())))
    pipe.send(server.resource)
    pipe.recv()
    server.close()


def by_hand(resource: str) -> dict[str, Loop]:
    instrument = pyvisa.ResourceManager("@py").open_resource(resource, read_termination="\n", write_termination="\n")

    def plain(values: list[int]) -> list[float]:
        for knob, value in zip(KNOBS, values, strict=True):
            instrument.write(f"{knob} {value}")
            assert int(instrument.query(f"{knob}?")) == value
        return [float(instrument.query(f"{metric}?")) for metric in METRICS]

    def joined(values: list[int]) -> list[float]:
        for knob, value in zip(KNOBS, values, strict=True):
            assert int(instrument.query(f"{knob} {value};:{knob}?")) == value
        return [float(instrument.query(f"{metric}?")) for metric in METRICS]

    return {"pyvisa, write then query": plain, "pyvisa, joined by hand": joined}


def bench_for(resource: str, folder: Path) -> Bench:
    device = {
        "driver": "visa",
        "resource": resource,
        "set": {knob[-1]: {"write": f"{knob} {{value}}", "query": f"{knob}?"} for knob in KNOBS},
        "read": {metric[-1]: f"{metric}?" for metric in METRICS},
    }
    knobs = {knob[-1]: {"low": 0, "high": 10**6} for knob in KNOBS}
    problem = Problem({"knobs": knobs, "goal": {"minimize": "X"}, "devices": {"dut": device}})
    return Bench(problem, DEFAULT_BENCH, folder=folder)


def race(loops: dict[str, Loop], runs: int) -> dict[str, float]:
    """The median seconds of a run. Every knob changes every time, so nothing can be skipped."""
    seconds: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(runs):
        for name, loop in loops.items():
            values = [random.randrange(10**6) for _ in KNOBS]
            started = time.perf_counter()
            readings = loop(values)
            seconds[name].append(time.perf_counter() - started)
            assert readings == [sum(values)] * len(METRICS)
    return {name: statistics.median(times) for name, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    runs = parser.parse_args().runs
    here, there = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=[there], daemon=True).start()
    resource = here.recv()
    with tempfile.TemporaryDirectory() as folder:
        bench = bench_for(resource, Path(folder))

        def labagent(values: list[int]) -> list[float]:
            setting = {knob[-1]: value for knob, value in zip(KNOBS, values, strict=True)}
            return list(bench.measure(Job(Run(1, setting, {}))).metrics.values())

        try:
            bench.open()
            medians = race(by_hand(resource) | {"labagent": labagent}, runs)
        finally:
            bench.close()
            here.send(None)
    for name, median in medians.items():
        print(f"{name:26} {median * 1000:7.1f} ms a run   {median / medians['labagent']:5.2f} × labagent's time")


if __name__ == "__main__":
    main()
