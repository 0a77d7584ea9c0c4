"""Consoles that misbehave, and bit fields."""

import itertools
import socket
import threading
from contextlib import closing

import pytest
import serial

from labagent import ledger
from labagent.errors import BenchFault, InputError
from labagent.restore import finish_restores
from tests.instruments.peers import Board, Supply
from tests.instruments.rig import Rig, visa

KNOBS = {"gain": {"low": 0, "high": 15}, "skew": {"low": -4, "high": 3}}
FIELDS = {"gain": {"address": 0x10, "bits": "3:0"}, "skew": {"address": 0x10, "bits": "10:8", "signed": True}}
BUS = {"query": "peek {address:x}", "write": "poke {address:x} {value:x}"}


def console(board, **table):
    keys = {"port": board.path, "prompt": "> ", "bus": BUS, "set": FIELDS, "read": {"eye": "eye"}, "timeout": 1}
    return {"board": {"driver": "serial"} | keys | table}


@pytest.fixture
def board(peer):
    return peer(Board())


@pytest.mark.parametrize("echo", ["keys", "line", None])
def test_fields_of_one_register_are_written_together_and_put_back(peer, rig, echo):
    board = peer(Board(echo))
    board.registers[0x10] = 0xABCD_E7F5
    bench = rig(console(board, echo=bool(echo), part={"query": "id", "pattern": r"chip (\w+)"}), knobs=KNOBS)
    assert (bench.findings.stock, bench.findings.part) == ({"gain": 5, "skew": -1}, "0451")
    assert bench.measure(gain=9, skew=-4) == {"eye": 0.009}
    assert board.executed[-5:] == ["peek 10", "poke 10 abcde4f9", "peek 10", "eye", "peek 10"]
    assert not bench.close().problems
    assert board.writes == [(0x10, 0xABCD_E4F9), (0x10, 0xABCD_E7F5)]


def test_a_word_that_may_be_decimal_or_hexadecimal_is_not_guessed_at(board, rig):
    board.commands["show"] = lambda address: "00000012"
    with pytest.raises(BenchFault, match=r"give bus\.base"):
        rig(console(board, bus=BUS | {"query": "show {address:x}"}), knobs=KNOBS).close()


def test_write_one_to_clear_neighbours_get_zeros(board, rig):
    board.registers[0x10] = 0xF000_0000
    rig(console(board, registers=[{"address": 0x10, "write_zero": 0xC000_0000}]), knobs=KNOBS).measure(gain=1, skew=0)
    assert board.writes == [(0x10, 0x3000_0001)]


@pytest.mark.parametrize("access", ["write-only", "clear-on-read"])
def test_a_register_that_cannot_be_read_has_a_shadow(board, rig, access):
    knobs = KNOBS | {"gain": KNOBS["gain"] | {"stock": 7}}
    bench = rig(console(board, registers=[{"address": 0x10, "access": access, "reset": 0x8200}]), knobs=knobs)
    assert bench.findings.stock == {"gain": 7, "skew": 2}
    bench.measure(gain=1, skew=1)
    board.reboot(banner=b"")  # unseen
    assert bench.measure(gain=1, skew=1) == {"eye": 0.001}
    bench.close()
    assert [value for _, value in board.writes] == [0x8101, 0x8101, 0x8207] and "peek 10" not in board.executed


def test_a_bit_that_does_not_take_is_a_bad_setting(board, rig):
    board.chatter = lambda moment: board.registers.update({0x10: board.registers.get(0x10, 0) & ~8}) or b""
    bench = rig(console(board), knobs=KNOBS)
    assert "gain was set to 9 but reads back as 1" in bench.attempt(gain=9, skew=0).why
    bench.measure(gain=7, skew=0)


def test_steps_write_and_await_register_bits_and_name_conditions(board, rig):
    board.commands["train"] = lambda rate: board.registers.update({0x24: board.registers[0x20] * int(rate)})
    board.commands["rate"] = lambda rate: None
    work = [{"address": 0x20, "bits": 1, "write": 1}, "train {rate}", {"address": 0x24, "bits": 4, "until": 1}]
    table = console(board, set=FIELDS | {"rate": "rate {value}"}, work=work, read={"lock": {"address": 0x24}})
    assert rig(table, knobs=KNOBS, conditions={"rate": {"values": [8]}}).measure(gain=1, skew=0, rate=8) == {"lock": 16}


