"""Setting and reading, and what goes wrong on the way."""

import math
import struct
import threading
import time

import pytest

from labagent import ledger
from labagent.errors import BenchFault, InputError, Interrupted
from labagent.restore import finish_restores
from tests.instruments.peers import OUT_OF_RANGE, Lines, Scpi, Supply, Vxi11, Wire
from tests.instruments.rig import visa

VOLT = {"vdd": {"write": "VOLT {value},(@1)", "query": "VOLT? (@1)"}}
IDD = {"idd": {"query": "MEAS:CURR? (@1)"}}
HASTY = 0.5


@pytest.fixture
def scpi(peer):
    instrument = peer(Scpi())
    instrument.setting("VOLTage", 0.9)
    return instrument


@pytest.fixture
def supply(peer):
    instrument = peer(Supply())
    instrument.channels[1].on, instrument.channels[1].volts = True, 0.9
    return instrument


def plain(replies, end=b"\n"):
    """Answers what it knows, remembers a voltage, and has no error queue."""
    replies = {"*IDN?": b"Acme,Plain,7,1" + end, "VOLT? (@1)": b"0.9" + end} | replies

    def answer(line):
        if line.startswith("VOLT "):
            replies["VOLT? (@1)"] = line[5:].split(",")[0].encode() + end
        return replies.get(line)

    return Lines(answer, end)


def test_what_is_recorded_is_what_was_read_back(scpi, rig):
    scpi.setting("VOLTage", 0.9, lambda text: f"{min(float(text), 1.0):.2f}")
    bench = rig({"dut": visa(scpi, set=VOLT)})
    assert bench.findings.stock == {"vdd": 0.9}
    assert bench.attempt(vdd=0.8123).applied == {"vdd": 0.81}
    clamped = bench.attempt(vdd=1.1)
    assert clamped.status == "failed" and "reads back as 1.0" in clamped.why
    assert not bench.close().problems and scpi.values["VOLTage"] == "0.90"


def test_a_tolerance_says_how_near_is_near_enough(scpi, rig):
    scpi.setting("VOLTage", 0.9, lambda text: f"{float(text):.1f}")
    bench = rig({"dut": visa(scpi, set={"vdd": VOLT["vdd"] | {"tolerance": 0.03}})})
    assert bench.attempt(vdd=0.82).applied == {"vdd": 0.8}
    assert bench.attempt(vdd=0.84).status == "failed"


def test_words_and_booleans_are_read_back_as_instruments_spell_them(scpi, rig):
    scpi.setting("FUNCtion", '"SIN"', lambda text: f'"{text[:3].upper()}"')
    scpi.setting("BOOSt", "OFF", {"1": "ON", "0": "OFF"}.get)
    bindings = {
        "shape": {"write": "FUNC {value}", "query": "FUNC?"},
        "boost": {"write": "BOOS {value}", "query": "BOOS?"},
    }
    knobs = {"shape": {"values": ["sinusoid", "square"]}, "boost": {"values": [False, True]}}
    bench = rig({"dut": visa(scpi, set=bindings)}, knobs=knobs, goal={"minimize": "boost"})
    assert bench.findings.stock == {"shape": "sinusoid", "boost": False}
    assert bench.attempt(shape="square", boost=True).applied == {"shape": "square", "boost": True}


def test_a_refused_value_is_a_bad_setting_and_the_queue_is_left_empty(scpi, rig):
    def below_one(text):
        if float(text) > 1:
            raise OUT_OF_RANGE
        return text

    scpi.setting("VOLTage", 0.9, below_one)
    for _ in range(20):  # left by someone else
        scpi._server._context.push_error(OUT_OF_RANGE.error)
    bench = rig({"dut": visa(scpi, set=VOLT)})
    bench.measure(vdd=0.7)
    refused = bench.attempt(vdd=1.05)
    assert refused.status == "failed" and "-222" in refused.why and "VOLT 1.05" in refused.why
    bench.measure(vdd=0.8)


