import tomllib

import numpy as np
import pytest

from labagent import plugins
from labagent.campaign import run_campaign
from labagent.law.findings import ConditionMap, Contest, Margin, Training
from labagent.problem import Problem
from labagent.surrogates.findings import Comparison, Detail, Score

MARKUP = "<b>x</b>&lt;"
MESSAGE = "</script><script>document.title='ran'</script><a href='#x'>é</a> {{ 7 * 7 }} /* plotly.js */"


def test_a_campaign_with_faults_on_two_benches(tmp_path, visit):
    table = tomllib.loads(plugins.find("example", "phone").read_text(encoding="utf-8"))
    table["devices"]["phone"]["faults"] = {"lost_link": 0.05, "garbage": 0.05}
    table |= {"optimizer": {"name": "random"}, "budget": {"runs": 240}}
    table["benches"] = {name: {"devices": {"phone": {"part": name}}} for name in ("left", "right")}
    run_campaign(Problem(table), tmp_path)
    page = visit(tmp_path / "report.html", width=390)
    assert page.locator("h2").all_inner_texts() == [
        *("The setting", "Each case", "Progress", "Trade-off", "Which knobs matter"),
        *("Drift and noise", "Faults and pauses", "Devices and versions"),
    ]
    assert page.locator(".plot").count() >= 10


def test_names_and_messages_stay_text(drive, report, visit):
    def measure(values, noise, run):
        return MESSAGE if values["x"] < 0.1 else {"cost": 1 + values["x"] + (values["mode"] == MARKUP) + noise}

    knobs = {"x": {"low": 0.0, "high": 1.0, "stock": 0.9}, "mode": {"values": [MARKUP, "b"], "stock": "b"}}
    conditions, metrics = {"c": {"values": [MARKUP, "d"]}}, {"cost": {"unit": MARKUP}}
    folder = drive(measure, asking=(MARKUP,), knobs=knobs, conditions=conditions, metrics=metrics, budget={"runs": 90})
    page = visit(report(folder).path)
    assert MESSAGE in page.locator("main").inner_text()
    assert page.title() != "ran" and page.locator("a[href='#x'], td b, .plot a").count() == 0
    assert {MARKUP, f"c={MARKUP}", f"cost ({MARKUP})"} <= set(page.locator(".plot text").all_text_contents())


def test_a_comparison(drive, report, visit):
    folders = [drive(lambda values, noise, run: {"cost": 1 + values["x"] + noise}, f"seed{n}", seed=n) for n in (1, 2)]
    page = visit(report(*folders).path)
    assert page.locator("h1").inner_text() == "2 of 2 campaigns confirmed a new setting"
    assert {"seed1", "seed2"} <= set(page.locator(".legendtext").all_text_contents())


def test_surrogates(tmp_path, visit):
    rng, models, parts = np.random.default_rng(0), ["forest", "ridge"], ["1", MARKUP]
    scores = [Score(model, part, *rng.random(9), np.nan, 1.0, 0.9) for model in models for part in parts]
    robustness = {name: np.arange(3.0) for name in ("all inputs", "c1", "c2")}
    details = [Detail(each.model, each.part, *rng.random((2, 20)), robustness, rng.random(20)) for each in scores]
    found = Comparison(
        "y", False, parts, 40, "Quick.", scores[::2], scores, details, np.arange(3.0), {MARKUP: "odd"}, {}
    )
    page = visit(plugins.find("reporter", "surrogates")(found, tmp_path))
    assert page.locator("h1").inner_text() == "Use the forest model"
    assert page.locator("h2").all_inner_texts() == [
        *("Scores", "Predicted against measured", "Robustness", "Distribution of maxima")
    ]


@pytest.mark.parametrize(("y_name", "y", "minimize"), [("mode", ["a", MARKUP], False), (None, [], True)])
def test_a_law(tmp_path, visit, y_name, y, minimize):
    rows = len(y) or 1
    answers = {"t1": [[1, 2, 3]] * rows, "t2": [["on", "off", "on"]] * rows, "t3": [[4, 4, 4]] * rows}
    grid = ConditionMap(
        "1", "c1", [-1.0, 0.0, 1.0], y_name, y, {}, *np.random.default_rng(0).random((3, rows, 3)), answers
    )
    contests, margins = (
        [Contest(subject, 5.0, 5.1, 3.0) for subject in ("part 1", "mean of parts")],
        [Margin("1", -1.0, -1.0, {"c1": 1.0}), Margin("2", 1.0, 1.0, {"c1": 1.0})],
    )
    training = Training("y", minimize, "shared", 90, [], "mean", {}, contests, 100, {"t1": 2}, 0.0, margins, grid, 1.0)
    text = visit(plugins.find("reporter", "law")(training, tmp_path)).locator("main").inner_text()
    assert ("The law beats one fixed setting" in text) != minimize
    assert "1 part would miss the specification" in text and "the law gives t3 = 4" in text
    assert "one answer that all sound parts share" in text and "by the mean of the parts" in text
