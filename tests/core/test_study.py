import math
import time

import pytest

from labagent import InputError, Record, Study
from labagent.optimizers.sampling import Random
from tests.core.helpers import drive, measure, outline, problem, truth

NO_STOCK = {"a": {"low": 1, "high": 20}, "b": {"low": 0.0, "high": 30.0}, "mode": {"values": ["x", "y", "z"]}}


def test_stock_comes_first_is_interleaved_and_confirmation_is_abba():
    study = Study(problem(runs=50))
    runs = drive(study)
    assert runs[0].is_stock and runs[0].knobs == {"a": 5, "b": 25.0, "mode": "x"}
    assert sum(run.role == "stock" for run in runs) >= 3
    assert "".join("BA"[run.is_stock] for run in runs[-10:]) == "ABBAABBAAB"
    assert len(runs) == 50 and study.done
    result = study.best()
    assert result.interval[0] < truth(result.knobs)["power"] / 15.28 < result.interval[1]


def test_best_is_unconfirmed_until_the_end_and_there_is_no_end_without_a_budget():
    study = Study(problem(runs=None))
    assert study.best().verdict == "unconfirmed"
    assert len(drive(study, most=300)) == 300
    assert (study.best().verdict, study.best().interval, study.done) == ("unconfirmed", None, False)
    study.confirm()
    drive(study)
    assert study.best().verdict == "improved"


@pytest.mark.parametrize("runs", range(1, 16))
def test_a_small_budget_is_kept(runs):
    study = Study(problem(runs=runs, conditions={"load": {"values": [1, 2]}}))
    assert 1 <= len(drive(study)) <= runs
    assert study.done


def test_a_quiet_bench_takes_fewer_pairs():
    runs = drive(Study(problem()), lambda run: truth(run.knobs))
    assert sum(run.role == "confirmation" for run in runs) == 6


def test_when_nothing_beats_stock_the_answer_is_stock():
    study = Study(problem(goal={"minimize": "y"}))
    drive(study, lambda run: {"y": 1 + abs(run.knobs["b"] - 25)})
    assert (study.best().verdict, study.best().knobs, study.best().objective) == (
        "no-gain",
        {"a": 5, "b": 25.0, "mode": "x"},
        1,
    )


@pytest.mark.parametrize(("limit", "verdict"), [("time <= 1", "infeasible"), ("time <= 27.5", "improved")])
def test_when_stock_breaks_a_limit_the_limits_decide(limit, verdict):
    study = Study(problem(goal={"maximize": "time", "limits": [limit]}))
    drive(study)
    assert study.best().verdict == verdict


def test_a_stock_that_is_no_setting_runs_with_empty_knobs():
    study = Study(problem(knobs=NO_STOCK))
    runs = drive(study, lambda run: truth(run.knobs) if run.knobs else {"power": 20, "time": 30})
    assert all(run.is_stock == (run.knobs == {}) for run in runs)
    assert study.best().objective == pytest.approx(truth(study.best().knobs)["power"] / 20)


def test_with_no_stock_or_a_failing_one_the_limits_decide():
    for knobs in (NO_STOCK, problem()["knobs"]):
        study = Study(problem(knobs=knobs, goal={"minimize": "power", "limits": ["time <= 29"]}))
        while run := study.ask():
            study.fail(run, "no link") if run.is_stock else study.tell(run, measure(run))
        assert (study.best().verdict, study.best().gain) == ("improved", None)


def test_a_goal_that_needs_a_failing_stock_says_so():
    study = Study(problem())
    with pytest.raises(InputError, match=r"stock fails .*no link"):
        while run := study.ask():
            study.fail(run, "no link")


def test_a_limit_applies_wherever_its_metric_is_read():
    goal = {"minimize": "power", "limits": ["time <= 27.5", "jank <= 15"]}
    study = Study(problem(runs=200, goal=goal, conditions={"load": {"values": ["launch", "scroll"]}}))

    def by_case(run):
        exact = truth(run.knobs)
        return exact if run.conditions["load"] == "launch" else {"power": exact["power"], "jank": run.knobs["a"]}

    drive(study, by_case)
    assert 13 <= study.best().knobs["a"] <= 15
    assert [[margin.limit for margin in case.margins] for case in study.best().cases] == [
        ["time <= 27.5"],
        ["jank <= 15"],
    ]