def test_a_misspelt_command_is_bad_input(scpi, rig):
    with pytest.raises(InputError, match=r"'VLOT 0.7' gave -11\d"):
        rig({"dut": visa(scpi, set={"vdd": "VLOT {value}"})}).attempt(vdd=0.7)


def test_settling_by_delay_by_opc_and_by_polling_comes_before_the_reading(scpi, rig):
    polls, times = iter([0, 0, 1]), []
    scpi.on("STEady?", lambda: next(polls))
    scpi.on("*OPC?", lambda: times.append(time.monotonic()) or 1)
    scpi.on("READ?", lambda: times.append(time.monotonic()) or 5)
    settle = ["*OPC?", {"query": "STE?", "until": True, "every": "1ms"}, {"wait": "50ms"}]
    bench = rig({"dut": visa(scpi, set={"vdd": VOLT["vdd"] | {"settle": settle}}, read={"y": "READ?"})})
    assert bench.measure(vdd=0.7) == bench.measure(vdd=0.7) == {"y": 5}
    assert scpi.heard.count("STEady?") == 3 and scpi.writes() == ["VOLTage 0.7,(@1)"]
    assert times[1] - times[0] >= 0.05


def test_the_link_is_retrained_and_locked_and_the_scope_cleared_before_the_eye_is_read(scpi, peer, rig):
    scope = peer(Scpi("Acme,Scope,2,1"))
    scope.heard = scpi.heard
    scpi.on("TRAin", lambda: None)
    scpi.on("LOCK?", lambda: "LOCKED" if float(scpi.values["VOLTage"]) > 0.65 else "UNLOCKED")
    scope.on("CDISplay", lambda: None)
    scope.on("EYE?", lambda: "85mV")
    work = ["TRA", {"query": "LOCK?", "until": "LOCKED", "timeout": "50ms"}]
    eye = {"before": ["CDIS"], "query": "EYE?"}
    bench = rig({"scope": visa(scope, read={"eye": eye}), "dut": visa(scpi, set=VOLT, work=work)})
    assert bench.measure(vdd=0.7) == {"eye": 0.085}
    heard = [command for command in scpi.heard if command not in ("*IDN?", "VOLTage? (@1)")]
    assert heard == ["VOLTage 0.7,(@1)", "TRAin", "LOCK?", "CDISplay", "EYE?"]
    unlocked = bench.attempt(vdd=0.6)
    assert unlocked.status == "failed" and "'UNLOCKED'" in unlocked.why


def test_scpi_measures_in_amperes_whatever_the_metrics_unit(supply, rig):
    assert rig({"psu": visa(supply, set=VOLT, read=IDD)}, metrics={"idd": {"unit": "mA"}}).measure(vdd=0.7)["idd"] == 70


def test_after_a_crash_another_part_keeps_its_trim_and_the_instrument_is_put_back(scpi, rig, monkeypatch):
    monkeypatch.setattr("labagent.restore.RETRY_PAUSES", ())
    scpi.setting("TRIM", 5)
    scpi.setting("PART", "A")
    keys = {"part": "PART?", "bus": {"write": "TRIM {value}", "query": "TRIM?"}, "set": VOLT | {"trim": {"address": 0}}}
    bench = rig({"dut": visa(scpi, **keys)}, knobs={"vdd": {"low": 0.6, "high": 1.1}, "trim": {"low": 0, "high": 9}})
    bench.measure(vdd=0.7, trim=3)
    bench.crash()
    scpi.values["PART"] = "B"
    assert "the part B, and not A" in finish_restores(ledger.entries()).problems[0]
    assert (scpi.values["TRIM"], scpi.values["VOLTage"]) == ("3", "0.9")


