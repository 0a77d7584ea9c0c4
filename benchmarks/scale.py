"""Many benches and long campaigns, on the simulated phone and through the command line."""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

import psutil

from labagent import Record, ledger, plugins
from labagent_sim.truth import truth

EVERY_FAULT = "faults = { lost_link = 0.02, hang = 0.02, reboot = 0.02, garbage = 0.02, clamp = 0.02 }"
LABAGENT = [sys.executable, "-m", "labagent"]
SHARE_OF_THE_TIME = 0.17  # under a fifth, with room for starting up


@dataclass(frozen=True)
class Soak:
    record: Record
    counts: list[int]
    """The runs that each `status` showed."""
    megabytes: list[float]
    """The campaign's resident memory at those moments."""
    faults: list[str]


def start(folder: Path, benches: int, budget: str, device: str, seed: int = 1, optimizer: str = "auto") -> psutil.Popen:
    """The phone example, on so many benches of one part."""
    text = plugins.find("example", "phone").read_text(encoding="utf-8")
    text = re.sub(r"(?m)^runs = .*", budget, re.sub(r"(?m)^seed = .*", f"seed = {seed}", text))
    text += f'{device}\n[optimizer]\nname = "{optimizer}"\n'
    if benches > 1:
        text += "".join(f'[benches.b{number}.devices.phone]\nstate = "b{number}.json"\n' for number in range(benches))
    folder.mkdir(parents=True)
    (folder / "phone.toml").write_text(text, encoding="utf-8")
    with (folder / "stderr").open("w") as stderr:
        return psutil.Popen([*LABAGENT, "run", "phone.toml"], cwd=folder, stdout=subprocess.DEVNULL, stderr=stderr)


def finish(process: psutil.Popen, folder: Path) -> Record:
    if process.wait():
        raise RuntimeError((folder / "stderr").read_text()[-2000:])
    return Record.load(folder / "phone.campaign")


def true_gain(record: Record) -> tuple[float, bool]:
    """The noise-free saving of the setting that the campaign recommends, and whether it truly meets the limit."""
    tuned, stock = (
        [truth("phone", 1, knobs, case.conditions) for case in record.problem.cases]
        for knobs in (record.result.knobs, {})
    )
    pairs = list(zip(tuned, stock, strict=True))
    return 1 - mean(a["power"] / b["power"] for a, b in pairs), all(a["time"] <= 1.03 * b["time"] for a, b in pairs)


def speedup(folder: Path, seeds: int, run_seconds: float, runs: int) -> None:
    """One bench has a budget of `runs`, and eight have under a fifth of the time that those take."""

    def campaign(benches: int, seed: int) -> tuple[Record, float]:
        budget = f"runs = {runs}" if benches == 1 else f"time = {runs * run_seconds * SHARE_OF_THE_TIME}"
        place, began = folder / f"{benches}-{seed}", time.monotonic()
        record = finish(start(place, benches, budget, f"real_seconds = {run_seconds}", seed), place)
        return record, time.monotonic() - began

    with ThreadPoolExecutor(seeds) as pool:  # single benches mostly sleep, so they go side by side
        singles = [pool.submit(campaign, 1, seed) for seed in range(1, seeds + 1)]
        results = {8: [campaign(8, seed) for seed in range(1, seeds + 1)], 1: [each.result() for each in singles]}
    for benches, campaigns in sorted(results.items()):
        gains, holds = zip(*(true_gain(record) for record, _ in campaigns), strict=True)
        print(
            f"{benches} bench(es): {mean(wall for _, wall in campaigns):.0f} s, "
            f"{mean(len(record.runs) for record, _ in campaigns):.0f} runs, "
            f"true gain {mean(gains):.1%} ± {stdev(gains) / seeds**0.5:.1%} (s.e.), by seed",
            ", ".join(f"{gain:.1%}" for gain in gains) + f"; the limit truly holds in {sum(holds)} of {seeds}",
        )


def idle(folder: Path, benches: int, run_seconds: float, runs: int) -> None:
    record = finish(start(folder, benches, f"runs = {runs}", f"real_seconds = {run_seconds}"), folder)
    confirming = min((run.started for run in record.runs if run.role == "confirmation"), default=time.time())
    searched = [run for run in record.runs if run.started < confirming]
    for phase, taken in (("search", searched), ("whole campaign", record.runs)):
        span = max(run.finished for run in taken) - min(run.started for run in taken)
        busy = run_seconds * sum(run.status == "ok" for run in taken) / (benches * span)
        print(f"{benches} benches, {phase}: {len(taken)} runs in {span:.0f} s, idle {1 - busy:.1%}")
    used = os.times()
    print(
        f"CPU for each run, proposals included: {(used.children_user + used.children_system) / len(record.runs):.3f} s"
    )


def soak(folder: Path, runs: int, pause: float) -> Soak:
    process = start(folder, 4, f"runs = {runs}", EVERY_FAULT, optimizer="random")
    counts, megabytes = [], []
    try:
        while process.poll() is None:
            status = subprocess.run([*LABAGENT, "status", "phone.campaign", "--json"], cwd=folder, capture_output=True)
            if not status.returncode:
                with contextlib.suppress(psutil.NoSuchProcess):
                    megabytes.append(process.memory_info().rss / 1e6)
                    counts.append(json.loads(status.stdout)["runs"])
            elif counts:
                raise RuntimeError(status.stderr.decode())
            time.sleep(pause)
    except BaseException:
        process.kill()
        raise
    record = finish(process, folder)
    return Soak(record, counts, megabytes, [event.message for event in record.events if event.kind == "fault"])


def losses(soaked: Soak) -> list[str]:
    """What a soak must not show."""
    runs, numbers = soaked.record.runs, list(range(1, len(soaked.record.runs) + 1))
    troubles = {
        "a run is missing or doubled": [run.number for run in runs] != numbers,
        "a run was not told exactly once": sorted(run.told for run in runs) != numbers,
        "a run has no reading": any(run.status != "ok" for run in runs),
        "faults and repeated attempts differ": sum(run.attempt - 1 for run in runs) != len(soaked.faults),
        "status went backwards": soaked.counts != sorted(soaked.counts),
        "a device was left changed": bool(ledger.entries() or list(soaked.record.folder.parent.glob("b*.json"))),
    }
    return [trouble for trouble, is_so in troubles.items() if is_so]


def report_soak(folder: Path, runs: int) -> None:
    soaked = soak(folder, runs, pause=1.0)
    print(f"{len(soaked.record.runs)} runs, {len(soaked.faults)} faults, {len(soaked.counts)} calls of status")
    print("; ".join(losses(soaked)) or "nothing lost")
    searching = [
        each for each in zip(soaked.counts, soaked.megabytes, strict=True) if each[0] < len(soaked.record.runs)
    ]
    for share in (0.1, 0.25, 0.5, 0.75, 1.0):
        count, megabytes = min(searching, key=lambda each: abs(each[0] - share * runs))
        print(f"after {count} runs: {megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speedup", "idle", "soak"])
    parser.add_argument("--runs", type=int, help="by default 400 for speedup, 1,200 for idle and 20,000 for soak")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave the campaigns")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"LABAGENT_HOME": scratch, "LABAGENT_NOTIFY": ""}
        folder = options.keep or Path(scratch, options.part)
        if options.part == "speedup":
            speedup(folder, options.seeds, 2.0, options.runs or 400)
        elif options.part == "idle":
            idle(folder, 32, 10.0, options.runs or 1_200)
        else:
            report_soak(folder, options.runs or 20_000)
    print(f"load average over 5 minutes: {psutil.getloadavg()[1]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
