import signal
import subprocess
import threading

import pytest

from labagent.errors import BenchFault, InputError
from tests.adb.rig import SERIAL, SYSTEM_PYTHON, trees, wait_for

STARTED = "/data/local/tmp/started"


def during_the_workload(phone, act):
    """For a workload that creates STARTED."""
    thread = threading.Thread(target=lambda: (wait_for(phone.path(STARTED).exists), act()))
    thread.start()
    return thread


def listing(*rows):
    text = "".join(f"{row}\\n" for row in ("List of devices attached", *rows))
    return f'case $1 in devices) printf "{text}"; exit;; -s) exit 1;; esac'


def test_the_rig_confines_adbd(phone):
    phone.adb("connect", SERIAL)
    vsock = phone.adb("shell", f"{SYSTEM_PYTHON} -c 'import socket; socket.socket(socket.AF_VSOCK)'")
    assert "Address family not supported" in vsock.stderr
    links = subprocess.run([*phone.enter.split(), "ip", "-o", "link", "show", "up"], capture_output=True, text=True)
    assert [line.split()[1] for line in links.stdout.splitlines()] == ["lo:"]
    assert "Read-only" in phone.adb("shell", "touch /usr/labagent").stderr


@pytest.mark.parametrize(("su", "shell"), [(None, "sh"), ("magisk", "su -c sh"), ("aosp", "su 0 sh")])
def test_root_comes_by_whichever_way_works_and_the_status_is_the_commands(plug_in, session, su, shell):
    plug_in(su=su)
    bench = session(workloads={"who": "id -u"}, read={"uid": {"pattern": r"(\d+)"}}).begin()
    assert bench.identity.details["root"] == shell
    assert bench.run(io=50) == {"uid": 0}
    with pytest.raises(BenchFault, match=r"status 7: sorry"):
        bench.driver.link.run("echo sorry >&2; exit 7")


@pytest.mark.parametrize("crash", [False, True])
def test_adb_root_is_tried_again_verified_and_undone(plug_in, session, crash):
    phone = plug_in(su="none")
    folder = phone.folder
    phone.intercept(f"""if [ "$3" = root ]; then
        [ -e {folder}/asked ] || {{ touch {folder}/asked; echo "error: closed" >&2; exit 1; }}
        [ ! -e {folder}/unrooted ] || {{ rm {folder}/unrooted; kill {phone.adbd().pid}; }}
        echo "restarting adbd as root"; exit
    fi""")
    bench = session().begin()
    bench.run(io=50)
    assert phone[trees.IO_PERCENT] == "50"
    if crash:  # the next process finds adbd root already
        bench.driver = session().driver
        bench.driver.open()
    bench.end()
    assert phone.calls()[-1] == f"-s {SERIAL} unroot"


@pytest.mark.parametrize("answer", ["adbd cannot run as root in production builds", "restarting adbd as root"])
def test_an_unrooted_phone_is_refused_whatever_adb_root_says(plug_in, session, answer):
    plug_in(su="none").intercept(f'[ "$3" != root ] || {{ echo "{answer}"; exit 0; }}')
    with pytest.raises(InputError, match=r"is not rooted.*userdebug"):
        session().begin()


def test_each_state_of_a_phone_has_its_remedy(phone, session):
    for serial, rows, remedy in [
        (None, [], "no phone is attached; plug one in"),
        (None, ["A1\\tdevice", "B2\\tdevice"], r"several phones are attached \(A1, B2\); name one"),
        (None, ["A1\\tunauthorized"], "allow USB debugging"),
        ("A1", ["A1\\toffline"], "offline; plug it in again"),
        ("A1", ["A1\\tno permissions (missing udev rules? user is in the plugdev group)"], "add a udev rule"),
        ("A1", ["A1\\trecovery"], "recovery mode; boot it into Android"),
        ("A1", ["B2\\tdevice"], r"not attached \(attached: B2\)"),
    ]:
        phone.intercept(listing(*rows))
        with pytest.raises((InputError, BenchFault), match=remedy):
            session(serial=serial).begin()


def test_a_refused_connect_is_an_error_though_adb_exits_with_0(phone, session):
    assert phone.adb("connect", "127.0.0.1:5599").returncode == 0
    with pytest.raises(BenchFault, match=r"cannot reach 127.0.0.1:5599.*adb tcpip"):
        session(serial="127.0.0.1:5599").begin()


