import pytest

from labagent.errors import BenchFault, InputError
from tests.adb.rig import trees
from tests.adb.rig.trees import BATTERY, CPU, IO_PERCENT, THERMAL

SKIN = f"{THERMAL}/thermal_zone1/temp"


def test_a_hot_phone_cools_at_stock_down_to_the_lower_level(phone, session):
    gate = {"zone": "skin*", "pause_above": 40, "resume_below": 35}
    bench = session(temperature=gate, read={"heat": {"from": "temperature"}}).begin()
    assert bench.run(io=50) == {"heat": 30}
    for millidegrees, paused in [
        (40000, False),
        (40100, True),
        (36000, True),
        (35000, False),
        (39000, False),
    ]:
        phone[SKIN] = millidegrees
        assert (bench.driver.ready() is not None) == paused
    assert phone[IO_PERCENT] == "80"
    phone[SKIN] = ""
    assert "waiting for a reading" in bench.driver.ready().why


def test_the_default_gates_watch_the_battery_and_never_give_way(phone, session):
    driver = session(patience="1h").begin().driver
    phone[f"{BATTERY}/temp"], phone[f"{BATTERY}/capacity"] = 412, 12
    assert driver.ready().why == "cooling from 41.2 to 34 °C; charging from 12% to 70%"
    later = driver.context.clock.now() + 3601
    driver.context.clock.now = lambda: later
    with pytest.raises(BenchFault, match=r"still cooling.*\(patience\)"):
        driver.ready()


def test_a_zones_unit_is_never_guessed(plug_in, session):
    plug_in(trees.pixel1() | {IO_PERCENT: 80})
    with pytest.raises(InputError, match=r"reads 0.35 °C; set per_degree"):
        session(temperature={"zone": "tsens*"}).begin()
    with pytest.raises(InputError, match=r"did you mean 'tsens_tz_sensor0'"):
        session(temperature={"zone": "tsens_tz_sensor"}).begin()
    gate = {"zone": "tsens*", "per_degree": 10}
    assert session(temperature=gate, read={"heat": {"from": "temperature"}}).begin().run() == {"heat": 35}


def test_each_sign_of_throttling_voids_the_run(phone, session):
    residency = f"{CPU}/policy0/stats/time_in_state"
    workloads = {
        "passing": f"echo 6 >{THERMAL}/cooling_device0/stats/total_trans",
        "firmware": f"printf '300000 150\\n576000 150' >{residency}",
        "capped": f"echo 1612800 >{CPU}/policy7/scaling_max_freq",
    }
    bench = session(workloads=workloads).begin()
    for name, sign in zip(workloads, ("thermal-cpufreq-0", "below its scaling_min_freq", "down from"), strict=True):
        with pytest.raises(BenchFault, match=f"throttled: .*{sign}"):
            bench.run(io=50, workload=name)
    assert "throttled" in bench.driver.ready().why
    bench.end()
    phone[f"{THERMAL}/cooling_device0/cur_state"] = 3
    assert session(allow_throttling=True).begin().run(io=50)["time"] > 0


def test_the_screen_is_held_steady_and_put_back(phone, session):
    found = phone.state()
    bench = session(screen={"brightness": 30}, workloads={"idle": ":", "off": "input keyevent KEYCODE_SLEEP"}).begin()
    bench.run(workload="idle")
    names = ("screen_brightness", "screen_brightness_mode", "screen_off_timeout")
    assert [phone[f"/state/setting/system/{name}"] for name in names] == ["30", "0", "2147483647"]
    assert phone["/state/wakefulness"] == "Awake"
    with pytest.raises(BenchFault, match=r"screen .* 'on' .* 'off'"):
        bench.run(workload="off")
    bench.reconnect()
    bench.end()
    assert phone.state() == found


def test_throttling_is_told_from_rounding_when_the_limit_is_a_knob(phone, session):
    ceiling = f"{CPU}/policy7/scaling_max_freq"
    bench = session({"top": ({"low": 0, "high": 3000000}, ceiling)}).begin()
    bench.run(top=2200000)
    phone[ceiling] = 2131200
    assert bench.driver.ready() is None
    phone[ceiling] = 1612800
    assert "down from 2131200 to 1612800" in bench.driver.ready().why
