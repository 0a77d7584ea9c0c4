"""With defaults, against peers that know only the commands of the campaign file."""

import socket
import subprocess
import sys

import pytest

from labagent import ledger
from labagent.errors import BenchFault, InputError, Unsafe
from labagent.restore import finish_restores
from tests.instruments.bare import BareBoard, BareSupply
from tests.instruments.rig import VDD, visa

VOLT = {"vdd": {"write": "VOLT {value},(@1)", "query": "VOLT? (@1)"}}
GAIN = {"gain": {"low": 0, "high": 15}}
FOR_EVER = "1h"  # a test that waits for a time-out hangs


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr("labagent.restore.RETRY_PAUSES", (0.0,))


@pytest.fixture
def supply(peer):
    return peer(BareSupply())


def psu(supply, **table):
    return {"psu": visa(supply, set=VOLT, read={"idd": "MEAS:CURR? (@1)"}) | table}


def console(board, **table):
    keys = {"prompt": "$ ", "set": {"gain": {"write": "gain {value}", "query": "gain"}}, "read": {"eye": "eye"}}
    return {"board": {"driver": "serial", "port": board.port} | keys | table}


def hang_up(*_):
    raise ConnectionError


def test_a_closed_connection_is_seen_without_waiting_for_the_time_out(supply, rig):
    bench, measure = rig(psu(supply, timeout=FOR_EVER)), supply.replies["MEAS:CURR? (@1)"]
    supply.replies["MEAS:CURR? (@1)"] = hang_up
    assert "closed the connection" in bench.attempt(vdd=0.7).why
    supply.replies["MEAS:CURR? (@1)"] = measure
    assert bench.measure(vdd=0.8) == {"idd": 0.08}


def test_a_write_is_done_before_another_device_is_read(supply, peer, rig):
    supply.write_seconds = 0.1
    meter = peer(BareSupply(serial="8"))
    meter.replies["V?"] = lambda: supply.volts
    devices = {"meter": visa(meter, read={"v": "V?"}), "psu": visa(supply, set={"vdd": VOLT["vdd"]["write"]})}
    assert rig(devices).measure(vdd=0.7) == {"v": 0.7}


@pytest.mark.parametrize("queue", [False, True])
def test_an_ok_after_a_write_answers_no_query(supply, rig, queue):
    supply.otherwise = lambda line: "OK" if line == "GO" else None
    supply.replies |= {"SYST:ERR?": lambda: "0"} if queue else {}
    assert rig(psu(supply, work=["GO"])).measure(vdd=0.7) == {"idd": 0.07}


@pytest.mark.parametrize(("answer", "why"), [("ERR: range", "gave ERR: range"), ("0.5", "with acknowledge")])
def test_any_other_answer_to_a_write_is_no_reading(supply, rig, answer, why):
    supply.otherwise = lambda line: answer if line == "GO" else None
    assert why in rig(psu(supply, work=["GO"])).attempt(vdd=0.7).why


def test_a_reply_may_be_in_any_unit_that_its_metric_declares(supply, rig):
    supply.replies["FAN?"] = lambda: "1200 RPM"
    bench = rig(psu(supply, read={"fan": "FAN?"}), metrics={"fan": {"unit": "rpm"}})
    assert bench.measure(vdd=0.7) == {"fan": 1200}


def test_one_that_hangs_up_on_the_error_query_gets_the_remedy(supply, rig):
    supply.otherwise = hang_up
    with pytest.raises(BenchFault, match="set errors = false"):
        rig(psu(supply))


def test_one_that_has_no_name_gets_the_remedy(supply, rig):
    del supply.replies["*IDN?"]
    with pytest.raises(BenchFault, match="set identify"):
        rig(psu(supply, timeout=0.1))


def test_a_part_that_the_last_campaign_left_without_power_is_not_measured(supply, rig):
    devices = psu(supply.tells_its_switch(), safe=["OUTP 0,(@1)"])
    first = rig(devices)
    first.measure(vdd=0.7)
    first.close()
    with pytest.raises(InputError, match=r"vdd is off.*prepare = \['OUTP 1,\(@1\)'\]"):
        rig(devices).attempt(vdd=0.7)


def test_a_supply_found_at_zero_has_no_stock_and_goes_back_to_zero(supply, rig):
    supply.volts = 0.0
    bench = rig(psu(supply, set={"vdd": VOLT["vdd"] | {"low": 0.6, "high": 1.1}}))
    assert bench.findings.stock == {}
    assert bench.measure(vdd=0.7) == {"idd": 0.07}
    assert not bench.close().problems and supply.volts == 0


