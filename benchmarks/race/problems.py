"""The problems of the race, and who runs on which."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.race import coco
from benchmarks.race.course import Course, Metrics, Setting
from benchmarks.race.peers import PEERS
from benchmarks.race.simulated import chip_course, phone_course
from benchmarks.race.tables import table_course
from labagent_sim.models import PolicyName

Maker = Callable[[Path, int], Course]  # from the data folder and a seed, which changes only the noise

WARM, MISLED = "auto-warm", "auto-misled"
CONTENDERS = ("auto", WARM, MISLED)
RIVALS = (*PEERS, "ibo-restart", "cem")
BOTORCH_SEEDS = 10


@dataclass(frozen=True)
class Entry:
    name: str
    make: Maker
    sign: int = 1  # -1 where the objective is maximized: curves hold costs
    several_cases: bool = False
    held_out: bool = False  # `auto` is not developed on it
    histories: Mapping[str, list[Maker]] = field(default_factory=dict)  # earlier campaigns, by contender

    def admits(self, tool: str, seed: int) -> bool:
        if tool == "botorch":  # by far the dearest
            return self.name.startswith("phone") and seed < BOTORCH_SEEDS
        return tool not in (WARM, MISLED) or tool in self.histories


def upside_down(make: Maker) -> Maker:
    """A misleading device: each ratio to stock is inverted, so its best settings are the true worst."""

    def make_inverted(data: Path, seed: int) -> Course:
        course = make(data, seed)
        stock = {name: knob["stock"] for name, knob in course.problem["knobs"].items()}

        def measure(knobs: Setting, conditions: Setting) -> Metrics | None:
            metrics, pivot = course.measure(knobs, conditions), course.truth(stock, conditions)
            if not metrics or not pivot:
                return None
            return {name: pivot[name] ** 2 / value for name, value in metrics.items() if value}

        return replace(course, measure=measure)

    return make_inverted


def phone(policy: PolicyName, *workloads: str, part: int = 1) -> Maker:
    return lambda _, seed: phone_course(policy, list(workloads), seed, part)


def chip(conditions: dict[str, Any], part: int = 1) -> Maker:
    return lambda _, seed: chip_course(conditions, seed, part)


def table(name: str) -> Maker:
    return lambda data, seed: table_course(name, data / "tables", seed)


def convolution(gpu: str, other: str) -> Entry:
    history = table(f"convolution_{other}")
    histories = {WARM: [history], MISLED: [upside_down(history)]}
    return Entry(f"convolution_{gpu}", table(f"convolution_{gpu}"), histories=histories)


SUITE = ("launch", "scroll", "video", "game", "browse", "camera")
CORNERS = {name: {"low": -1.0, "high": 1.0} for name in ("c1", "c2")}
RATES = {name: {"low": -1.0, "high": 1.0} for name in ("c3", "c4")}
OTHER_PARTS = (2, 3)

_ENTRIES = [
    Entry(
        "phone-governor",
        phone("governor", "browse"),
        histories={
            WARM: [phone("governor", "browse", part=part) for part in OTHER_PARTS],
            MISLED: [upside_down(phone("governor", "browse", part=part)) for part in OTHER_PARTS],
        },
    ),
    Entry("phone-governor-suite", phone("governor", *SUITE), several_cases=True),
    Entry("phone-sigmoid", phone("sigmoid", "launch")),
    Entry("chip", chip({}), sign=-1, histories={WARM: [chip({}, part) for part in OTHER_PARTS]}),
    Entry("chip-corners", chip(CORNERS), sign=-1, several_cases=True),
    convolution("a100", other="mi250x"),
    convolution("mi250x", other="a100"),
    Entry("pnpoly_rtx3090", table("pnpoly_rtx3090")),
    Entry("jetson_tx2_inceptionv3", table("jetson_tx2_inceptionv3")),
    Entry("gemm_rtx3090", table("gemm_rtx3090")),
    Entry("fpga_sobel", table("fpga_sobel")),
    Entry("coco-f103", lambda _, seed: coco.noisy_course(1, 10, coco.moderate_cauchy, seed)),
    Entry("coco-f104", lambda _, seed: coco.noisy_course(8, 5, coco.moderate_gaussian, seed)),
    Entry("coco-mixint-f8", lambda *_: coco.mixed_integer_course(8, 10)),
    Entry("coco-mixint-f21", lambda *_: coco.mixed_integer_course(21, 5)),
    Entry("coco-schaffer", lambda _, seed: coco.noisy_course(17, 5, coco.moderate_gaussian, seed), held_out=True),
    Entry("coco-mixint-f13", lambda *_: coco.mixed_integer_course(13, 10), held_out=True),
    Entry("chip-rates", chip(RATES, part=9), sign=-1, several_cases=True, held_out=True),
]
ENTRIES = {entry.name: entry for entry in _ENTRIES}
