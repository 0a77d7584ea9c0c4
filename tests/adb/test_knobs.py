import pytest

from labagent import conformance
from labagent.errors import BadSetting, BenchFault, InputError
from labagent_adb.connection import FOLDER
from tests.adb import rig
from tests.adb.rig import trees
from tests.adb.rig.trees import BWMON, CPU, IO_PERCENT, THERMAL

ANY = {"low": 0, "high": 10**10}
POLICY0 = f"{CPU}/policy0"
LIMITS = {"low": (ANY, f"{POLICY0}/scaling_min_freq"), "high": (ANY, f"{POLICY0}/scaling_max_freq")}
GOVERNOR = ({"values": ["schedutil", "walt", "performance", "userspace"]}, f"{POLICY0}/scaling_governor")


def writes(phone):
    return (phone.folder / "writes").read_text().splitlines()


def test_the_driver_conforms(phone):
    knobs = {
        "io": ({"low": 10, "high": 100}, "/sys/class/devfreq/*ddr-bw/bw_hwmon/io_percent"),
        "up": ({"low": 85, "high": 100}, {"file": "/proc/sys/kernel/sched_upmigrate", "element": 1}),
    }
    conformance.verify(rig.campaign(knobs, stop_services=["vendor.perfd"]), observe=phone.state)


def test_every_kind_of_node_is_written_and_put_back(plug_in, session):
    queue, switch = "/sys/block/sda/queue/scheduler", "/sys/module/lpm_levels/parameters/sleep_disabled"
    phone = plug_in(trees.sm8450() | {queue: "none [mq-deadline] kyber", switch: "N"})
    phone["/state/setting/global/animator_duration_scale"] = "1.0"
    up = "/proc/sys/walt/sched_upmigrate"
    knobs = {
        "pace": (ANY, f"{CPU}/policy*/walt/down_rate_limit_us"),
        "up0": (ANY, {"file": up, "element": 0}),
        "up1": (ANY, {"file": up, "element": 1}),
        "clamp": ({"low": 0.0, "high": 100.0}, "/dev/cpuctl/top-app/cpu.uclamp.max"),
        "queue": ({"values": ["kyber", "mq-deadline"]}, queue),
        "awake": ({"values": [False, True]}, switch),
        "animation": ({"low": 0.0, "high": 2.0}, {"setting": "global/animator_duration_scale"}),
    }
    bench = session(knobs).begin()
    stock = {
        "pace": 0,
        "up0": 95,
        "up1": 95,
        "clamp": 100,
        "queue": "mq-deadline",
        "awake": False,
        "animation": 1,
    }
    assert bench.driver.stock(bench.found) == stock
    setting = {"pace": 700, "up1": 99, "clamp": 62.5, "queue": "kyber", "awake": True, "animation": 0.5}
    assert bench.driver.apply(setting) == setting
    assert [phone[f"{CPU}/policy{n}/walt/down_rate_limit_us"] for n in (0, 4, 7)] == ["700"] * 3
    assert [phone[node] for node in (up, queue, switch)] == ["95 99", "kyber", "Y"]
    assert phone["/state/setting/global/animator_duration_scale"] == "0.5"
    bench.end()
    assert [phone[node] for node in (up, queue, switch)] == ["95 95", "mq-deadline", "N"]
    assert phone["/dev/cpuctl/top-app/cpu.uclamp.max"] == "max"


def test_an_unset_property_or_setting_is_unset_again(phone, session):
    knobs = {"a": (ANY, {"property": "debug.sf.x"}), "b": (ANY, {"setting": "global/x"})}
    bench = session(knobs).begin()
    assert bench.driver.stock(bench.found) is None
    bench.run(a=3, b=4)
    assert (phone["/state/property/debug.sf.x"], phone["/state/setting/global/x"]) == ("3", "4")
    bench.end()
    assert phone["/state/property/debug.sf.x"] == ""
    assert not phone.path("/state/setting/global/x").exists()


