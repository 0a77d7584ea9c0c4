"""Knobs and conditions as nodes: finding them, what to write, and what the read-back means."""

import logging
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from labagent.errors import BenchFault, InputError, suggest
from labagent.knob import Knob, Value
from labagent.problem import Problem
from labagent.space import Setting
from labagent_adb.config import Binding
from labagent_adb.found import Found
from labagent_adb.link import Link
from labagent_adb.ordering import is_governor, kernel_pairs, rule_pairs
from labagent_adb.shell import Texts, call
from labagent_adb.spelling import same, spell, tidy, understand

log = logging.getLogger(__name__)
_UNTUNABLE = ("performance", "powersave")


class Knobs:
    def __init__(self, bindings: Mapping[str, Binding], problem: Problem) -> None:
        self.bindings, self.problem = bindings, problem
        self.declared: dict[str, Knob] = {**problem.knobs, **problem.conditions}
        for name, binding in bindings.items():
            if name not in self.declared:
                raise InputError(f"set.{name}: no such knob or condition; {suggest(name, self.declared)}")
            if binding.write_only and self.declared[name].stock is None:
                raise InputError(f"set.{name}: a write_only node cannot tell its stock; give the knob one")
            for value in self.declared[name].values or []:
                if isinstance(value, str) and not all(c.isprintable() or c == "\t" for c in value):
                    raise InputError(f"set.{name}: the value {value!r} has a control character; remove it")

    def discover(self, link: Link, found: Found) -> None:
        """Note each binding's nodes and their stock."""
        located = link.locate(binding.file for binding in self.bindings.values() if binding.file)
        found.bound = {name: located.get(binding.node, [binding.node]) for name, binding in self.bindings.items()}
        texts = link.read(node for nodes in found.bound.values() for node in nodes)
        for name, binding in self.bindings.items():
            found.bound[name] += [node for node in self._of_other_governors(name, found) if node not in texts]
            if not found.bound[name]:
                raise InputError(f"set.{name}: {link.missing(binding.node)}")
            for node in found.bound[name]:
                self._note_stock(name, node, texts.get(node), found)
        self._refuse_collisions(found)
        nodes = dict.fromkeys(node for nodes in found.bound.values() for node in nodes)
        found.pairs = [*kernel_pairs(nodes), *rule_pairs(self.problem.space.rules, found.bound)]

    def stock(self, found: Found) -> Setting | None:
        """None if stock is no setting: a knob's nodes differ, or hold no value of its kind."""
        declared = self.problem.declared_stock
        held = {
            name: {self._value(name, node, found.stock.get(node, "")) for node in found.bound[name]}
            for name in self.bindings
            if name in self.problem.knobs
            and (name not in declared or not found.stock.keys().isdisjoint(found.bound[name]))  # or another governor's
        }
        setting = {name: value for name, (value, *others) in held.items() if value is not None and not others}
        if len(setting) == len(held):
            return setting
        for name in held.keys() & declared.keys():  # stock runs would write it
            if others := held[name] - {declared[name], None}:
                raise InputError(
                    f"set.{name}: its stock is declared as {declared[name]!r}, but the phone has "
                    f"{', '.join(sorted(map(repr, others)))}; remove stock, and each node keeps its own"
                )
        return None

    def texts(self, values: Setting, found: Found) -> Texts:
        texts: Texts = {}
        for name in (name for name in self.bindings if name in values):
            element = self.bindings[name].element
            for node in found.bound[name]:
                whole = texts.get(node, found.stock.get(node, ""))
                words = [whole] if element is None else whole.split()
                if self._value(name, node, whole) != values[name]:
                    words[element or 0] = spell(node, values[name], words[element or 0])
                texts[node] = " ".join(words)
        return texts

    def in_force(self, values: Setting, written: Texts, read_back: Texts, found: Found) -> Setting:
        applied = dict(values)
        for name in values.keys() & self.bindings.keys():
            seen = {
                node: values[name]
                if same(node, written[node], read_back[node])
                else self._value(name, node, read_back[node])
                for node in found.bound[name]
                if node in read_back
            }
            for node in (node for node, value in seen.items() if value is None):
                raise BenchFault(f"{node} reads {read_back[node]!r:.80} after {written[node]!r} was written")
            if len(distinct := {value for value in seen.values() if value is not None}) == 1:
                applied[name] = distinct.pop()
            elif distinct:  # only the value that was asked brings this state about again
                log.info("%s = %s is in force as %s", name, values[name], seen)
        return applied

    def _value(self, name: str, node: str, text: str) -> Value | None:
        knob, element = self.declared[name], self.bindings[name].element
        if element is not None:
            text = "".join(text.split()[element : element + 1])
        for choice in knob.values or []:
            if understand(node, text, choice) == choice:
                return choice
        return understand(node, text, knob.values[0] if knob.values else 0)

    def _of_other_governors(self, name: str, found: Found) -> list[str]:
        """The binding's nodes that come with a governor which is itself a knob's choice."""
        pattern = self.bindings[name].node
        nodes = []
        for chooser in self.bindings:
            for governor in filter(is_governor, found.bound[chooser]):
                for choice in map(str, self.declared[chooser].values or []):
                    node = _under(governor, choice, posixpath.basename(pattern))
                    written = _under(self.bindings[chooser].node, choice, posixpath.basename(pattern))
                    if written == pattern or (PurePosixPath(node).match(pattern) and choice not in _UNTUNABLE):
                        found.needs[node] = (governor, choice)
                        nodes.append(node)
        return nodes

    def _note_stock(self, name: str, node: str, text: str | None, found: Found) -> None:
        binding, declared = self.bindings[name], self.declared[name].stock
        if binding.write_only and declared is not None:
            found.unreadable.append(node)
            text = spell(node, declared, "")
        elif text in (None, "<unsupported>") and node in found.needs and binding.element is None:
            return
        elif text is None:
            raise InputError(
                f"set.{name}: {node} cannot be read; bring its cores online, or if it can only be "
                "written, add write_only = true and give the knob a stock"
            )
        found.stock[node] = text = tidy(node, text)
        if binding.element is not None and binding.element >= len(text.split()):
            raise InputError(f"set.{name}: {node} holds {text!r}, with no element {binding.element}; count from 0")
        if len(text.split()) > 1 and self._value(name, node, text) is None:
            raise InputError(f"set.{name}: {node} holds {text!r:.80}, not one value; choose one with element")

    def _refuse_collisions(self, found: Found) -> None:
        users: dict[str, list[str]] = {}
        for name, nodes in found.bound.items():
            for node in nodes:
                for other in users.setdefault(node, []):
                    elements = {self.bindings[name].element, self.bindings[other].element}
                    if None in elements or len(elements) == 1:
                        raise InputError(
                            f"set.{name}: set.{other} also writes {node} (a cluster's cores share one "
                            "policy); keep one of the two"
                        )
                users[node].append(name)


def keep_governors(link: Link, governors: Iterable[str], found: Found) -> None:
    """A governor forgets its tunables when it is replaced, so they are part of stock."""
    names = link.read(governors)
    found.stock |= names
    tunables = link.ask(
        *(
            f"{call('locate', node)} $({call('find', _under(node, name, ''))} -maxdepth 1 -type f -perm -600)"
            for node, name in names.items()
        )
    )
    needs = {node: (governor, names[governor]) for governor in names for node in tunables[governor].splitlines()}
    for governor in (governor for governor, name in names.items() if name == "userspace"):
        needs[_under(governor, "userspace", "scaling_setspeed")] = (governor, "userspace")
    for node, text in link.read(needs).items():
        if text != "undefined":  # devfreq's userspace governor, before it is given a frequency
            found.stock.setdefault(node, tidy(node, text))
            found.needs[node] = needs[node]


def _under(governor: str, choice: str, name: str) -> str:
    """Where a governor keeps the tunable of this name."""
    folder = posixpath.dirname(governor)
    return f"{folder}/{name}" if (choice, name) == ("userspace", "scaling_setspeed") else f"{folder}/{choice}/{name}"
