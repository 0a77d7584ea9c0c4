"""A phone's table in the campaign file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from labagent.schema import Seconds, Table


def _shaped(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"should look like {example!r}, not {text!r:.80}")
        return text

    return AfterValidator(check)


def _text_means(key: str) -> BeforeValidator:
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str) else given)


def _one_group(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if groups != 1:
        raise ValueError(r"should have one group around the number, like 'score: (\d+)'")
    return pattern


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


PhonePath = Annotated[str, _shaped(r"/[^\x00-\x1f]+", "/sys/class/devfreq/*/min_freq")]
Name = Annotated[str, _shaped(r"\w[\w.@:-]*", "vendor.some.name")]
Command = Annotated[str, _shaped(r"[^\x00]+", "sh /data/local/tmp/scroll.sh")]
Positive = Annotated[Seconds, Field(gt=0)]


class Binding(Table):
    file: PhonePath | None = None
    prop: Name | None = Field(default=None, alias="property")
    setting: Annotated[str, _shaped(r"(system|secure|global)/[\w.:-]+", "global/low_power")] | None = None
    element: int | None = Field(default=None, ge=0)
    write_only: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.file, self.prop, self.setting].count(None) != 2:
            raise ValueError("give exactly one of file, property and setting")
        if self.write_only and self.element is not None:
            raise ValueError("the other elements of a write_only node are unknown; drop one of the two keys")
        return self

    @property
    def node(self) -> str:
        return self.file or (f"property:{self.prop}" if self.prop else f"setting:{self.setting}")


Source = Literal["duration", "launch", "jank", "frame_time", "odpm", "battery", "frequency", "temperature"]


class Reading(Table):
    source: Source | None = Field(default=None, alias="from")
    file: PhonePath | None = None
    pattern: Annotated[str, AfterValidator(_one_group)] | None = None
    scale: float = 1.0
    change: bool = False
    rails: Annotated[list[str], BeforeValidator(_as_list)] = Field(default_factory=list)
    percentile: Literal[50, 90, 95, 99] = 90
    cluster: Annotated[str, _shaped(r"policy\d+", "policy4")] = "policy0"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.source is None) == (self.file is None and self.pattern is None):
            raise ValueError("give either from, or a file or a pattern")
        for key, source in (("rails", "odpm"), ("percentile", "frame_time"), ("cluster", "frequency")):
            if key in self.model_fields_set and self.source != source:
                raise ValueError(f'{key} goes with from = "{source}"')
        if self.change and not self.file:
            raise ValueError("change goes with file")
        return self


class Workload(Table):
    run: Command | None = None
    launch: Annotated[str, _shaped(r"[\w.]+/[\w.$]+", "com.android.settings/.Settings")] | None = None
    load: Literal["cpu", "memory"] | None = None
    frames: Annotated[str, _shaped(r"\w[\w.:]*", "com.android.settings")] | None = None
    setup: Command | None = None
    teardown: Command | None = None
    settle: Seconds = 0.0
    timeout: Positive = 600.0
    threads: int = Field(default=2, ge=1, le=64)
    bursts: int = Field(default=30, ge=1, le=1_000_000)
    size: float = Field(default=1.0, gt=0, le=10_000)
    rest: Seconds = 0.1
    read: dict[str, Reading] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.run, self.launch, self.load].count(None) != 2:
            raise ValueError("give exactly one of run, launch and load")
        if not self.load and (stray := self.model_fields_set & {"threads", "bursts", "size", "rest"}):
            raise ValueError(f"{min(stray)} goes with load")
        return self


class Screen(Table):
    state: Literal["on", "off", "as-found"] = "on"
    brightness: int = Field(default=64, ge=0)


class Sensor(Table):
    zone: Annotated[str, _shaped(r"[\w.*?@:, -]+", "skin*")] | None = None
    per_degree: Literal[1, 10, 100, 1000] = 1000


class Temperature(Sensor):
    pause_above: float = 37.0
    resume_below: float = 34.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.resume_below > self.pause_above:
            raise ValueError(f"resume_below ({self.resume_below:g}) is above pause_above; lower it")
        return self


class Switch(Table):
    file: PhonePath
    off: int | str


class Battery(Table):
    folder: PhonePath = "/sys/class/power_supply/battery"
    pause_below: float = Field(default=30, ge=0, le=100)
    resume_above: float = Field(default=70, ge=0, le=100)
    current: Name = "current_now"
    unit: Literal["uA", "mA"] = "uA"
    discharge: Literal["negative", "positive"] | None = None
    switch: Switch | None = None
    interval: Positive = 0.25
    settle: Seconds = 3.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.resume_above < self.pause_below:
            raise ValueError(f"resume_above ({self.resume_above:g}) is below pause_below; raise it")
        return self


class Policy(Sensor):
    cpu: PhonePath = "/sys/devices/system/cpu/cpufreq/policy*"
    ddr: PhonePath | None = None
    period: Annotated[Seconds, Field(ge=0.01, le=60)] = 0.1


class AdbConfig(Table):
    serial: Annotated[str, _shaped(r"[\w\[][^\x00-\x1f]*", "R58M123")] | None = None
    adb: str = "adb"
    bindings: dict[str, Annotated[Binding, _text_means("file")]] = Field(default_factory=dict, alias="set")
    workloads: dict[str, Annotated[Workload, _text_means("run")]] = Field(default_factory=dict)
    read: dict[str, Reading] = Field(default_factory=dict)
    stop_services: Annotated[list[Name], BeforeValidator(_as_list)] = Field(default_factory=list)
    screen: Annotated[Screen, _text_means("state")] = Field(default_factory=Screen)
    temperature: Temperature = Field(default_factory=Temperature)
    battery: Battery = Field(default_factory=Battery)
    policy: Policy | None = None
    allow_throttling: bool = False
    boost_time: Seconds = 6.0
    patience: Positive = 3 * 3600.0
    watchdog: Annotated[Seconds, Field(ge=1)] = 30.0
    timeout: Positive = 30.0
    boot_timeout: Positive = 180.0

    @property
    def readings(self) -> list[tuple[str, Reading]]:
        """Every metric, the workloads' own included."""
        tables = [self.read, *(workload.read for workload in self.workloads.values())]
        return [entry for table in tables for entry in table.items()]

    def reads_from(self, source: Source) -> bool:
        return any(reading.source == source for _, reading in self.readings)
