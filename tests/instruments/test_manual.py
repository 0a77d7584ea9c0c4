"""The examples of the guide and the reference, against peers on loopback."""

import json
import tomllib

import pytest

from labagent import ledger
from tests.docs.manual import example, swapped, typed
from tests.instruments.peers import Board, Lines, Scpi, Stream, Supply
from tests.instruments.rig import VDD, visa

TRIM, RETRAIN, LOCKED = 0x4100_0000, 0x4100_0010, 0x4100_0014


@pytest.fixture
def supply(peer):
    supply = peer(Supply())
    supply.on("CURRent:LIMit:TRIPped?", lambda: 0)
    supply.setting("MODE", "A")
    return supply


def receiver():
    """A board with U-Boot's commands, whose link locks unless ctle is 0."""

    def write(address, word):
        board.registers[int(address, 16)] = int(word, 16)
        board.registers[LOCKED] = board.registers.pop(RETRAIN, 0) and int(board.registers[TRIM] & 15 > 0)

    board = Board()
    board.prompt, board.registers[TRIM] = b"=> ", 0xA002
    board.commands |= {
        "version": lambda: "U-Boot 2024.01",
        "md.l": lambda address, _: f"{address}: {board.registers.get(int(address, 16), 0):08x}    ....",
        "mw.l": write,
    }
    return board


def test_the_guide_from_wiring_to_a_result(peer, supply, tmp_path, monkeypatch):
    stream, board, scope = peer(Stream()), peer(receiver()), peer(Scpi())
    scope.on("CDISplay", lambda: None)
    scope.on("DIGITIZE", lambda: None)
    scope.on("*OPC?", lambda: 1)
    scope.on("MEASure:CGRade:EHEight?", lambda: 0.1 + 0.01 * (board.registers[TRIM] & 15))
    file = (
        example("docs/instruments.md", "[knobs]")
        + example("docs/instruments.md", "[devices.stream]")
        + example("docs/instruments.md", "[devices.board]")
    )
    changes = {
        '"TCPIP::192.0.2.10::5025::SOCKET"': f'"{stream.resource}"\ndelay = 0',
        "TCPIP::192.0.2.7::5025::SOCKET": supply.resource,
        "TCPIP::192.0.2.8::5025::SOCKET": scope.resource,
        "/dev/ttyUSB0": board.path,
        'time = "8h"': "runs = 80",
        '"2s"': '"50ms"',
    }
    file = swapped(file, changes)
    assert "192.0.2" not in file
    (tmp_path / "board.toml").write_text(file)
    monkeypatch.chdir(tmp_path)

    said = typed(example("docs/instruments.md", "labagent check"))
    assert "mw.l 41000010 00000001" in said
    result = json.loads(said[said.index("{\n") :])
    assert result["verdict"] == "improved" and result["knobs"]["ctle"] > 2
    assert board.registers[TRIM] == 0xA002 and not stream.values["FLOW"] and not ledger.entries()
    assert not any(channel.on for channel in supply.channels.values())


def test_set_read_and_guards(supply, rig):
    supply.channels[1].on, supply.channels[1].volts = True, 0.9
    supply.on("CURVe?", lambda: "#14\0\1\0\x65")
    supply.on("MEASure:TEMPerature?", lambda: 40)
    table = tomllib.loads(
        example("docs/instruments-reference.md", "set.mode")
        + example("docs/instruments-reference.md", "read.swing")
        + example("docs/instruments-reference.md", "guards.hot")
    )
    bench = rig({"dut": visa(supply, **table)}, knobs=VDD | {"mode": {"values": ["A", "B"]}})
    assert bench.measure(vdd=0.7, mode="B") == pytest.approx({"idd": 0.07, "swing": 0.4, "power": 0.049})
    assert supply.values["MODE"] == "B" and "MEASure:TEMPerature?" in supply.heard


def test_an_output(supply, rig):
    table = tomllib.loads(example("docs/instruments-reference.md", "[devices.supply.set.vdd]"))["devices"]["supply"]
    rig({"supply": visa(supply, **table)}).measure(vdd=0.7)
    assert supply.history[-1] == (1, True, 0.7, 0.5)


def test_registers(peer, rig):
    board = peer(Board())
    table = tomllib.loads(example("docs/instruments-reference.md", "bus = "))
    knobs = {"gain": {"low": 0, "high": 15}, "skew": {"low": -4, "high": 3}}
    rig({"dut": {"driver": "serial", "port": board.path, "prompt": "> "} | table}, knobs=knobs).measure(gain=3, skew=-1)
    assert board.writes == [(0x10, 0x703)]


def test_a_profile_of_ones_own(peer, rig, tmp_path):
    def answer(line):
        header, _, value = line.partition(" ")
        values.update({f"{header}?": value} if value else {})
        return f"{values[line]}\n".encode() if line in values else None

    values = {"*IDN?": "ACME,PS-2,7,1", "V2?": 0, "I2?": 3, "OP2?": 0, "I2O?": 0.25}
    (tmp_path / "acme.toml").write_text(example("docs/instruments-reference.md", "[parameters]"))
    keys = {"set": {"vdd": {"channel": 2, "current_limit": 0.5}}, "read": {"idd": {"channel": 2}}}
    assert rig({"dut": visa(peer(Lines(answer)), profile="acme.toml", **keys)}).measure(vdd=0.7) == {"idd": 0.25}
    assert (values["V2?"], values["I2?"], values["OP2?"]) == ("0.7", "0.5", "1")
