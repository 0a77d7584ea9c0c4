"""The table of a `serial` device."""

from typing import Literal, Self

from pydantic import Field, StrictBool, model_validator

from labagent.instrument.tables import Deadline, DeviceTable, Pattern, Reading, walk
from labagent.instrument.template import Command
from labagent.schema import Seconds


class SerialTable(DeviceTable):
    port: str = Field(min_length=1)
    baud: int = Field(115_200, gt=0)
    framing: str = Field("8N1", pattern="^[5-8][NEOMS][12]$")
    flow: Literal["none", "rtscts", "xonxoff"] = "none"
    dtr: StrictBool = False
    rts: StrictBool = False
    prompt: str = Field(pattern=r"\S")
    newline: Literal["\n", "\r", "\r\n"] = "\n"
    # Ctrl-C drops a half-typed line, and the space keeps U-Boot from repeating its last command.
    wake: str = "\x03 "
    echo: StrictBool | None = None
    pace: Seconds = 0.0
    boot_timeout: Deadline = 30.0
    identify: Command | None = None
    log: Pattern = r"\[ *\d+\.\d+\] .*"
    errors: Pattern = (
        r"(?i)^unknown command|: (?:command )?not found$|^usage:$|^err(?:or)?(?:$|: *[a-z])|(?-i:^ERR(?:OR)? [A-Za-z])"
    )
    banner: Pattern = r"^U-Boot (?:SPL )?\d|\bBooting |Linux version \d|^rst:0x"

    @model_validator(mode="after")
    def _check_serial(self) -> Self:
        if self.identity and not self.identify:
            raise ValueError("identity needs identify, the command whose reply it must match")
        for key, reading in walk(self):
            if isinstance(reading, Reading) and reading.block:
                raise ValueError(f"{key}: a console gives text, not blocks; use the visa driver on an ASRL resource")
        return self
