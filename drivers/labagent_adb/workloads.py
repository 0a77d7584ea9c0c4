"""The scripts of a workload: set-up, the part that is measured, and teardown."""

import shlex

from labagent.errors import BenchFault, InputError
from labagent.process import ending
from labagent_adb.config import Workload
from labagent_adb.shell import Texts, call, lines

LOOPS_PER_BURST = 50_000
BLOCKS_PER_BURST = 32
BLOCK_BYTES = 32 * 2**20  # larger than any phone's caches
NOT_FOUND, NOT_EXECUTABLE = 127, 126


def command(workload: Workload) -> str:
    if workload.launch:
        return call("am", "start", "-W", "-n", workload.launch)
    return workload.run or _load(workload)


def set_up(workload: Workload, teardown_timeout: float) -> str:
    """Empty if there is nothing to do. The teardown is saved first, so that the watchdog can run it."""
    force_stop = call("am", "force-stop", workload.launch.partition("/")[0]) if workload.launch else ""
    setup = lines(f"{call('sh', '-c', workload.setup)} || exit" if workload.setup else "", force_stop)
    teardown = lines(force_stop, workload.teardown or "")
    deadline = f"{{ sleep {teardown_timeout:f}; echo timed out; kill -KILL 0; }} &"
    return lines(
        call("save", "teardown", lines(deadline, call("sh", "-c", teardown))) if teardown else "",
        lines(call("save", "setup", setup), "finish setup; tell setup") if setup else "",
    )


def reset_frames(workload: Workload) -> str:
    return f"{call('dumpsys', 'gfxinfo', workload.frames, 'reset')} >/dev/null" if workload.frames else ""


def frame_report(workload: Workload) -> str:
    return f'record frames "$(dumpsys gfxinfo {shlex.quote(workload.frames)})"' if workload.frames else ""


def check(label: str, step: str, reply: Texts) -> None:
    """Raises if the reply says that this step of the workload failed."""
    status, output = int(reply.get(f"{step} status", 0)), reply.get(f"{step} output", "")
    what = f"workloads.{label}" if step == "run" else f"workloads.{label}.{step}"
    if status in (NOT_FOUND, NOT_EXECUTABLE):
        raise InputError(f"{what} cannot be run on the phone{ending(output)}; push it there, or correct it")
    if status:
        raise BenchFault(f"{what} failed with status {status}{ending(output)}")


def _load(workload: Workload) -> str:
    """A fixed amount of work in bursts, so that a governor has ramps to get right and time to lose."""
    if workload.load == "cpu":
        burst = f"left={round(workload.size * LOOPS_PER_BURST)}; while [ $((left -= 1)) -ge 0 ]; do :; done"
    else:
        blocks = max(round(workload.size * BLOCKS_PER_BURST), 1)
        burst = f"said=$(dd if=/dev/zero of=/dev/null bs={BLOCK_BYTES} count={blocks} 2>&1) || fail"
    return lines(
        'fail() { echo "$said"; exit 1; }',
        f"thread() {{ bursts={workload.bursts}; while [ $((bursts -= 1)) -ge 0 ]; do",
        burst,
        f"sleep {workload.rest:f}" if workload.rest else "",
        "done; }",
        *['thread & threads="$threads $!"'] * workload.threads,
        "for thread in $threads; do wait $thread || exit; done",
    )
