"""Surrogates and laws on tables of real hardware, and the chip's comparison as a plot.

python -m benchmarks.surrogates tables DATA_FOLDER --plot FILE    the folder holds index.json and its tables
python -m benchmarks.surrogates chip --plot FILE
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.law_devices import chip_data
from labagent.law.training import train_law
from labagent.surrogates.comparison import Plan, compare
from labagent.surrogates.kinds import KINDS
from labagent.surrogates.validation import Protocol
from labagent.tables.dataset import load_dataset

SEEN = 0.2


def tables(options):
    datasets = {}
    for entry in json.loads((options.folder / "index.json").read_text()):
        metric, direction = next(iter(entry["metrics"].items()))
        table = options.folder / entry["file"]
        datasets[entry["name"]] = load_dataset([table], metric, entry["knobs"], minimize=direction == "min")
    print("| Table | Rows | Law's pick | Law's pick from a fifth | Best of that fifth |\n" + "|---" * 5 + "|")
    for name, data in datasets.items():
        fifth = data.select(np.random.default_rng(0).permutation(len(data))[: round(SEEN * len(data))])
        (whole, _), (partial, _) = train_law(data), train_law(fifth)
        cells = [_against_best(data, law()) for law in (whole, partial)]
        best_seen = fifth.target.min() / data.target.min()
        print(f"| {name} | {len(data):,} | {' | '.join(cells)} | {best_seen:.3f} |", flush=True)
    plan = Plan(protocol=replace(Protocol.quick(1, 0), rows=options.rows, is_race=False), jobs=options.jobs)
    scores = {name: {score.model: score for score in compare(data, plan).ranking} for name, data in datasets.items()}
    print("\nPick score (test R²):\n\n| Model | " + " | ".join(scores) + " |\n" + "|---" * (len(scores) + 1) + "|")
    for model in KINDS:
        cells = (f"{each[model].pick_score:.3f} ({each[model].test_r2:.2f})" for each in scores.values())
        print(f"| {model} | " + " | ".join(cells) + " |")
    if options.plot:
        _plot_tables(scores, options.plot)


def _against_best(data, setting):
    """Its reading over the table's best."""
    rows = (data.inputs == pd.Series(setting)).all(axis=1).to_numpy()
    return f"{data.target[rows].mean() / data.target.min():.3f}" if rows.any() else "not in the table"


def chip(options):
    data, started, cpu = chip_data(900_000), time.monotonic(), time.process_time()
    comparison = compare(data, Plan(jobs=options.jobs))
    print(f"{time.monotonic() - started:.0f} s on the clock, {time.process_time() - cpu:.0f} s of this process's CPU")
    print(comparison.protocol, comparison.unlike, f"best reading {comparison.ranking[0].data_best:.2f}", sep="\n")
    print(
        "| Model | Pick score | Peak RMSE | Test R² | MSE gap | Noise MSE | Monte Carlo maximum | Fit, s | µs a row |"
    )
    print("|---" * 9 + "|")
    for each in comparison.ranking:
        print(
            f"| {each.model} | {each.pick_score:.3f} | {each.peak_rmse:.2f} | {each.test_r2:.3f} "
            f"| {each.overfitting_gap:.2f} | {each.noise_mse:.3f} | {each.monte_carlo_best:.2f} "
            f"| {each.fit_seconds:.2f} | {each.predict_microseconds:.1f} |"
        )
    if options.plot:
        _plot_predictions(comparison, options.plot)


def _plot_tables(scores, path):
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, len(scores), figsize=(11, 3.6), sharey=True, layout="constrained")
    for axes, (name, own) in zip(panels, scores.items(), strict=True):
        axes.barh(list(KINDS), [own[model].pick_score for model in KINDS])
        axes.set(xlim=(0, 1), xlabel="pick score", xticks=[0, 0.5, 1])
        axes.set_title(name, fontsize=9)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=100)


def _plot_predictions(comparison, path):
    from matplotlib import pyplot

    details = {detail.model: detail for detail in comparison.details if detail.part == comparison.parts[0]}
    figure, panels = pyplot.subplots(2, 6, figsize=(11, 4.2), sharex=True, sharey=True, layout="constrained")
    for axes, score in zip(panels.flat, comparison.ranking, strict=True):
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.7)
        axes.scatter(details[score.model].measured, details[score.model].predicted, s=3)
        axes.set_title(score.model, fontsize=9)
    figure.supxlabel("measured")
    figure.supylabel("predicted")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    commands = {command.__name__: command for command in (tables, chip)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--rows", type=int, default=10_000, help="the most rows of a table to fit")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    commands[arguments.command](arguments)