@pytest.mark.parametrize("moment", ["typing", "before", "after", "idle"])
def test_log_lines_are_tolerated_and_recorded(board, rig, tmp_path, moment):
    count = itertools.count()
    logs = b"[   12.500000] eye: 99 mV\r\n" + (b"" if moment == "typing" else b"link is up\r\n")
    bench = rig(console(board), knobs=KNOBS)
    board.chatter = lambda now: logs if now == moment and (now != "typing" or next(count) % 5 == 0) else b""
    assert [bench.measure(gain=gain, skew=0)["eye"] for gain in (3, 4)] == [0.003, 0.004]
    assert "12.500000" in (tmp_path / "transcript.log").read_text()


def test_a_log_line_that_could_be_the_reply_is_a_fault(board, rig):
    bench = rig(console(board), knobs=KNOBS)
    board.chatter = lambda now: b"99\r\n" if now == "before" and board.executed[-1] == "eye" else b""
    assert "2 of its lines" in bench.attempt(gain=3, skew=0).why


def test_a_command_that_lost_a_character_is_never_entered(board, rig):
    bench = rig(console(board), knobs=KNOBS)
    losses = [("poke 1", "0")]
    board.lose = lambda *typed: typed in losses and losses.pop()
    assert "echoed as 'poke 1 3" in bench.attempt(gain=3, skew=0).why
    assert bench.measure(gain=3, skew=0) == {"eye": 0.003}
    assert {address for address, _ in board.writes} == {0x10}


def test_a_lost_character_is_seen_in_the_echo_of_a_whole_line(peer, rig):
    board = peer(Board("line"))
    board.commands["ye"] = lambda: "42"
    bench = rig(console(board), knobs=KNOBS)
    board.lose = lambda *typed: typed == ("", "e")
    assert "'eye' was echoed as 'ye" in bench.attempt(gain=3, skew=0).why


def test_pace_sends_one_character_at_a_time(board, rig, monkeypatch):
    pieces, write = [], serial.Serial.write
    monkeypatch.setattr(serial.Serial, "write", lambda port, data: pieces.append(data) or write(port, data))
    rig(console(board, pace="1ms"), knobs=KNOBS).measure(gain=3, skew=0)
    assert {len(piece) for piece in pieces} == {1}


def test_a_late_reply_never_answers_the_next_command(board, rig):
    bench = rig(console(board, timeout=0.5), knobs=KNOBS)
    released, eye = threading.Event(), board.commands["eye"]
    board.commands["eye"] = lambda: released.wait() and "eye: 77 mV"
    assert "no prompt" in bench.attempt(gain=3, skew=0).why
    board.commands["eye"] = eye
    threading.Timer(0.1, released.set).start()
    assert bench.measure(gain=4, skew=0) == {"eye": 0.004}


@pytest.mark.parametrize(("banner", "why"), [(b"\r\nBooting firmware\r\n", "has been reset"), (b"", "unasked")])
def test_after_a_reset_the_board_is_prepared_and_every_knob_written_again(board, rig, banner, why):
    board.commands["unlock"] = lambda: None
    bench = rig(console(board, prepare=["unlock"]), knobs=KNOBS)
    setting = {"gain": 0, "skew": 0} if banner else {"gain": 3, "skew": 1}  # zeros read back well after a reset
    bench.measure(**setting)
    board.reboot(banner)
    assert why in bench.attempt(**setting).why
    board.writes.clear()
    bench.measure(**setting)
    assert board.executed.count("unlock") == 2 and board.writes[-1] == (0x10, setting["gain"] + 256 * setting["skew"])


def test_an_unplugged_adapter_is_found_again_by_its_stable_name(board, peer, rig, tmp_path, monkeypatch):
    (names := tmp_path / "by-id").mkdir()
    (names / "usb-adapter").symlink_to(board.path)
    monkeypatch.setattr("labagent_serial.terminal.STABLE_NAMES", names)
    bench = rig(console(board), knobs=KNOBS)
    bench.measure(gain=3, skew=0)
    again = peer(Board())
    board.close()
    assert bench.attempt(gain=3, skew=0).status == "fault"
    assert bench.bench._slots[0].driver.link._terminal is None, "the dead handle is released at once"
    (names / "usb-adapter").unlink()
    assert bench.attempt(gain=3, skew=0).status == "fault"
    (names / "usb-adapter").symlink_to(again.path)
    assert bench.measure(gain=3, skew=0) == {"eye": 0.003}
    assert not bench.close().problems