@pytest.mark.parametrize(("across", "best", "objective"), [("mean", 3, 3.0), ("worst", 2, 4.0)])
def test_cases_combine_by_weight_or_by_the_worst(across, best, objective):
    table = {
        "knobs": {"k": {"low": 0, "high": 4}},
        "conditions": {"aim": {"values": [0, 4]}},
        "cases": [{"aim": 0}, {"aim": 4, "weight": 3, "name": "common"}],
        "goal": {"minimize": "miss ** 2", "across": across},
        "optimizer": {"name": "grid"},
    }
    drive(study := Study(table), lambda run: {"miss": run.knobs["k"] - run.conditions["aim"]})
    assert (study.best().knobs, study.best().objective) == ({"k": best}, objective)


def test_a_finalist_that_breaks_a_limit_gives_way_to_the_next():
    study, liar = Study(problem(runs=120)), None
    while run := study.ask():
        liar = liar or (run.knobs if run.role == "confirmation" and not run.is_stock else None)
        study.tell(run, measure(run) | ({"time": 99} if run.knobs == liar else {}))
    assert study.best().verdict == "improved" and study.best().knobs != liar


@pytest.mark.parametrize(
    "garbage", [{"power": math.nan}, {"power": None}, {"power": -1}, {"time": 9.9e37}, "missing", "abandon"]
)
def test_a_bench_fault_teaches_nothing(garbage):
    table = problem(metrics={"power": {"low": 0}})
    study, runs = Study(table), []
    while run := study.ask():
        if run.number % 4 or run.attempt > 1:
            runs.append(run)
            study.tell(run, measure(run))
        elif garbage == "abandon":
            study.abandon(run)
        else:
            study.tell(run, {"power": 1} if garbage == "missing" else measure(run) | garbage)
    assert outline(runs) == outline(drive(Study(table)))


@pytest.mark.parametrize(("invalid", "attempts"), [("bench-fault", 3), ("bad-setting", 1)])
@pytest.mark.parametrize("knobs", [NO_STOCK, problem()["knobs"]], ids=["no stock", "stock"])
def test_garbage_that_follows_a_setting_is_a_bad_setting(invalid, attempts, knobs, tmp_path):
    study = Study(problem(knobs=knobs, goal={"minimize": "power"}, metrics={"power": {"invalid": invalid}}), tmp_path)
    drive(study, lambda run: {"power": 9.9e37} if run.knobs["mode"] == "y" else measure(run))
    closed = [run for run in Record.load(tmp_path).runs if run.knobs["mode"] == "y"]
    assert {(run.status, run.attempt) for run in closed} == {("failed", attempts)}
    assert study.best().verdict == "improved"


def test_a_meter_that_never_reads_blames_no_setting(tmp_path):
    study = Study(problem(runs=12, goal={"minimize": "power"}), tmp_path)
    drive(study, lambda run: {"power": math.nan})
    assert study.done and {run.status for run in Record.load(tmp_path).runs} == {"dropped"}


def test_mistakes_in_tell_are_refused_and_the_run_stays_out():
    study = Study(problem())
    run = study.ask()
    with pytest.raises(InputError, match="no metric 'power' was read; did you mean 'powr'"):
        study.tell(run, {"powr": 1, "time": 1})
    with pytest.raises(InputError, match="'time' should be a number"):
        study.tell(run, {"power": 1, "time": "fast"})
    with pytest.raises(InputError, match="give the run that ask"):
        study.tell(run.number, measure(run))
    with pytest.raises(InputError, match="applied: b should be a number"):
        study.tell(run, measure(run), {"b": math.nan})
    assert study.tell(run, measure(run)).status == "ok"
    with pytest.raises(InputError, match="told already"):
        study.tell(run, measure(run))


def test_a_larger_budget_goes_on_and_confirms_again(tmp_path):
    first = drive(Study(problem(runs=30), tmp_path))
    assert Study(problem(runs=30), tmp_path).ask() is None
    study = Study(problem(runs=70), tmp_path)
    assert study.best().verdict == "unconfirmed"
    more = drive(study)
    assert more[0].number == len(first) + 1 and {"search", "confirmation"} <= {run.role for run in more}
    assert Record.load(tmp_path).result == study.best()


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        ({"goal": {"minimize": "time"}}, 'goal.minimize: was "power / stock.power", is now "time"'),
        ({"knobs": problem()["knobs"] | {"a": {"low": 1, "high": 25, "stock": 5}}}, "knobs.a.high: was 20, is now 25"),
        ({"optimizer": {"name": "cem"}}, "optimizer.name"),
        ({"metrics": {"power": {"unit": "mW"}}}, 'metrics.power.unit: was "", is now "mW"'),
    ],
)
def test_another_problem_is_refused_with_the_difference(changes, difference, tmp_path):
    drive(Study(problem(), tmp_path), most=5)
    with pytest.raises(InputError, match="warm_start") as refusal:
        Study(problem() | changes, tmp_path)
    assert difference in str(refusal.value)
    assert Study(problem(), tmp_path).ask().number == 6


