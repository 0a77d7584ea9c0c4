"""CPU time for one ask and tell through `Study`, on a small problem and on large ones.

python -m benchmarks.sizes
"""

import time

import numpy as np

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


if __name__ == "__main__":
    print("| Optimizer |", " | ".join(SIZES), "|\n|---" + "|---" * len(SIZES) + "|")
    for name in OPTIMIZERS:
        print(f"| `{name}` |", " | ".join(f"{milliseconds(name, *size):.1f} ms" for size in SIZES.values()), "|")
