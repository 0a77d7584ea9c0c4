"""Runs the laps that are not stored yet, prints the tables and draws the curves."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.race import cpu, curves, records, report, reward
from benchmarks.race.laps import SETTINGS, lap
from benchmarks.race.problems import CONTENDERS, ENTRIES, RIVALS, Entry

STORE = records.RESULTS / "race"
FIRST_DEVELOPMENT_SEED = 1000


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, metavar="DIR", help="the folder with tables/index.json")
    add("--tools", nargs="*", choices=[*CONTENDERS, *RIVALS], help="to run (default: all; none: only report)")
    add("--problems", nargs="+", choices=ENTRIES, default=ENTRIES)
    add("--parts", nargs="+", choices=PARTS, help="default: all; with --tools, --problems or --dev, curves")
    add("--seeds", type=int, default=20, metavar="N")
    add("--held-out", action="store_true", help="let auto run on the held-out problems, and show them")
    add("--dev", type=Path, metavar="DIR", help="run auto on development seeds, and keep its curves here")
    add("--share", type=float, default=1.0, help="with --dev: stop auto at this share of the budget")
    add("--plot", type=Path, metavar="PNG", help="default: curves.png beside auto's curves")
    options = parser.parse_args()
    if not (options.data / "tables" / "index.json").is_file():
        parser.error(f"--data: {options.data} has no tables/index.json; see benchmarks/race/README.md")
    if options.dev and options.held_out:
        parser.error("the held-out problems are not for development")
    if options.share != 1 and not options.dev:
        parser.error("--share needs --dev: stored curves are whole")
    return options


def own_seed(options: argparse.Namespace, seed: int) -> int:
    return seed + (FIRST_DEVELOPMENT_SEED if options.dev else 0)


def schedule(options: argparse.Namespace, entries: Sequence[Entry]) -> Iterator[tuple[str, Entry, int, Path]]:
    """Seed by seed, so that a race cut short is still balanced."""
    everyone = CONTENDERS if options.dev else (*CONTENDERS, *RIVALS)
    for seed in range(options.seeds):
        for tool in everyone if options.tools is None else options.tools:
            for entry in (entry for entry in entries if entry.admits(tool, seed)):
                if tool in RIVALS:
                    yield tool, entry, seed, STORE
                elif options.held_out or not entry.held_out:
                    yield tool, entry, own_seed(options, seed), options.dev or STORE


def race_curves(options: argparse.Namespace) -> None:
    entries = [ENTRIES[name] for name in options.problems]
    own_store = options.dev or STORE
    stored = curves.load(STORE, RIVALS) | curves.load(own_store, CONTENDERS)
    for tool, entry, seed, folder in schedule(options, entries):
        if (tool, entry.name, seed) not in stored:
            curve = stored[tool, entry.name, seed] = lap(tool, entry, options.data, seed, options.share)
            curves.store(curve, folder)
            print(f"{tool} on {entry.name}, seed {seed}: {curve.cpu_seconds} s", file=sys.stderr)
    shown = [entry for entry in entries if options.held_out or not entry.held_out]
    if heats := report.heats(shown, stored.values()):
        print(f"The level is the best peer's mean true objective after {SETTINGS} settings.\n")
        print(report.tables(heats), end="\n\n")
        report.draw(heats, options.plot or own_store / "curves.png")


def race_reward(options: argparse.Namespace) -> None:
    seeds = range(options.seeds)
    own_seeds = [own_seed(options, seed) for seed in seeds]
    for suite in reward.SUITES:
        rival = reward.attempts(suite, ["ibo-restart"], seeds[: reward.SEEDS], reward.STORE)
        ours = reward.attempts(suite, ["auto"], own_seeds, (options.dev or STORE) / "auto-reward.jsonl")
        print(report.reward_table(ours["auto"], rival["ibo-restart"]), end="\n\n")


def race_cpu(options: argparse.Namespace) -> None:
    print(report.cpu_table(cpu.timings((options.dev or STORE) / "auto-cpu.jsonl")), end="\n\n")


PARTS = {"curves": race_curves, "reward": race_reward, "cpu": race_cpu}


def main() -> None:
    options = arguments()
    narrowed = options.dev or options.tools is not None or options.problems is not ENTRIES
    with threadpool_limits(1):
        for part in options.parts or (["curves"] if narrowed else PARTS):
            PARTS[part](options)


if __name__ == "__main__":
    main()
