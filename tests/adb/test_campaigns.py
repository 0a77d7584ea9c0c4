"""Whole campaigns, through the real adb client, server and adbd."""

import subprocess
import sys
import threading

import psutil
import pytest

from labagent import plugins, policy
from labagent.campaign import run_campaign
from labagent.driver import Driver
from labagent.errors import BenchFault, InputError
from labagent.export import export
from labagent.problem import Problem
from labagent.record import Record
from labagent_adb.connection import FOLDER
from labagent_adb.starter import campaign_for, to_toml
from tests.adb import rig
from tests.adb.rig import SERIAL, trees, wait_for
from tests.adb.rig.trees import BATTERY, CPU, IO_PERCENT, THERMAL

LABAGENT = [sys.executable, "-c", "from labagent.cli import main; main()"]
KNOBS = {"io": ({"values": [20, 50, 80]}, IO_PERCENT)}
COST = {"cost": {"pattern": r"cost (\d+)"}}
PRINT_COST = f"echo cost $(( 100 + $(<{IO_PERCENT}) ))"
COUNT = "echo >>/state/runs; run=$(grep -c '' /state/runs)"


def labagent(*arguments):
    done = subprocess.run([*LABAGENT, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def save(campaign, file):
    file.write_text("\n".join(f"{key} = {to_toml(value)}" for key, value in campaign.items()))
    return file


def run_as_root(phone, script):
    phone["/state/shipped.sh"] = script
    return phone.adb("-s", SERIAL, "shell", "sh /state/shipped.sh")


def test_a_rough_night_loses_no_run_and_records_no_wrong_one(phone, tmp_path):
    mishaps = f"""{COUNT}; case $run in
        2) touch /state/kill-adbd; sleep 600 ;;
        4) touch /state/reboot; sleep 600 ;;
        6) echo 1 >{IO_PERCENT} ;;
        8) echo 9 >{THERMAL}/cooling_device0/stats/total_trans; echo cost 1; exit ;;
    esac; {PRINT_COST}"""

    def sabotage():
        wait_for(phone.path("/state/kill-adbd").exists)
        phone.adbd().kill()
        wait_for(phone.path("/state/reboot").exists)
        phone.power_off()
        phone.power_on()

    found = phone.state()
    threading.Thread(target=sabotage, daemon=True).start()
    campaign = rig.campaign(KNOBS, workloads={"w": mishaps}, read=COST, screen="on", stop_services=["vendor.perfd"])
    result = run_campaign(Problem(campaign | {"budget": {"runs": 12, "pairs": 2}}), tmp_path)

    record = Record.load(tmp_path)
    assert (result.verdict, result.knobs) == ("improved", {"io": 20})
    assert all(run.status == "ok" and run.metrics == {"cost": 100 + run.knobs["io"]} for run in record.runs)
    faults = [event.message for event in record.events if event.kind == "fault"]
    for fault, sign in zip(faults, ["mid-command", "mid-command", "overwritten", "throttled"], strict=True):
        assert sign in fault
    assert phone["/state/log"].count("stop vendor.perfd") == 2  # again after the reboot
    phone[f"{THERMAL}/cooling_device0/stats/total_trans"] = 4
    assert phone.state() == found
    wait_for(lambda: not phone.processes(FOLDER))


def test_after_kill_9_the_watchdog_restores_stock_and_the_campaign_resumes(phone, tmp_path):
    hang_once = f"[[ $(<{IO_PERCENT}) = 80 || -e /state/hung ]] || {{ touch /state/hung; sleep 604; }}"
    workload = {"run": f"{hang_once}; sleep 0.3; {PRINT_COST}", "setup": "touch /data/app", "teardown": "rm /data/app"}
    knobs = KNOBS | {"up": ({"values": [99]}, {"file": "/proc/sys/kernel/sched_upmigrate", "element": 0})}
    device = {"screen": "on", "stop_services": ["vendor.perfd"], "watchdog": 3}
    campaign = rig.campaign(knobs, workloads={"w": workload}, read=COST, **device)
    file = save(campaign | {"budget": {"runs": 8, "pairs": 2}}, tmp_path / "night.toml")
    found = phone.state()

    process = psutil.Popen([*LABAGENT, "run", file, "--out", tmp_path / "out"], stderr=subprocess.DEVNULL)
    try:
        wait_for(phone.path("/state/hung").exists)
    finally:
        process.kill()
        process.wait()
    assert phone[IO_PERCENT] != "80"
    wait_for(lambda: not phone.path(FOLDER).exists())
    assert phone.state() == found
    wait_for(lambda: not phone.processes("604"))

    labagent("run", file, "--out", tmp_path / "out")
    assert phone.state() == found
    script = labagent("export", tmp_path / "out", "--format", "sh")
    assert run_as_root(phone, script).returncode == 0
    assert (phone[IO_PERCENT], phone["/proc/sys/kernel/sched_upmigrate"]) == ("20", "99 95")


def test_the_watchdog_hears_from_the_host_during_a_workload_and_its_restore_is_noticed(phone, session):
    two_beats = (
        f'for _ in 1 2; do last=$(<{FOLDER}/beat); while [[ $(<{FOLDER}/beat) = "$last" ]]; do sleep 0.05; done; done'
    )
    battery = {"settle": 0, "interval": 0.05}
    read = {"power": {"from": "battery"}}
    bench = session(workloads={"w": two_beats}, read=read, battery=battery, watchdog=3).begin()
    assert bench.run(io=50) == {"power": pytest.approx(2000)}
    wait_for(lambda: not phone.path(FOLDER).exists())  # as if the host had slept
    assert (phone[IO_PERCENT], phone[f"{BATTERY}/input_suspend"]) == ("80", "0")
    with pytest.raises(BenchFault, match="watchdog has restored stock"):
        bench.run(io=50)


def test_another_computers_campaign_is_not_taken_for_stock(phone, session, monkeypatch, tmp_path):
    session().begin().run(io=50)
    with pytest.raises(InputError, match="holds this phone"):
        campaign_for(SERIAL)
    monkeypatch.setenv("LABAGENT_HOME", str(tmp_path))
    with pytest.raises(InputError, match=f"run `sh {FOLDER}/undo.sh`"):
        session().begin()
    phone.adb("shell", f"sh {FOLDER}/undo.sh")
    bench = session().begin()
    assert bench.driver.stock(bench.found) == {"io": 80}


def test_settings_left_from_before_an_update_are_not_taken_for_stock(phone, session):
    session(screen="on").begin()
    phone["/proc/sys/kernel/random/boot_id"], phone["/state/property/ro.build.fingerprint"] = "next", "SM8150/14"
    with pytest.raises(InputError, match="did not put it back"):
        session(screen="on").begin()


def test_a_meter_on_another_device_samples_across_the_workload_alone(phone, tmp_path, monkeypatch):
    class Meter(Driver):
        def start(self):
            self.first = len(phone["/state/diary"].split())

        def stop(self):
            seen.append(phone["/state/diary"].split()[self.first :])

    seen, catalogue = [], plugins.catalogue
    monkeypatch.setattr(plugins, "catalogue", lambda kind: catalogue(kind) | {"meter": Meter})
    steps = {step: f"echo {step} >>/state/diary" for step in ("setup", "run", "teardown")}
    campaign = rig.campaign(KNOBS, workloads={"w": steps}) | {"budget": {"runs": 2, "pairs": 0}}
    campaign["devices"] = {"meter": {"driver": "meter"}} | campaign["devices"]
    run_campaign(Problem(campaign), tmp_path)
    assert seen == [["run"], ["run"]]


@pytest.mark.parametrize("optimizer", ["ibo-restart", "cem", "auto"])
def test_the_policy_is_trained_on_the_phone_and_shipped(phone, tmp_path, optimizer):
    speed = f"{CPU}/policy7/scaling_setspeed"
    weights = {name: ({"low": -6.0, "high": 6.0, "group": "cpu"}, None) for name in policy.weight_names("cpu")}
    cost = f"""grep -q schedutil {CPU}/policy7/scaling_governor && echo cost 900000000 && exit
        until grep -q 00 {speed}; do sleep 0.01; done; echo cost $(grep -m1 . {speed} || echo 825600)"""
    workload = {"run": cost, "teardown": f"echo '<unsupported>' >{speed}"}
    table = {"cpu": f"{CPU}/policy7", "period": 0.01}
    campaign = rig.campaign(weights, policy=table, workloads={"w": workload}, read=COST)
    found = phone.state()
    run_campaign(Problem(campaign | {"optimizer": {"name": optimizer}, "budget": {"runs": 8, "pairs": 2}}), tmp_path)

    record = Record.load(tmp_path)
    assert {run.metrics["cost"] for run in record.runs if run.is_stock} == {900000000}
    assert {run.metrics["cost"] for run in record.runs if not run.is_stock} <= set(trees.BIG)
    assert phone.state() == found
    assert "start labagent_policy" in export(record, "init-rc", force=True)
    phone["/state/shipped.sh"] = export(record, "sh", force=True)
    phone.adb("shell", "setsid sh /state/shipped.sh </dev/null >/dev/null 2>&1 & sleep 0.1")
    wait_for(lambda: phone[speed] in map(str, trees.BIG))
    assert phone[f"{CPU}/policy7/scaling_governor"] == "userspace"


def test_exports_write_the_winner_in_a_legal_order(plug_in, tmp_path):
    phone = plug_in(strict=True)
    odd = 'a "b" $c\\ #'
    knobs = {
        "high": ({"values": [300000]}, f"{CPU}/policy0/scaling_max_freq"),
        "low": ({"values": [300000]}, f"{CPU}/policy0/scaling_min_freq"),
        "io": ({"values": [20]}, "/sys/class/devfreq/*ddr-bw/bw_hwmon/io_percent"),
        "label": ({"values": [odd]}, {"property": "debug.label"}),
        "saver": ({"values": [1]}, {"setting": "global/low_power"}),
    }
    campaign = rig.campaign(knobs, workloads={"w": PRINT_COST}, read=COST)
    run_campaign(Problem(campaign | {"budget": {"runs": 20, "pairs": 2}}), tmp_path)
    record = Record.load(tmp_path)

    assert [line for line in export(record, "init-rc").splitlines() if line and line[0] != "#"] == [
        "on property:vendor.post_boot.parsed=1",
        f"    write {IO_PERCENT} 20",
        r"    setprop debug.label a\ \"b\"\ $$c\\\ \#",
        "    exec_background - root root -- /system/bin/settings put global low_power 1",
        f"    write {CPU}/policy0/scaling_min_freq 300000",
        f"    write {CPU}/policy0/scaling_max_freq 300000",
    ]
    assert run_as_root(phone, export(record, "sh")).returncode == 0
    nodes = (f"{CPU}/policy0/scaling_max_freq", "/state/property/debug.label", "/state/setting/global/low_power")
    assert [phone[node] for node in nodes] == ["300000", odd, "1"]
    phone.path(IO_PERCENT).unlink()
    assert run_as_root(phone, export(record, "sh")).returncode == 1
