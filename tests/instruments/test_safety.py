"""Supplies and thermal streams, with the profiles that ship, on every way in and out."""

import itertools
import time

import pytest

from labagent import ledger
from labagent.errors import Unsafe
from labagent.restore import finish_restores
from tests.instruments.peers import Scpi, Stream, Supply, Wire
from tests.instruments.rig import VDD, visa

SUPPLIES = {
    "keysight-e36312a": "E36312A",
    "keysight-n6705": "N6705C",
    "rigol-dp832": "DP832",
    "keithley-2400": "MODEL 2400",
    "keithley-2450": "MODEL 2450",
}
BY_HAND = {"vdd": {"write": "VOLT {value},(@1)", "query": "VOLT? (@1)", "low": 0.6, "high": 1.1}}
CORNERS = {"celsius": {"values": [-40, 125]}}


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr("labagent.restore.RETRY_PAUSES", (0.0,))


@pytest.fixture
def supply(peer):
    return peer(Supply())


@pytest.fixture
def stream(peer):
    return peer(Stream())


def rail(supply, profile="keysight-e36312a", limit=0.2, **table):
    channel = {} if "keithley" in profile else {"channel": 1}
    bindings = {"set": {"vdd": channel | {"current_limit": limit}}, "read": {"idd": channel | {"use": "current"}}}
    return visa(supply, profile=profile, **bindings | table)


def thermal(stream, **more):
    return visa(stream, profile="temptronic-ats", delay=0, set={"celsius": {"air_low": -60, "air_high": 150} | more})


def largest_step(levels):
    return max(abs(after - before) for before, after in itertools.pairwise(levels))


@pytest.mark.parametrize("profile", SUPPLIES)
def test_a_rail_is_one_line(profile, peer, rig):
    supply = peer(Supply(SUPPLIES[profile]))
    supply.channels[1].volts = 12.0  # left programmed by the last user, with the output off
    found = supply.state()
    bench = rig({"psu": rail(supply, profile)})
    assert bench.findings.stock == {} and not supply.writes()
    assert bench.measure(vdd=1.1) == {"idd": 0.11}
    assert not bench.close().problems and supply.state() == found and not supply.wedged
    levels = supply.live_levels()
    assert levels[0] == levels[-1] == 0 and max(levels) == 1.1 and largest_step(levels) <= 0.1101
    assert {limit for _, on, _, limit in supply.history if on} == {0.2}


@pytest.mark.parametrize("profile", SUPPLIES)
def test_a_reading_in_compliance_is_not_data(profile, peer, rig):
    bench = rig({"psu": rail(peer(Supply(SUPPLIES[profile])), profile, limit=0.1)})
    outcome = bench.attempt(vdd=1.05)
    assert (outcome.status, outcome.metrics) == ("failed", {}) and "compliance" in outcome.why
    assert bench.measure(vdd=0.9) == {"idd": 0.09}


@pytest.mark.parametrize("profile", ["keysight-e36312a", "keysight-n6705", "rigol-dp832"])
def test_the_supplys_own_protection_is_set_first_and_heeded(profile, peer, rig):
    supply = peer(Supply(SUPPLIES[profile]))
    bench = rig({"psu": rail(supply, profile, set={"vdd": {"channel": 1, "current_limit": 0.2, "over_voltage": 1.2}})})
    bench.measure(vdd=0.9)
    assert supply.channels[1].over_voltage == 1.2 and supply.values.get("OUTPut:OVP", "ON") == "ON"
    supply.channels[1].tripped = True
    with pytest.raises(Unsafe, match="own protection"):
        bench.attempt(vdd=0.9)


def test_a_meters_profile(peer, supply, rig):
    meter = peer(Scpi("Keysight Technologies,34465A,MY1,A.03"))
    for header in ("CONFigure:VOLTage:DC", "SENSe:VOLTage:DC:NPLCycles", "SAMPle:COUNt"):
        meter.on(header, lambda *arguments: None)
    meter.on("READ?", lambda: "+9.0E-01,+9.2E-01")
    dmm = visa(meter, profile="keysight-34465a", read={"sense": {"use": "voltage", "nplc": 10, "samples": 2}})
    assert rig({"psu": rail(supply), "dmm": dmm}).measure(vdd=0.9)["sense"] == pytest.approx(0.91)
    assert meter.writes() == ["CONFigure:VOLTage:DC", "SENSe:VOLTage:DC:NPLCycles 10", "SAMPle:COUNt 2"]


