"""A small problem with a known answer, and ways to drive it."""

import subprocess
import sys

import numpy as np

LABAGENT = [sys.executable, "-m", "labagent"]


def problem(optimizer="random", runs=60, **changes):
    return {
        "rules": ["a <= b"],
        "knobs": {
            "a": {"low": 1, "high": 20, "stock": 5, "group": "one"},
            "b": {"low": 0.0, "high": 30.0, "stock": 25.0, "group": "two"},
            "mode": {"values": ["x", "y", "z"], "stock": "x", "group": "two"},
        },
        "goal": {"minimize": "power / stock.power", "limits": ["time <= 1.05 * stock.time"]},
        "optimizer": optimizer if isinstance(optimizer, dict) else {"name": optimizer},
        "budget": {"runs": runs} if runs else {},
    } | changes


def truth(knobs):
    """Best at a = 8, b = 12, mode y, where power is 10; stock's is 15.28."""
    power = 10 + (knobs["a"] - 8) ** 2 / 10 + (knobs["b"] - 12) ** 2 / 50 + (knobs["mode"] != "y")
    return {"power": power, "time": 30 - 0.2 * knobs["a"]}


def measure(run):
    rng = np.random.default_rng(run.number)
    return {name: value * rng.normal(1, 0.005) for name, value in truth(run.knobs).items()}


def drive(study, measure=measure, most=10_000):
    runs = []
    while len(runs) < most and (run := study.ask()):
        runs.append(run)
        study.tell(run, measure(run))
    return runs


def outline(runs):
    return [(run.number, run.role, run.knobs, run.conditions) for run in runs]


def labagent(*arguments, **options):
    return subprocess.run([*LABAGENT, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def sim_campaign(optimizer="random", runs=30, device=""):
    """The state file exists only while the simulated phone differs from the factory's."""
    return f"""
seed = 3
[knobs]
io_percent = {{ low = 30, high = 100 }}
hispeed_load = {{ low = 60, high = 100 }}
headroom = {{ low = 1024, high = 1400 }}
[conditions]
workload = {{ values = ["scroll", "video"] }}
[goal]
minimize = "power / stock.power"
limits = ["time <= 1.05 * stock.time"]
[optimizer]
name = "{optimizer}"
[budget]
runs = {runs}
[devices.phone]
driver = "sim"
model = "phone"
state = "phone.json"
{device}
"""