def test_reordered_knobs_resume_as_they_were(tmp_path):
    drive(Study(problem(), tmp_path), most=5)
    reordered = problem(knobs=dict(reversed(problem()["knobs"].items())))
    assert outline(drive(Study(reordered, tmp_path))) == outline(drive(Study(problem())))[5:]


@pytest.mark.parametrize(
    "budget", [{"time": "10h"}, {"until": time.strftime("%H:%M", time.localtime(time.time() + 36_000))}]
)
def test_a_time_budget_ends_on_time_with_confirmation(budget):
    study = Study(problem(budget=budget))
    while run := study.ask():
        study.allowance.skip(run.bench, 300)
        study.tell(run, measure(run))
    assert study.best().verdict == "improved"
    assert 8.5 * 3600 < study.allowance.elapsed() <= 10 * 3600


def test_until_is_kept_as_an_absolute_time(tmp_path, monkeypatch):
    table = problem(budget={"until": "07:30"})
    drive(first := Study(table, tmp_path), most=1)
    first.ask()
    monkeypatch.setattr(time, "time", lambda: first.allowance.deadline + 60)
    study = Study(table, tmp_path)
    assert study.ask() is None and study.done


def test_each_bench_is_compared_with_its_own_stock_and_confirms_the_winner():
    study, scale = Study(problem(runs=150)), {"a": 1.0, "b": 1.5, "c": 0.7}
    while not study.done:
        for run in filter(None, [study.ask(bench) for bench in scale]):
            study.tell(run, {name: value * scale[run.bench] for name, value in measure(run).items()})
    result = study.best()
    gain = 1 - truth(result.knobs)["power"] / 15.28
    assert {bench: each.mean for bench, each in result.benches.items()} == pytest.approx(
        dict.fromkeys(scale, gain), abs=0.02
    )
    assert gain > 0.25


def test_a_prepared_run_is_journalled_and_handed_out_next(tmp_path):
    study = Study(problem(), tmp_path)
    drive(study, most=2)
    out = study.ask()
    study.prepare("main")
    study.prepare("main")
    *_, prepared = Record.load(tmp_path).runs
    study.tell(out, measure(out))
    assert prepared.number == out.number + 1 and outline([study.ask()]) == outline([prepared])


def test_runs_that_a_used_up_search_leaves_go_to_confirmation():
    study = Study(problem(runs=6, knobs={"a": {"values": [8], "stock": 5}}, rules=[], goal={"minimize": "y"}))
    drive(study, lambda run: {"y": -run.knobs["a"]})
    assert study.best().verdict == "improved"


@pytest.mark.parametrize(("noisy", "cases", "pairs"), [(True, [1], 10), (True, [1, 2, 3], 10), (False, [1, 2], 3)])
def test_a_large_budget_under_limits_is_spent_and_resumes_anywhere(noisy, cases, pairs, tmp_path):
    table = problem(runs=200, conditions={"load": {"values": cases}})
    read = measure if noisy else lambda run: truth(run.knobs)
    whole = drive(study := Study(table), read)
    assert len(whole) == 200 and {case.pairs for case in study.best().cases} == {pairs}
    runs = drive(Study(table, tmp_path), read, most=150)
    while more := drive(resumed := Study(table, tmp_path), read, most=7):
        runs += more
    assert outline(runs) == outline(whole) and resumed.best() == study.best()


def test_an_optimizer_can_claim_the_first_runs_of_a_small_budget(monkeypatch):
    monkeypatch.setattr(Random, "least_search_runs", 8)
    for runs, confirming in ((8, 0), (12, 0), (13, 4), (30, 10)):
        assert sum(run.role == "confirmation" for run in drive(Study(problem(runs=runs)))) == confirming


def test_stock_from_a_bench_builds_no_second_optimizer_and_is_not_searched():
    study = Study(problem("grid", knobs={"a": {"values": [1, 2]}}, rules=[], goal={"minimize": "y"}))
    optimizer = study.schedule.search.optimizer
    study.set_stock({"a": 1})
    runs = drive(study, lambda run: {"y": -run.knobs["a"]})
    assert study.schedule.search.optimizer is optimizer and study.best().stock == {"a": 1}
    assert [run.knobs for run in runs if run.role == "search"] == [{"a": 2}]