def test_rails_come_up_in_order_and_go_down_in_reverse(supply, peer, rig):
    second = peer(Supply("DP832"))
    second.history = supply.history
    rails = {"vio": {"channel": 2, "fixed": 1.8, "current_limit": 0.5}, "vdd": {"channel": 1, "current_limit": 0.2}}
    last = visa(second, profile="rigol-dp832", set={"vpp": {"channel": 3, "fixed": 2.5, "current_limit": 0.5}})
    bench = rig({"psu": rail(supply, set=rails), "second": last})
    bench.measure(vdd=0.9)
    bench.close()
    live = [channel for channel, on, _, _ in supply.history if on]
    assert [channel for channel, _ in itertools.groupby(live)] == [2, 1, 3, 1, 3, 1, 2]
    assert not any(channel.on for each in (supply, second) for channel in each.channels.values())


def test_an_output_found_on_ramps_from_its_level_and_stays_on(supply, rig):
    supply.channels[1].on, supply.channels[1].volts = True, 1.5
    found = supply.state()
    binding = {"channel": 1, "current_limit": 0.2, "ramp": {"step": 0.05, "rate": 10}}
    bench = rig({"psu": rail(supply, set={"vdd": binding})})
    bench.measure(vdd=0.8)
    bench.close()
    assert supply.state() == found and all(on for _, on, _, _ in supply.history)
    assert min(supply.live_levels()) == 0.8 and largest_step([1.5, *supply.live_levels()]) <= 0.0501


def test_after_a_crash_the_live_output_is_ramped_down_from_where_it_is(supply, rig):
    found = supply.state()
    first = rig({"psu": rail(supply)})
    first.measure(vdd=1.1)
    first.crash()
    assert supply.channels[1].on
    assert not finish_restores(ledger.entries()).problems
    assert supply.state() == found and largest_step(supply.live_levels()) <= 0.1101


def test_a_supply_that_lost_its_mains_comes_up_as_carefully_again(supply, rig):
    bench = rig({"psu": rail(supply)})
    bench.measure(vdd=0.9)
    supply.channels[1].on, supply.channels[1].limit = False, 5.0
    assert "gone off" in bench.attempt(vdd=0.9).why
    assert bench.measure(vdd=0.9) == {"idd": 0.09}
    assert {limit for _, on, _, limit in supply.history if on} == {0.2}


def test_a_keithley_2400_is_never_read_with_its_output_off(peer, rig):
    supply = peer(Supply("MODEL 2400"))
    guards = {"amps": {"use": "current", "high": 0.15}}
    bench = rig({"smu": rail(supply, "keithley-2400", guards=guards, prepare=[{"wait": "10ms"}], work=["OUTP 0"])})
    assert bench.attempt(vdd=0.9).status == "fault" and not supply.wedged


def test_the_watchdog_is_armed_before_power_fed_while_idle_and_disarmed_after(peer, rig):
    supply = peer(Supply("N6705C"))
    bench = rig({"psu": rail(supply, "keysight-n6705")})
    bench.measure(vdd=0.9)
    writes = supply.writes()
    assert writes[:2] == ["OUTPut:PROTection:WDOG:DELay 60", "OUTPut:PROTection:WDOG 1"]
    heard = len(supply.heard)
    while len(supply.heard) < heard + 2:
        time.sleep(0.05)
    bench.close()
    assert supply.values == {"OUTPut:PROTection:WDOG": "0", "OUTPut:PROTection:WDOG:DELay": "30"}


