"""The table of a `visa` device."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator
from pyvisa import rname

from labagent.instrument.tables import DeviceTable, Pattern, Step, walk
from labagent.instrument.template import Command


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
