"""Plays a workload on a part under a governor, slice by slice."""

from math import hypot

from labagent_sim.phone import soc
from labagent_sim.phone.governors import Governor, Sample
from labagent_sim.phone.workloads import REPEATS, Slice

IDLE_RISE_CELSIUS = 8.0


def play(trace: tuple[Slice, ...], silicon: soc.Silicon, govern: Governor, ambient: float) -> dict[str, float]:
    """Seconds, mean mW, peak °C and, where there are frames, the percentage that came late."""
    cpu = ddr = frames = late_frames = 0
    total_ms = total_microjoules = 0.0
    celsius = hottest = ambient + IDLE_RISE_CELSIUS
    last = Sample(trace[0], 20.0, 0.0, 0.0, cpu, ddr, celsius)
    for work in trace:
        cpu, ddr = govern(last, work.touched)
        cpu = min(cpu, soc.thermal_ceiling(celsius))
        last, mw = _run_slice(work, silicon, cpu, ddr, celsius, last)
        total_ms += last.ms
        total_microjoules += mw * last.ms
        # Each slice stands for REPEATS like it, and heats the chip for as long as they would.
        heating_ms = last.ms * REPEATS
        settled = ambient + silicon.celsius_per_mw * mw
        celsius += (settled - celsius) * heating_ms / (heating_ms + soc.THERMAL_TIME_CONSTANT_MS)
        hottest = max(hottest, celsius)
        if work.is_frame:
            frames += 1
            late_frames += last.ms > work.period_ms
    metrics = {
        "time": total_ms * REPEATS / 1000,
        "power": total_microjoules / total_ms,
        "temperature": hottest,
    }
    return metrics | {"jank": 100 * late_frames / frames} if frames else metrics


def _run_slice(
    work: Slice, silicon: soc.Silicon, cpu: int, ddr: int, celsius: float, last: Sample
) -> tuple[Sample, float]:
    """The slice as it goes at these levels, and its mean power."""
    executing_ms = work.kilocycles / soc.CPU_MHZ[cpu]
    latency_ms = work.misses / work.overlap * soc.DDR_LATENCY_MS[ddr] * silicon.memory_latency
    megabytes = work.misses * work.threads * soc.CACHE_LINE_MB
    # Queueing: the thread slows gradually as the bus fills, and never outruns it.
    busy_ms = hypot(executing_ms + latency_ms, 1000 * megabytes / soc.DDR_MBPS[ddr])
    millijoules = soc.DDR_MJ_PER_MB * silicon.memory_power * megabytes
    if cpu != last.cpu:
        busy_ms += soc.CPU_SWITCH_MS
        millijoules += soc.CPU_SWITCH_MJ
    if ddr != last.ddr:
        busy_ms += soc.DDR_SWITCH_MS
        millijoules += soc.DDR_SWITCH_MJ
    ms = max(busy_ms + work.iowait_ms, work.period_ms)
    cores_per_ms = work.threads / ms
    cpu_mw = silicon.cpu_mw(cpu, executing_ms * cores_per_ms, (busy_ms - executing_ms) * cores_per_ms, celsius)
    mw = cpu_mw + silicon.memory_mw[ddr] + 1000 * millijoules / ms + soc.REST_OF_SOC_MW
    return Sample(work, ms, busy_ms / ms, 1000 * megabytes / ms, cpu, ddr, celsius), mw
