import contextlib
import tomllib

import numpy as np
import pytest

from labagent.journal import Journal
from labagent.record import Record
from labagent_report.campaign.history import History
from labagent_report.campaign.search import pareto_front

PROGRESS, SHARES = "Over runs: lower is better", "Share of the explained variation"
LOADS = {"load": {"values": ["light", "heavy"]}}
SECRET = 'hunter2"x'
SECRET_FILE = f"""
[devices.rig]
command = ["measure", '--key={SECRET}']
env = {{ KEY = '{SECRET}', PIN = "907" }}   # KEY was "last-year"
[benches.second.devices.rig.env]
KEY = "swordfish"
"""


def bowl(values, noise, run):
    return {"cost": 1 + (values["x"] - 0.3) ** 2 + noise, "time": 2 - values["x"] + noise}


def test_an_improvement_has_the_command_lines_figures(drive, report):
    folder = drive(bowl, goal={"minimize": "cost", "limits": ["time <= 1.6"]})
    result, page = Record.load(folder).result, report(folder)
    assert page.path == folder / "report.html"
    assert "Ship the new setting" in page.text
    assert result.sentence().removeprefix("improved: t") in page.text
    assert f"x {result.knobs['x']:.6g} 0.9" in page.text
    assert page.trace(PROGRESS, "Confirmed")["y"] == [pytest.approx(result.objective)]
    assert (
        max(page.trace("time <= 1.6", "Within limits")["x"])
        <= 1.6
        < min(page.trace("time <= 1.6", "Breaks a limit")["x"])
    )


@pytest.mark.parametrize(
    ("measure", "keys", "verdict", "headline"),
    [
        (lambda values, noise, run: {"cost": 1 + abs(values["x"] - 0.9)}, {}, "no-gain", "Keep stock"),
        (lambda *_: {"cost": 0.0}, {}, "no-gain", "Keep stock"),
        (bowl, {"goal": {"minimize": "cost", "limits": ["time < 0"]}}, "infeasible", "no setting met the limits"),
        (lambda *_: "it hung", {}, "infeasible", "no setting worked"),
        (bowl, {"stop_after": 20}, "unconfirmed", "stopped before its end"),
        (bowl, {"stop_after": 1}, "unconfirmed", "Not ready to ship"),
        (bowl, {"stop_after": 0}, "unconfirmed", "Nothing has been measured yet"),
        (
            bowl,
            {"conditions": {"heat": {"low": 0.0, "high": 1.0}}, "budget": {"runs": 40, "pairs": 0}},
            "unconfirmed",
            "A data set of 40 runs",
        ),
    ],
)
def test_only_an_improvement_says_ship(drive, report, measure, keys, verdict, headline):
    folder = drive(measure, **keys)
    text = report(folder).text
    assert Record.load(folder).result.verdict == verdict
    assert verdict in text and headline in text
    assert "Ship the" not in text
    assert not {"nan", "None", "inf", "nan%"} & set(text.split())


def test_stock_that_is_no_point_and_none_at_all(drive, report):
    def measure(values, noise, run):
        return {"cost": values.get("x", 2) + 1 + noise}

    knobs = {"x": {"low": 0.0, "high": 1.0}}
    text = report(drive(measure, knobs=knobs, goal={"minimize": "cost / stock.cost"})).text
    assert "Ship the new setting" in text and "has no knob values" in text
    text = report(drive(measure, "none", knobs=knobs)).text
    assert "The best setting found works" in text and "Drift and noise" not in text


def test_without_working_stock_no_gain_is_claimed(drive, report):
    text = report(drive(lambda values, noise, run: "dead" if run.is_stock else bowl(values, noise, run))).text
    assert "The best setting found works" in text and "Gain over stock" not in text


@pytest.mark.parametrize(("across", "combine"), [("worst", min), ("mean", np.mean)])
def test_a_maximised_goal_over_cases(drive, report, across, combine):
    def gain(x, load):
        return x if load == "light" else 3 - 3 * x

    goal = {"maximize": "gain", "across": across}
    folder = drive(lambda values, *_: {"gain": gain(values["x"], values["load"])}, goal=goal, conditions=LOADS)
    trials = History(Record.load(folder)).trials
    expected = np.array([combine([gain(run.knobs["x"], load) for load in ("light", "heavy")]) for run in trials.runs])
    assert trials.objective[trials.whole] == pytest.approx(expected[trials.whole])
    best = report(folder).trace("Over runs: higher is better", "Best so far")["y"]
    assert best == sorted(best) and best[-1] == pytest.approx(expected[trials.whole].max())


