"""Reading what `am start -W` and `dumpsys gfxinfo` print. A report of nothing is a fault, never a result."""

import re

from labagent.errors import BenchFault
from labagent.process import ending

NO_FRAMES = "the app drew no frames; check that it is in front, that the screen is unlocked, and its package name"


def launch_ms(report: str) -> float:
    if trouble := re.search(r"^(Error\b.*|Status: (?!ok).*)", report, re.MULTILINE):
        raise BenchFault(f"the app did not start{ending(report[trouble.start() :])}")
    total = re.search(r"^TotalTime: (\d+)", report, re.MULTILINE)
    if not total or not int(total[1]):
        raise BenchFault(f"no launch was timed; stop the app first, and unlock the screen{ending(report)}")
    return float(total[1])


def frames_drawn(report: str) -> int:
    total = re.search(r"^Total frames rendered: (\d+)", report, re.MULTILINE)
    if not total or not int(total[1]):
        raise BenchFault(NO_FRAMES)
    return int(total[1])


def jank_percent(report: str) -> float:
    return 100 * _frame_figure(report, "Janky frames") / frames_drawn(report)


def frame_ms(report: str, percentile: int) -> float:
    return _frame_figure(report, f"{percentile}th percentile")


def _frame_figure(report: str, label: str) -> float:
    """The first is the whole process's; those of its windows follow."""
    frames_drawn(report)
    if not (figure := re.search(rf"^{label}: (\d+)", report, re.MULTILINE)):
        raise BenchFault(f"dumpsys gfxinfo has no line '{label}'", blameless=True)
    return float(figure[1])
