import numpy as np
import pytest

from labagent import policy
from labagent.errors import BenchFault, InputError
from labagent_adb import governor
from labagent_adb.connection import FOLDER
from labagent_adb.found import Found
from tests.adb.rig import trees, wait_for
from tests.adb.rig.trees import BWMON, CPU, DDR_MBPS, LITTLE, MID, THERMAL

WEIGHTS = {name: ({"low": -255.0, "high": 255.0}, None) for g in policy.GROUPS for name in policy.weight_names(g)}
STAT = "/proc/stat"
POLICY = {
    "cpu": f"{CPU}/policy[04]",
    "ddr": "/sys/class/devfreq/*ddr-bw",
    "zone": "cpu-1-0-usr",
    "period": 0.01,
}
NODES = [f"{CPU}/policy0/scaling_setspeed", f"{CPU}/policy4/scaling_setspeed", f"{BWMON}/userspace/set_freq"]
PERIODS = 40


def stat(ticks):
    rows = (f"cpu{core} {' '.join(map(str, row))} 0 0 0" for core, row in enumerate(ticks))
    return "\n".join(["cpu  1 2 3 4 5 6 7 0 0 0", *rows, "intr 5 0 0", "ctxt 99"])


def counters(ticks, core_clock, memory_clock, millidegrees):
    user, nice, system, _, iowait, irq, softirq = ticks.T
    kernel, whole = system + irq + softirq, ticks.sum(axis=1)
    busy = user + nice + kernel
    load, system, iowait = (policy.share(int(part.sum()), int(whole.sum())) for part in (busy, kernel, iowait))
    peak = max(map(policy.share, busy.tolist(), whole.tolist()))
    return policy.Counters(policy.ONE, load, peak, system, iowait, core_clock, memory_clock, policy.heat(millidegrees))


def reference(weights, steps, heats):
    """What the simulator's policy code picks, period by period."""
    tables, cores = (LITTLE, MID, DDR_MBPS), (slice(0, 4), slice(4, 7), slice(0, 7))
    groups = ("cpu", "cpu", "ddr")
    policies = [policy.build_policy("sigmoid", g, len(table), weights) for g, table in zip(groups, tables, strict=True)]
    levels = [0, 0, 0]
    for ticks, heat in zip(steps, heats, strict=True):
        little, mid, memory = (policy.share(level, len(t) - 1) for level, t in zip(levels, tables, strict=True))
        seen = (
            counters(ticks[c], k, memory, heat) for c, k in zip(cores, (little, mid, max(little, mid)), strict=True)
        )
        levels = [choose(state) for choose, state in zip(policies, seen, strict=True)]
        yield [table[level] for table, level in zip(tables, levels, strict=True)]


def test_the_phone_picks_what_the_simulators_policy_picks(plug_in, session):
    phone = plug_in(trees.sm8150() | {STAT: ""})
    driver = session(WEIGHTS, policy=POLICY).driver
    driver.open()
    found = Found(**driver.snapshot())
    # The loop's own sleep reports the last choice and moves the counters on.
    stepper = f"""sleep() {{
        (( step )) && print $(<{NODES[0]}) $(<{NODES[1]}) $(<{NODES[2]})
        (( ++step <= {PERIODS} )) || exit 0
        print -r -- "$(</data/stat$step)" >{STAT}; print $(</data/heat$step) >{THERMAL}/thermal_zone0/temp
    }}"""
    rng, chosen = np.random.default_rng(0), set()
    settings = [rng.uniform(-scale, scale, 16) for scale in (1, 2, 2, 3, 6, 6, 255)] + [
        [255] * 16,
        [-255] * 16,
    ]
    for setting in settings:
        weights = dict(zip(WEIGHTS, map(float, setting), strict=True))
        steps = rng.integers(0, 12, (PERIODS, 8, 7)) * rng.integers(0, 2, (PERIODS, 8, 7))
        steps[5] = 0
        heats = rng.integers(10_000, 110_000, PERIODS).tolist()
        start = rng.choice([0, 2**31 - 50, 2**32 - 50], (8, 7))  # mksh wraps at both
        phone[STAT] = stat(start)
        for step, (ticks, heat) in enumerate(zip(start + steps.cumsum(axis=0), heats, strict=True), 1):
            phone[f"/data/stat{step}"], phone[f"/data/heat{step}"] = stat(ticks), heat
        output = driver.link.run(f"{stepper}\n{governor.loop(driver.config.policy, found, weights)}")
        picks = [list(map(int, line.split())) for line in output.splitlines()]
        assert picks == list(reference(weights, steps, heats))
        chosen |= {khz for row in picks for khz in row}
    assert len(chosen) > 20  # of 24: the comparison has covered the tables


def test_the_policy_governs_its_runs_and_stock_runs_keep_the_phones_governor(plug_in, session):
    phone = plug_in(trees.sm8150(), strict=True)
    found = phone.state()
    wait = f"until grep -qs 7980 {NODES[2]} || grep -q schedutil {CPU}/policy0/scaling_governor; do sleep 0.02; done"
    bench = session(WEIGHTS, policy=POLICY, workloads={"w": wait}).begin()
    assert bench.driver.stock(bench.found) is None
    bench.run(cpu_bias=6.0, ddr_bias=6.0)
    assert [phone[node] for node in NODES] == ["1785600", "2419200", "7980"]
    wait_for(lambda: not phone.processes("governor.sh"))
    bench.run()
    assert [phone[f"{CPU}/policy0/scaling_governor"], phone[f"{BWMON}/governor"]] == ["schedutil", "bw_hwmon"]
    bench.end()
    phone[NODES[2]] = "undefined"  # a real kernel removes this node with its governor
    assert phone.state() == found


def test_without_a_userspace_governor_the_memory_clock_gets_a_floor(plug_in, session):
    phone = plug_in(trees.sm8450())
    floor = "/sys/devices/system/cpu/bus_dcvs/DDR/boost_freq"
    table = POLICY | {"ddr": floor.removesuffix("/boost_freq")}
    bench = session(WEIGHTS, policy=table, workloads={"w": f"until grep -q 3196000 {floor}; do sleep 0.02; done"})
    bench.begin().run(ddr_bias=6.0)
    bench.end()
    assert phone[floor] == "547000"


def test_a_run_that_lost_its_policy_does_not_count(phone, session):
    kill = f"pid=$(cut -d' ' -f2 {FOLDER}/governor.pid); kill -9 $pid; while kill -0 $pid; do :; done"
    with pytest.raises(BenchFault, match=r"policy loop stopped"):
        session(WEIGHTS, policy=POLICY, workloads={"w": kill}).begin().run(cpu_bias=1.0)


def test_a_kernel_without_the_userspace_governor_is_named(phone, session):
    phone[f"{CPU}/policy0/scaling_available_governors"] = "schedutil performance"
    with pytest.raises(InputError, match=r"policy0 has no userspace governor"):
        session(WEIGHTS, policy=POLICY).begin()
