"""A sound driver passes, and each way of breaking it fails the check that is there for it."""

import math
import time
from typing import ClassVar

import pytest
from pydantic import ConfigDict

from labagent import conformance, plugins
from labagent.driver import Driver, Identity
from labagent.errors import BenchFault, InputError, Interrupted
from labagent.schema import Table

CAMPAIGN = {
    "knobs": {"gain": {"low": 0, "high": 100}},
    "goal": {"maximize": "y"},
    "devices": {"board": {"driver": "board"}},
}
AS_FOUND = {"gain": 7, "power": False}
board = {}


@pytest.fixture(autouse=True)
def _board_as_found():
    board.clear()
    board.update(AS_FOUND)


class Sound(Driver):
    def sets(self):
        return ["gain"]

    def reads(self):
        return ["y"]

    def open(self):
        return Identity("board 1")

    def snapshot(self):
        return dict(board)

    def stock(self, snapshot):
        return {"gain": snapshot["gain"]}

    def prepare(self, snapshot):
        self.found = snapshot
        board["power"] = True

    def apply(self, values):
        board["gain"] = values.get("gain", self.found["gain"])
        return {name: board[name] for name in values}

    def read(self):
        return {"y": float(board["gain"])}

    def restore(self, snapshot):
        board["gain"] = snapshot["gain"]

    def safe(self, snapshot, emergency):
        board["power"] = snapshot["power"]


class Lax(Table):
    model_config: ClassVar = ConfigDict(extra="ignore")


def resets_on_open(self):
    board["gain"] = 7
    return Identity("board 1")


def clamps_silently(self, values):
    board["gain"] = 1
    return values


def keeps_omitted_knobs(self, values):
    board.update(values)
    return values


def powers_up_once(self, snapshot):
    if board["power"]:
        raise BenchFault("already on")
    Sound.prepare(self, snapshot)


def hides_the_alarm(self, run):
    try:
        self.wait(0.5)
    except Interrupted:
        raise BenchFault("lost") from None


def restores_only_with_power(self, snapshot):
    if board["power"]:
        Sound.restore(self, snapshot)


BREAKS = [
    ("unknown_keys_are_refused", {"Config": Lax}),
    ("unknown_keys_are_refused", {"address_keys": ("port",)}),
    ("identity_is_stable", {"open": lambda self: Identity(f"board at gain {board['gain']}")}),
    ("identity_is_stable", {"open": lambda self: Identity(None)}),
    ("snapshot_is_json", {"snapshot": lambda self: {**board, "limits": (0, 1)}}),
    ("looking_writes_nothing", {"open": resets_on_open}),
    ("apply_reads_back", {"apply": clamps_silently}),
    ("apply_reads_back", {"apply": lambda self, values: values}),
    ("apply_reads_back", {"apply": lambda self, values: {}}),
    ("omitted_knobs_go_to_stock", {"apply": keeps_omitted_knobs}),
    ("metrics_are_finite_and_declared", {"read": lambda self: {"y": math.nan}}),
    ("metrics_are_finite_and_declared", {"read": lambda self: {"y": 1.0, "z": 1.0}}),
    ("metrics_are_finite_and_declared", {"read": lambda self: {}}),
    ("restore_puts_back", {"restore": lambda self, snapshot: None}),
    ("restore_puts_back", {"safe": lambda self, snapshot, emergency: None}),
    ("restore_works_after_a_crash", {"restore": lambda self, snapshot: board.update(self.found)}),
    ("runs_go_on_after_a_reconnect", {"prepare": powers_up_once}),
    ("phases_can_be_repeated", {"prepare": powers_up_once}),
    ("phases_can_be_repeated", {"close": lambda self: delattr(self, "found")}),
    ("phases_can_be_repeated", {"safe": lambda self, snapshot, emergency: board.update(power=not board["power"])}),
    ("an_emergency_stop_still_restores", {"restore": restores_only_with_power}),
    ("an_alarm_ends_a_wait", {"work": lambda self, run: time.sleep(1.1)}),
    ("an_alarm_ends_a_wait", {"work": hides_the_alarm}),
]


def verify(driver, *checks, **options):
    class Plugin:
        @plugins.hookimpl
        def labagent_drivers(self):
            return {"board": driver}

    name = plugins.manager().register(Plugin())
    try:
        conformance.verify(CAMPAIGN, *checks, **options)
    finally:
        plugins.manager().unregister(name=name)


def test_a_sound_driver_passes_and_its_device_is_put_back():
    verify(Sound, observe=board.copy)
    assert board == AS_FOUND


def test_safe_may_switch_off_what_was_found_on():
    for check in conformance.CHECKS:
        board["power"] = True
        verify(type("Off", (Sound,), {"safe": lambda *_: board.update(power=False)}), check, observe=board.copy)


def test_a_knob_may_go_back_only_in_the_safe_that_ends_an_emergency():
    class Late(Sound):
        def restore(self, snapshot):
            pass

        def safe(self, snapshot, emergency):
            board.update({"power": False} if emergency else snapshot)

    verify(Late, "an_emergency_stop_still_restores")


@pytest.mark.parametrize(("check", "members"), BREAKS)
def test_a_broken_driver_fails(check, members):
    with pytest.raises(conformance.Violation, match=check):
        verify(type("Broken", (Sound,), members), check)


def test_every_check_is_shown_to_fail():
    assert {check for check, _ in BREAKS} == conformance.CHECKS.keys()


def test_an_observer_sees_what_a_snapshot_leaves_out():
    class Forgetful(Sound):
        def snapshot(self):
            return {name: board[name] for name in AS_FOUND}

        def start(self):
            board["daemon"] = "stopped"

    with pytest.raises(conformance.Violation, match="daemon"):
        verify(Forgetful, "restore_puts_back", observe=board.copy)


def test_a_failed_check_still_puts_the_device_back():
    with pytest.raises(conformance.Violation):
        verify(type("Broken", (Sound,), {"apply": clamps_silently}))
    assert board == AS_FOUND


def test_an_unknown_check_is_refused():
    with pytest.raises(InputError, match="did you mean 'snapshot_is_json'"):
        verify(Sound, "snapshot_json")
