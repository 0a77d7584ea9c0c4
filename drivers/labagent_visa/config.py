"""The table of a `visa` device."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, field_validator, model_validator
from pyvisa import rname

from labagent.instrument.tables import DeviceTable, Pattern, Reading, Step, walk
from labagent.instrument.template import Command

_MEASURES = re.compile(r"(?i):?(?:MEAS|FETC|READ)\w*(?::SCAL\w*)?:(CURR|VOLT)\w*(?::[AD]C)?\?[^;]*")
_SCPI_UNITS = {"CURR": "A", "VOLT": "V"}


def _with_scpi_unit(reading: Reading) -> Reading:
    """SCPI measures in amperes and volts without saying so, and a metric in mA must not take that as it comes."""
    measures = _MEASURES.fullmatch(reading.query or "")
    if not measures or {"unit", "scale", "field", "pattern"} & reading.model_fields_set:
        return reading
    return reading.model_copy(update={"unit": _SCPI_UNITS[measures[1].upper()]})


def _resource(name: str) -> str:
    try:
        if ":" in name:  # anything else may be a vendor library's alias
            rname.parse_resource_name(name)
    except rname.InvalidResourceName:
        raise ValueError(f"{name!r} is no VISA resource; write it like 'TCPIP::HOST::5025::SOCKET'") from None
    return name


class VisaTable(DeviceTable):
    resource: Annotated[str, Field(min_length=1), AfterValidator(_resource)]
    library: str = "@py"
    write_termination: str = "\n"
    read_termination: str = Field("\n", min_length=1)
    block_termination: StrictBool = True
    identify: Command = "*IDN?"
    errors: Command | Literal[False] | None = None
    acknowledge: Pattern | None = None
    baud: int | None = Field(None, gt=0)

    @field_validator("read")
    @classmethod
    def _assume_units(cls, readings: dict[str, Reading]) -> dict[str, Reading]:
        return {name: _with_scpi_unit(reading) for name, reading in readings.items()}

    @model_validator(mode="after")
    def _check_visa(self) -> Self:
        for key in ("write_termination", "read_termination"):
            if "\\" in getattr(self, key):
                raise ValueError(f'{key} has a backslash in it; put it in double quotes, as in "\\r\\n"')
        if self.library == "@py" and "::" not in self.resource:
            raise ValueError(f"resource: write {self.resource!r} in full, like 'TCPIP::HOST::5025::SOCKET'")
        for key, step in walk(self):
            if isinstance(step, Step) and step.reset:
                raise ValueError(f"{key}: reset is for serial consoles; use send")
        return self
