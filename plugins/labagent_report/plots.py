"""Plots as plotly.js reads them. Plain JSON, because plotly's Python objects take a second to import."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labagent.result import Estimate
from labagent_report.words import shorten

# Okabe and Ito's colours, which people with any common colour blindness tell apart. Shapes differ too.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY, GRID = "#1c2530", "#8793a0", "#e6eaee"
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, INK)
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")
_DASHES = ("solid", "dash", "dot", "dashdot")
MOST_POINTS = 1500
LONGEST_LABEL = 26
Json = dict[str, Any]


@dataclass(frozen=True)
class Plot:
    caption: str
    traces: Sequence[Json]
    x: Json
    y: Json
    layout: Json = field(default_factory=dict)
    height: int = 320
    width: str = "half"
    """Of a wide page: whole, half or third."""

    def figure(self) -> Any:
        axis = {"gridcolor": GRID, "linecolor": GREY, "zeroline": False, "automargin": True, "exponentformat": "SI"}
        layout = {
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "showlegend": sum(trace.get("showlegend", "name" in trace) for trace in self.traces) > 1,
            "hovermode": "closest",
            "xaxis": axis | {"showline": True} | self.x,
            "yaxis": axis | self.y,
        }
        traces = [{"showlegend": "name" in trace} | trace for trace in self.traces]
        return _plain({"data": traces, "layout": layout | self.layout})


def axis(title: str, **options: Any) -> Json:
    return {"title": {"text": shorten(title, 48), "standoff": 8}, **options}


def labelled(labels: Sequence[str], **options: Any) -> Json:
    """An axis with a label at 0, 1, 2 and so on. Unlike a category axis, it never merges or parses its labels."""
    ticks = {"tickvals": list(range(len(labels))), "ticktext": [shorten(label, LONGEST_LABEL) for label in labels]}
    return ticks | {"range": [-0.6, len(labels) - 0.4]} | options


def rows(labels: Sequence[str]) -> Json:
    """A vertical axis that reads from the top."""
    return labelled(labels, range=[len(labels) - 0.4, -0.6], fixedrange=True, ticklabelstandoff=6)


def height_of(row_count: int) -> int:
    return max(170, 90 + 24 * row_count)


def series(index: int) -> tuple[str, str, str]:
    """A colour, a symbol and a dash that tell the series with this index from the others."""
    return _COLOURS[index % len(_COLOURS)], _SYMBOLS[index % len(_SYMBOLS)], _DASHES[index // len(_COLOURS) % 4]


def thinned(items: ArrayLike, most: int = MOST_POINTS) -> NDArray[Any]:
    """A fair sample, in order. It is random, since every n-th run might always be of one case."""
    every = np.asarray(items)
    if len(every) <= most:
        return every
    return every[np.sort(np.random.default_rng(0).choice(len(every), most, replace=False))]


def dots(x: ArrayLike, y: ArrayLike, colour: str, symbol: str = "circle", size: float = 6, **options: Any) -> Json:
    crowded = np.size(x) > 300
    marker = {"color": colour, "symbol": symbol, "size": size - 2 * crowded, "opacity": 0.55 if crowded else 0.85}
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, "hoverinfo": "x+y+text", **options}


def line(
    x: Any, y: Any, colour: str, dash: str = "solid", width: float = 2, shape: str = "linear", **options: Any
) -> Json:
    style = {"color": colour, "dash": dash, "width": width, "shape": shape}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": style, "hoverinfo": "x+y+name", **options}


def bars(lengths: ArrayLike, colour: str | list[str], **options: Any) -> Json:
    """One for each of the `rows`."""
    places = list(range(np.size(lengths)))
    return {"type": "bar", "orientation": "h", "x": lengths, "y": places, "marker": {"color": colour}, **options} | {
        "hoverinfo": "x+name" if "name" in options else "x"
    }


def estimates(by_row: Mapping[int, Estimate], colour: str, symbol: str = "circle", **options: Any) -> Json:
    """Means with their intervals, on `rows`."""
    values = list(by_row.values())
    trace = dots([each.mean for each in values], list(by_row), colour, symbol, 9, hoverinfo="x", **options)
    return trace | {"error_x": whiskers(values, colour)}


def whiskers(values: Sequence[Estimate], colour: str) -> Json:
    ends = [(each.mean, *(each.interval or (each.mean, each.mean))) for each in values]
    above, below = [high - mean for mean, _, high in ends], [mean - low for mean, low, _ in ends]
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 4}


def rule(along: str, at: float, label: str = "", colour: str = INK) -> Json:
    """A dashed line across the plot, where the axis `along` ("x" or "y") reads `at`."""
    across = "y" if along == "x" else "x"
    place = {f"{along}0": at, f"{along}1": at, f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1}
    text = {"text": label, "textposition": "end", "font": {"size": 11, "color": colour}, "yanchor": "bottom"}
    text |= {"xanchor": "right"}
    return {"type": "line", "line": {"color": colour, "width": 1, "dash": "dash"}, "label": text, **place}


def _plain(value: Any) -> Any:
    """As strict JSON. plotly.js reads tags and links in every label, so all text is escaped here, once."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return float(f"{value:.9g}") if math.isfinite(value) else None
    if isinstance(value, str):
        return html.escape(value, quote=False)
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value
