"""Bit fields of registers."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from labagent.instrument.tables import Bus, DeviceTable, Query, Register
from labagent.instrument.template import render

if TYPE_CHECKING:
    from labagent.instrument.session import Session


def mask(bits: tuple[int, int]) -> int:
    lowest, count = bits
    return (1 << count) - 1 << lowest


def extract(word: int, bits: tuple[int, int], signed: bool) -> int:
    lowest, count = bits
    value = (word & mask(bits)) >> lowest
    return value - (1 << count) if signed and value >> count - 1 else value


def span(bits: tuple[int, int], signed: bool) -> range:
    """The values that a field can hold."""
    size = 1 << bits[1]
    return range(-size // 2, size // 2) if signed else range(size)


@cache
def _ordinary(address: int) -> Register:
    return Register(address=address)


class Registers:
    def __init__(self, session: "Session", config: DeviceTable) -> None:
        self._session = session
        self._config = config
        self._declared = {register.address: register for register in config.registers}
        self._shadows: dict[int, int] = {}
        self._glanced: dict[int, int] | None = None

    @property
    def bus(self) -> Bus:
        assert self._config.bus, "a file with an address and no bus is refused"
        return self._config.bus

    def __getitem__(self, address: int) -> Register:
        return self._declared.get(address) or _ordinary(address)

    def bits(self, field: Query) -> tuple[int, int]:
        return field.bits or (0, self.bus.width)

    def read(self, address: int) -> int:
        words = {} if self._glanced is None else self._glanced
        if address not in words:
            words[address] = self._session.ask(self.bus, {"address": address}, self._word, self._shadow(address))
        return words[address]

    @contextmanager
    def at_a_glance(self) -> Iterator[None]:
        """Within it, one read serves all the fields of a register, until a step is taken."""
        self._glanced = {}
        try:
            yield
        finally:
            self.look_afresh()

    def look_afresh(self) -> None:
        self._glanced = None

    def write(self, address: int, fields: Mapping[tuple[int, int], int]) -> None:
        """Change some fields in one write, and no other bit."""
        register = self[address]
        word = self.read(address) if register.readable else self._shadow(address)
        word &= ~register.write_zero
        for bits, value in fields.items():
            word = word & ~mask(bits) | value << bits[0] & mask(bits)
        self._shadows[address] = word
        self._session.send(render(self.bus.write, {"address": address, "value": word}))

    def _shadow(self, address: int) -> int:
        return self._shadows.get(address, self[address].reset or 0)

    def _word(self, text: str) -> int:
        in_hex = re.search(r"{value:\w*[xX]}", self.bus.write)
        if in_hex and text.isdigit() and "base" not in self.bus.model_fields_set:
            raise ValueError("it may be decimal or hexadecimal; give bus.base")
        word = self._session.number(self.bus, text)
        if not 0 <= word < 1 << self.bus.width or word != int(word):
            raise ValueError(f"it is not a word of {self.bus.width} bits")
        return int(word)