def test_a_limit_applies_where_its_metric_is_read(drive, report):
    def measure(values, noise, run):
        return {"cost": 1 + values["x"] + noise} | ({"jank": 1 - values["x"]} if values["load"] == "heavy" else {})

    folder = drive(measure, conditions=LOADS, goal={"minimize": "cost / stock.cost", "limits": ["jank <= 0.6"]})
    trials = History(Record.load(folder)).trials
    assert all(
        within == (run.knobs["x"] >= 0.4)
        for run, within, whole in zip(trials.runs, trials.within, trials.whole, strict=True)
        if whole
    )
    assert "not read" in report(folder).text


def test_the_knobs_that_matter_come_first(drive, report):
    def measure(values, noise, run):
        return {"cost": bowl(values, noise, run)["cost"] + (values["mode"] == "slow")}

    knobs = {
        "idle": {"low": 1, "high": 99, "log": True},
        "x": {"low": 0.0, "high": 1.0},
        "mode": {"values": ["fast", "slow"]},
    }
    page = report(drive(measure, knobs=knobs))
    assert page.figures[SHARES]["layout"]["yaxis"]["ticktext"] == ["mode", "x", "idle"]
    fast, slow = page.figures["mode"]["data"][1]["y"]
    assert slow - fast == pytest.approx(1, abs=0.05)


def test_noise_is_not_taken_for_an_effect(drive, report):
    page = report(drive(lambda values, noise, run: {"cost": 1 + noise}))
    assert "No knob's own effect stands out" in page.text and SHARES not in page.figures


def test_drift_is_told_from_noise_on_each_bench(drive, report):
    def measure(values, noise, run):
        return {"cost": bowl(values, noise, run)["cost"] * (1 + 0.003 * run.number * (run.bench == "warm"))}

    text = report(drive(measure, asking=("warm", "cool"), budget={"runs": 100})).text
    rows = text.partition("Trend from first to last")[2].split("cost ")
    assert " +" in rows[1] and rows[1].startswith("warm")
    assert "none that is clear" in rows[2] and rows[2].startswith("cool")


def test_each_benchs_gain_is_the_command_lines(drive, report):
    def measure(values, noise, run):
        level, slope = {"big": (100, 30), "odd": (1, -0.1)}[run.bench]
        return {"cost": level + slope * (values["x"] - 0.9) + noise}

    folder = drive(measure, asking=("big", "odd"))
    gains, text = Record.load(folder).result.benches, report(folder).text
    assert f"Gain over its own stock, in cost big {gains['big'].mean:.3g} [" in text
    assert f"odd ✗ {gains['odd'].mean:.3g}: worse than its stock" in text


def test_the_pareto_front_is_what_nothing_beats():
    loss, room = np.random.default_rng(0).integers(0, 30, (2, 80)).astype(float)
    points = set(zip(loss, room, strict=True))
    unbeaten = {a for a in points if not any(b[0] <= a[0] and b[1] >= a[1] for b in points - {a})}
    assert sorted((loss[i], room[i]) for i in pareto_front(loss, room)) == sorted(unbeaten)


def test_env_values_stay_off_the_page(drive, report):
    folder = drive(bowl, **tomllib.loads(SECRET_FILE))
    with contextlib.closing(Journal.for_writing(folder)) as journal:  # as the first version kept them
        journal.save(campaign_text=SECRET_FILE, problem=journal.note("problem") | tomllib.loads(SECRET_FILE))
    page = report(folder)
    assert not any(secret in page.html for secret in ("hunter2", "swordfish", "last-year"))
    assert '"PIN": "[hidden]"' in page.text


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_case_that_pays_for_the_gain_is_named(drive, report, direction, sign):
    def measure(values, noise, run):
        return {"cost": sign * (5 + values["x"] * (-0.2 if values["load"] == "light" else 2) + noise)}

    text = report(drive(measure, conditions=LOADS, goal={direction: "cost"})).text
    assert "Ship the new setting" in text and "; worse than stock in load=light " in text
    assert text.count(": worse than stock") == 1


def test_a_comparison_leaves_each_report_about_its_own_campaign(drive, report, read):
    first, second = drive(bowl, "a/run"), drive(lambda *_: {"cost": 1.0}, "b/run")
    other = drive(bowl, "other", goal={"maximize": "time"})
    page = report(first, second, other)
    assert page.path == first / "comparison.html"
    assert "Their goals differ" in page.text and page.text.count("Best so far in the search, over runs") == 2
    assert "Ship the new setting" in read(first / "report.html").text
    assert "Keep stock" in read(second / "report.html").text
