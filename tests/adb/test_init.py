import contextlib
import threading
import time
import tomllib

import pytest

from labagent.campaign import run_campaign
from labagent.errors import InputError
from labagent.problem import Problem
from labagent.record import Record
from labagent_adb import boosts
from labagent_adb.starter import campaign_for
from tests.adb.rig import SERIAL, trees
from tests.adb.rig.trees import BATTERY, ODPM


@pytest.fixture(autouse=True)
def _no_boosts_to_wait_out(monkeypatch):
    monkeypatch.setattr(boosts, "LOOKS", 0)


@contextlib.contextmanager
def rails_drawing_100_mw_each(phone):
    def count():
        while not done.wait(0.005):
            ms = round(time.monotonic() * 1000)
            for device, rails in enumerate((["S2M_VDD_CPUCL2", "S1M_VDD_MIF"], ["S2S_VDD_G3D"])):
                phone["/state/energy"] = trees.energy(ms, **dict.fromkeys(rails, 100 * ms))
                phone.path("/state/energy").replace(phone.path(ODPM.format(device)))

    done, thread = threading.Event(), threading.Thread(target=count)
    if ODPM.format(0) in phone.tree:
        thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.ident:
            thread.join()


def inspect(phone):
    found = phone.state()
    text = campaign_for(SERIAL)
    assert phone.state() == found
    return text, tomllib.loads(text)


def shortened(campaign):
    device = campaign["devices"]["phone"]
    for workload in device["workloads"].values():
        workload |= {"bursts": 1, "size": 0.01, "rest": 0.2}
    device["battery"] = {"settle": 0, "interval": 0.01}
    return Problem(campaign | {"optimizer": {"name": "random"}, "budget": {"runs": 4, "pairs": 0}})


@pytest.mark.parametrize(
    ("tree", "stock", "rules", "milliwatts"),
    [
        (
            trees.sm8150,
            {
                "cpu0_min_freq": 576000,
                "cpu7_hispeed_freq": 1612800,
                "cpu4_pl": 1,
                "sched_upmigrate_1": 95,
                "schedtune_boost": 10,
                "ddr_io_percent": 80,
                "ddr_cpu4_ratio_ceil": 400,
                "gpu_max_freq": 585000000,
                "gpu_idle_timer": 80,
            },
            ["cpu4_min_freq <= cpu4_max_freq", "sched_downmigrate_1 <= sched_upmigrate_1"],
            2000,
        ),
        (
            trees.sm8450,
            {
                "cpu7_hispeed_freq": 1728000,
                "cpu0_hispeed_load": 90,
                "sched_group_downmigrate": 85,
                "input_boost_ms": 100,
                "uclamp_max": 100,
                "ddr_up_scale": 250,
                "ddr_ipm_ceil": 25000,
            },
            ["ddr_sample_ms <= ddr_window_ms", "uclamp_min <= uclamp_max", "gpu_min_freq <= gpu_max_freq"],
            2000,
        ),
        (
            trees.pixel6,
            {
                "cpu0_down_rate_limit_us": 5000,
                "cpu6_down_rate_limit_us": 20000,
                "dvfs_headroom": 1280,
                "uclamp_min": 1,
                "ddr_min_freq": 421000,
                "ddr_cpu6_ratio_ceil": 3200,
                "gpu_hint_min_freq": 151000,
            },
            ["cpu6_min_freq <= cpu6_max_freq"],
            300,
        ),
        (trees.pixel1, {"cpu0_target_loads": 85, "cpu0_timer_rate": 20000}, [], 2000),
    ],
)
def test_the_file_has_the_phones_tunables_and_runs(plug_in, tmp_path, tree, stock, rules, milliwatts):
    phone = plug_in(tree())
    _, campaign = inspect(phone)
    assert {name: campaign["knobs"][name]["stock"] for name in stock} == stock
    assert set(rules) <= set(campaign["rules"])

    found = phone.state()
    with rails_drawing_100_mw_each(phone):
        run_campaign(shortened(campaign), tmp_path)
    record = Record.load(tmp_path)
    assert record.stock == {name: knob["stock"] for name, knob in campaign["knobs"].items()}
    assert [run.metrics["power"] for run in record.runs] == pytest.approx([milliwatts] * 4)
    assert any(run.knobs != record.stock for run in record.runs)
    assert {node for node, text in phone.state().items() if found[node] != text} <= {ODPM.format(0), ODPM.format(1)}


def test_frequency_tables_groups_and_hints(phone):
    phone[f"{BATTERY}/batt_current_ua_now"] = -500000
    text, campaign = inspect(phone)
    assert campaign["knobs"]["cpu4_hispeed_freq"] == {"values": trees.MID, "stock": 1612800, "group": "cpu"}
    assert campaign["knobs"]["cpu4_max_freq"]["values"] == trees.MID[3:]
    assert {knob["group"] for knob in campaign["knobs"].values()} == {"cpu", "sched", "ddr", "gpu"}
    assert campaign["devices"]["phone"]["battery"] == {"current": "batt_current_ua_now"}
    assert '# stop_services = ["vendor.perfd"]' in text
    assert '# policy.ddr = "/sys/class/devfreq/soc:qcom,cpu-cpu-llcc-ddr-bw"' in text


def test_a_phone_that_cannot_leave_its_charger_is_tuned_for_time(plug_in):
    _, campaign = inspect(plug_in(trees.pixel1() | {f"{BATTERY}/status": "Charging"}))
    assert Problem(campaign).goal_metrics == {"time"}


def test_a_phone_without_known_tunables_is_refused(plug_in):
    plug_in(trees.android("bare", {}))
    with pytest.raises(InputError, match="none of the known tunables"):
        campaign_for(SERIAL)
