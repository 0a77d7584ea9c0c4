"""The page that says which surrogate model to trust."""

import math
from pathlib import Path

import numpy as np

from labagent.knob import Floats
from labagent.surrogates.findings import Comparison, Detail, Score
from labagent_report import plots, words
from labagent_report.page import REPORT_NAME, Alert, Cell, Page, Row, Section, Table, Tile
from labagent_report.plots import Plot

MOST_PARTS = 24
ALL_INPUTS = "all inputs"
_COLUMNS = {
    "pick_score": "Pick score",
    "peak_rmse": "RMSE at the peak",
    "test_r2": "Test R²",
    "train_r2": "Training R²",
    "test_mse": "Test MSE",
    "overfitting_gap": "Overfitting gap",
    "noise_mse": "MSE under noise",
    "fit_seconds": "Fit (s)",
    "predict_microseconds": "Predict (µs)",
    "folds": "Folds",
}


def report(comparison: Comparison, folder: Path) -> Path:
    best = comparison.ranking[0]
    parts = f" on {len(comparison.parts)} parts" if len(comparison.parts) > 1 else ""
    sentence = (
        f"It ranks first of {words.count(len(comparison.ranking), 'model')}{parts}. The settings that it picks score "
        f"{words.number(best.pick_score, 3)}, where 1 is the best on offer and 0 is no better than chance."
    )
    predicts = best.test_r2 > 0
    page = Page(
        kind="Surrogate models",
        subject=comparison.target,
        headline=f"Use the {best.model} model" if predicts else f"Even {best.model} predicts no better than the mean",
        sentence=sentence,
        facts=[f"Goal: {'minimize' if comparison.minimize else 'maximize'} {comparison.target}", comparison.protocol],
        tone="good" if predicts else "warn",
        alerts=[Alert(f"Part {part} is unlike the rest", why) for part, why in comparison.unlike.items()],
        tiles=[
            *(
                Tile(_COLUMNS[name], words.number(getattr(best, name), 3))
                for name in ("pick_score", "test_r2", "peak_rmse")
            ),
            Tile("Rows", f"{comparison.rows:,}"),
        ],
        sections=[_scores(comparison), *_details(comparison), _hyperparameters(comparison)],
    )
    return page.write(folder / REPORT_NAME)


def _cells(score: Score) -> list[str]:
    return [words.number(getattr(score, name), 3) for name in _COLUMNS]


def _scores(comparison: Comparison) -> Section:
    ranking = comparison.ranking
    labels, height = plots.rows([score.model for score in ranking]), plots.height_of(len(ranking))
    colours = [plots.BLUE, *[plots.SKY] * (len(ranking) - 1)]
    figures = [
        Plot(
            f"{_COLUMNS[name]}: {words.better(lower)}",
            [plots.bars([getattr(each, name) for each in ranking], colours)],
            {},
            labels,
            height=height,
            width="third",
        )
        for name, lower in (("pick_score", False), ("test_r2", False), ("peak_rmse", True))
    ]
    rows: list[Row] = [
        [Cell(each.model, tone="" if place else "good"), *_cells(each)] for place, each in enumerate(ranking)
    ]
    blocks: list[Plot | Table] = [*figures, Table(["Model", *_COLUMNS.values()], rows)]
    intro = "The peak is the best twentieth of the test rows, where tuning happens."
    if len(comparison.parts) > 1:
        by_part: list[Row] = [[each.model, each.part, *_cells(each)] for each in comparison.scores]
        blocks += [
            _by_part(comparison),
            Table(["Model", "Part", *_COLUMNS.values()], by_part, "Every part's scores", 0),
        ]
        intro += " Scores are averaged over the parts" + (", less those unlike the rest." if comparison.unlike else ".")
    return Section("Scores", intro, blocks)


def _by_part(comparison: Comparison) -> Plot:
    scores = {(score.model, score.part): score.test_r2 for score in comparison.scores}
    parts, traces = comparison.parts, []
    for index, model in enumerate(score.model for score in comparison.ranking):
        x = np.arange(len(parts)) + 0.5 * (index / max(len(comparison.ranking) - 1, 1) - 0.5)
        y = [scores.get((model, part), math.nan) for part in parts]
        traces.append(plots.dots(x, y, *plots.series(index)[:2], 8, name=model, hoverinfo="y+name"))
    x_axis = plots.axis("part", **plots.labelled(parts), showgrid=False, showticklabels=len(parts) <= 2 * MOST_PARTS)
    return Plot("Test R² on each part", traces, x_axis, {}, width="whole")


