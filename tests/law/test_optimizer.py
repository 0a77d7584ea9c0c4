import numpy as np
import pytest

from benchmarks.law_devices import DEVICES, Truth
from labagent import InputError, Study
from labagent.law.arena import Subject
from labagent_sim.truth import knob_tables, truth

CASE = {"c1": 0.2, "c2": -1.0, "c3": 0.5, "c4": 0.0}
KNOBS = {name: {"low": knob["low"], "high": knob["high"]} for name, knob in knob_tables("chip").items()}


@pytest.fixture
def problem(chip_law_path):
    return {
        "knobs": KNOBS,
        "conditions": {name: {"values": [value]} for name, value in CASE.items()},
        "goal": {"maximize": "y"},
        "optimizer": {"name": "law", "path": chip_law_path},
    }


def tune(study, part, count, measure=None):
    runs = []
    for _ in range(count):
        runs.append(run := study.ask())
        metrics = truth("chip", part, run.knobs, run.conditions)
        study.tell(run, measure(metrics) if measure else metrics)
    return runs


def lost(part, setting):
    oracle, subject = Truth(DEVICES["chip"], [part]), Subject(part, (0,))
    return (oracle.optima(subject, [CASE]) - oracle.merits(subject, [setting], [CASE])).item()


def test_it_starts_from_the_laws_answer_and_tunes_new_parts_in_eight_measurements(problem, chip_law):
    before, after = [], []
    for part in ("new 1", "new 2", "new 3", "new 4"):
        study = Study(problem)
        first = tune(study, part, 8)[0].knobs
        assert first == chip_law(CASE)
        before.append(lost(part, first))
        after.append(lost(part, study.best().knobs))
    assert np.mean(after) < min(0.3, np.mean(before) / 3)


def test_a_budget_of_eight_runs_is_all_spent_on_the_search(problem):
    runs = tune(Study(problem | {"budget": {"runs": 8}}), "new 1", 8)
    assert [run.role for run in runs] == ["search"] * 8


def test_with_more_budget_it_tunes_even_a_part_unlike_those_it_knows(problem):
    study = Study(problem)
    first = tune(study, "7", 45)[0].knobs
    assert lost("7", study.best().knobs) < min(0.3, lost("7", first) / 3)


def test_corners_and_conditions_that_the_campaign_leaves_unstated(problem):
    problem |= {"conditions": {name: {"low": -1.0, "high": 1.0} for name in ("c1", "c2")}}
    study = Study(problem | {"goal": {"maximize": "y", "across": "worst"}})
    runs = tune(study, "new 1", 12)

    def worst(setting):
        return min(truth("chip", "new 1", setting, case.conditions)["y"] for case in study.problem.cases)

    assert len({run.case for run in runs}) > 1
    assert worst(study.best().knobs) > worst(runs[0].knobs) + 0.5


def test_the_target_may_have_another_name(problem):
    renamed, plain = Study(problem | {"goal": {"maximize": "score"}}), Study(problem)
    runs = tune(renamed, "new 1", 4, lambda metrics: {"score": metrics["y"]})
    assert [run.knobs for run in runs] == [run.knobs for run in tune(plain, "new 1", 4)]


def test_limits_that_the_law_knows_nothing_of_are_met(problem):
    study = Study(problem | {"goal": {"maximize": "y", "limits": ["power <= 33"]}})
    runs = tune(study, "new 1", 30)
    assert truth("chip", "new 1", runs[0].knobs, CASE)["power"] > 33
    assert truth("chip", "new 1", study.best().knobs, CASE)["power"] <= 33


def test_rules_narrower_knobs_failures_and_parallel_runs(problem):
    study = Study(problem | {"knobs": KNOBS | {"t2": {"values": [4, 8, 12]}}, "rules": ["t1 + t3 <= 15"]})
    failed = []
    for _ in range(4):
        runs = [study.ask() for _ in range(3)]
        assert len({str(run.knobs) for run in runs}) == 3
        assert not any(run.knobs in failed for run in runs)
        study.fail(runs[0], "no link")
        failed.append(runs[0].knobs)
        for run in runs[1:]:
            study.tell(run, truth("chip", "new 1", run.knobs, CASE))
    assert study.problem.space.objection(study.best().knobs) is None


def test_a_resumed_campaign_equals_an_uninterrupted_one(problem, tmp_path):
    with Study(problem, tmp_path) as study:
        runs = tune(study, "new 2", 3)
        study.best()
    with Study(problem, tmp_path) as study:
        runs += tune(study, "new 2", 3)
    assert [run.knobs for run in runs] == [run.knobs for run in tune(Study(problem), "new 2", 6)]


def test_a_minimised_target_with_every_kind_of_knob(regulator_trained, tmp_path):
    law, _ = regulator_trained
    law.save(tmp_path / "a.law")
    case, loss = {"load": 3.0, "temperature": 60.0, "rail": "io"}, DEVICES["regulator"].truth
    study = Study(
        {
            "knobs": {name: knob.model_dump(exclude_defaults=True) for name, knob in law.knobs.items()},
            "conditions": {name: {"values": [value]} for name, value in case.items()},
            "goal": {"minimize": "loss"},
            "optimizer": {"name": "law", "path": str(tmp_path / "a.law")},
        }
    )
    for _ in range(12):
        run = study.ask()
        study.tell(run, {"loss": float(loss("lot C/1", run.knobs | case))})
    result = study.best()
    assert loss("lot C/1", result.knobs | case) < loss("lot C/1", law(case) | case)
    assert result.objective == pytest.approx(loss("lot C/1", result.knobs | case), rel=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conditions": {"c1": {"low": -1.0, "high": 2.0}}}, "conditions.c1: c1 = 2.0 is outside the trained range"),
        ({"knobs": KNOBS | {"t8": {"low": 0, "high": 1}}}, "the law has no knob 't8'"),
        ({"goal": {"minimize": "y"}}, "trained to maximize 'y'"),
        ({"knobs": {"t1": KNOBS["t1"]}}, "the law sets 't2'"),
        ({"knobs": KNOBS | {"t1": {"values": ["low", "high"]}}}, "knobs.t1: the law knows only"),
        ({"optimizer": {"name": "law", "path": "absent.law"}}, "optimizer.path: .*absent.law: cannot be read"),
        ({"optimizer": {"name": "law"}}, "optimizer.path: is missing"),
    ],
)
def test_a_campaign_that_does_not_fit_the_law_is_refused(problem, change, message):
    with pytest.raises(InputError, match=message):
        Study(problem | change)