def test_fields_lists_and_overloads(scpi, rig):
    scpi.on("ALL?", lambda: "1.2V,+9.9E37,3.5")
    scpi.on("LIST?", lambda: "1,2,6")
    read = {
        "first": {"query": "ALL?", "field": 1},
        "third": {"query": "ALL?", "pattern": r"([^,]*)$", "scale": 2, "offset": 1},
        "mean": {"query": "LIST?", "reduce": "mean"},
        "overload": {"query": "ALL?", "field": 2, "scale": 1e-40},
        "spoilt": {"query": "ALL?", "reduce": "min"},
        "invalid": {"query": "LIST?", "field": 3, "invalid_above": 5},
    }
    metrics = rig({"dut": visa(scpi, set=VOLT, read=read)}, metrics={"first": {"unit": "mV"}}).measure(vdd=0.7)
    assert {name: value for name, value in metrics.items() if not math.isnan(value)} == {
        "first": 1200,
        "third": 8,
        "mean": 3,
    }


@pytest.mark.parametrize("ending", [b"\n", b""])
def test_a_block_is_read_by_its_length(peer, rig, ending):
    samples = struct.pack(">5h", 10, 0x0A0A, 0x2323, -20, 10)  # line feeds and hashes among the data
    instrument = peer(plain({"CURV?": b":CURVE #210" + samples + ending, "NEXT?": b"7\n"}))
    read = {"swing": {"query": "CURV?", "block": "int16", "reduce": "peak-to-peak", "scale": 0.5}, "next": "NEXT?"}
    bench = rig({"scope": visa(instrument, set=VOLT, read=read, errors=False, block_termination=bool(ending))})
    assert bench.measure(vdd=0.7) == {"swing": (0x2323 + 20) / 2, "next": 7}


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (b"#14abcd", "block_termination = false"),
        (b"#0abcd\n", "declares no length"),
        (b"#9999999999", "over 64,000,000"),
        (b"#13abc\n", "no list of float32"),
        (b"#14abcde\n", "goes on past"),
        (b"1.5\n", "no binary block"),
    ],
)
def test_a_broken_block_is_a_fault(peer, rig, answer, why):
    read = {"y": {"query": "CURV?", "block": "float32", "reduce": "mean", "timeout": HASTY}}
    outcome = rig({"scope": visa(peer(plain({"CURV?": answer})), set=VOLT, read=read, errors=False)}).attempt(vdd=0.7)
    assert outcome.status == "fault" and why in outcome.why


def test_over_vxi11_a_reply_may_end_without_a_terminator_and_a_time_out_clears_the_device(peer, rig):
    replies = {"*IDN?": b"Acme,Scope,7,1\n", "SYST:ERR?": b"+0,No error\n", "CURV?": b"#14\n\n\x01\x03\n"}
    scope = peer(Vxi11(replies.get))
    read = {"sum": {"query": "CURV?", "block": "int8", "reduce": "sum"}, "y": "Y?"}
    bench = rig({"scope": visa(scope, set={"vdd": "VOLT {value}"}, read=read)})
    assert "no whole reply to 'Y?'" in bench.attempt(vdd=0.7).why
    scope.output, replies["Y?"] = b"99\n", b"2.5"
    assert bench.measure(vdd=0.7) == {"sum": 24, "y": 2.5} and scope.clears == 1


def test_a_vendor_library_that_is_not_there_is_named(scpi, rig):
    with pytest.raises(InputError, match=r"cannot load 'no-such-visa\.so'"):
        rig({"dut": visa(scpi, library="no-such-visa.so", set=VOLT)})


def test_a_stock_that_cannot_be_read_is_never_made_up(scpi, rig):
    with pytest.raises(InputError, match="give the knob a stock"):
        rig({"dut": visa(scpi, set={"vdd": "VOLT {value}"}, read=IDD)}, goal={"minimize": "idd / stock.idd"})


def test_an_instrument_with_no_error_queue_and_its_own_terminations(peer, rig, caplog):
    instrument = peer(plain({"T?": b"\0\0 25.5 \xb0C\r"}, end=b"\r"))
    ends = {"write_termination": "\r", "read_termination": "\r"}
    assert rig({"bath": visa(instrument, set=VOLT, read={"t": "T?"}, **ends)}).measure(vdd=0.7) == {"t": 25.5}
    assert instrument.heard.count("SYST:ERR?") == 1 and "no error queue" in caplog.text