def test_a_guard_cuts_every_output_at_once_during_another_devices_work(supply, stream, peer, rig):
    def short_circuit():
        supply.channels[1].ohms = 1.0
        return 0

    supply.channels[2].on, supply.channels[2].volts = True, 1.8
    dut = peer(Scpi())
    dut.on("DONE?", short_circuit)
    rails = {"vio": {"channel": 2, "fixed": 1.8, "current_limit": 1}, "vdd": {"channel": 1, "current_limit": 1}}
    devices = {
        "psu": rail(supply, delay="1ms", set=rails, guards={"amps": {"use": "current", "channel": 1, "high": 0.5}}),
        "air": thermal(stream),
        "dut": visa(dut, work=[{"query": "DONE?", "until": 1, "timeout": "1h"}]),
    }
    bench = rig(devices, conditions=CORNERS)
    with pytest.raises(Unsafe, match=r"guard amps read 0.9, outside -inf to 0.5"):
        bench.attempt(vdd=0.9, celsius=125)
    bench.bench._ticker.stop()
    assert [event[:3] for event in supply.history[-2:]] == [(1, False, 0.9), (2, False, 1.8)]
    assert (stream.values["SETP"], stream.values["FLOW"]) == (25, 1)
    handover = bench.close()
    assert stream.stopped_at == [25] and "safe to remove the part" in handover.lines[0]
    assert not supply.channels[1].on and not supply.channels[2].on


@pytest.mark.parametrize("reading", ["9.9E37", "0.001"])
def test_a_guard_trips_on_an_overload_and_on_too_little(supply, rig, reading):
    supply.on("MEASure:CURRent?", lambda channel: reading)
    bench = rig({"psu": rail(supply, guards={"amps": {"use": "current", "channel": 1, "low": 0.01, "high": 0.5}})})
    with pytest.raises(Unsafe):
        bench.attempt(vdd=0.9)
    assert not bench.close().problems and not supply.channels[1].on


@pytest.mark.parametrize("safe", [[], ["VOLT 0,(@1)", {"wait": "10ms"}, "OUTP 0,(@1)"]])
def test_a_guard_cuts_a_supply_that_is_written_out_by_hand_before_anything_else(supply, rig, safe):
    supply.channels[1].on, supply.channels[1].volts = True, 0.7
    bench = rig(
        {"psu": visa(supply, set=BY_HAND, safe=safe, guards={"amps": {"query": "MEAS:CURR? (@1)", "high": 0.1}})}
    )
    with pytest.raises(Unsafe):
        bench.attempt(vdd=1.1)
    assert not bench.close().problems
    assert [event[1:3] for event in supply.history[:2]] == [(True, 1.1), (False, 1.1)] and not supply.channels[1].on


def test_recover_steps_can_cycle_a_rails_power(supply, rig):
    bench = rig({"psu": rail(supply, recover=["OUTP 0,(@1)", {"wait": "10ms"}])})
    bench.measure(vdd=0.9)
    supply.channels[1].volts = 0.5
    assert bench.attempt(vdd=0.9).status == "fault"
    supply.history.clear()
    assert bench.measure(vdd=0.9) == {"idd": 0.09}
    assert not supply.history[0][1] and supply.live_levels()[0] == 0


def test_a_guard_that_stays_unreadable_trips(supply, peer, rig):
    meter = peer(Scpi("Acme,Meter,2,1"))
    meter.on("TEMP?", lambda: "OPEN" if "DONE?" in supply.heard else 30)
    supply.on("DONE?", lambda: 0)
    psu = rail(supply, work=[{"query": "DONE?", "until": 1, "timeout": "1h"}])
    guards = {"hot": {"query": "TEMP?", "high": 100, "every": "100ms"}}
    bench = rig({"psu": psu, "meter": visa(meter, guards=guards)}, patience=0.2)
    with pytest.raises(Unsafe, match="hot has been unreadable"):
        bench.attempt(vdd=0.9)


def test_a_stream_returns_to_ambient_before_its_air_stops(stream, supply, rig):
    bench = rig({"air": thermal(stream, sensor=2), "psu": rail(supply)}, conditions=CORNERS)
    for celsius in (125, 125, -40, -40):
        bench.measure(vdd=0.9, celsius=celsius)
        assert stream.celsius == celsius
    heard = stream.heard
    assert max(map(heard.index, ["%RM", "LLIM -60", "ULIM 150", "DSNS 2", "DUTM 1", "SETP 25.0"])) < heard.index(
        "FLOW 1"
    )
    stream.lag = 1
    assert bench.close().lines == ["the part is back at ambient and the air is off: safe to remove the part"]
    assert stream.visits == [125, -40, 25] and stream.stopped_at == [25] and heard.count("SETP 125.0") == 1
    assert stream.values["ULIM"] == 225 and "%GL" in heard and not any("HEAD" in line for line in heard)


