"""Once a guard has tripped, every output ends off, whatever the instrument knows and whatever `safe` says."""

import threading

import pytest

from labagent.errors import Unsafe
from tests.instruments.bare import BareSupply
from tests.instruments.rig import visa

VOLT = {"write": "VOLT {value},(@1)", "query": "VOLT? (@1)"}
SWITCH = {"on": "OUTP 1,(@1)", "off": "OUTP 0,(@1)", "query": "OUTP? (@1)"}
GUARDS = {"amps": {"query": "MEAS:CURR? (@1)", "high": 0.1}}


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr("labagent.restore.RETRY_PAUSES", (0.0,))


def tripped(rig, supply, vdd=VOLT, **table):
    bench = rig({"psu": visa(supply, set={"vdd": vdd}, guards=GUARDS, **table)})
    with pytest.raises(Unsafe):
        bench.attempt(vdd=1.1)
    return bench


@pytest.mark.parametrize("safe", [[], ["OUTP 0,(@2)"]])
def test_an_output_that_no_step_names_is_cut_even_if_it_cannot_be_read(peer, rig, caplog, safe):
    supply = peer(BareSupply())
    bench = tripped(rig, supply, safe=safe)
    assert "switching every output off: the guard amps" in caplog.text
    assert not bench.close().problems
    assert supply.history[:2] == [(True, 1.1), (False, 1.1)] and not supply.on
    assert "vdd may still be on" in caplog.text


def test_the_channel_that_the_write_selects_is_the_one_that_is_cut(peer, rig):
    supply = peer(BareSupply().tells_its_switch())
    supply.replies["OUTP?"] = lambda: 0
    tripped(rig, supply, VOLT | {"write": ["VOLT {value},(@1)", "INST:NSEL 2;:VOLT {value}"]}).close()
    commands = [line for line in supply.heard if "?" not in line]
    assert commands[commands.index("OUTP 0") - 1] == "INST:NSEL 2"


@pytest.mark.parametrize("vdd", [VOLT, VOLT | {"output": SWITCH}])
@pytest.mark.parametrize("safe", [["OUTP 1,(@1)"], ["OUTP 0,(@1)", {"wait": "1ms"}, "OUTP 1,(@1)"]])
def test_safe_switches_nothing_on(peer, rig, safe, vdd):
    supply = peer(BareSupply().tells_its_switch())
    assert not tripped(rig, supply, vdd, safe=safe).close().problems
    assert not supply.on and "OUTP 1,(@1)" not in supply.heard


@pytest.mark.parametrize("vdd", [VOLT, VOLT | {"output": SWITCH}])
def test_an_output_found_on_that_will_not_go_off_is_reported(peer, rig, vdd):
    supply = peer(BareSupply().tells_its_switch())
    supply.replies["OUTP 0,(@1)"] = lambda: None
    assert "STILL ON" in tripped(rig, supply, vdd).close().problems[0]


def test_a_device_that_hangs_does_not_keep_the_supply_on(peer, rig):
    supply, hung = peer(BareSupply().tells_its_switch()), peer(BareSupply(serial="8"))
    cut, waits = threading.Event(), []
    supply.replies["OUTP 0,(@1)"] = lambda: setattr(supply, "on", False) or cut.set()
    hung.replies["IDLE"] = lambda: waits.append(cut.wait(20))
    psu = visa(supply, set={"vdd": VOLT}, guards=GUARDS)
    bench = rig({"psu": psu, "dut": visa(hung, safe=["IDLE"], timeout="1h")})
    with pytest.raises(Unsafe):
        bench.attempt(vdd=1.1)
    assert not bench.close().problems and waits[0]