def test_an_instrument_that_acknowledges_writes(peer, rig):
    instrument = peer(Lines(lambda line: {"VERSION": b"Bath 2\n", "SET 0.7": b"\n", "T": b"4\n"}.get(line, b"NO\n")))
    table = visa(
        instrument, identify="VERSION", errors=False, acknowledge="", set={"vdd": "SET {value}"}, read={"t": "T"}
    )
    bench = rig({"bath": table})
    assert bench.measure(vdd=0.7) == {"t": 4}
    assert bench.attempt(vdd=0.8).status == "failed"
    assert "keeps its last value" in bench.close().lines[0]


def test_a_delay_follows_every_message(scpi, rig, monkeypatch):
    bench = rig({"dut": visa(scpi, set=VOLT, delay="11ms")})
    port, events, sleep = bench.bench._slots[0].driver.link.port._resource, [], time.sleep
    write = port.write_raw
    monkeypatch.setattr(port, "write_raw", lambda message: events.append(message) or write(message))
    monkeypatch.setattr(time, "sleep", lambda seconds: events.append(seconds) or sleep(seconds))
    bench.measure(vdd=0.7)
    assert events[:6] == [b"VOLT 0.7,(@1)\n", 0.011, b"SYST:ERR?\n", 0.011, b"VOLT? (@1)\n", 0.011]


@pytest.mark.parametrize("transport", ["resource", "serial_resource"])
@pytest.mark.parametrize("fault", ["late", "half", "twice", "drop"])
def test_a_spoilt_reply_never_answers_another_query(supply, peer, rig, fault, transport):
    wire = peer(Wire(supply))
    read = IDD | {"v": {"query": "MEAS:VOLT? (@1)"}}
    bench = rig({"psu": visa(wire, resource=getattr(wire, transport), timeout=HASTY, set=VOLT, read=read)})
    wire.once(fault, when=b"+7.00000000E-02")
    assert bench.attempt(vdd=0.7).status == "fault"
    assert bench.measure(vdd=0.8) == pytest.approx({"idd": 0.08, "v": 0.8})
    assert not wire.overlaps, "the old connection is closed before a new one is made"


def test_late_identities_on_a_serial_line_answer_nothing(supply, peer, rig):
    wire = peer(Wire(supply))
    read = {"idd": {"query": "MEAS:CURR? (@1)", "pattern": r"[\d.E+-]{5,}"}}  # it would match the identity too
    bench = rig({"psu": visa(wire, resource=wire.serial_resource, timeout=HASTY, set=VOLT, read=read)})
    wire.fault = lambda reply: "late"
    assert [bench.attempt(vdd=0.7).status for _ in range(2)] == ["fault"] * 2
    wire.fault = lambda reply: None
    assert bench.measure(vdd=0.8) == {"idd": 0.08}


def test_reconnecting_one_instrument_leaves_the_others_alone(supply, scpi, peer, rig):
    wire = peer(Wire(scpi))
    bench = rig({"psu": visa(supply, set=VOLT, read=IDD), "other": visa(wire)})
    bench.measure(vdd=0.7)
    first, second = (slot.driver for slot in bench.bench._slots)
    port = first.link.port
    second.close()
    second.open()
    assert bench.measure(vdd=0.8) == {"idd": 0.08} and first.link.port is port


def test_the_wrong_instrument_is_refused_at_open(supply, rig):
    with pytest.raises(InputError, match=r"E36312A.*does not match identity"):
        rig({"psu": visa(supply, identity="DP832", set=VOLT)})
    assert not supply.writes()


def test_another_instrument_at_the_address_is_never_written_to(supply, peer, rig):
    wire = peer(Wire(supply))
    bench = rig({"psu": visa(wire, timeout=HASTY, set=VOLT, read=IDD)})
    wire.once("drop", when=b"E-02")
    bench.attempt(vdd=0.7)
    identity, supply.identity, before = supply.identity, "Maker,E36312A,another,1.0", supply.writes()
    assert "now answers as" in bench.attempt(vdd=0.8).why and supply.writes() == before
    supply.identity = identity
    bench.measure(vdd=0.8)


