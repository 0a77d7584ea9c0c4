from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import regulator
from benchmarks.law_devices import DEVICES, Truth, chip_data
from labagent import InputError
from labagent.knob import Condition, Knob
from labagent.law.arena import Subject
from labagent.law.domain import as_measured
from labagent.law.failures import failure_fences
from labagent.law.search import monte_carlo
from labagent.law.training import Options, train_law
from labagent.surrogates.kinds import KINDS
from labagent.surrogates.rows import Rows
from labagent.tables.dataset import Dataset


def toy(merit, rows=600, parts=("only",), conditions=("c",)):
    """One knob `k` from 0 to 10; `merit` takes the columns and each row's part."""
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame({"k": rng.integers(0, 11, rows)} | {name: rng.uniform(-1, 1, rows) for name in conditions})
    part = np.arange(rows) % len(parts)
    ranges = {name: Condition(low=inputs[name].min(), high=inputs[name].max()) for name in conditions}
    target = np.asarray(merit(inputs, part), dtype=float)
    return Dataset({"k": Knob(low=0, high=10)}, ranges, inputs, target, "y", False, list(parts), part)


def test_a_known_part_loses_little_by_the_truth(regulator_trained):
    law, _ = regulator_trained
    truth = Truth(DEVICES["regulator"], law.parts)
    cases = truth.cases(12)
    for number, part in enumerate(law.parts):
        subject = Subject(part, (number,))
        best = truth.optima(subject, cases)
        by_law = best - truth.merits(subject, [law(case, part) for case in cases], cases)
        fixed = best - truth.merits(subject, [law(part=part)] * len(cases), cases)
        assert by_law.mean() < 0.02 * np.ptp(truth.data.target)
        assert by_law.mean() < fixed.mean() / 3


def test_every_answer_is_legal_and_plain(regulator_trained):
    law, _ = regulator_trained
    for case in Truth(DEVICES["regulator"], law.parts).cases(500):
        setting = law(case)
        assert law.space.objection(setting) is None
        assert list(map(type, setting.values())) == [float, float, int, int, int, str]


def test_the_report_is_in_the_targets_own_sign_and_margins_are_the_true_worst(regulator_trained):
    law, training = regulator_trained
    assert all(0 < contest.law < contest.fixed for contest in training.contests)
    assert training.fixed_setting == law()
    for margin in training.margins:
        assert margin.margin == pytest.approx(500 - margin.worst)
        true = regulator.loss_mw(margin.part, training.fixed_setting | margin.conditions)
        assert margin.worst == pytest.approx(true, rel=0.15)
    grid = training.map
    case = grid.held | {grid.x_name: grid.x[2], grid.y_name: grid.y[1]}
    assert {name: values[1][2] for name, values in grid.knobs.items()} == law(case, grid.part)


def test_parts_combine_by_their_mean_or_their_worst_and_a_faulty_one_is_set_aside():
    best, level = np.array([2, 2, 2, 8, 10]), np.array([0, 0, 0, 0, -60])
    data = toy(lambda x, part: level[part] - abs(x.k - best[part]), 1000, "abcde", conditions=())
    law, training = train_law(data, Options(effort=0.5, across="worst", model="shared", set_aside=["e"]))
    assert [law(part=part)["k"] for part in "ade"] == [2, 8, 10]
    assert (law(across="mean"), law(across="worst"), law()) == ({"k": 2}, {"k": 5}, {"k": 5})
    assert training.map is None
    assert "e" in train_law(data, Options(effort=0.2))[1].set_aside


def test_an_unknown_condition_is_held_to_its_worst_case_and_not_its_middle():
    """The best setting is 5 + 3c when d is 0, but only a lower one survives d = 1."""
    data = toy(lambda x, _: -abs(x.k - 5 - 3 * x.c + 4 * np.maximum(x.d, 0)), 1500, conditions=("c", "d"))
    law, _ = train_law(data, Options(effort=0.4))
    assert [law({"c": 1, "d": -0.5}), law({"c": 1}), law({"c": -1})] == [{"k": 8}, {"k": 6}, {"k": 0}]
    blind, _ = train_law(data, Options(effort=0.4, unknown=["d"]))
    assert blind({"c": 1}) == blind({"c": 1, "d": -0.5}) == {"k": 6}


@pytest.mark.parametrize("model", KINDS)
def test_a_law_trains_on_every_kind_of_surrogate(model):
    law, training = train_law(toy(lambda x, _: x.k + x.c, 200), Options(model=model, effort=0.05))
    assert training.model == model
    assert law({"c": 0.5})["k"] >= 9


