from itertools import combinations, pairwise

import numpy as np
import pytest

from labagent_sim.phone import soc
from labagent_sim.phone.governors import TUNABLES
from labagent_sim.phone.workloads import WORKLOADS
from labagent_sim.truth import knob_tables, truth

# One Snapdragon 855 big core above idle, at each of the model's levels (kdrag0n/freqbench, MIT).
MEASURED_MW = [206, 227, 249, 261, 289, 311, 336, 375, 456, 507, 632, 698, 845]


def run(workload, part=1, ambient=25, policy="governor", **knobs):
    return truth("phone", part, knobs, {"workload": workload, "ambient": ambient}, policy)


def pinned(workload, cpu, ddr, **conditions):
    """A sigmoid policy with only a bias holds one level."""
    shares = np.clip([cpu / 12, ddr / 9], 0.01, 0.99)
    cpu_bias, ddr_bias = np.log(shares / (1 - shares))
    return run(workload, policy="sigmoid", cpu_bias=cpu_bias, ddr_bias=ddr_bias, **conditions)


def test_a_busy_core_draws_the_measured_power():
    silicon = soc.Silicon()
    assert np.add(silicon.switching_mw, silicon.leakage_mw) == pytest.approx(MEASURED_MW, rel=0.06)


def test_the_models_have_the_papers_sizes():
    assert (len(soc.CPU_KHZ), len(soc.DDR_KHZ), len(WORKLOADS)) == (13, 10, 10)
    assert [len(knob_tables("phone", kind)) for kind in ("governor", "sigmoid", "argmax")] == [16, 16, 184]


@pytest.mark.parametrize("workload", ["launch", "game", "database"])
def test_a_faster_cpu_takes_less_time_and_more_power(workload):
    for slower, faster in pairwise(pinned(workload, cpu, 9, ambient=0) for cpu in range(13)):
        assert faster["time"] <= slower["time"]
        assert faster["power"] > slower["power"]


def test_the_cheapest_level_for_a_job_is_neither_end():
    energies = [pinned("compute", cpu, 0, ambient=0)["energy"] for cpu in range(13)]
    assert 0 < np.argmin(energies) < 12


def test_memory_stalls_decide_which_clock_matters():
    def speedups(workload):
        fastest = pinned(workload, 12, 9, ambient=0)["time"]
        return [pinned(workload, *levels, ambient=0)["time"] / fastest for levels in ((0, 9), (12, 0))]

    from_cpu, from_ddr = speedups("compute")
    assert from_cpu > 2.7 and from_ddr < 1.1
    from_cpu, from_ddr = speedups("stream")
    assert from_cpu < 1.7 and from_ddr > 4


def test_switching_levels_costs_time(monkeypatch):
    with_cost = run("database")["time"]
    monkeypatch.setattr(soc, "CPU_SWITCH_MS", 0)
    monkeypatch.setattr(soc, "DDR_SWITCH_MS", 0)
    assert run("database")["time"] < with_cost


def test_heat_throttles_a_heavy_load_and_only_adds_leakage_to_a_light_one():
    cool, hot = run("compute", ambient=5), run("compute", ambient=45)
    assert cool["temperature"] < soc.THROTTLE_CELSIUS < hot["temperature"] < 85
    assert hot["time"] > 1.1 * cool["time"]
    cool, hot = run("music", ambient=5), run("music", ambient=45)
    assert hot["time"] == cool["time"]
    assert hot["power"] > 1.1 * cool["power"]


def test_a_slow_cpu_drops_frames():
    assert run("game", max_freq=825_600)["jank"] > 90 > 20 > run("game")["jank"]
    assert "jank" not in run("compute")


def test_no_two_workloads_look_alike():
    for one, other in combinations(map(run, WORKLOADS), 2):
        assert max(abs(one[metric] / other[metric] - 1) for metric in ("time", "power")) > 0.05


@pytest.mark.parametrize("name", TUNABLES)
def test_every_tunable_has_an_effect(name):
    table = knob_tables("phone")[name]
    low, *_, high = table.get("values") or (table["low"], table["high"])

    def energy(workload, value):
        # At stock, memlat's vote hides much of bwmon's.
        return run(workload, **{"ratio_ceil": 0, name: value})["energy"]

    assert any(abs(energy(workload, high) / energy(workload, low) - 1) > 0.002 for workload in WORKLOADS)


def test_the_stock_governor_is_near_full_speed_for_less_power():
    for workload in WORKLOADS:
        stock, flat_out = run(workload), pinned(workload, 12, 9)
        assert stock["time"] < 1.15 * flat_out["time"]
        assert stock["power"] < flat_out["power"]


@pytest.mark.parametrize("policy", ["sigmoid", "argmax"])
def test_without_weights_the_built_in_governor_runs(policy):
    assert run("scroll", policy=policy) == run("scroll")


def test_both_policies_drive_the_same_hardware():
    assert run("browse", policy="argmax", cpu7_bias=1, ddr3_bias=1) == pinned("browse", 7, 3)


def test_a_policy_that_follows_the_load_saves_power():
    follower = run("launch", policy="sigmoid", cpu_bias=-3, cpu_peak=6, ddr_bias=-3, ddr_peak=6)
    flat_out = pinned("launch", 12, 9)
    assert follower["power"] < 0.9 * flat_out["power"]
    assert follower["time"] < 1.15 * flat_out["time"]


def test_parts_differ_by_a_few_percent():
    powers = np.array([run("game", part=f"wafer-{number}")["power"] for number in range(20)])
    assert 0.005 < powers.std() / powers.mean() < 0.08
