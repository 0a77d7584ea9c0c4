"""The comparison of Sadasivam et al. (DAC 2018) on the simulated phone. Runs what is not stored yet."""

import argparse
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from threadpoolctl import threadpool_limits

from benchmarks.race.report import markdown
from benchmarks.race.reward import METHODS, SEEDS, STORE, SUITES, Attempt, attempts, settings_to_pass

Results = Mapping[str, Sequence[Attempt]]

PUBLISHED = {
    "argmax CEM": "about 4,000",
    "sigmoid CEM": "1.2× fewer",
    "bo": "never",
    "ibo": "9.1× fewer",
    "ibo-restart": "37.4× fewer",
    "random": "not tried",
}
PLOT = Path(__file__).parents[1] / "docs" / "images" / "paper.png"


def table(results: Results) -> str:
    reference = median(settings_to_pass(results["argmax CEM"]))
    rows = []
    for name, tries in results.items():
        counts = settings_to_pass(tries)
        middle = median(counts)
        rows.append(
            [
                name,
                f"{sum(each.passed for each in tries)} of {len(tries)}",
                _count(name, middle),
                _count(name, counts[0]),
                f"{reference / middle:.2f}×" if math.isfinite(reference + middle) else "",
                _count(name, median(each.first_measured or math.inf for each in tries)),
                PUBLISHED[name],
            ]
        )
    header = ["Method", "Passed", "Median", "Fewest", "Fewer than argmax CEM", "First measured", "Published"]
    return markdown(header, rows)


def _count(name: str, settings: float) -> str:
    return f"{settings:,.0f}" if math.isfinite(settings) else f"over {METHODS[name].cap:,}"


def draw(suites: Mapping[str, Results], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    for axes, (suite, results) in zip(figure.subplots(ncols=len(suites)), suites.items(), strict=True):
        for name, tries in results.items():
            passes = [count for count in settings_to_pass(tries) if math.isfinite(count)]
            shares = [100 * passed / len(tries) for passed in range(len(passes) + 1)]
            style = ":" if name == "random" else "-"
            axes.step([1, *passes, METHODS[name].cap], [*shares, shares[-1]], style, where="post", label=name)
        axes.set(
            title=suite,
            xscale="log",
            xlabel="settings measured",
            ylabel="seeds past a true reward of 0.5 (%)",
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(PUBLISHED))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("--seeds", type=int, default=SEEDS, metavar="N")
    parser.add_argument("--store", type=Path, default=STORE, help="name a new file to measure afresh")
    parser.add_argument("--plot", type=Path, default=PLOT, metavar="PNG")
    options = parser.parse_args()
    with threadpool_limits(1):
        suites = {suite: attempts(suite, list(PUBLISHED), range(options.seeds), options.store) for suite in SUITES}
    for suite, results in suites.items():
        print(f"### {suite.capitalize()}\n\n{table(results)}\n")
    draw(suites, options.plot)


if __name__ == "__main__":
    main()
