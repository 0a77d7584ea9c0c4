import json
import math

import numpy as np
import pytest

from labagent.driver import Context
from labagent.errors import BenchFault, InputError, Interrupted
from labagent.problem import Problem
from labagent.run import Run
from labagent.schema import parse
from labagent_sim.driver import Simulator
from labagent_sim.imperfections import DRIFT_PERIOD_RUNS
from labagent_sim.truth import knob_tables, truth

PHONE = {"io_percent": {"low": 1, "high": 400}, "min_freq": {"low": 300_000, "high": 2_000_000}}
CHIP = {"model": "chip", "knobs": knob_tables("chip")}


@pytest.fixture
def connect(tmp_path):
    def connect(knobs=PHONE, conditions=None, seed=0, context=None, **keys):
        table = {"seed": seed, "knobs": knobs, "conditions": conditions or {}, "goal": {"minimize": "power"}}
        problem = Problem(table, tmp_path)
        surroundings = Context("device", problem, **{"folder": tmp_path} | (context or {}))
        driver = Simulator(parse(Simulator.Config, {"model": "phone"} | keys), surroundings)
        surroundings.clock.simulated = driver.simulated
        driver.bind([*problem.knobs, *problem.conditions])
        driver.identity = driver.open()
        driver.prepare(driver.snapshot())
        return driver

    return connect


def take(driver, number=1, attempt=1, **values):
    driver.apply(values)
    driver.work(Run(number, values, {}, attempt=attempt))
    return driver.read()


def test_a_perfect_bench_reads_the_truth(connect):
    driver = connect(conditions={"workload": {"values": ["game"]}}, noise=0, drift=0, part="B2")
    expected = truth("phone", "B2", {"io_percent": 40}, {"workload": "game"})
    assert take(driver, io_percent=40, workload="game") == expected
    assert expected.keys() == set(driver.reads())


def test_readings_depend_on_seed_bench_and_run_number_alone(connect):
    used = connect()
    for number in range(1, 5):
        take(used, number)
    reading = take(used, 5)
    assert take(connect(), 5, attempt=3) == reading
    others = [take(used, 6), take(connect(seed=1), 5), take(connect(context={"bench": "second"}), 5)]
    assert all(other["power"] != reading["power"] for other in others)


def test_noise_and_drift_have_the_stated_sizes(connect):
    def errors(**keys):
        driver = connect(**CHIP, **keys)
        powers = [take(driver, number)["power"] for number in range(DRIFT_PERIOD_RUNS)]
        return np.log(powers) - np.log(truth("chip", 1, {}, {})["power"])

    assert errors(noise=0.01, drift=0).std() == pytest.approx(0.01, rel=0.15)
    drifting = errors(noise=0, drift=0.06)
    assert np.ptp(drifting) == pytest.approx(0.06, rel=0.01)
    assert np.abs(np.diff(drifting)).max() < 0.001


def test_the_named_part_wins_over_the_files(connect):
    driver = connect(**CHIP, part=2, noise=0, drift=0, context={"part": "7"})
    assert driver.identity.part == "7"
    assert take(driver) == truth("chip", 7, {}, {})


def test_a_write_is_clamped_and_reads_back_so(connect):
    assert connect().apply({"io_percent": 400, "min_freq": 950_000}) == {
        "io_percent": 100,
        "min_freq": 940_800,
    }


def test_knobs_outlive_the_driver_until_restored(connect, tmp_path):
    state = tmp_path / "phone.json"
    state.write_text('{"io_percent": 55}')
    killed = connect(state="phone.json")
    found = killed.snapshot()
    assert killed.stock(found) == {"io_percent": 55, "min_freq": 825_600}
    killed.apply({"io_percent": 20, "min_freq": 940_800})
    successor = connect(state="phone.json")
    assert successor.stock(successor.snapshot()) == {"io_percent": 20, "min_freq": 940_800}
    successor.restore(found)
    assert json.loads(state.read_text()) == {"io_percent": 55}


def test_a_restore_can_fail(connect):
    driver = connect(restore_fails=True)
    found = driver.snapshot()
    driver.apply({"io_percent": 20})
    with pytest.raises(BenchFault, match="could not put back io_percent"):
        driver.restore(found)