def test_a_silent_instrument_suggests_a_lingering_connection(peer, rig):
    with pytest.raises(BenchFault, match="lingering connection"):
        rig({"psu": visa(peer(Lines(lambda line: None)), timeout=0.1, set=VOLT)})


def test_a_knob_that_changes_during_the_run_spoils_it(scpi, rig):
    scpi.on("GO", lambda: scpi.values.update(VOLTage="0"))
    assert "unasked" in rig({"dut": visa(scpi, set=VOLT, work=["GO"])}).attempt(vdd=0.7).why


def test_ctrl_c_is_heard_during_a_long_query(peer, rig):
    def answer(line):
        if line == "*OPC?":
            threading.Thread(target=bench.bench.interrupt).start()
        return b"Acme,Slow,1,1\n" if line == "*IDN?" else None

    work = [{"send": "*OPC?", "timeout": "1h"}]
    bench = rig({"dut": visa(peer(Lines(answer)), errors=False, set={"vdd": "V {value}"}, work=work)})
    with pytest.raises(Interrupted):
        bench.attempt(vdd=0.7)


def sampled_phone(scpi):
    """The workload draws 3 W until the meter has been asked four times, and the idle phone 1 W."""
    asked = []
    scpi.on("RUN", lambda: asked.append("running"))
    scpi.on("DONE?", lambda: int(len(asked) > 4 and not asked.clear()))
    return lambda: (asked.append(1) or "3.0") if asked else "1.0"


def test_a_meter_samples_across_another_devices_workload(scpi, peer, rig):
    meter = peer(Scpi("Acme,Meter,2,1"))
    meter.on("POWer?", sampled_phone(scpi))
    every = {"query": "POW?", "unit": "W", "every": "100ms"}
    read = {"power": every, "peak": every | {"reduce": "max"}, "energy": every | {"reduce": "integral"}}
    phone = visa(scpi, set=VOLT, work=["RUN", {"query": "DONE?", "until": 1, "timeout": "60s"}])
    metrics = {"power": {"unit": "mW"}, "energy": {"unit": "mJ"}}
    outcome = rig({"phone": phone, "meter": visa(meter, read=read)}, metrics=metrics).attempt(vdd=0.7)
    assert outcome.metrics["peak"] == 3 and 1000 < outcome.metrics["power"] < 3000
    assert 100 < outcome.metrics["energy"] < 3000 * outcome.seconds


def test_a_run_with_a_gap_in_its_power_is_never_scored(scpi, peer, rig):
    meter = peer(Scpi("Acme,Meter,2,1"))
    meter.on("POWer?", lambda: "3.0")
    scpi.on("DONE?", lambda: int(meter.heard.count("POWer?") >= 2))
    wire = peer(Wire(meter))
    wire.fault = lambda reply: "late" if reply == b"3.0\n" and meter.heard.count("POWer?") == 2 else None
    phone = visa(scpi, set=VOLT, work=[{"query": "DONE?", "until": 1, "timeout": "60s"}])
    bench = rig({"phone": phone, "meter": visa(wire, timeout=HASTY, read={"power": {"query": "POW?", "every": 0.1}})})
    assert bench.attempt(vdd=0.7).status == "fault"
    assert bench.measure(vdd=0.7) == pytest.approx({"power": 3})


def test_the_transcript_has_all_traffic(supply, rig, tmp_path):
    bench = rig({"psu": visa(supply, set=VOLT, read=IDD)})
    bench.measure(vdd=0.7)
    lines = [line.split(" ", 1)[1] for line in (tmp_path / "transcript.log").read_text().splitlines()]
    assert r"psu > VOLT 0.7,(@1)\nSYST:ERR?\n" in lines
    assert lines[lines.index(r"psu > MEAS:CURR? (@1)\n") + 1] == r"psu < +7.00000000E-02\n"
    assert sum(line.count("*IDN?") for line in lines) == supply.heard.count("*IDN?")