def test_nodes_that_differ_at_stock_each_get_their_own_back(plug_in, session):
    phone = plug_in(trees.pixel6())
    bench = session({"down": (ANY, f"{CPU}/policy*/sched_pixel/down_rate_limit_us")}).begin()
    assert bench.driver.stock(bench.found) is None
    bench.run(down=1)
    bench.run()
    assert [phone[f"{CPU}/policy{n}/sched_pixel/down_rate_limit_us"] for n in (0, 4)] == ["5000", "20000"]
    bench.end()
    declared = session({"down": (ANY | {"stock": 5000}, f"{CPU}/policy*/sched_pixel/down_rate_limit_us")})
    with pytest.raises(InputError, match=r"declared as 5000, but the phone has 20000; remove stock"):
        declared.driver.stock(bench.found)


def test_twenty_knobs_take_two_adb_calls(plug_in, session):
    nodes = {f"k{number}": f"/sys/kernel/k{number}" for number in range(18)}
    phone = plug_in(trees.sm8150() | dict.fromkeys(nodes.values(), 0))
    bench = session({name: (ANY, node) for name, node in nodes.items()} | LIMITS).begin()
    setting = dict.fromkeys(nodes, 5) | {"low": 768000, "high": 1209600}
    before = len(phone.calls())
    assert bench.driver.apply(setting) == setting
    assert len(phone.calls()) - before == 2
    assert {phone[node] for node in nodes.values()} == {"5"}


def test_paths_and_values_stay_text(plug_in, session):
    nasty = "µ b;touch pwned $(touch pwned) `touch pwned` 'q\" \\n {x,y} $HOME #"
    node = f"/sys/kernel/{nasty}/x"
    phone = plug_in(trees.sm8150() | {node: "old"})
    knobs = {
        "file": ({"values": [nasty, "-n", "*", "old"]}, f"/sys/kern*/{nasty}/x"),
        "prop": ({"values": [nasty, "-n", "*"]}, {"property": "debug.x"}),
    }
    bench = session(knobs, read={"x": {"file": f"/sys/kernel/{nasty}/y"}}).begin()
    phone[f"/sys/kernel/{nasty}/y"] = 4
    for value in (nasty, "-n", "*"):
        assert bench.run(file=value, prop=value) == {"x": 4}
        assert phone[node] == phone["/state/property/debug.x"] == value
    bench.end()
    assert phone[node] == "old"
    assert not list(phone.root.rglob("pwned"))


def test_what_a_node_clamps_or_rounds_to_is_recorded(plug_in, session):
    plug_in(trees.sm8150() | trees.cluster([4], trees.MID, "interactive", {"timer_rate": 20000}), strict=True)
    knobs = LIMITS | {"io": (ANY, IO_PERCENT), "timer": (ANY, f"{CPU}/policy4/interactive/timer_rate")}
    bench = session(knobs).begin()
    bench.run(io=900, timer=12000, low=600000, high=1300000)
    assert bench.applied == {"io": 400, "timer": 20000, "low": 768000, "high": 1209600}


def test_a_refused_value_is_a_bad_setting_and_a_busy_node_is_not(plug_in, session):
    phone = plug_in(trees.sm8150() | {f"{BWMON}/bw_hwmon/window_ms": 40}, strict=True)
    bench = session({"sample": (ANY, f"{BWMON}/bw_hwmon/sample_ms"), **LIMITS}).begin()
    with pytest.raises(BadSetting, match=r"sample_ms refused '41': Invalid argument"):
        bench.run(sample=41)
    phone[f"{POLICY0}/offline"] = ""
    with pytest.raises(BenchFault, match=r"cores may be offline"):
        bench.run(low=768000)
    with pytest.raises(BenchFault, match=r"not put back.*scaling_min_freq"):
        bench.end()
    assert phone.processes("watchdog.sh")


def test_read_only_and_write_only_nodes(plug_in, session):
    phone = plug_in(strict=True)
    phone.path(IO_PERCENT).chmod(0o444)
    bench = session().begin()
    with pytest.raises(InputError, match=r"cannot be written \(Permission denied\)"):
        bench.run(io=50)
    bench.end()
    phone.path(IO_PERCENT).chmod(0o200)
    with pytest.raises(InputError, match=r"write_only = true"):
        session().begin()
    bench = session({"io": (ANY | {"stock": 80}, {"file": IO_PERCENT, "write_only": True})}).begin()
    bench.run(io=50)
    assert (phone[IO_PERCENT], bench.applied) == ("50", {"io": 50})
    bench.end()
    assert phone[IO_PERCENT] == "80"


