"""CPU time on a small problem and on large ones: for each command, and for one ask and tell through `Study`.

python -m benchmarks.sizes [commands | OPTIMIZER ...]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.overhead import cpu_seconds
from labagent import Study

SIZES = {"10 knobs": (10, 1), "200 knobs": (200, 1), "10 knobs, 50 cases": (10, 50)}
OPTIMIZERS = ("auto", "bo", "cem", "sobol")
RUNS, TIMED = 200, 50


def milliseconds(optimizer: str, knobs: int, cases: int) -> float:
    """The mean over the last runs, when the history is longest."""
    kinds = [{"low": 0.0, "high": 9.0, "stock": 5.0}, {"low": 0, "high": 9, "stock": 5}]
    study = Study(
        {
            "knobs": {f"k{n}": kinds[n % 2] for n in range(knobs)},
            "conditions": {"case": {"values": list(range(cases))}},
            "goal": {"minimize": "power / stock.power", "limits": ["time <= 1.05 * stock.time"]},
            "optimizer": {"name": optimizer},
        }
    )
    rng = np.random.default_rng(0)
    best, weights, moments = rng.uniform(0, 9, (cases, knobs)), 1 / np.arange(1, knobs + 1), []
    for _ in range(RUNS + 2 * cases):
        moments.append(time.process_time())
        run = study.ask()
        setting = np.array(list(run.knobs.values()))
        exact = {"power": 50 + weights @ (setting - best[run.case]) ** 2, "time": 50 - setting[0]}
        study.tell(run, {name: value * rng.normal(1, 0.01) for name, value in exact.items()})
    return 1000 * (time.process_time() - moments[-TIMED]) / TIMED


def command_seconds(knobs: int, cases: int) -> dict[str, float]:
    """The device is `echo`, whose own time is counted too."""
    lines = [
        *(f"knobs.k{n} = {{ low = 0, high = 9, stock = 5 }}" for n in range(knobs)),
        f"conditions.case.values = {list(range(cases))}",
        'goal = { minimize = "power / stock.power", limits = ["time <= 1.05 * stock.time"] }',
        'optimizer.name = "random"',
        "budget.runs = 400",
        """devices.rig = { driver = "command", command = ["echo", '{"power": 1, "time": 1}'] }""",
    ]
    with tempfile.TemporaryDirectory() as place:
        file, folder = Path(place, "c.toml"), Path(place, "c.campaign")
        file.write_text("\n".join(lines), encoding="utf-8")
        commands = {
            "check": [file],
            "run": [file],
            "verify": [file, "--setting", json.dumps({f"k{n}": 1 for n in range(knobs)})],
        } | {name: [folder] for name in ("status", "export", "report", "restore")}
        return {name: cpu_seconds("-m", "labagent", name, *arguments) for name, arguments in commands.items()}


def main(chosen: list[str]) -> None:
    print("| |", " | ".join(SIZES), "|\n|---" + "|---" * len(SIZES) + "|")
    for name in chosen:
        if name == "commands":
            columns = [command_seconds(*size) for size in SIZES.values()]
            for command in columns[0]:
                print(f"| `{command}` |", " | ".join(f"{column[command]:.2f} s" for column in columns), "|")
        else:
            print(f"| `{name}` |", " | ".join(f"{milliseconds(name, *size):.1f} ms" for size in SIZES.values()), "|")


if __name__ == "__main__":
    main(sys.argv[1:] or ["commands", *OPTIMIZERS])
