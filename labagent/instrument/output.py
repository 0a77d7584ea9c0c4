"""A level with a switch and limits: a supply rail, or the air of a thermal stream."""

from functools import partial

from labagent.errors import BenchFault, LabagentError
from labagent.instrument.control import Control, put
from labagent.instrument.session import carry_on, insist
from labagent.instrument.tables import Ramp, Switch

RAMP_STEPS = 10
RAMP_STEP_SECONDS = 0.02


class Output:
    def __init__(self, level: Control, switch: Switch) -> None:
        self.level, self.switch, self._session = level, switch, level.session
        self.limits = [
            Control(f"{level.name}.{name}", table, None, level.session) for name, table in switch.limits.items()
        ]
        self._switched_on = False
        step = max(abs(float(value) - switch.rest) for value in level.levels) / RAMP_STEPS
        if step and not level.ramp and not switch.at_rest:  # a stream or a chamber limits its own rate
            level.ramp = Ramp(step=step, rate=step / RAMP_STEP_SECONDS)

    def is_on(self) -> bool:
        return self._session.holds(self.switch, self.switch.means, {}, assumed=self._switched_on)[0]

    def switch_on(self) -> None:
        """Limits first, and from rest, whatever level was left programmed."""
        for limit in self.limits:
            put({limit: limit.levels[0]})
        if not self.is_on():
            put({self.level: self.switch.rest}, ramp=False)
            self._switched_on = True
            self._session.run(self.switch.on, {})
            if not self.is_on():
                raise BenchFault(f"{self.level.name} was switched on but reads back as off")

    def switch_off(self) -> None:
        if self.switch.at_rest:
            self._rest_and_cut()
        else:
            carry_on([self._lower, self._cut])

    def emergency_off(self) -> None:
        """Returns at once. One that must rest first only sets out for there, and `switch_off` does the rest."""
        if self.switch.at_rest:
            put({self.level: self.switch.rest}, ramp=False)
        else:
            self._cut()

    def _rest_and_cut(self) -> None:
        try:
            if self.is_on():
                put({self.level: self.switch.rest})
                self.level.settle(self.switch.rest)
            self._session.run(self.switch.at_rest, {})
        except LabagentError as error:
            raise BenchFault(
                f"DO NOT TOUCH THE PART: {self.level.name} is not known to be back at {self.switch.rest:g}, "
                f"so it was not switched off: {error}"
            ) from None
        self._cut()

    def _lower(self) -> None:
        if self.is_on():
            put({self.level: self.switch.rest})

    def _cut(self) -> None:
        self._switched_on = False
        insist(self._send_off)

    def _send_off(self) -> None:
        carry_on(partial(self._session.run, [step], {}) for step in self.switch.off)
        if self.is_on():
            raise BenchFault(f"{self.level.name} IS STILL ON, though it was switched off")
