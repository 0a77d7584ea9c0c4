"""How often the verdict is wrong, with 1% noise on every reading and 6% drift across the campaign.

python -m benchmarks.verdict [OPTIMIZER]
"""

import sys

import numpy as np

from labagent import Result, Study

SEEDS, RUNS = range(200), 60
RATIO = {"minimize": "power / stock.power"}
LIMITED = RATIO | {"limits": ["time <= stock.time"]}


def campaigns(goal: dict, power: float, time: float = 1.0, cases: int = 1, optimizer: str = "random") -> list[Result]:
    """Every setting but stock has this true power and time, as shares of stock's."""
    table = {
        "knobs": {"k": {"low": 0.0, "high": 1.0, "stock": 0.5}},
        "conditions": {"case": {"values": list(range(cases))}},
        "goal": goal,
        "optimizer": {"name": optimizer},
        "budget": {"runs": RUNS},
    }
    results = []
    for seed in SEEDS:
        study, rng = Study(table | {"seed": seed}), np.random.default_rng(seed)
        while run := study.ask():
            drift = 1 + 0.06 * run.number / RUNS * (-1) ** seed
            exact = {"power": 1, "time": 1} if run.knobs["k"] == 0.5 else {"power": power, "time": time}
            study.tell(run, {name: 100 * value * drift * rng.normal(1, 0.01) for name, value in exact.items()})
        results.append(study.best())
    return results


def improved(results: list[Result]) -> float:
    return float(np.mean([result.verdict == "improved" for result in results]))


def covered(results: list[Result], gain: float) -> float:
    intervals = [result.gain.interval for result in results if result.gain and result.gain.interval]
    return float(np.mean([low <= gain <= high for low, high in intervals]))


def main(optimizer: str = "random") -> None:
    gains = campaigns(RATIO, 0.97, optimizer=optimizer)
    print(f"no knob matters, called improved: {improved(campaigns(RATIO, 1.0, optimizer=optimizer)):.1%}")
    print(f"limit broken by 1%, called improved: {improved(campaigns(LIMITED, 0.9, 1.01, optimizer=optimizer)):.1%}")
    print(f"true 3% gain, called improved: {improved(gains):.1%}")
    print(f"95% interval covers the true gain: {covered(gains, 0.03):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
