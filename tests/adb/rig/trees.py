"""File trees shaped like real phones. Paths and stock values follow those phones' public init scripts."""

from pathlib import Path

CPU = "/sys/devices/system/cpu/cpufreq"
BATTERY = "/sys/class/power_supply/battery"
THERMAL = "/sys/class/thermal"
BWMON = "/sys/devices/platform/soc/soc:qcom,cpu-cpu-llcc-ddr-bw/devfreq/soc:qcom,cpu-cpu-llcc-ddr-bw"
IO_PERCENT = f"{BWMON}/bw_hwmon/io_percent"
ODPM = "/sys/bus/iio/devices/iio:device{}/energy_value"
LITTLE = [300000, 576000, 768000, 1036800, 1209600, 1478400, 1785600]
MID = [710400, 1056000, 1401600, 1612800, 2016000, 2419200]
BIG = [825600, 1286400, 1612800, 2131200, 2534400, 2841600]
DDR_MBPS = [762, 1144, 1720, 2086, 2597, 2929, 3879, 4943, 5931, 6881, 7980]
BWMON_KNOBS = {"io_percent": 80, "sample_ms": 4, "hist_memory": 20, "hyst_length": 10, "up_scale": 250}


def under(folder, nodes):
    return {f"{folder}/{name}": text for name, text in nodes.items()}


def listed(numbers):
    return "".join(f"{number} " for number in numbers)


def cluster(cores, table, governor, tunables, floor=None):
    folder = f"{CPU}/policy{cores[0]}"
    nodes = {
        "related_cpus": listed(cores),
        "cpuinfo_min_freq": table[0],
        "cpuinfo_max_freq": table[-1],
        "scaling_min_freq": floor or table[0],
        "scaling_max_freq": table[-1],
        "scaling_available_frequencies": listed(table),
        "scaling_available_governors": "userspace performance schedutil walt interactive sched_pixel ",
        "scaling_governor": governor,
        "scaling_setspeed": "<unsupported>",
        "stats/time_in_state": "\n".join(f"{khz} 100" for khz in table),
    }
    links = {f"/sys/devices/system/cpu/cpu{core}/cpufreq": Path(folder) for core in cores}
    return under(folder, nodes) | under(f"{folder}/{governor}", tunables) | links


def devfreq(folder, nodes):
    return under(folder, nodes) | {f"/sys/class/devfreq/{Path(folder).name}": Path(folder)}


def android(model, properties):
    common = {"ro.serialno": "R58M123", "ro.build.fingerprint": f"{model}/13", "sys.boot_completed": 1}
    battery = {
        "capacity": 85,
        "temp": 290,
        "status": "Discharging",
        "current_now": -500000,
        "voltage_now": 4000000,
    }
    return {
        **under("/state/property", common | {"ro.product.model": model} | properties),
        **under("/state/setting/system", {"screen_brightness": 180, "screen_brightness_mode": 1}),
        **under(BATTERY, battery),
        **under(
            f"{THERMAL}/cooling_device0",
            {"type": "thermal-cpufreq-0", "cur_state": 0, "stats/total_trans": 4},
        ),
        **under(f"{THERMAL}/cooling_device1", {"type": "panel0-backlight", "cur_state": 90}),
        "/state/wakefulness": "Dozing",
    }


def qualcomm(model):
    table = [257000000, 345000000, 427000000, 499200000, 585000000]
    gpu = {"min_freq": table[0], "max_freq": table[-1], "available_frequencies": listed(table[::-1])}
    return {
        **android(model, {"vendor.post_boot.parsed": 1, "init.svc.vendor.perfd": "running"}),
        **under("/sys/class/kgsl/kgsl-3d0", under("devfreq", gpu) | {"idle_timer": 80}),
        **under(f"{THERMAL}/thermal_zone0", {"type": "cpu-1-0-usr", "temp": 45000}),
        **under(f"{THERMAL}/thermal_zone1", {"type": "skin-therm", "temp": 30000}),
        f"{BATTERY}/input_suspend": 0,
    }


def migration(folder):
    limits = {"sched_upmigrate": "95\t95", "sched_downmigrate": "85\t85"}
    return under(folder, limits | {"sched_group_upmigrate": 100, "sched_group_downmigrate": 85})


