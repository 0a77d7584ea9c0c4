import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from benchmarks.regulator import PARTS, regulator_data
from labagent.cli import app
from labagent.surrogates import measures
from labagent.surrogates.base import Flattening
from labagent.surrogates.comparison import Plan, compare
from labagent.surrogates.kinds import KINDS
from labagent.surrogates.per_part import PerPart
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared_fit import peak_error
from labagent.surrogates.tuning import tune
from labagent.surrogates.validation import Protocol

SMALL = Protocol(rows=600, folds=2, epochs=20, noise_level_count=3, noise_rows=200, monte_carlo_trials=2)


@pytest.fixture(scope="module")
def rows():
    return Rows.of(regulator_data(3000, parts=PARTS[:1]))


def test_every_kind_is_scored_in_the_targets_own_sign():
    data = regulator_data(1500, parts=PARTS[:1])
    comparison = compare(data, Plan(protocol=SMALL, jobs=1))
    scores = {score.model: score for score in comparison.ranking}
    assert scores.keys() == KINDS.keys()
    assert comparison.ranking[0].model == "shared"
    assert scores["shared"].test_r2 > 0.8 > scores["linear"].test_r2
    assert scores["tree"].overfitting_gap > 0.2 * data.target.var()
    assert scores["shared"].data_best == data.target.min()
    for detail in comparison.details:
        assert scores[detail.model].monte_carlo_best == detail.maxima.min()
        assert set(detail.measured) <= set(data.target)
        assert list(detail.robustness) == ["all inputs", "dead_time", "frequency", "load", "temperature"]


def test_only_models_that_may_still_win_take_further_folds():
    data, race = regulator_data(900, parts=PARTS[:1]), replace(SMALL, folds=3, is_race=True)
    models = ["linear", "forest", "extra-trees"]
    raced, whole = (compare(data, Plan(models, each, jobs=1)) for each in (race, replace(race, is_race=False)))
    assert {score.model: score.folds for score in raced.ranking} == {"linear": 1, "forest": 3, "extra-trees": 3}
    assert [score.folds for score in whole.ranking] == [3, 3, 3]
    assert [score.pick_score for score in raced.ranking[:2]] == [score.pick_score for score in whole.ranking[:2]]


def test_the_pick_score_rewards_choosing_settings_and_not_knowing_the_conditions(rows):
    rng = np.random.default_rng(0)
    by_conditions = 20.0 * (rows.points[:, -1] > 0.5)
    rows = replace(rows, merit=by_conditions + rows.points[:, 0])
    assert measures.pick_score(rows, rows.merit) == 1
    assert measures.pick_score(rows, by_conditions + 1e-6 * rng.random(len(rows))) < 0.2
    assert measures.pick_score(rows, -rows.merit) < -0.8


def test_robustness_of_a_straight_line_is_the_noises_variance(rows):
    class Line:
        def predict(self, points, parts):
            return 3 * points[:, 0]

    errors = measures.robustness(Line(), rows, np.array([0.1, 0.2]), np.random.default_rng(0))
    assert errors["dead_time"] == pytest.approx(9 / 12 * np.array([0.01, 0.04]), rel=0.1)
    assert not errors["load"].any()


@pytest.mark.parametrize("model", ["peak-weighted", "global-peak"])
def test_the_peak_models_beat_their_plain_network_at_the_peak(rows, model):
    train, test = rows.split(np.random.default_rng(0), len(rows))
    plain, peaked = (
        measures.peak_rmse(test.merit, PerPart.fit(name, train, epochs=60).predict(test.points, test.parts))
        for name in ("dnn", model)
    )
    assert peaked < plain


@pytest.mark.parametrize("method", ["random", "halving", "auto"])
def test_each_search_improves_on_the_defaults_on_fresh_rows(rows, method):
    train, test = rows.take(np.arange(400)), rows.take(np.arange(600, 3000))
    found = tune("boosting", train, method, trials=4 if method == "halving" else 7, epochs=10, seed=0)
    tuned, plain = (
        peak_error(PerPart.fit("boosting", train, 0, each), test, Flattening.of(test.merit)) for each in (found, {})
    )
    assert tuned < 0.9 * plain


def test_the_command_in_parallel_gives_the_same_scores(tmp_path):
    data = regulator_data(400, parts=["=A1", "b"])
    data.inputs.assign(y=data.target, die=np.array(data.parts)[data.part]).to_csv(tmp_path / "a.csv", index=False)
    arguments = [str(tmp_path / "a.csv"), "--target", "y", "--knobs", ",".join(data.knobs), "--part", "die"]
    arguments += ["--minimize", "--models", "knn,tree", "--tune", "random", "--trials", "2"]
    tables = []
    for jobs in "12":
        result = CliRunner().invoke(app, ["surrogates", *arguments, "--jobs", jobs, "--out", str(tmp_path / jobs)])
        assert result.exit_code == 0, result.exception
        tables.append(pd.read_csv(tmp_path / jobs / "scores.csv").drop(columns=["fit_seconds", "predict_microseconds"]))
    pd.testing.assert_frame_equal(*tables)
    assert tables[0][["model", "part"]].to_numpy().tolist() == [[m, p] for m in ("knn", "tree") for p in ("'=A1", "b")]
    best = tables[0].groupby("model")["pick_score"].mean().idxmax()
    assert f"Recommended: {best}" in result.stdout
    assert json.loads((tmp_path / "2" / "recommendation.json").read_text())["model"] == best
    assert ">Folds<" in (tmp_path / "2" / "report.html").read_text(encoding="utf-8")
