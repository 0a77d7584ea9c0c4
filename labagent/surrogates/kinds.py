"""The kinds of surrogate: Popp's nine (Stuttgart, 2023) with their tuned values, and three that favour the peak."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from labagent.errors import InputError, suggest
from labagent.knob import Knob, Value
from labagent.surrogates.peak import GlobalPlusPeak, PeakWeighted

SHARED = "shared"
FULL_EPOCHS = 500
QUICK_THINNING = 3
PYRAMID_WIDTH = 256
TUNED_ON_ROWS = 80_000
UNLIMITED_LEAVES, UNLIMITED_DEPTH = 101, 46
"""The top of a search range stands for no limit."""


@dataclass(frozen=True)
class Job:
    """What an estimator is built for."""

    rows: int
    inputs: int
    seed: int
    epochs: int = FULL_EPOCHS
    """Fewer make a quick job, in which forests are thinned too."""


@dataclass(frozen=True)
class Kind:
    build: Callable[..., Any] | None
    """From a Job and the hyperparameters to a scikit-learn estimator; None for the shared network."""
    defaults: Mapping[str, Value] = field(default_factory=dict)
    search: Mapping[str, Knob] = field(default_factory=dict)
    effort: float = 1.0
    """The share of the usual training that a law gets, since some kinds are slow to ask."""
    scaled: bool = True


def _knn(job: Job, neighbours: int, leaf: int, power: int) -> Any:
    return KNeighborsRegressor(min(neighbours, job.rows), leaf_size=leaf, p=power)


def _limit(value: int, unlimited: int) -> int | None:
    return None if value >= unlimited else value


def _leaf(job: Job, min_leaf: int) -> int:
    """A leaf size is meant for the thesis's 80,000 rows. Unshrunk, it would leave a small table a few leaves."""
    return max(round(min_leaf * min(job.rows / TUNED_ON_ROWS, 1) ** 0.5), 1)


def _tree(job: Job, min_leaf: int, leaves: int, depth: int) -> Any:
    return DecisionTreeRegressor(
        min_samples_leaf=_leaf(job, min_leaf),
        max_leaf_nodes=_limit(leaves, UNLIMITED_LEAVES),
        max_depth=_limit(depth, UNLIMITED_DEPTH),
        random_state=job.seed,
    )


def _forest_of(estimator: Any) -> Callable[..., Any]:
    return lambda job, trees, min_leaf, samples, depth: estimator(
        trees if job.epochs >= FULL_EPOCHS else trees // QUICK_THINNING,
        min_samples_leaf=_leaf(job, min_leaf),
        bootstrap=True,
        max_samples=max(round(samples * job.rows), 1),
        max_depth=_limit(depth, UNLIMITED_DEPTH),
        random_state=job.seed,
    )


def _boosting(job: Job, min_leaf: int, iterations: int, depth: int, rate: float) -> Any:
    return HistGradientBoostingRegressor(
        min_samples_leaf=_leaf(job, min_leaf),
        max_iter=iterations,
        max_depth=depth,
        learning_rate=rate,
        random_state=job.seed,
    )


def _standardised(estimator: Any) -> Any:
    """Gradient descent expects a target of about unit size."""
    return TransformedTargetRegressor(estimator, transformer=StandardScaler(), check_inverse=False)


def _network(job: Job, widths: list[int], rate: float = 1e-3, decay: float = 1e-4) -> Any:
    """With fewer epochs the rate rises to match. Weight decay stands in for dropout, which scikit-learn lacks."""
    return _standardised(
        MLPRegressor(
            hidden_layer_sizes=widths,
            alpha=decay,
            batch_size=min(max(job.rows // 32, 32), 200, max(job.rows // 2, 1)),
            learning_rate_init=min(rate * FULL_EPOCHS / job.epochs, max(rate, 5e-3)),
            max_iter=job.epochs,
            early_stopping=job.rows >= 20,
            n_iter_no_change=max(job.epochs // 10, 10),
            tol=0,
            random_state=job.seed,
        )
    )


def _tuned_network(job: Job, layers: int, rate: float, **widths: int) -> Any:
    return _network(job, [widths[f"width{number + 1}"] for number in range(layers)], rate, decay=1e-2)


def _pyramid(job: Job) -> Any:
    layers = math.ceil(math.log2(10.5 * job.inputs + 1))
    return _network(job, [max(PYRAMID_WIDTH >> layer, 8) for layer in range(layers)])


_MIN_LEAF = Knob(low=1, high=1000, log=True)
_FOREST_SEARCH = {
    "trees": Knob(low=50, high=500),
    "min_leaf": _MIN_LEAF,
    "samples": Knob(low=0.01, high=1.0),
    "depth": Knob(low=10, high=UNLIMITED_DEPTH),
}
KINDS = {
    "knn": Kind(
        _knn,
        {"neighbours": 16, "leaf": 47, "power": 2},
        {"neighbours": Knob(low=1, high=150, log=True), "leaf": Knob(low=1, high=100), "power": Knob(low=1, high=2)},
        effort=0.1,
        scaled=False,
    ),
    "tree": Kind(
        _tree,
        {"min_leaf": 17, "leaves": UNLIMITED_LEAVES, "depth": 35},
        {
            "min_leaf": _MIN_LEAF,
            "leaves": Knob(values=[2, 5, 10, 20, 50, 100, UNLIMITED_LEAVES]),
            "depth": Knob(low=15, high=UNLIMITED_DEPTH),
        },
    ),
    "forest": Kind(
        _forest_of(RandomForestRegressor),
        {"trees": 190, "min_leaf": 3, "samples": 0.5, "depth": 40},
        _FOREST_SEARCH,
        effort=0.15,
    ),
    "extra-trees": Kind(
        _forest_of(ExtraTreesRegressor),
        {"trees": 110, "min_leaf": 1, "samples": 0.78, "depth": 30},
        _FOREST_SEARCH,
        effort=0.2,
    ),
    "boosting": Kind(
        _boosting,
        {"min_leaf": 152, "iterations": 110, "depth": 41, "rate": 1.023},
        {
            "min_leaf": _MIN_LEAF,
            "iterations": Knob(low=50, high=500),
            "depth": Knob(low=3, high=45),
            "rate": Knob(low=0.01, high=1.5, log=True),
        },
        effort=0.3,
    ),
    "linear": Kind(lambda job: _standardised(SGDRegressor(random_state=job.seed))),
    "dnn": Kind(lambda job: _network(job, [64, 32])),
    "dnn-tuned": Kind(
        _tuned_network,
        {"layers": 4, "rate": 1e-4, "width1": 256, "width2": 16, "width3": 256, "width4": 256, "width5": 16},
        {"layers": Knob(low=1, high=5), "rate": Knob(low=1e-4, high=1e-2, log=True)}
        | {f"width{number}": Knob(low=16, high=256, step=16) for number in range(1, 6)},
        effort=0.5,
    ),
    "dnn-pyramid": Kind(_pyramid, effort=0.5),
    "peak-weighted": Kind(lambda job: PeakWeighted(_network(job, [64, 32]))),
    "global-peak": Kind(lambda job: GlobalPlusPeak(lambda rows: _network(replace(job, rows=rows), [64, 32]))),
    SHARED: Kind(None),
}


def kind_of(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"unknown model '{name}'; {suggest(name, KINDS)}")
    return KINDS[name]
