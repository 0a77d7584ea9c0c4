"""Several cases, several benches, and a campaign that is resumed."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import labagent
from tests.auto.campaigns import bowl, campaign, cells, knobs, noise, search

LOADS = {"load": {"values": list("abcdef")}}


def test_most_settings_are_dropped_early_and_the_answer_is_seen_in_every_case():
    goal = {"minimize": "f / stock.f", "limits": ["time <= 1.1 * stock.time"]}

    def measure(run):
        tight = run.conditions["load"] == "e"
        return {
            "f": (1 + run.case) * bowl(run.knobs, 0.2),
            "time": 1 + (1.0 if tight else 0.1) * (0.5 - run.knobs["x0"]),
        }

    problem = {"knobs": knobs(3), "conditions": LOADS, "goal": goal, "budget": {"runs": 80, "pairs": 0}}
    runs, best = campaign(problem, measure, 80)
    cases_seen = Counter(cell[:-1] for cell in set(cells(runs)))
    assert np.median(list(cases_seen.values())) <= 2
    assert cases_seen[tuple(best.knobs.values())] == 6
    assert best.knobs["x0"] >= 0.4
    assert bowl(best.knobs, 0.2) < 1.04 + 0.02


@pytest.mark.parametrize(("across", "best_place"), [("worst", 0.5), ("mean", 0.7)])
def test_cases_combine_as_the_goal_says(across, best_place):
    problem = {
        "knobs": knobs(1, stock=0.1),
        "conditions": {"centre": {"low": 0.1, "high": 0.9}},
        "cases": [{"centre": 0.1}, {"centre": 0.9, "weight": 3}],
        "goal": {"minimize": "f", "across": across},
    }
    _, best = campaign(problem, lambda run: {"f": bowl(run.knobs, run.conditions["centre"])}, 35)
    assert best.knobs["x0"] == pytest.approx(best_place, abs=0.03)


def test_metrics_may_differ_by_case_and_goals_may_use_conditions():
    problem = {
        "knobs": knobs(2),
        "conditions": {"rate": {"values": [60, 120]}},
        "goal": {"minimize": "time", "limits": ["jank <= rate / 120"]},
    }

    def measure(run):
        return {"time": bowl(run.knobs, 0.1)} if run.conditions["rate"] == 60 else {"jank": 1.3 - run.knobs["x0"]}

    _, best = campaign(problem, measure, 45)
    assert 0.3 <= best.knobs["x0"] < 0.34
    assert best.knobs["x1"] == pytest.approx(0.1, abs=0.07)


def test_a_setting_must_work_in_every_case():
    def measure(run):
        return None if run.case == 4 and run.knobs["x0"] < 0.4 else {"f": bowl(run.knobs, 0.2)}

    problem = {"knobs": knobs(2), "conditions": LOADS, "goal": {"minimize": "f"}, "budget": {"runs": 80, "pairs": 0}}
    _, best = campaign(problem, measure, 80)
    assert best.knobs["x0"] >= 0.4
    assert bowl(best.knobs, 0.2) < 1.1


def test_slow_conditions_are_kept_still():
    def changes_and_answer(cost):
        problem = {
            "knobs": knobs(2, stock=0.9),
            "conditions": {"celsius": {"values": [-20, 85], "cost": cost}, "load": {"values": ["a", "b"]}},
            "goal": {"minimize": "f", "across": "worst"},
            "budget": {"runs": 80, "pairs": 0},
        }
        runs, best = campaign(problem, lambda run: {"f": bowl(run.knobs, 0.3 + run.conditions["celsius"] / 1000)}, 80)
        return sum(a.conditions["celsius"] != b.conditions["celsius"] for a, b in pairwise(runs)), best

    (free, _), (dear, best) = changes_and_answer(0), changes_and_answer(20)
    assert 1 <= dear <= 4 < free / 3
    assert bowl(best.knobs, 0.3325) < 1.005


def test_fifty_cases():
    problem = {"knobs": knobs(2), "conditions": {"load": {"values": list(range(50))}}, "goal": {"minimize": "f"}}
    _, best = campaign(problem, lambda run: {"f": bowl(run.knobs) * (1 + run.case / 50)}, 115)
    assert bowl(best.knobs) < 1.01


def test_benches_with_their_own_offsets_and_noise_share_the_search():
    benches = [f"bench{index}" for index in range(8)]

    def measure(run):
        index = benches.index(run.bench)
        return {"f": bowl(run.knobs) * (1 + 0.1 * index) * noise(run, 0.05 if index == 0 else 0.002)}

    with labagent.Study({"knobs": knobs(3), "goal": {"minimize": "f"}}) as study:
        for turn in range(12):
            runs = [study.ask(bench) for bench in benches]
            assert len(set(cells(runs))) == len(cells(runs))
            for run in runs[:: 1 if turn % 2 else -1]:
                study.tell(run, measure(run))
        assert bowl(study.best().knobs) < 1.005


def test_outstanding_runs_spread_out():
    with labagent.Study({"knobs": knobs(2), "goal": {"minimize": "f"}}) as study:
        search(study, lambda run: {"f": np.sin(9 * run.knobs["x0"]) * np.cos(7 * run.knobs["x1"])}, 11)
        points = np.array([cell[:-1] for cell in cells(study.ask() for _ in range(5))])
    gaps = np.linalg.norm(points[:, None] - points, axis=2) + np.eye(len(points))
    assert gaps.min() > 0.01


@pytest.mark.parametrize("stop", [3, 17, 30])
def test_a_resumed_campaign_goes_on_as_it_would_have(tmp_path, stop):
    problem = {
        "knobs": knobs(2) | {"n": {"low": 0, "high": 3, "stock": 1}},
        "conditions": {"load": {"values": ["a", "b"]}},
        "goal": {"minimize": "f / stock.f", "limits": ["g <= 1"]},
    }

    def measure(run):
        return None if run.knobs["x1"] > 0.7 else {"f": bowl(run.knobs) * noise(run), "g": 1.4 - run.knobs["x0"]}

    whole, _ = campaign(problem, measure, 38)
    with labagent.Study(problem, tmp_path) as study:
        first = search(study, lambda run: study.best() and measure(run), stop)
    rest, _ = campaign(problem, measure, 38 - stop, tmp_path)
    assert cells(first + rest) == cells(whole)


def test_confirmation_begins_with_the_riskiest_case_and_passes():
    goal = {"minimize": "x0", "limits": ["time <= 1.1 * stock.time"]}
    problem = {"knobs": knobs(1), "conditions": {"load": {"values": list("abc")}}, "goal": goal, "budget": {"runs": 90}}
    confirmed = []
    with labagent.Study(problem) as study:
        while run := study.ask():
            study.tell(run, {"time": (1 + (0.5 if run.case == 2 else 0.0) * (0.5 - run.knobs["x0"])) * noise(run)})
            confirmed += [run.case] * (run.role == "confirmation")
        assert confirmed[0] == 2
        assert study.best().verdict == "improved"
        assert 0.3 <= study.best().knobs["x0"] < 0.38
