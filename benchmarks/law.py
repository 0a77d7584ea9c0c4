"""The tuning law against its targets, judged by a simulator's truth.

python -m benchmarks.law train chip --rows 900000 chip.law    from CSV to law: time and memory
python -m benchmarks.law known chip chip.law --plot FILE      merit lost on trained parts
python -m benchmarks.law new chip chip.law --plot FILE        new parts, against Optuna's GP sampler
python -m benchmarks.law speed chip chip.law                  one answer, in Python and in C
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.csv
from threadpoolctl import threadpool_limits

from benchmarks.law_devices import DEVICES, Truth, scenes_of
from labagent import Law, Study
from labagent.law.arena import Subject
from labagent.law.c_source import c_source
from labagent.law.search import monte_carlo
from labagent.space import Space

CASES, POOLED_CASES = 24, 16
RUNS = 40
TIMING_LOOP = """
#include <stdio.h>
#include <time.h>
int main(void) {
    static const double cases[][LAW_CONDITIONS] = { %s };
    double setting[LAW_KNOBS], sum = 0;
    clock_t start = clock();
    for (int i = 0; i < 300000; i++) sum += law_answer(0, cases[i %% 1000], setting) + setting[0];
    printf("%%.2f\\n", (clock() - start) * 1e6 / CLOCKS_PER_SEC / 300000);
    return sum < 0;
}
"""


def train(options):
    data = DEVICES[options.device].data(100)
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts from its parent's
            rows = apart.submit(_write_table, options, csv := Path(folder, "data.csv")).result()
        command = [sys.executable, "-m", "labagent", "law", "train", csv, "--out", options.law, "--part", "part"]
        command += ["--target", data.target_name, "--knobs", ",".join(data.knobs)]
        command += ["--conditions", ",".join(data.conditions), *["--minimize"] * data.minimize]
        command += ["--unknown", options.unknown, "--jobs", "1", "--effort", options.effort]
        started = time.monotonic()
        _, status, used = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("the training failed")
    wall, cpu = time.monotonic() - started, used.ru_utime + used.ru_stime
    print(f"{rows:,} rows: {wall:.0f} s on the clock, {cpu:.0f} s of CPU, {used.ru_maxrss / 1e6:.2f} GB")


def _write_table(options, path):
    data = DEVICES[options.device].data(options.rows)
    if options.one_part:
        data = data.select(data.part == 0)
    table = data.inputs.assign(**{data.target_name: data.target, "part": np.array(data.parts)[data.part]})
    pyarrow.csv.write_csv(pyarrow.table(table.round(6)), path)
    return len(data)


def known(options):
    law = Law.load(options.law)
    truth = Truth(DEVICES[options.device], law.parts)
    span = np.ptp(truth.data.target)
    sound = tuple(number for number, name in enumerate(law.parts) if name not in law.file.set_aside)
    singles = [Subject(name, (number,)) for number, name in enumerate(law.parts)]
    hidden = law.file.unknown or list(law.conditions)[:2]
    groups = {} if law.file.unknown else {"known part": (singles, CASES, [])}
    groups[f"known part, {' and '.join(hidden)} unknown"] = (singles, max(CASES // 4, 54 // len(singles)), hidden)
    if len(sound) > 1:
        for across in ("mean", "worst"):
            groups[f"{across} of parts"] = ([Subject(across, sound, across == "worst")], POOLED_CASES, law.file.unknown)
    print(f"Merit lost; the range of the readings is {span:.4g}.\n")
    print(
        "| Answer for | Law | Of the range | Law's worst case | Monte Carlo | One fixed setting |\n" + "|---" * 6 + "|"
    )
    for label, (subjects, count, unknown) in groups.items():
        cases = truth.cases(count * len(subjects), unknown)
        lost = np.hstack([_lost(law, truth, each, cases[at :: len(subjects)]) for at, each in enumerate(subjects)])
        by_law, by_search, fixed = lost.mean(axis=1)
        print(f"| {label} | {by_law:.3f} | {by_law / span:.2%} | {lost[0].max():.2f} | {by_search:.3f} | {fixed:.2f} |")
        if options.plot and label == "known part":
            _plot_losses(lost, span, options.plot)


def _lost(law, truth, subject, cases):
    """By the law, by Monte Carlo search on the law's own surrogate, and by the law's fixed setting."""
    whom = {"across": subject.name} if len(subject.parts) > 1 else {"part": subject.name}
    network = law.file.part_model.network(Space(law.knobs | law.conditions))
    arena = replace(truth.arena, surrogate=network, space=law.space, menu=law.menu, conditions=law.conditions)
    searched = monte_carlo(arena, scenes_of(arena, subject, cases), 10_000, np.random.default_rng(0))
    answers = [law(case, **whom) for case in cases], list(map(law.menu.setting, searched)), [law(**whom)] * len(cases)
    return truth.optima(subject, cases) - np.array([truth.merits(subject, settings, cases) for settings in answers])


def new(options):
    truth = Truth(DEVICES[options.device], [f"new {number}" for number in range(options.parts)])
    tuners = {"law": _by_study, "auto": _by_study, "Optuna GP": _by_optuna}
    curves = {name: [] for name in tuners}
    for number, case in enumerate(truth.cases(options.parts)):
        subject = Subject("", (number,))
        best = truth.optima(subject, [case])[0]
        for name, tuner in tuners.items():
            rng = np.random.default_rng(number)

            def measure(setting, part=truth.parts[number], case=case, rng=rng):
                return truth.device.reading(part, setting | case, rng)

            optimizer = {"name": name} | ({"path": str(options.law)} if name == "law" else {})
            settings = list(tuner(truth.data, case, measure, number, optimizer))
            curves[name].append(best - truth.merits(subject, settings, [case] * RUNS))
    marks = [1, 4, 8, 16, RUNS]
    print(f"Mean (median) merit lost on {options.parts} new parts, after so many measurements:\n")
    print("| Optimizer | " + " | ".join(map(str, marks)) + " |\n" + "|---" * (len(marks) + 1) + "|")
    for name, lost in curves.items():
        cells = (f"{np.mean(lost, axis=0)[mark - 1]:.3f} ({np.median(lost, axis=0)[mark - 1]:.3f})" for mark in marks)
        print(f"| {name} | " + " | ".join(cells) + " |")
    wins = (np.array(curves["law"])[:, 7] <= np.array(curves["Optuna GP"])[:, -1]).sum()
    print(f"\nThe law after 8 is at least as good as Optuna after {RUNS} on {wins} of {options.parts} parts.")
    if options.plot:
        _plot_curves(curves, options.plot)


def _by_study(data, case, measure, seed, optimizer):
    """The recommended setting after each measurement."""
    problem = {
        "seed": seed,
        "knobs": {name: knob.model_dump(exclude_defaults=True) for name, knob in data.knobs.items()},
        "conditions": {name: {"values": [value]} for name, value in case.items()},
        "goal": {"minimize" if data.minimize else "maximize": data.target_name},
        "optimizer": optimizer,
    }
    with Study(problem) as study:
        for _ in range(RUNS):
            run = study.ask()
            study.tell(run, {data.target_name: measure(run.knobs)})
            yield study.best().knobs


def _by_optuna(data, case, measure, seed, optimizer):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {}
    for name, knob in data.knobs.items():
        if knob.values:
            distributions[name] = optuna.distributions.CategoricalDistribution(knob.values)
        else:
            kind = (
                optuna.distributions.IntDistribution if knob.kind == "int" else optuna.distributions.FloatDistribution
            )
            distributions[name] = kind(knob.low, knob.high, log=knob.log)
    direction = "minimize" if data.minimize else "maximize"
    study = optuna.create_study(direction=direction, sampler=optuna.samplers.GPSampler(seed=seed))
    for _ in range(RUNS):
        trial = study.ask(distributions)
        study.tell(trial, measure(trial.params))
        yield study.best_params


def speed(options):
    law = Law.load(options.law)
    cases = Truth(DEVICES[options.device], law.parts).cases(1000)
    started = time.process_time()
    for case in cases * 30:
        law(case, law.parts[0])
    print(f"Python: {(time.process_time() - started) / 30 * 1000:.1f} µs")
    numbers = (
        [each.labels.index(case[each.name]) if each.labels else case[each.name] for each in law.sensors]
        for case in cases
    )
    source = c_source(law) + TIMING_LOOP % ", ".join("{" + ", ".join(map(str, row)) + "}" for row in numbers)
    with tempfile.TemporaryDirectory() as folder:
        for level in ("-O2", "-Os"):
            subprocess.run(["cc", level, "-x", "c", "-", "-o", f"{folder}/law"], input=source, text=True, check=True)
            print(f"C, {level}: {subprocess.check_output([f'{folder}/law'], text=True).strip()} µs")


def _plot_losses(lost, span, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 3.4), layout="constrained")
    for label, values in zip(("law", "Monte Carlo, 10,000 samples", "one fixed setting"), lost, strict=True):
        axes.ecdf(100 * values / span, label=label)
    axes.set(xlabel="true merit lost, % of the range", ylabel="share of cases", xscale="symlog", xlim=(-0.05, None))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def _plot_curves(curves, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 3.4), layout="constrained")
    for name, lost in curves.items():
        axes.plot(np.arange(1, RUNS + 1), np.maximum(np.mean(lost, axis=0), 1e-3), label=name)
    axes.axvline(8, color="grey", linestyle=":")
    axes.set(xlabel="measurements of the new part", ylabel="mean true merit lost", yscale="log")
    axes.legend()
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    commands = {command.__name__: command for command in (train, known, new, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("device", choices=DEVICES)
    parser.add_argument("law", type=Path)
    parser.add_argument("--rows", type=int, default=900_000, help="of all parts together")
    parser.add_argument("--parts", type=int, default=20, help="how many new ones to tune")
    parser.add_argument("--one-part", action="store_true", help="keep only the first part's rows")
    parser.add_argument("--unknown", default="", help="conditions that the law is never told")
    parser.add_argument("--effort", default="1")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        commands[arguments.command](arguments)
