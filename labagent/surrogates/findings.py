"""What a comparison of surrogates found: plain data for the terminal, `scores.csv` and the report.

Predictions and readings are in the target's own units and sign.
"""

from dataclasses import dataclass

from labagent.knob import Floats, Value


@dataclass(frozen=True)
class Score:
    """One model on one part, averaged over the folds. A row of `scores.csv`."""

    model: str
    part: str
    pick_score: float
    """How good the settings are that it picks: 1 is the best on offer, 0 no better than chance."""
    peak_rmse: float
    """On the best twentieth of the test rows."""
    test_r2: float
    train_r2: float
    test_mse: float
    train_mse: float
    overfitting_gap: float
    """Test MSE less training MSE."""
    fit_seconds: float
    predict_microseconds: float
    """For each row."""
    noise_mse: float
    """Between noisy and clean predictions, averaged over the noise levels; NaN with no continuous input."""
    monte_carlo_best: float
    """The best prediction in all Monte Carlo trials: the maximum, or the minimum of a minimised target."""
    data_best: float
    folds: int = 1
    """How many it was tested on."""


@dataclass(frozen=True)
class Detail:
    """The data behind the plots of one model on one part, from the first fold."""

    model: str
    part: str
    measured: Floats
    predicted: Floats
    """With `measured`: at most 500 test rows."""
    robustness: dict[str, Floats]
    """The MSE at each noise level, for "all inputs" and for each continuous input alone. May be empty."""
    maxima: Floats
    """The best prediction of each Monte Carlo trial."""


@dataclass(frozen=True)
class Comparison:
    target: str
    minimize: bool
    parts: list[str]
    rows: int
    protocol: str
    """A few sentences on the rows, folds and trials used."""
    ranking: list[Score]
    """Each model averaged over the parts that are not unlike the rest. The first is recommended."""
    scores: list[Score]
    details: list[Detail]
    noise_levels: Floats
    """In standard deviations of the input."""
    unlike: dict[str, str]
    """The parts that are unlike the rest, each with the reason."""
    hyperparameters: dict[str, dict[str, Value]]
    """By model, as tuned if they were."""
