"""Writing to the phone in such a way that it can always be put back: by the host, or by its own watchdog."""

import time

from labagent.errors import BadSetting, BenchFault, InputError
from labagent_adb import boosts, throttling
from labagent_adb.connection import this_host
from labagent_adb.found import Found
from labagent_adb.link import Link
from labagent_adb.ordering import write_script
from labagent_adb.shell import IMPORT_LIBRARY, Texts, assign, call, lines, records, source
from labagent_adb.spelling import same, tidy

NAPS, BEATS = 6, 3
"""Within the watchdog's time: how often it looks, and how often the host gives a sign of life."""
STOP_JOBS = "end governor; tear_down"
RECALL = "settle recall"
LEAVE = 'end watchdog; on_android /sys/power/wake_unlock labagent; rm -rf "$home"'


class Custody:
    def __init__(self, link: Link, found: Found) -> None:
        self.link, self.found = link, found
        self.in_force: Texts = {}
        """The nodes as they were last read back."""
        self.ceilings: dict[str, int] = {}
        """What each cluster's limit should now be. Any less is throttling."""

    def arm(self, silence: float) -> None:
        timing = assign(naps=NAPS, nap=f"{silence / NAPS:f}", lock_ns=round(2e9 * silence))
        scripts = {
            "phone": self.link.library,
            "undo": self._undo({}),
            "watchdog": lines(IMPORT_LIBRARY, timing, source("watchdog.sh")),
        }
        self.link.heartbeat = None
        self.link.run(
            lines(
                "at_home && end watchdog undo; move_in || exit",
                *(f"{call('save', name, script)} || exit" for name, script in scripts.items()),
                f'{call("say", _owner(self.link))} >"$home/owner" && launch watchdog',
            )
        )
        self.link.heartbeat = silence / BEATS
        self.link.run(STOP_JOBS, timeout=2 * self.link.timeout)  # only now: a teardown may take long

    def write(self, target: Texts, *then: str) -> Texts:
        """Two adb calls at most, however many nodes. Returns those that can be read, as read back."""
        save_undo = f"{call('save', 'undo', self._undo(target))} || exit"
        unknown = [node for node in self.found.present(target) if node not in self.found.stock]
        remember = (call("remember", *self.found.needs[node], node) for node in unknown if node in self.found.needs)
        script = lines("end governor", save_undo, *remember, self._writes(target), *then)
        reply = records(self.link.run(script))
        self.in_force = {node: tidy(node, reply[node]) for node in self._readable(target) if node in reply}
        self.ceilings = throttling.expected_ceilings(self.found.ceilings, target)
        needed = self.found.present(target)
        gone = [node for node in needed if node not in self.in_force and node not in self.found.unreadable]
        for node, text in needed.items():  # first: a governor that is refused takes its tunables with it
            if node not in gone and (refusal := _refusal(node, reply)):
                raise _refused(node, text, refusal, any(node in nodes for nodes in self.found.bound.values()))
        if gone:
            raise self._absence(gone[0])
        return self.in_force

    def check(self, reply: Texts) -> None:
        """`reply` shows the nodes of `in_force` again."""
        for node, text in self.in_force.items():
            if not same(node, text, now := tidy(node, reply[node]) if node in reply else None):
                raise BenchFault(
                    f"{node} was overwritten during the run: it held {text!r} and now holds {now!r}. If this "
                    "recurs, name the power HAL or perf daemon in stop_services, or drop the knob",
                    blameless=True,
                )

    def restore(self, patience: float) -> None:
        """The watchdog stays on duty until the read-back agrees."""
        self.link.heartbeat = None
        stock = self.found.stock
        deadline = time.monotonic() + patience
        while True:
            script = lines(STOP_JOBS, RECALL, self._writes(stock), throttling.PROBE)
            reply = records(self.link.run(script, timeout=2 * self.link.timeout))
            expected = self.found.present(stock).keys() | (stock.keys() & reply.keys())
            if not (wrong := [note for node in sorted(expected) if (note := self._complaint(node, reply))]):
                break
            if time.monotonic() > deadline:
                raise BenchFault(f"not put back: {'; '.join(wrong)}. A reboot resets sysfs and procfs")
            self.link.clock.sleep(patience / boosts.LOOKS)
        self.link.run(LEAVE)

    def _absence(self, node: str) -> Exception:
        governor, name = self.found.needs.get(node, ("", ""))
        if node not in self.found.stock and self.in_force.get(governor) == name:
            return InputError(f"the governor {name} has no {node}; correct the path, or drop the knob")
        return BenchFault(f"{node} is gone or cannot be read; its cores may be offline")

    def _writes(self, target: Texts) -> str:
        paired = {node for pair in self.found.pairs for node in pair} & target.keys()
        current = {node: tidy(node, text) for node, text in self.link.read(paired).items()} if paired else {}
        return lines(self._script(current, target), call("show", *self._readable(target)))

    def _undo(self, current: Texts) -> str:
        writes = self._script(current, self.found.stock)
        return lines(IMPORT_LIBRARY, STOP_JOBS, "{", RECALL, writes, "} >/dev/null", LEAVE)

    def _script(self, current: Texts, target: Texts) -> str:
        offers = (call("offer", *write) for write in self.found.dormant(target).items())
        return lines(write_script(current, self.found.present(target), self.found.pairs), *offers)

    def _readable(self, target: Texts) -> list[str]:
        nodes = self.found.present(target) | self.found.dormant(target)
        return [node for node in nodes if node not in self.found.unreadable]

    def _complaint(self, node: str, reply: Texts) -> str | None:
        stock, refusal = self.found.stock[node], _refusal(node, reply)
        if node in self.found.unreadable or node in self.found.drifting:
            return refusal and f"{node} refused {stock!r}"
        now = tidy(node, reply[node]) if node in reply else None
        # A hot phone holds its limits down, whatever was asked.
        held_down = throttling.is_limit(node) and not refusal and throttling.cooling(reply, reply)
        if same(node, stock, now) or (held_down and now and now.isdecimal() and int(now) < int(stock)):
            return None
        return f"{node} holds {now!r} instead of {stock!r}"


def refuse_if_held(link: Link, unless_ours: bool) -> None:
    """A campaign's values must not pass for stock. One from another computer is in no ledger here."""
    owner = link.read([f"{link.home}/owner"]).get(f"{link.home}/owner")
    if owner is not None and not (unless_ours and owner == _owner(link)):
        raise InputError(
            f"a campaign from {owner} holds this phone, or did not put it back; end it, run `labagent "
            f"restore` on its folder, or run `sh {link.home}/undo.sh` on the phone as root"
        )


def _owner(link: Link) -> str:
    """With the boot: the ledger does not know a phone again that has restarted into an update."""
    return f"{this_host()} (boot {link.boot})"


def _refusal(node: str, reply: Texts) -> str | None:
    return reply.get(f"error {node}") or None


def _refused(node: str, text: str, refusal: str, is_knob: bool) -> Exception:
    reason = refusal.strip().rpartition(": ")[2] or "no reason given"
    if reason in ("Permission denied", "Read-only file system", "Operation not permitted"):
        return InputError(f"{node} cannot be written ({reason}); check its mode and SELinux, or drop the knob")
    if reason == "Device or resource busy":
        return BenchFault(f"{node} is busy; its cores may be offline")
    message = f"{node} refused {text!r}: {reason}"
    return BadSetting(message) if is_knob else BenchFault(message, blameless=True)