def sm8150():
    def schedutil(hispeed):
        return {"up_rate_limit_us": 0, "down_rate_limit_us": 0, "hispeed_freq": hispeed, "pl": 1}

    latency = "/sys/devices/platform/soc/soc:qcom,cpu{0}-llcc-ddr-lat/devfreq/soc:qcom,cpu{0}-llcc-ddr-lat"
    bus = {
        "governor": "bw_hwmon",
        "available_governors": "bw_hwmon userspace",
        "userspace/set_freq": "undefined",
    }
    return {
        **qualcomm("SM8150"),
        **cluster([0, 1, 2, 3], LITTLE, "schedutil", schedutil(1209600), floor=576000),
        **cluster([4, 5, 6], MID, "schedutil", schedutil(1612800)),
        **cluster([7], BIG, "schedutil", schedutil(1612800)),
        **migration("/proc/sys/kernel"),
        **devfreq(BWMON, bus | {"available_frequencies": listed(DDR_MBPS)} | under("bw_hwmon", BWMON_KNOBS)),
        **devfreq(latency.format(0), {"mem_latency/ratio_ceil": 400}),
        **devfreq(latency.format(4), {"mem_latency/ratio_ceil": 400}),
        "/dev/stune/top-app/schedtune.boost": 10,
    }


def sm8450():
    def walt(hispeed):
        return {"up_rate_limit_us": 0, "down_rate_limit_us": 0, "hispeed_freq": hispeed, "hispeed_load": 90}

    ddr = {
        "available_frequencies": listed([547000, 768000, 1555000, 2092000, 3196000]),
        "boost_freq": 547000,
        "soc:qcom,memlat:ddr:prime-latfloor/ipm_ceil": 25000,
        **under("19091000.qcom,bwmon-ddr", BWMON_KNOBS | {"window_ms": 40}),
    }
    return {
        **qualcomm("SM8450"),
        **cluster([0, 1, 2, 3], LITTLE, "walt", walt(1267200)),
        **cluster([4, 5, 6], MID, "walt", walt(1555200)),
        **cluster([7], BIG, "walt", walt(1728000)),
        **migration("/proc/sys/walt"),
        **under("/proc/sys/walt/input_boost", {"input_boost_ms": 100, "input_boost_freq": "1171200\t0\t0\t0"}),
        **under("/sys/devices/system/cpu/bus_dcvs/DDR", ddr),
        **under("/dev/cpuctl/top-app", {"cpu.uclamp.min": "0.00", "cpu.uclamp.max": "max"}),
    }


def energy(ms, **microjoules):
    rows = (f"CH{channel}(T={ms})[{rail}], {total}" for channel, (rail, total) in enumerate(microjoules.items()))
    return "\n".join([f"t={ms}", *rows])


def pixel6():
    def sched_pixel(down):
        return {"up_rate_limit_us": 500, "down_rate_limit_us": down}

    mif = {"min_freq": 421000, "available_frequencies": listed([3172000, 2028000, 1352000, 845000, 421000])}
    memlat = "/sys/devices/platform/gs_memlat_devfreq/devfreq/gs_memlat_devfreq:devfreq_mif_cpu{}_memlat@17000010"
    mali = {"hint_min_freq": 151000, "available_frequencies": listed([848000, 572000, 302000, 151000])}
    return {
        **android("Pixel 6", {"init.svc.vendor.power-hal-aidl": "running"}),
        **cluster([0, 1, 2, 3], [300000, 738000, 1197000, 1803000], "sched_pixel", sched_pixel(5000)),
        **cluster([4, 5], [400000, 1024000, 1663000, 2253000], "sched_pixel", sched_pixel(20000)),
        **cluster([6, 7], [500000, 1277000, 2048000, 2802000], "sched_pixel", sched_pixel(20000)),
        **under("/proc/vendor_sched", {"dvfs_headroom": 1280, "groups/ta/uclamp_min": 1}),
        **devfreq("/sys/devices/platform/17000010.devfreq_mif/devfreq/17000010.devfreq_mif", mif),
        **devfreq(memlat.format(0), {"mem_latency/ratio_ceil": 400}),
        **devfreq(memlat.format(6), {"mem_latency/ratio_ceil": 3200}),
        **under("/sys/devices/platform/1c500000.mali", mali),
        **under(f"{THERMAL}/thermal_zone0", {"type": "soc", "temp": 85}),
        **under(f"{THERMAL}/thermal_zone1", {"type": "BIG", "temp": 40000}),
        ODPM.format(0): energy(349894, S2M_VDD_CPUCL2=5_000_000_000, S1M_VDD_MIF=21091363),
        ODPM.format(1): energy(349901, S2S_VDD_G3D=1000, VSYS_PWR_DISPLAY=7000),
    }


def pixel1():
    tunables = {
        "target_loads": "85 1500000:90 1800000:95",
        "timer_rate": 20000,
        "go_hispeed_load": 90,
        "boostpulse": "",
    }
    return {
        **android("Pixel", {}),
        **cluster([0, 1], LITTLE, "interactive", tunables),
        **under(f"{THERMAL}/thermal_zone0", {"type": "tsens_tz_sensor0", "temp": 350}),
    }
