"""What a program that has ended says of its run."""

import json
import math
import re
import shlex
from subprocess import CompletedProcess
from typing import Any

from labagent.errors import BadSetting, BenchFault, Unsafe
from labagent.problem import Problem
from labagent.process import ending
from labagent.run import Metrics


def metrics_of(ended: CompletedProcess[str], problem: Problem) -> Metrics:
    title = shlex.join(ended.args)
    last_line = re.split(r"[\r\n]", ended.stdout.rstrip()[-1_000_000:])[-1].lstrip("\ufeff")
    reply = _object_in(last_line)
    _raise_verdict(reply or {})
    raise_if_failed(ended)
    if reply is None:
        printed = f"ended its output with {last_line[:200]!r}" if last_line else "printed nothing"
        raise BenchFault(f'{title} {printed}, not a JSON object like {{"time": 1.5}}{ending(ended.stderr)}')
    metrics = {}
    for name, value in reply.items():
        if name in problem.goal_metrics or name in problem.metrics:
            try:
                metrics[name] = math.nan if value is None else float(value)
            except (TypeError, ValueError):
                raise BenchFault(f"{title} gave {name} = {value!r:.60}, which is not a number") from None
        elif isinstance(value, float) and name not in {*problem.knobs, *problem.conditions, "run"}:
            metrics[name] = value  # not those that only echo the request
    return metrics


def raise_if_failed(ended: CompletedProcess[str]) -> None:
    if ended.returncode:
        how = f"with exit code {ended.returncode}" if ended.returncode > 0 else f"on signal {-ended.returncode}"
        raise BenchFault(f"{shlex.join(ended.args)} ended {how}{ending(ended.stderr)}")


def _object_in(line: str) -> dict[str, Any] | None:
    try:
        reply = json.loads(line, parse_int=float)
    except (ValueError, RecursionError):
        return None
    return reply if isinstance(reply, dict) else None


def _raise_verdict(reply: dict[str, Any]) -> None:
    """The program's own word counts, whatever its exit code."""
    for key in ("unsafe", "bench_fault", "bad_setting"):
        if why := reply.get(key):
            message = why[:500] if isinstance(why, str) else f"the program reported {key}"
            if key == "bench_fault":
                raise BenchFault(message, blameless=True)
            raise Unsafe(message) if key == "unsafe" else BadSetting(message)
