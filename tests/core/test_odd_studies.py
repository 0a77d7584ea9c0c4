"""Goals, budgets and stocks at the edges of what users write."""

import numpy as np
import pytest

from labagent import InputError, Study
from tests.core.helpers import drive, measure, problem

X = {"x": {"low": 0, "high": 20, "stock": 10}}
TWO_CASES = {"load": {"values": ["a", "b"]}}


def small(goal, optimizer="grid", runs=80, knobs=X, **changes):
    return Study(problem(optimizer, runs, knobs=knobs, rules=[], goal=goal, **changes))


def test_a_noisy_limit_that_binds_seldom_costs_the_answer():
    verdicts = []
    for seed in range(60):
        knobs, rng = {"x": {"low": 0.0, "high": 1.0, "stock": 0.0}}, np.random.default_rng(seed)
        study = small({"minimize": "p", "limits": ["t <= 100"]}, "random", 100, knobs, seed=seed)
        drive(study, lambda run, rng=rng: {"p": 100 + 20 * run.knobs["x"], "t": rng.normal(105 - 10 * run.knobs["x"])})
        verdicts.append(study.best().verdict)
    assert verdicts.count("improved") >= 51


@pytest.mark.parametrize("goal", [{"minimize": "t + j"}, {"minimize": "t", "limits": ["t + j <= 0"]}])
def test_a_part_of_the_goal_that_no_case_can_judge_is_refused(goal):
    with pytest.raises(InputError, match="no one case reads all"):
        drive(small(goal, conditions=TWO_CASES), lambda run: {"tj"[run.case]: 1})


@pytest.mark.parametrize("optimizer", ["grid", "auto"])
def test_a_case_may_read_none_of_the_goals_metrics(optimizer):
    study = small({"minimize": "t / stock.t"}, optimizer, conditions=TWO_CASES)
    drive(study, lambda run: {"jank": 1} if run.case else {"t": 1 + run.knobs["x"]})
    assert (study.done, study.best().knobs) == (True, {"x": 0})


def test_a_stock_that_fails_in_one_case_is_never_the_answer():
    study = small({"minimize": "y", "limits": ["y <= 1"]}, conditions=TWO_CASES)
    while run := study.ask():
        study.fail(run) if run.is_stock and run.case else study.tell(run, {"y": 1 if run.is_stock else 2})
    assert study.best().verdict == "infeasible"


def test_knobs_in_the_objective_are_compared_with_stocks():
    drive(study := small({"minimize": "abs(x - 10)"}), lambda run: {"other": 1})
    assert study.best().verdict == "no-gain"
    with pytest.raises(InputError, match="stock has no value for the knob 'x'"):
        small({"minimize": "y / stock.y + x"}, knobs={"x": {"low": 0, "high": 9}}).ask()


def test_a_ratio_to_a_stock_of_zero_is_refused_at_once():
    with pytest.raises(InputError, match=r"stock fails .*no finite value"):
        drive(small({"minimize": "errors / stock.errors"}), lambda run: {"errors": 0}, most=5)


@pytest.mark.parametrize("budget", [{"runs": 1}, {"runs": 3}, {"time": "1ms"}])
def test_with_nothing_judged_there_is_no_verdict(budget):
    study = small({"minimize": "y"}, conditions=TWO_CASES, budget=budget)
    while run := study.ask():
        study.allowance.skip(run.bench, 1)
        study.tell(run, {"y": 1})
    assert (study.done, study.best().verdict) == (True, "unconfirmed")


def test_a_space_that_holds_only_stock_keeps_stock():
    drive(study := small({"minimize": "y"}, knobs={"x": {"values": [3], "stock": 3}}), lambda run: {"y": 1})
    assert (study.best().verdict, study.best().knobs) == ("no-gain", {"x": 3})


