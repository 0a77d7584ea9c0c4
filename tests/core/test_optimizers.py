import itertools

import numpy as np
import pytest

from labagent import Study
from tests.core.helpers import drive, measure, outline, problem, truth

OPTIMIZERS = [
    {"name": "random"},
    {"name": "sobol"},
    {"name": "grid"},
    {"name": "cem", "batch": 10},
    {"name": "bo"},
    {"name": "bo", "acquisition": "ei", "nu": 0.5},
    {"name": "ibo", "evaluations": 8},
    {"name": "ibo-restart", "evaluations": 8},
    {"name": "auto"},
]
every_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda table: "-".join(map(str, table.values())))
TWO_CASES = {"load": {"values": ["light", "heavy"]}}


@every_optimizer
def test_it_finds_a_gain_with_runs_outstanding_and_obeys_the_rules(optimizer):
    study, rng, out, searched = Study(problem(optimizer, 120, conditions=TWO_CASES)), np.random.default_rng(0), [], []
    while not study.done:
        while len(out) < 4 and (run := study.ask()):
            out.append(run)
        if out:
            run = out.pop(rng.integers(len(out)))
            searched += [run] * (run.role == "search")
            study.tell(run, measure(run))
    assert all(study.problem.space.objection(run.knobs) is None for run in searched)
    if optimizer["name"] != "auto":  # which repeats on purpose
        assert len({(*run.knobs.values(), run.case) for run in searched}) == len(searched)
    assert study.best().verdict == "improved"
    assert truth(study.best().knobs)["power"] < 13.5


@every_optimizer
def test_resuming_at_any_run_changes_nothing(optimizer, tmp_path):
    table = problem(optimizer, 50, conditions=TWO_CASES)
    whole = Study(table)
    expected, runs = drive(whole), []
    while not (study := Study(table, tmp_path)).done:
        runs += drive(study, most=3)
        study.ask()  # lost with the process
    assert outline(runs) == outline(expected)
    assert study.best() == whole.best()


@every_optimizer
def test_a_small_space_is_used_up_and_the_best_wins(optimizer):
    knobs = {"n": {"low": 1, "high": 4, "group": "one"}, "mode": {"values": ["x", "y", "z"]}}
    study = Study(problem(optimizer, None, knobs=knobs, rules=["n < 4 or mode == 'x'"], goal={"maximize": "y"}))
    runs = drive(study, lambda run: {"y": run.knobs["n"] + 2 * (run.knobs["mode"] == "z")})
    assert study.done
    assert len({tuple(run.knobs.values()) for run in runs}) == 10
    assert (study.best().knobs, study.best().objective) == ({"n": 3, "mode": "z"}, 5)


@every_optimizer
def test_failed_settings_never_win(optimizer):
    study = Study(problem(optimizer))
    while run := study.ask():
        study.fail(run, "crash") if run.knobs["mode"] == "y" else study.tell(run, measure(run))
    assert study.best().knobs["mode"] != "y"


@pytest.mark.parametrize(
    "optimizer", [{"name": "cem", "batch": 20}, {"name": "bo"}, {"name": "ibo-restart", "evaluations": 25}]
)
def test_learning_optimizers_beat_random_search(optimizer):
    knobs = {f"k{n}": {"low": -1.0, "high": 1.0, "group": "ab"[n % 2]} for n in range(6)}

    def best(optimizer):
        study = Study(problem(optimizer, 125, knobs=knobs, rules=[], goal={"minimize": "y"}))
        drive(study, lambda run: {"y": sum((value - 0.3) ** 2 for value in run.knobs.values())})
        return study.best().objective

    assert best(optimizer) < best("random") / 2


@pytest.mark.parametrize("name", ["ibo", "ibo-restart"])
def test_ibo_moves_one_group_and_holds_the_other_at_its_best(name):
    knobs = {"cpu": {"low": 0.0, "high": 1.0, "group": "cpu"}, "ddr": {"low": 0.0, "high": 1.0, "group": "ddr"}}
    study = Study(problem({"name": name, "evaluations": 6}, None, knobs=knobs, rules=[], goal={"maximize": "y"}))
    runs = drive(study, lambda run: {"y": -10 - abs(run.knobs["cpu"] - 0.4)}, most=12)
    assert len({run.knobs["ddr"] for run in runs[:6]}) == 1
    assert {run.knobs["cpu"] for run in runs[6:]} == {
        min((run.knobs["cpu"] for run in runs[:6]), key=lambda x: abs(x - 0.4))
    }
    remembered = study.schedule.search.optimizer.frame(12)[2]
    assert len(remembered) == (6 if name == "ibo" else 0)


@pytest.mark.parametrize("name", ["random", "sobol"])
def test_a_ranged_condition_is_sampled_across_its_range_and_confirmed_at_its_ends(name):
    runs = drive(Study(problem(name, 90, conditions={"heat": {"low": 0.0, "high": 100.0}})))
    assert len({run.conditions["heat"] for run in runs if run.role == "search"}) > 40
    assert {run.conditions["heat"] for run in runs if run.role == "confirmation"} == {0.0, 100.0}


@pytest.mark.parametrize("heat", [{"values": [-40, 25, 125]}, {"low": -40, "high": 125}])
def test_a_slow_condition_is_changed_seldom(heat):
    table = problem("sobol", 200, conditions={"heat": heat | {"cost": 20}}, goal={"minimize": "power"})
    runs = drive(Study(table))
    assert len(list(itertools.groupby(run.conditions["heat"] for run in runs))) <= 14


@pytest.mark.parametrize("optimizer", ["grid", "random"])
@pytest.mark.parametrize(("stock", "runs"), [({}, 12), ({"stock": 0}, 15)])
def test_a_data_set_that_just_fits_its_budget_visits_a_slow_condition_once(optimizer, stock, runs):
    knobs, heat = {"x": {"low": 1, "high": 4} | stock}, {"values": [-40, 25, 125], "cost": 20}
    table = problem(optimizer, knobs=knobs, rules=[], conditions={"heat": heat}, goal={"minimize": "y"})
    taken = drive(Study(table | {"budget": {"runs": runs, "pairs": 0}}), lambda run: {"y": 1})
    assert len(taken) == runs
    assert [heat for heat, _ in itertools.groupby(run.conditions["heat"] for run in taken)] == [-40, 25, 125]


def test_a_long_data_set_keeps_its_best_setting():
    study = Study(problem(runs=None, goal={"minimize": "power", "limits": ["time <= 28"]}))
    runs = drive(study, lambda run: truth(run.knobs), most=600)
    allowed = [run.knobs for run in runs if truth(run.knobs)["time"] <= 28]
    assert study.best().knobs == min(allowed, key=lambda knobs: truth(knobs)["power"])