def test_a_rugged_exhaustive_table_gives_its_best_row():
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(np.argwhere(np.ones((6, 6, 6))), columns=list("abc"))
    time = np.exp(rng.normal(0, 1, (6, 6))[inputs.a, inputs.b] + rng.normal(0, 0.3, 6)[inputs.c])
    knobs = dict.fromkeys("abc", Knob(low=0, high=5))
    law, _ = train_law(Dataset(knobs, {}, inputs, time, "time", True, ["gpu"], np.zeros(216, int)))
    assert law() == inputs.iloc[time.argmin()].to_dict()


@pytest.mark.parametrize("enumerated", [True, False])
def test_it_keeps_away_from_combinations_that_a_table_never_holds(enumerated):
    """More is better of both knobs, but the table's maker kept their sum to 12."""
    grid = np.argwhere(np.ones((10, 10, 5)))
    inputs = pd.DataFrame(grid if enumerated else np.random.default_rng(0).choice(grid, 3000), columns=list("abc"))
    inputs = inputs[inputs.a + inputs.b <= 12]
    knobs = {"a": Knob(low=0, high=9), "b": Knob(low=0, high=9), "c": Knob(low=0, high=4)}
    target = (2.0 * inputs.a + inputs.b + inputs.c).to_numpy()
    law, _ = train_law(
        Dataset(knobs, {}, inputs, target, "y", False, ["p"], np.zeros(len(inputs), int)), Options(effort=0.3)
    )
    assert law() == {"a": 9, "b": 3, "c": 4}


def with_unread(data, is_unread):
    return replace(data.select(~is_unread), unread=data.select(is_unread))


def test_it_keeps_away_from_settings_that_gave_no_reading():
    """More is better, but above 6 nothing works when it is hot."""
    data = toy(lambda x, _: x.k)
    law, _ = train_law(with_unread(data, ((data.inputs.k > 6) & (data.inputs.c > 0)).to_numpy()), Options(effort=0.2))
    assert [law({"c": -0.6}), law({"c": 0.6}), law()] == [{"k": 10}, {"k": 6}, {"k": 6}]


def test_readings_that_are_missing_by_chance_or_for_every_setting_fence_nothing_off():
    data = toy(lambda x, _: x.k, 3000, "ab")
    by_chance = np.random.default_rng(1).random(len(data)) < 0.3
    for is_unread in (by_chance, (data.inputs.c > 0.5).to_numpy() & (data.part == 1)):
        some = with_unread(data, is_unread)
        assert failure_fences(some, Rows.of(some)) == []


def test_the_same_seed_gives_the_same_law_in_any_number_of_processes():
    data = toy(lambda x, _: x.k * x.c, 200, "ab")
    first, second = (train_law(data, Options(effort=0.05, jobs=jobs))[0] for jobs in (1, 2))
    assert first.file == second.file


def test_the_trained_range_is_what_was_measured_rounded_out_to_its_evident_ends():
    data = toy(lambda x, _: x.k)
    assert (as_measured(data).conditions["c"].low, as_measured(data).conditions["c"].high) == (-1, 1)
    declared = replace(data, knobs={"k": Knob(low=0, high=99)}, conditions={"c": Condition(low=-5.0, high=5.0)})
    assert (as_measured(declared).knobs["k"].high, as_measured(declared).conditions["c"].high) == (10, 1)
    corners = replace(data, inputs=data.inputs.assign(c=np.resize([-39.5, 124.5], len(data))))
    assert as_measured(corners).conditions["c"].choices == [-39.5, 124.5]


def test_the_short_cut_in_monte_carlo_search_changes_no_result():
    arena = Truth(DEVICES["chip"], ["1", "2"]).arena
    rng = np.random.default_rng(0)
    scenes = arena.scenes(Subject("", (0, 1)), arena.cases(rng, 1), np.array([False, False, True, True]), rng, 9)
    found = monte_carlo(arena, scenes, 2000, np.random.default_rng(1))
    every = arena.random_choices(np.random.default_rng(1), 2000)
    assert arena.earnings(scenes, found[:, None]).item() == arena.earnings(scenes, every[None]).max()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Options(unknown=["c9"]), "'c9' is not a condition"),
        (Options(set_aside=["10"]), "'10' is not a part"),
        (Options(set_aside=list("123456789")), "leaves no part"),
        (Options(model="forrest"), "did you mean 'forest'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        train_law(chip_data(450), options)


def test_data_that_cannot_teach_is_refused():
    with pytest.raises(InputError, match="part '1' has 4 usable rows"):
        train_law(chip_data(36))
    with pytest.raises(InputError, match="nothing to learn"):
        train_law(toy(lambda x, _: 0 * x.k))