def test_a_long_pause_at_the_start_does_not_end_a_time_budget():
    study = Study(problem(budget={"time": "10h"}))
    while run := study.ask():
        study.allowance.skip(run.bench, 3 * 3600 if run.number == 1 else 60)
        study.tell(run, measure(run))
    assert study.best().verdict == "improved" and 9.7 * 3600 < study.allowance.elapsed() <= 10 * 3600


@pytest.mark.parametrize("more", [1, 4, 10])
def test_a_slightly_larger_budget_goes_on_and_keeps_a_confirmed_winner(more, tmp_path):
    drive(Study(problem(runs=30), tmp_path))
    assert drive(study := Study(problem(runs=30 + more), tmp_path))
    assert study.best().verdict == "improved"


def test_an_unconfirmed_result_names_its_cause():
    study = Study(problem())
    while run := study.ask():
        study.fail(run, "wedged") if run.is_stock and run.role == "confirmation" else study.tell(run, measure(run))
    assert (study.best().verdict, "stock fails" in study.best().why) == ("unconfirmed", True)


def test_a_study_resumes_on_a_bench_of_another_name(tmp_path):
    Study(problem(), tmp_path).ask("old")
    drive(study := Study(problem(), tmp_path))
    assert study.best().verdict == "improved"


def test_numpy_scalars_odd_names_rounding_and_a_text_stock_are_taken():
    goal = {"minimize": "t_µs / stock.t_µs", "limits": ["v == 0.3"]}
    study = small(goal, "auto", 30, {"x": {"values": [1, 2, 3], "stock": "max"}}, seed=np.int64(1))
    while run := study.ask():
        x = 9 if run.is_stock else run.knobs["x"]
        study.tell(run, {"t_µs": np.float32(x), "v": 0.1 + 0.2}, {} if run.is_stock else {"x": np.int64(max(x, 2))})
    assert (study.best().verdict, study.best().knobs) == ("improved", {"x": 2})


def test_callers_cannot_slip_a_setting_past_the_space():
    study = small({"minimize": "y"})
    with pytest.raises(InputError, match="x = 999 is outside"):
        study.confirm({"x": 999})
    study.best().knobs["x"] = 99
    assert study.ask().knobs == {"x": 10}


@pytest.mark.parametrize("across", ["mean", "worst"])
@pytest.mark.filterwarnings("error")
def test_the_size_of_the_objective_changes_no_verdict(across):
    def relative_gain(factor):
        drive(study := Study(problem(goal={"minimize": f"{factor} * power", "across": across}, conditions=TWO_CASES)))
        return [study.best().relative(end) for end in study.best().gain.interval]

    assert relative_gain(1e250) == pytest.approx(relative_gain(1)) == relative_gain(1e-250)


@pytest.mark.parametrize("goal", [{"minimize": "log10(ber)"}, {"minimize": "x", "limits": ["log10(ber) <= -9"]}])
def test_an_infinitely_good_reading_is_not_taken_for_a_bad_setting(goal, tmp_path):
    def read(run):
        return {"ber": 1e-10 * abs(run.knobs["x"] - 3)}

    table = problem("grid", knobs=X, rules=[], goal=goal)
    with pytest.raises(InputError, match=r"infinitely good for run 5, which read ber = 0.*log10\(max"):
        drive(Study(table, tmp_path), read)
    study = Study(table | {"metrics": {"ber": {"low": 1e-15, "invalid": "bad-setting"}}}, tmp_path)
    assert drive(study, read)[0].number == 5 and study.done


def test_a_limit_against_minus_infinity_is_broken():
    (limit,) = small({"minimize": "y", "limits": ["log10(y) >= 1"]}).problem.goal.limits
    assert not limit.holds(limit.margin({"y": 0.0}))


def test_a_count_that_rests_at_zero_does_not_make_a_bench_quiet():
    study = small({"maximize": "x", "limits": ["errors <= 0"]}, runs=None)
    drive(study, lambda run: {"errors": 0})
    assert study.best().cases[0].pairs == 5