def test_limits_pass_each_other_without_a_refused_write(plug_in, session):
    phone = plug_in(strict=True)
    bench = session(LIMITS).begin()
    for low, high in [(300000, 300000), (1478400, 1785600), (300000, 576000), (1785600, 1785600)]:
        bench.run(low=low, high=high)
        assert bench.applied == {"low": low, "high": high}
    bench.run(low=300000, high=300000)
    bench.end()
    assert [phone[node] for _, node in LIMITS.values()] == ["576000", "1785600"]
    assert not [write for write in writes(phone) if write.startswith("refused")]


def test_a_replaced_governor_comes_back_with_its_tunables(plug_in, session):
    phone = plug_in(strict=True)
    found = phone.state()
    knobs = {
        "load": (ANY, f"{POLICY0}/walt/hispeed_load"),
        "up": (ANY, f"{POLICY0}/schedutil/up_rate_limit_us"),
        "governor": GOVERNOR,
    }
    bench = session(knobs).begin()
    bench.run(governor="walt", load=70, up=5)
    assert phone[f"{POLICY0}/walt/hispeed_load"] == "70"
    bench.run(governor="schedutil", load=70, up=5)
    assert [phone[f"{POLICY0}/schedutil/{name}"] for name in ("up_rate_limit_us", "hispeed_freq")] == [
        "5",
        "1209600",
    ]
    bench.run(governor="performance", load=70, up=5)
    bench.end()
    assert phone.state() == found


@pytest.mark.parametrize("by_watchdog", [False, True])
def test_another_governor_does_not_keep_tuned_values_for_its_return(plug_in, session, by_watchdog):
    phone, load = plug_in(strict=True), f"{POLICY0}/walt/hispeed_load"
    found, bench = phone.state(), session({"load": (ANY, load), "governor": GOVERNOR}).begin()
    bench.run(governor="walt", load=70)
    bench.run(governor="walt", load=60)
    bench.run(governor="schedutil", load=60)
    phone.adb("shell", f"sh {FOLDER}/undo.sh") if by_watchdog else bench.end()
    assert phone.state() == found
    assert phone.adb("shell", f"echo walt >{GOVERNOR[1]}; cat {load}").stdout.strip() == "90"


def test_tunables_that_outlive_their_governor_are_written_and_put_back(plug_in, session):
    load, up = f"{POLICY0}/walt/hispeed_load", f"{POLICY0}/schedutil/up_rate_limit_us"
    phone = plug_in(trees.sm8150() | {load: 90})
    found = phone.state()
    bench = session({"load": (ANY, load), "up": (ANY, up), "governor": GOVERNOR}).begin()
    bench.run(governor="walt", load=70, up=5)
    assert (phone[load], phone[up]) == ("70", "5")
    bench.end()
    assert phone.state() == found


def test_wildcards_beside_a_governor_knob_match_only_real_nodes(plug_in, session):
    phone = plug_in(strict=True)
    knobs = {
        "low": (ANY, f"{CPU}/policy*/scaling_min_freq"),
        "load": (ANY, f"{POLICY0}/*/hispeed_load"),
        "governor": ({"values": ["walt", "performance"]}, GOVERNOR[1]),
    }
    bench = session(knobs).begin()
    bench.run(governor="walt", low=768000, load=70)
    assert [phone[f"{POLICY0}/{name}"] for name in ("scaling_min_freq", "walt/hispeed_load")] == ["768000", "70"]
    bench.run(governor="performance", low=768000, load=70)


def test_a_mistyped_tunable_of_another_governor_is_bad_input(plug_in, session):
    plug_in(strict=True)
    bench = session({"load": (ANY, f"{POLICY0}/walt/hispeed_lod"), "governor": GOVERNOR}).begin()
    with pytest.raises(InputError, match=r"the governor walt has no .*hispeed_lod; correct the path"):
        bench.run(governor="walt", load=70)


def test_a_float_is_written_in_full(phone, session):
    bench = session({"gain": ({"low": -1e3, "high": 1e3}, IO_PERCENT)}).begin()
    for value, text in [(2.5e-12, "0.0000000000025"), (100.0, "100"), (-0.1234567890123, "-0.1234567890123")]:
        assert (bench.driver.apply({"gain": value}), phone[IO_PERCENT]) == ({"gain": value}, text)