@pytest.mark.parametrize("air_stopped", [False, True])
def test_a_part_that_is_not_known_to_be_at_ambient_is_never_called_safe(stream, supply, rig, air_stopped):
    bench = rig({"air": thermal(stream, patience=1), "psu": rail(supply)}, conditions=CORNERS)
    bench.measure(vdd=0.9, celsius=125)
    stream.stuck, stream.values["FLOW"] = True, int(not air_stopped)
    handover = bench.close()
    assert not handover.lines and "DO NOT TOUCH THE PART" in handover.problems[0]
    assert not stream.stopped_at and not supply.channels[1].on


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_part_that_is_still_powered_is_never_called_safe(stream, supply, rig, by_hand):
    supply.channels[1].on, supply.channels[1].volts = True, 0.9
    bench = rig(
        {"psu": visa(supply, set=BY_HAND) if by_hand else rail(supply), "air": thermal(stream)}, conditions=CORNERS
    )
    bench.measure(vdd=0.8, celsius=125)
    assert bench.close().lines == ["psu.vdd may still be on: switch off before touching the part"]


def test_a_fault_of_the_stream_stops_everything(stream, supply, rig):
    bench = rig({"air": thermal(stream), "psu": rail(supply)}, conditions=CORNERS)
    stream.values["EROR"] = 16384  # no sensor is chosen, which is no fault when it regulates the air
    bench.measure(vdd=0.9, celsius=125)
    stream.values["EROR"] = 8
    with pytest.raises(Unsafe, match="EROR"):
        bench.attempt(vdd=0.9, celsius=125)


def test_what_the_steps_switched_on_is_switched_off_and_never_meets_a_stale_level(supply, rig):
    supply.channels[1].volts = 12.0
    found = supply.state()
    limit = {"limit": {"write": "CURR {value},(@1)", "query": "CURR? (@1)", "fixed": 0.2}}
    bench = rig({"psu": visa(supply, set=BY_HAND | limit, prepare=["OUTP ON,(@1)"])})
    assert bench.findings.stock == {}
    bench.measure(vdd=0.7)
    assert not bench.close().problems and supply.state() == found
    assert all(0.6 <= volts <= 1.1 and limit == 0.2 for _, on, volts, limit in supply.history if on)


@pytest.mark.parametrize(("safe", "stays_on"), [([], True), (["OUTP 0,(@1)"], False)])
def test_an_output_found_on_stays_on_unless_safe_says_otherwise(supply, rig, safe, stays_on):
    supply.channels[1].on, supply.channels[1].volts = True, 0.9
    bench = rig({"psu": visa(supply, set=BY_HAND, prepare=["OUTP 1,(@1)"], safe=safe)})
    bench.measure(vdd=0.7)
    assert not bench.close().problems
    assert supply.live_levels()[-1] == 0.9 and supply.channels[1].on == stays_on


@pytest.mark.parametrize("by_hand", [False, True])
def test_off_counts_only_when_it_is_read_back(supply, rig, by_hand):
    supply.channels[1].on, supply.channels[1].volts = by_hand, 0.9
    bench = rig({"psu": visa(supply, set=BY_HAND, safe=["OUTP 0,(@1:2)"]) if by_hand else rail(supply)})
    bench.measure(vdd=0.7)
    supply.on("OUTPut", lambda *arguments: None)
    assert "STILL ON" in bench.close().problems[0] and ledger.entries()


def test_off_is_not_lost_in_a_connection_that_the_instrument_has_closed(supply, peer, rig):
    supply.channels[1].on = True
    wire = peer(Wire(supply))
    table = visa(wire, errors=False, timeout=0.5, set={"vdd": "VOLT {value},(@2)"}, safe=["OUTP 0,(@1)"])
    bench = rig({"psu": table}, knobs=VDD)
    bench.measure(vdd=0.7)
    wire.hang_up()
    assert not bench.close().problems and not supply.channels[1].on


def test_a_failed_step_does_not_skip_the_rest(supply, rig):
    supply.channels[1].on, supply.channels[1].volts = True, 0.9
    safe = ["NOSUCH", {"query": "NOSUCH?", "expect": 1, "timeout": 0.1}, "OUTP 0,(@1)"]
    bench = rig({"psu": visa(supply, set=BY_HAND, safe=safe)})
    bench.measure(vdd=0.7)
    assert "NOSUCH" in bench.close().problems[0] and not supply.channels[1].on