def test_dtr_and_rts_are_as_asked_from_the_start_and_a_pulse_revives_a_hung_board(board, rig, monkeypatch):
    """A pty has no such wires, so they are caught where pyserial would drive them."""
    levels = []

    def drive_dtr(port):
        levels.append(("dtr", port.dtr))
        if port.dtr:
            board.lose = lambda *typed: False

    monkeypatch.setattr(serial.Serial, "_update_dtr_state", drive_dtr)
    monkeypatch.setattr(serial.Serial, "_update_rts_state", lambda port: levels.append(("rts", port.rts)))
    bench = rig(console(board, rts=True, recover=[{"reset": "dtr"}]), knobs=KNOBS)
    assert levels == [("dtr", False), ("rts", True)]
    board.lose = lambda *typed: True
    assert bench.attempt(gain=3, skew=0).status == "fault"
    assert bench.measure(gain=3, skew=0) == {"eye": 0.003}
    assert levels[-2:] == [("dtr", True), ("dtr", False)]


def test_another_part_on_the_same_port_is_not_written_to(board, rig, monkeypatch):
    bench = rig(console(board, part="id"), knobs=KNOBS)
    bench.measure(gain=3, skew=0)
    board.commands["id"] = lambda: "chip 0452"
    board.reboot()
    bench.attempt(gain=3, skew=0)
    assert "no longer chip 0451" in bench.attempt(gain=3, skew=0).why
    board.writes.clear()
    monkeypatch.setattr("labagent.restore.RETRY_PAUSES", ())
    assert bench.close().problems and not board.writes


@pytest.mark.parametrize(("word", "same"), [(0x103, True), (0x5, True), (0x105, True), (0x107, False)])
def test_after_a_crash_only_a_board_that_holds_what_was_left_is_put_back(board, rig, tmp_path, monkeypatch, word, same):
    monkeypatch.setattr("labagent.restore.RETRY_PAUSES", ())
    board.registers[0x10] = 0x5
    bench = rig(console(board), knobs=KNOBS)
    bench.measure(gain=3, skew=1)
    bench.crash()
    board.registers[0x10] = word
    if not same:
        assert "may hold another part: gain reads 7" in finish_restores(ledger.entries()).problems[0]
        with closing(Rig(console(board), tmp_path, knobs=KNOBS)) as anew, pytest.raises(BenchFault, match="another"):
            anew.open()
        assert board.registers[0x10] == word
        board.registers[0x10] = 0x103
    assert not finish_restores(ledger.entries()).problems
    assert board.registers[0x10] == 0x5 and not ledger.entries()


def test_one_read_of_a_register_serves_all_its_fields_until_a_step_is_taken(board, rig):
    board.commands["take"] = lambda address: hex(board.registers.pop(int(address, 16), 0))  # it clears on read
    low, high = ({"address": 0x20, "bits": bits} for bits in ("3:0", "7:4"))
    read = {"low": low, "high": high, "later": high | {"before": ["poke 20 50"]}}
    table = console(board, bus=BUS | {"query": "take {address:x}"}, set={"x": "poke 20 {value}"}, read=read)
    assert rig(table, knobs={"x": {"values": [21]}}).measure(x=21) == {"low": 1, "high": 2, "later": 5}


def test_a_board_is_opened_once_its_supply_is_up_and_put_back_before_it_goes_down(board, peer, rig):
    supply = peer(Supply())
    board.lose = lambda *typed: supply.channels[1].amps < 0.1
    psu = visa(supply, profile="keysight-e36312a", set={"vio": {"channel": 1, "fixed": 1.8, "current_limit": 1}})
    bench = rig({"psu": psu} | console(board), knobs=KNOBS)
    bench.measure(gain=3, skew=0)
    assert not bench.close().problems and board.registers[0x10] == 0 and not supply.channels[1].on


def test_a_port_that_is_in_use_is_not_typed_on(board, rig):
    with serial.Serial(board.path, exclusive=True), pytest.raises(BenchFault, match="no other program holds it"):
        rig(console(board), knobs=KNOBS)
    assert not board.executed


def test_a_port_may_be_a_url(board, rig):
    def bridge():
        with listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            board.write = connection.sendall
            while data := connection.recv(4096):
                board.pump(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=bridge, daemon=True).start()
        bench = rig(console(board, port=f"socket://127.0.0.1:{listener.getsockname()[1]}"), knobs=KNOBS)
        assert bench.measure(gain=3, skew=0) == {"eye": 0.003}


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        ({"prompt": "$ ", "boot_timeout": 0.1}, BenchFault, r"no prompt '\$ '.*it printed"),
        ({"identify": "id", "identity": "chip 9"}, InputError, "does not match identity"),
        ({"bus": BUS | {"query": "peak {address:x}"}}, InputError, "Unknown command"),
        ({"port": "nosuch://x"}, InputError, "port: invalid URL"),
    ],
)
def test_a_wrong_console_says_what_it_saw(board, rig, table, error, message):
    with pytest.raises(error, match=message):
        rig(console(board, **table), knobs=KNOBS)