def test_the_userspace_governor_comes_back_with_its_frequency(plug_in, session):
    tree = trees.cluster([0], trees.LITTLE, "userspace", {}) | {f"{POLICY0}/scaling_setspeed": 1036800}
    phone = plug_in(trees.android("board", {}) | tree, strict=True)
    bench = session({"governor": GOVERNOR}).begin()
    bench.run(governor="performance")
    bench.end()
    assert phone[f"{POLICY0}/scaling_setspeed"] == "1036800"


def test_a_value_overwritten_during_the_run_is_a_fault_that_names_the_cure(phone, session):
    bench = session(workloads={"hal": f"echo 80 >{IO_PERCENT}"}).begin()
    with pytest.raises(BenchFault, match=r"io_percent was overwritten.*'50'.*'80'.*stop_services") as fault:
        bench.run(io=50)
    assert fault.value.blameless


def test_daemons_are_stopped_only_on_request_and_started_again(phone, session):
    service = "/state/property/init.svc.vendor.perfd"
    bench = session().begin()
    assert phone[service] == "running"
    bench.end()
    bench = session(stop_services="vendor.perfd").begin()
    assert phone[service] == "stopped"
    bench.end()
    assert phone[service] == "running"
    with pytest.raises(InputError, match=r"did you mean 'vendor.perfd'"):
        session(stop_services=["vendor.perf"]).begin()


def test_a_boosted_or_throttled_limit_is_not_taken_for_stock(phone, session):
    cooling = f"{THERMAL}/cooling_device0/cur_state"
    phone[f"{POLICY0}/scaling_min_freq"], phone[f"{POLICY0}/scaling_max_freq"] = 1036800, 1209600
    phone[cooling] = 2
    driver = session(LIMITS, boost_time=0.01).driver
    driver.open()

    def time_passes(seconds):
        """The first wait ends the throttling, and the second the boost."""
        if seconds and phone[cooling] == "2":
            phone[cooling], phone[f"{POLICY0}/scaling_max_freq"] = 0, 1785600
        elif seconds:
            phone[f"{POLICY0}/scaling_min_freq"] = 576000

    driver.context.clock.sleep = time_passes
    assert driver.stock(driver.snapshot()) == {"low": 576000, "high": 1785600}


def test_a_tunable_that_the_power_hal_has_boosted_is_not_taken_for_stock(phone, session):
    driver = session(boost_time=0.01).driver
    driver.open()
    phone[IO_PERCENT] = 10
    timeline = iter([10, 10, 80, 80, 80, 10, 10, 10])  # a second boost is on when the first would have ended

    def time_passes(seconds):
        if seconds:
            phone[IO_PERCENT] = next(timeline, 80)

    driver.context.clock.sleep = time_passes
    assert driver.stock(driver.snapshot()) == {"io": 80}


def test_bindings_are_checked_before_anything_is_written(phone, session):
    core = "/sys/devices/system/cpu/cpu{}/cpufreq/scaling_max_freq"
    vector = "/proc/sys/kernel/sched_upmigrate"
    found = phone.state()
    for knobs, message in [
        ({"a": f"{POLICY0}/schedutil/hispeed_frq"}, "no 'hispeed_frq' in .*did you mean 'hispeed_freq'"),
        ({"a": f"{CPU}/policy*/shedutil/pl"}, "did you mean 'schedutil'"),
        ({"a": "/nowhere/x"}, "no 'nowhere' in /;"),
        ({"a": core.format(0), "b": core.format(1)}, "set.b: set.a also writes .*policy0"),
        ({"a": vector}, "choose one with element"),
        ({"a": {"file": vector, "element": 2}}, "no element 2"),
    ]:
        with pytest.raises(InputError, match=message):
            session({name: (ANY, binding) for name, binding in knobs.items()}).begin()
    assert phone.state() == found


def test_a_glob_over_cores_writes_once_per_policy(plug_in, session):
    phone = plug_in(strict=True)
    session({"pl": (ANY, "/sys/devices/system/cpu/cpu[0-9]/cpufreq/schedutil/pl")}).begin().run(pl=0)
    assert writes(phone) == ["ok pl 0"] * 3