def test_each_folder_and_bench_has_a_device_of_its_own(connect, tmp_path):
    first = connect()
    first.apply({"io_percent": 20})
    assert connect().snapshot()["io_percent"] == 20
    for context in ({"folder": tmp_path / "other"}, {"bench": "second"}):
        other = connect(context=context)
        assert other.identity.id != first.identity.id
        assert other.snapshot()["io_percent"] == 80


def test_a_learned_policys_stock_is_the_built_in_governor(connect):
    driver = connect(knob_tables("phone", "sigmoid"), policy="sigmoid", noise=0, drift=0)
    assert driver.stock(driver.snapshot()) is None
    assert take(driver, cpu_bias=0.0) == truth("phone", 1, {"cpu_bias": 0.0}, {}, "sigmoid")
    assert take(driver) == truth("phone", 1, {}, {}) != take(driver, cpu_bias=0.0)


def test_a_run_takes_simulated_minutes(connect):
    driver = connect()
    before = driver.context.clock.now()
    seconds = take(driver)["time"]
    assert driver.context.clock.now() - before > seconds > 60


def test_a_run_in_real_time_can_be_cut_short(connect):
    driver = connect(real_seconds="1h")
    assert not driver.simulated
    driver.context.clock.raise_alarm(Interrupted("stop"))
    with pytest.raises(Interrupted):
        take(driver)


def test_a_lost_link_stays_down_until_opened(connect):
    driver = connect(faults={"lost_link": 1})
    with pytest.raises(BenchFault, match="link is down"):
        take(driver, io_percent=20)
    with pytest.raises(BenchFault, match="link is down"):
        driver.snapshot()
    driver.open()
    assert driver.snapshot()["io_percent"] == 20


def test_a_hang_lasts_until_the_deadline(connect):
    driver = connect(faults={"hang": 1})
    before = driver.context.clock.now()
    with pytest.raises(BenchFault, match="no answer within 300 s"):
        take(driver)
    assert driver.context.clock.now() - before >= 300


def test_a_reboot_forgets_the_knobs(connect):
    driver = connect(faults={"reboot": 1})
    with pytest.raises(BenchFault, match="rebooted"):
        take(driver, io_percent=20)
    driver.open()
    assert driver.snapshot()["io_percent"] == 80


def test_garbage_is_not_a_number_or_an_overload(connect):
    driver = connect(faults={"garbage": 1})
    assert take(driver, 1)["power"] == 9.9e37
    assert math.isnan(take(driver, 2)["power"])


def test_a_clamp_during_the_run_is_noticed(connect):
    with pytest.raises(BenchFault, match="changed from 940800 to 825600 during the run"):
        take(connect(faults={"clamp": 1}), min_freq=940_800)


def test_faults_strike_at_their_rate_by_run_and_attempt(connect):
    def struck(attempt):
        driver = connect(**CHIP, faults={"garbage": 0.25})
        return [not take(driver, number, attempt)["y"] < 100 for number in range(400)]

    assert struck(1) == struck(1) != struck(2)
    assert np.mean(struck(1)) == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"knobs": {"io_precent": {"low": 1, "high": 9}}}, "knobs.io_precent: .*did you mean 'io_percent'"),
        ({"conditions": {"worklod": {"values": ["game"]}}}, "conditions.worklod: .*did you mean 'workload'"),
        ({"conditions": {"workload": {"values": ["scrol"]}}}, "conditions.workload: .*did you mean 'scroll'"),
        ({"knobs": {"headroom": {"values": ["high"]}}}, "knobs.headroom: 'high' should be a number"),
        ({"faults": {"rebot": 0.1}}, "faults.rebot: .*did you mean 'reboot'"),
        ({"faults": {"hang": 5}}, "faults.hang: should be less than or equal to 1"),
        ({"model": "chip", "policy": "argmax"}, "only the phone has a policy"),
        ({"state": "."}, "state: cannot read"),
    ],
)
def test_bad_input_names_the_key_and_remedy(connect, keys, message):
    with pytest.raises(InputError, match=message):
        connect(**keys)


@pytest.mark.parametrize("content", ["seed = 1", "[1]", '{"t1": 3}', '{"headroom": "high"}'])
def test_a_file_that_is_not_this_devices_state_is_left_alone(connect, tmp_path, content):
    (tmp_path / "other").write_text(content)
    with pytest.raises(InputError, match="name another file"):
        connect(state="other")
    assert (tmp_path / "other").read_text() == content