def test_one_that_is_switched_off_gets_the_remedy(rig):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        device = {"driver": "visa", "resource": f"TCPIP::127.0.0.1::{deaf.getsockname()[1]}::SOCKET", "set": VOLT}
        with pytest.raises(BenchFault, match="Check the address"):
            rig({"psu": device})


def test_a_second_campaign_is_told_who_holds_the_address_and_sends_nothing(supply, peer, rig):
    board = peer(BareBoard())
    for devices, knobs, device in ((psu(supply), VDD, supply), (console(board), GAIN, board)):
        rig(devices, knobs=knobs)
        heard = list(device.heard)
        with pytest.raises(InputError, match=r"in use by process \d+"):
            rig(devices, knobs=knobs)
        assert device.heard == heard


def test_two_devices_cannot_share_a_resource(supply, rig):
    with pytest.raises(InputError, match="meter has it too"):
        rig(psu(supply) | {"meter": visa(supply)})


def test_another_program_on_the_port_is_named(peer, rig):
    board = peer(BareBoard())
    hold = f"import serial; port = serial.Serial({board.port!r}, exclusive=True); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(BenchFault, match=f"process {holder.pid}"):
            rig(console(board), knobs=GAIN)
        holder.communicate(b"\n")


@pytest.mark.parametrize("echo", [True, False])
def test_a_console_need_not_echo(peer, rig, echo):
    board = peer(BareBoard(echo=echo))
    bench = rig(console(board), knobs=GAIN)
    assert [bench.measure(gain=gain)["eye"] for gain in (9, 7)] == [100, 96]
    assert not bench.close().problems and board.gain == 5


def test_a_slow_console_without_an_echo_stays_in_step(peer, rig):
    board = peer(BareBoard(echo=False))
    board.seconds_a_line = 0.6
    assert rig(console(board, echo=False), knobs=GAIN).findings.stock == {"gain": 5}


@pytest.mark.parametrize("refusal", ["ERR", "ERR range", "Error: too high"])
def test_a_write_that_a_console_refuses_is_not_recorded_as_in_force(peer, rig, refusal):
    board = peer(BareBoard())
    board.refuses = lambda gain: gain > 9 and refusal
    assert rig(console(board, set={"gain": "gain {value}"}), knobs=GAIN).attempt(gain=12).status == "failed"


def test_a_board_that_a_guard_left_without_power_is_put_back_at_the_next_start(supply, peer, rig):
    supply.tells_its_switch().on = False
    board = peer(BareBoard(powered=lambda: supply.on))
    guards = {"amps": {"query": "MEAS:CURR? (@1)", "high": 0.5}}
    devices = psu(supply, prepare=["OUTP 1,(@1)"], guards=guards)
    bench = rig(devices | console(board, timeout=FOR_EVER, boot_timeout=FOR_EVER), knobs=VDD | GAIN)
    bench.measure(vdd=0.7, gain=12)
    supply.ohms = 1.0
    with pytest.raises(Unsafe):
        bench.attempt(vdd=0.7, gain=12)
    assert "run or check the campaign again" in bench.close().problems[0]
    assert not supply.on and supply.heard.count("OUTP 1,(@1)") == 1
    supply.ohms = 10.0
    again = rig(devices | console(board), knobs=VDD | GAIN)
    assert again.findings.stock == {"vdd": 0.9, "gain": 5}
    assert not again.close().problems and not ledger.entries() and not supply.on


@pytest.mark.parametrize("mishap", ["folder gone", "disk full"])
def test_a_restore_needs_no_transcript(supply, rig, tmp_path, mishap):
    bench = rig(psu(supply, safe=["OUTP 0,(@1)"]))
    bench.measure(vdd=0.7)
    bench.crash()
    (transcript := tmp_path / "transcript.log").unlink()
    transcript.symlink_to("/dev/full" if mishap == "disk full" else tmp_path / "gone" / "transcript.log")
    assert not finish_restores(ledger.entries()).problems
    assert (supply.on, supply.volts) == (False, 0.9)


def test_a_restore_needs_no_profile(supply, rig, tmp_path):
    (profile := tmp_path / "bare.toml").write_text("[device]\nsafe = ['OUTP 0,(@1)']\n")
    bench = rig(psu(supply, profile="bare.toml"))
    bench.measure(vdd=0.7)
    bench.crash()
    profile.unlink()
    assert not finish_restores(ledger.entries()).problems
    assert (supply.on, supply.volts) == (False, 0.9)