def _details(comparison: Comparison) -> list[Section | None]:
    """Of the parts that are alike, unless there are none."""
    usual = [part for part in comparison.parts if part not in comparison.unlike] or comparison.parts
    by_model = {
        score.model: [each for each in comparison.details if each.model == score.model and each.part in usual]
        for score in comparison.ranking
    }
    by_model = {model: details for model, details in by_model.items() if details}
    if not by_model:
        return []
    pooled = f" of {len(usual)} parts" if len(usual) > 1 else ""
    intro = f"Test rows{pooled}, which the models never saw. A perfect model would put every dot on the line."
    fits = [_fit(comparison.target, model, details) for model, details in by_model.items()]
    return [
        Section("Predicted against measured", intro, fits),
        _robustness(comparison, by_model),
        _maxima(comparison, usual),
    ]


def _fit(target: str, model: str, details: list[Detail]) -> Plot:
    pairs = plots.thinned(np.vstack([np.column_stack([each.measured, each.predicted]) for each in details]), 600)
    ends = [pairs[:, 0].min(), pairs[:, 0].max()]
    traces = [plots.dots(pairs[:, 0], pairs[:, 1], plots.BLUE), plots.line(ends, ends, plots.INK, "dash", 1)]
    return Plot(model, traces, plots.axis(f"measured {target}"), plots.axis("predicted"), height=260, width="third")


def _robustness(comparison: Comparison, by_model: dict[str, list[Detail]]) -> Section | None:
    def curve(details: list[Detail], name: str) -> Floats:
        return np.asarray(np.mean([each.robustness[name] for each in details if name in each.robustness], axis=0))

    def plot(caption: str, curves: dict[str, Floats]) -> Plot:
        traces = [
            plots.line(comparison.noise_levels, y, *plots.series(index)[::2], name=words.shorten(name, 40))
            for index, (name, y) in enumerate(curves.items())
        ]
        x, y = plots.axis("noise, in standard deviations of the input"), plots.axis("MSE", rangemode="tozero")
        return Plot(caption, traces, x, y, {"showlegend": True})

    tested = {model: details for model, details in by_model.items() if any(each.robustness for each in details)}
    if not tested:
        return None
    best, details = next(iter(tested.items()))
    inputs = list(dict.fromkeys(name for each in details for name in each.robustness if name != ALL_INPUTS))
    inputs.sort(key=lambda name: -float(np.sum(curve(details, name))))
    figures = [plot("Noise on all inputs", {model: curve(each, ALL_INPUTS) for model, each in tested.items()})]
    if len(inputs) > 1:
        figures.append(plot(f"{best}: noise on one input", {name: curve(details, name) for name in inputs[:7]}))
    intro = "How far predictions move when the continuous inputs are known only roughly. Lower is steadier."
    return Section("Robustness", intro, figures)


def _maxima(comparison: Comparison, usual: list[str]) -> Section:
    word, models = "minima" if comparison.minimize else "maxima", [score.model for score in comparison.ranking]
    figures = []
    for part in [*usual, *(part for part in comparison.parts if part not in usual)][:MOST_PARTS]:
        traces = [
            {"type": "box", "orientation": "h", "x": plots.thinned(each.maxima, 300), "y0": models.index(each.model)}
            | {
                "marker": {"color": plots.series(models.index(each.model))[0], "size": 3},
                "hoverinfo": "x",
                "width": 0.6,
            }
            for each in comparison.details
            if each.part == part and each.model in models
        ]
        measured = [score.data_best for score in comparison.scores if score.part == part]
        layout = {"shapes": [plots.rule("x", best, "best measured") for best in measured[:1]]}
        caption = f"Part {part}" if len(comparison.parts) > 1 else "Each model"
        x = plots.axis(f"predicted {comparison.target}")
        figures.append(Plot(caption, traces, x, plots.rows(models), layout, plots.height_of(len(models)), "third"))
    intro = (
        "Each Monte Carlo trial asks a model for its best prediction among random inputs. A narrow box means a "
        "repeatable search; one far beyond the best measured value may be a promise that the hardware will not keep."
    )
    if len(comparison.parts) > MOST_PARTS:
        intro += f" The first {MOST_PARTS} of {len(comparison.parts)} parts are drawn."
    return Section(f"Distribution of {word}", intro, figures)


def _hyperparameters(comparison: Comparison) -> Section | None:
    rows: list[Row] = [
        [model, ", ".join(f"{name} = {words.value(value)}" for name, value in chosen.items()) or words.NOTHING]
        for model, chosen in comparison.hyperparameters.items()
    ]
    return Section("Models", "As they were fitted.", [Table(["Model", "Hyperparameters"], rows)]) if rows else None
