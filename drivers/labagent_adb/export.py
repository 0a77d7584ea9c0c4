"""The winning setting, as a shell script or an init script to ship."""

import shlex
from dataclasses import dataclass

from labagent.errors import InputError
from labagent.record import Record
from labagent.schema import parse
from labagent_adb import governor
from labagent_adb.config import AdbConfig
from labagent_adb.found import Found
from labagent_adb.knobs import Knobs
from labagent_adb.ordering import ordered_writes
from labagent_adb.shell import call, lines

POLICY_SCRIPT = "/vendor/bin/labagent.sh"
_PUT = """\
status=0
put() { [ -e "$1" ] && printf '%s\\n' "$2" >"$1" || { echo "cannot write $1" >&2; status=1; }; }"""
_AS_MKSH = '[ -n "$KSH_VERSION" ] || exec /system/bin/sh "$0"'


@dataclass(frozen=True)
class Shipment:
    notes: list[str]
    writes: list[tuple[str, str]]
    """In an order that is legal on a phone at stock."""
    loop: str
    """The learned policy, if there is one."""
    trigger: str
    """The property that is 1 once the phone's own boot scripts have written their values."""


def shell_script(record: Record) -> str:
    shipment = _shipment(record)
    usage = "Run as root." + (" It governs the clocks until it is killed." if shipment.loop else "")
    booted = f'"$(getprop {shipment.trigger} 2>/dev/null || echo 1)" = 1'
    commands = [
        f"{shlex.join(words)} || status=1" if (words := _command(node, text)) else call("put", node, text)
        for node, text in shipment.writes
    ]
    return lines(
        "#!/system/bin/sh",
        *_comments([*shipment.notes, usage]),
        _AS_MKSH if shipment.loop else "",
        f"until [ {booted} ]; do sleep 1; done  # the vendor's boot script writes these nodes too",
        _PUT,
        *commands,
        lines("[ $status = 0 ] || exit $status", shipment.loop) if shipment.loop else "exit $status\n",
    )


def init_rc(record: Record) -> str:
    shipment = _shipment(record)
    action = f"\non property:{shipment.trigger}=1"
    if shipment.loop:
        return lines(
            *_comments([*shipment.notes, f"Install the output of `--format sh` as {POLICY_SCRIPT}."]),
            f"\nservice labagent_policy /system/bin/sh {POLICY_SCRIPT}\n    user root\n    disabled",
            f"{action}\n    start labagent_policy\n",
        )
    commands = []
    for node, text in shipment.writes:
        words = _command(node, text) or ["write", node, text]
        if words[0] == "settings":
            words = ["exec_background", "-", "root", "root", "--", "/system/bin/settings", *words[1:]]
        commands.append("    " + " ".join(map(_init_word, words)))
    return lines(*_comments(shipment.notes), action if commands else "", *commands) + "\n"


def _shipment(record: Record) -> Shipment:
    problem, result = record.problem, record.result
    phones = [device for device in next(iter(record.benches.values()), {}).values() if device.driver == "adb"]
    if len(phones) != 1:
        raise InputError(f"{record.folder}: this format needs one adb device, not {len(phones)}; use --format json")
    (device,) = phones
    config = parse(AdbConfig, {key: value for key, value in device.bindings.items() if key != "driver"})
    found = Found(**device.snapshot)
    knobs = {} if result.verdict == "no-gain" else result.knobs
    target = Knobs(config.bindings, problem).texts(knobs, found)
    loop = ""
    if config.policy and knobs:
        target, loop = target | governor.takeover(found), governor.loop(config.policy, found, knobs)
    notes = [f"Tuned by labagent on {device.identity.build or device.identity.id}.", result.sentence()]
    if stopped := ", ".join(config.stop_services):
        notes.append(f"Measured without {stopped}, which may overwrite these values.")
    if elsewhere := sorted(knobs.keys() - config.bindings.keys() - set(governor.weight_names(config.policy))):
        notes.append(f"Not set here, as they belong to other devices: {', '.join(elsewhere)}.")
    target = {node: text for node, text in found.present(found.stock | target).items() if node in target}
    writes = ordered_writes(found.stock, target, found.pairs)
    return Shipment(notes, writes, loop, found.post_boot_flag or "sys.boot_completed")


def _command(node: str, text: str) -> list[str]:
    """Empty for a file."""
    kind, _, name = node.partition(":")
    if kind == "setting":
        return ["settings", "put", *name.split("/"), text]
    return ["setprop", name, text] if kind == "property" else []


def _comments(notes: list[str]) -> list[str]:
    return ["# " + " ".join(note.split()) for note in notes]


def _init_word(text: str) -> str:
    """init splits at spaces, takes a backslash as an escape outside quotes, and expands $."""
    if not text:
        return '""'
    return text.translate({ord(mark): f"\\{mark}" for mark in '\\" #'} | {ord("$"): "$$", ord("\t"): "\\t"})
