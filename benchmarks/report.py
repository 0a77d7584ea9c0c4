"""How long `labagent report` takes on large campaigns, and how large its page is.

python -m benchmarks.report [--out DIR] [RUNSxKNOBSxCASES ...]
"""

import argparse
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

from labagent import Study, plugins
from labagent.journal import Event
from labagent.record import Record
from labagent.result import Progress, Result
from labagent.run import Run

SIZES = ["10000x10x4", "100000x10x4", "10000x200x4", "10000x10x50"]
STOCK_EVERY, FAILS_EVERY, RUN_SECONDS = 17, 97, 60.0


def journal_a_search(folder: Path, count: int, knobs: int, cases: int) -> None:
    """Made-up readings, written straight to the journal: running a real campaign would take far longer."""
    names, rng = [f"k{index}" for index in range(knobs)], np.random.default_rng(0)
    table = {
        "knobs": {name: {"low": 0, "high": 100, "stock": 50} for name in names},
        "conditions": {"load": {"values": list(range(cases))}},
        "goal": {"minimize": "power / stock.power", "limits": ["time <= 1.02 * stock.time"]},
        "optimizer": {"name": "random"},
    }
    settings = [
        dict(zip(names, row, strict=True)) for row in rng.integers(0, 101, (count // cases + 1, knobs)).tolist()
    ]
    runs, searched, began = [], 0, time.time() - count * RUN_SECONDS
    for number in range(1, count + 1):
        is_stock = number <= cases or number % STOCK_EVERY == 0
        trial, case = divmod(number if is_stock else searched, cases)
        searched += not is_stock
        setting = dict.fromkeys(names, 50) if is_stock else settings[trial]
        run = Run(number, setting, {"load": case}, case, "stock" if is_stock else "search", is_stock, status="ok")
        run.told, run.elapsed = number, number * RUN_SECONDS
        run.started, run.finished = began + run.elapsed - RUN_SECONDS, began + run.elapsed
        power, seconds = 100 + setting["k0"] + abs(setting["k1"] - 30), 300 - setting["k0"]
        run.metrics = {"power": power * (1 + case) * rng.normal(1, 0.01), "time": seconds * rng.normal(1, 0.01)}
        if number % FAILS_EVERY == 0 and not is_stock:
            run.status, run.why, run.metrics = "failed", "the workload crashed", {}
        runs.append(run)
    with Study(table, folder) as study:
        progress = Progress("search", count, count * RUN_SECONDS, None, Result(why="the search goes on"))
        study.journal.save(*runs, event=Event(began, "start"), progress=asdict(progress))
        study.journal.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=SIZES)
    parser.add_argument("--out", type=Path, help="keep the folders here")
    arguments = parser.parse_args()
    print("| Runs | Knobs | Cases | Reading the journal (CPU s) | Writing the page (CPU s) | MB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for size in arguments.sizes:
            folder, (runs, knobs, cases) = (arguments.out or Path(scratch)) / size, map(int, size.split("x"))
            journal_a_search(folder, runs, knobs, cases)
            began = time.process_time()
            record = Record.load(folder)
            read = time.process_time()
            megabytes = plugins.find("reporter", "campaign")([record], folder).stat().st_size / 1e6
            seconds = f"{read - began:.1f} | {time.process_time() - read:.1f}"
            print(f"| {runs:,} | {knobs} | {cases} | {seconds} | {megabytes:.1f} |", flush=True)


if __name__ == "__main__":
    main()