def test_without_adb_the_message_says_what_to_install(session, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"install Android's platform-tools"):
        session().begin()


def test_the_only_phone_needs_no_serial_and_is_known_by_its_own_number(phone, session):
    phone.adb("connect", SERIAL)
    identity = session(serial=None).begin().identity
    assert (identity.id, identity.part, identity.build) == ("adb:R58M123", "R58M123", "SM8150/13")


def test_output_cut_short_by_a_dying_adbd_is_no_result(phone, session):
    script = f"echo score 1; [ -e {STARTED} ] || {{ touch {STARTED}; sleep 601; }}; echo score 2"
    bench = session(workloads={"w": script}, read={"score": {"pattern": r"score (\d)"}}).begin()
    killer = during_the_workload(phone, lambda: phone.adbd().kill())
    with pytest.raises(BenchFault, match=r"broke in mid-command"):
        bench.run(io=50)
    killer.join()
    bench.reconnect()
    wait_for(lambda: not phone.processes("601"))
    assert bench.run(io=50) == {"score": 2}


def test_a_chatty_command_still_meets_its_deadline_and_is_ended(phone, session):
    bench = session(workloads={"w": {"run": "while :; do echo more; sleep 0.02; done", "timeout": 1}}).begin()
    with pytest.raises(BenchFault, match=r"workloads.w did not finish within 1 s.*raise its timeout"):
        bench.run(io=50)
    with pytest.raises(BenchFault, match=r"within 0.3 s"):
        bench.driver.link.run("while :; do echo more; sleep 0.02; done", timeout=0.3)
    bench.end()
    wait_for(lambda: not phone.processes("run.sh"))


def test_a_frozen_adbd_is_a_fault_and_is_reconnected(phone, session):
    bench = session().begin()
    frozen = phone.adbd()
    frozen.send_signal(signal.SIGSTOP)
    with pytest.raises(BenchFault, match=r"did not finish"):
        bench.driver.link.run(":", timeout=0.3)
    frozen.resume()
    bench.reconnect()
    assert bench.run(io=50)["time"] > 0


def test_a_reboot_between_commands_is_noticed_before_anything_is_written(phone, session):
    bench = session().begin()
    phone["/proc/sys/kernel/random/boot_id"] = "another"
    with pytest.raises(BenchFault, match=r"rebooted"):
        bench.driver.apply({"io": 50})
    assert phone[trees.IO_PERCENT] == "80"


def test_a_reboot_is_waited_for_to_the_end_of_the_boot_script(phone, session):
    bench = session(timeout=3).begin()
    stages = []

    def polled_twice():
        polls = phone["/state/log"].count("getprop sys.boot_completed")
        wait_for(lambda: phone["/state/log"].count("getprop sys.boot_completed") >= polls + 2)

    def reboot():
        polled_twice()
        phone.power_off()
        phone["/state/property/sys.powerctl"] = phone["/state/property/sys.boot_completed"] = ""
        phone["/state/property/vendor.post_boot.parsed"] = phone["/state/hang"] = ""  # one poll times out
        phone.power_on()
        for flag in ("sys.boot_completed", "vendor.post_boot.parsed"):
            polled_twice()
            stages.append(flag)
            phone[f"/state/property/{flag}"] = 1

    phone["/state/property/sys.powerctl"] = "reboot"  # it still answers while it shuts down
    thread = threading.Thread(target=reboot, daemon=True)
    thread.start()
    bench.reconnect()
    assert stages == ["sys.boot_completed", "vendor.post_boot.parsed"]
    bench.run(io=50)
    assert phone[trees.IO_PERCENT] == "50"


def test_a_phone_that_never_comes_back_ends_the_wait(phone, session):
    bench = session(boot_timeout=0.3).begin()
    phone.power_off()
    with pytest.raises(BenchFault, match=r"gave up after 0.3 s \(boot_timeout\)") as fault:
        bench.reconnect()
    assert fault.value.blameless


def test_a_process_number_that_was_reused_is_left_alone(phone, session):
    bench = session().begin()
    bench.driver.link.run('setsid sleep 605 >/dev/null 2>&1 & print "$boot $!" >$home/governor.pid')
    wait_for(lambda: phone.processes("605"))
    bench.end()
    assert phone.processes("605")
