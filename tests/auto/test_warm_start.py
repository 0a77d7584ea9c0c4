"""Starting from earlier campaigns and tables."""

import numpy as np
import pandas as pd
import pytest

import labagent
from labagent.errors import InputError
from tests.auto.campaigns import bowl, campaign, cells, knobs, search

PROBLEM = {"knobs": knobs(6), "goal": {"minimize": "f"}}


def part(centre, level=1.0):
    return lambda run: {"f": level * bowl(run.knobs, centre)}


def warm(*paths, problem=PROBLEM):
    return problem | {"optimizer": {"warm_start": [str(path) for path in paths]}}


def runs_to_reach(problem, measure, level):
    with labagent.Study(problem) as study:
        return next(runs for runs in range(1, 100) if measure(*search(study, measure, 1))["f"] <= level)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("earlier") for _ in range(2)]
    for folder, measure in zip(folders, (part(0.16, 0.8), part(0.25, 1.5)), strict=True):
        campaign(PROBLEM, measure, 45, folder)
    return folders


def test_two_other_parts_save_most_of_the_runs(earlier):
    assert 3 * runs_to_reach(warm(*earlier), part(0.2), 1.004) <= runs_to_reach(PROBLEM, part(0.2), 1.004)


def test_a_misleading_history_costs_little(earlier):
    def total(problem):
        return sum(runs_to_reach(problem | {"seed": seed}, part(0.8), 1.01) for seed in range(3))

    assert total(warm(*earlier)) <= 1.2 * total(PROBLEM)


def test_knobs_and_ranges_may_differ(earlier):
    changed = knobs(5, low=0.1, high=2.0) | {"x0": {"values": [0.2, 0.5, 0.8], "stock": 0.5}, "new": knobs(1)["x0"]}
    runs, _ = campaign(warm(*earlier, problem=PROBLEM | {"knobs": changed}), part(0.2), 2)
    assert runs[1].knobs["new"] == 0.5
    assert bowl(runs[1].knobs, 0.2) < 1.09 + 0.03


def test_a_table_with_failures_labels_parts_and_other_workloads(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((2000, 2)), columns=["x0", "x1"])
    table["mode"], table["load"] = rng.choice(["Fast", "slow", "gone"], 2000), rng.choice(["a", "old"], 2000)
    table["part"] = rng.choice(["p", "q"], 2000)
    table["f"] = (bowl(dict(table[["x0", "x1"]])) + (table["mode"] == "slow")).where(table["x0"] < 0.9)
    table.to_csv(tmp_path / "past.csv", index=False)
    (tmp_path / "campaign.toml").write_text(
        """
        knobs.x0 = { low = 0.0, high = 1.0 }
        knobs.x1 = { low = 0.0, high = 1.0 }
        knobs.mode = { values = ["slow", "fast"] }
        conditions.load = { values = ["a", "b"] }
        goal.minimize = "f"
        optimizer.warm_start = "past.csv"
        """
    )
    with labagent.Study(tmp_path / "campaign.toml") as study:
        assert study.ask().knobs == {
            "x0": pytest.approx(0.3, abs=0.05),
            "x1": pytest.approx(0.3, abs=0.05),
            "mode": "fast",
        }


def test_earlier_winners_must_obey_todays_rules(earlier):
    runs, _ = campaign(warm(*earlier, problem=PROBLEM | {"rules": ["x0 >= 0.45"]}), part(0.2), 8)
    assert min(run.knobs["x0"] for run in runs) >= 0.45


def test_a_warm_campaign_resumes_exactly(earlier, tmp_path):
    whole, _ = campaign(warm(*earlier), part(0.2), 14)
    halves = [campaign(warm(*earlier), part(0.2), 7, tmp_path)[0] for _ in range(2)]
    assert cells(halves[0] + halves[1]) == cells(whole)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("absent.csv", None, "cannot be read"),
        (".", None, "not a campaign folder"),
        ("past.csv", "x0,g\n0.1,2\n", "none of the goal's metrics"),
        ("past.csv", "y,f\n0.1,2\n", "none of the knobs"),
        ("past.csv", "a,b\n0.1,2\n", "past.csv"),
    ],
)
def test_a_useless_source_is_an_input_error(tmp_path, name, text, cause):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=rf"optimizer\.warm_start: .*{cause}"):
        labagent.Study(warm(tmp_path / name))


def test_failures_far_outside_todays_range_do_not_count_at_its_edge(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 2, (200, 4)), columns=list(knobs(4)))
    table.assign(f=bowl(dict(table), 0.2).where(table.min(axis=1) > -0.05)).to_csv(tmp_path / "past.csv", index=False)
    problem = {"knobs": knobs(4, stock=0.6), "goal": {"minimize": "f"}}
    cold = runs_to_reach(problem, part(0.2), 1.01)
    assert runs_to_reach(warm(tmp_path / "past.csv", problem=problem), part(0.2), 1.01) <= 1.2 * cold
