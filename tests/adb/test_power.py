import pytest

from labagent.errors import BenchFault, InputError
from labagent_adb.config import Battery
from labagent_adb.power import SUPPLIES, Gauge, rail_milliwatts
from tests.adb.rig import trees, wait_for
from tests.adb.rig.trees import BATTERY, CPU, ODPM, energy

HEADROOM = {"headroom": ({"low": 1024, "high": 1536}, "/proc/vendor_sched/dvfs_headroom")}
LATER = {
    ODPM.format(0): energy(351894, S2M_VDD_CPUCL2=5_001_000_000, S1M_VDD_MIF=21291363),
    ODPM.format(1): energy(350901, S2S_VDD_G3D=31000, VSYS_PWR_DISPLAY=307000),
}


def writing(nodes):
    return "; ".join(f"echo '{text}' >{node}" for node, text in nodes.items())


def test_odpm_rails_are_chosen_by_name_and_timed_by_their_own_device(plug_in, session):
    plug_in(trees.pixel6())
    read = {"soc": {"from": "odpm", "rails": ["S2M_VDD_CPUCL2", "S2S_VDD_G3D"]}, "all": {"from": "odpm"}}
    bench = session(HEADROOM, workloads={"w": writing(LATER)}, read=read).begin()
    assert bench.run(headroom=1100) == {"soc": 500 + 30, "all": 500 + 100 + 30 + 300}
    with pytest.raises(BenchFault, match=r"did not advance"):
        bench.run(headroom=1100)
    with pytest.raises(InputError, match=r"did you mean 'S2S_VDD_G3D'"):
        session(HEADROOM, read={"gpu": {"from": "odpm", "rails": "VDD_G3D"}}).begin()


def test_a_phone_without_a_workload_measures_across_another_devices_work(plug_in, session):
    phone = plug_in(trees.pixel6())
    driver = session(HEADROOM, workloads={}, read={"power": {"from": "odpm"}}).begin().driver
    driver.apply({"headroom": 1100})
    driver.start()
    driver.work(None)
    for node, text in LATER.items():
        phone[node] = text
    driver.stop()
    assert driver.read() == {"power": 930}


@pytest.mark.parametrize("after", ["", energy(2000, A=50), energy(2000, A=100)])
def test_an_empty_reset_or_idle_energy_counter_is_no_result(after):
    with pytest.raises(BenchFault):
        rail_milliwatts({ODPM.format(0): energy(1000, A=100)}, {ODPM.format(0): after}, ["A"])


def test_the_fuel_gauge_is_read_with_the_input_suspended_and_the_battery_is_recharged(phone, session):
    suspend, capacity = f"{BATTERY}/input_suspend", f"{BATTERY}/capacity"
    until_sampled = "until [ $(grep -c . /data/local/tmp/labagent-custody/gauge.out) -gt 3 ]; do sleep 0.02; done"
    battery = {"interval": 0.01, "settle": 0, "pause_below": 30, "resume_above": 60}
    bench = session(workloads={"w": until_sampled}, read={"power": {"from": "battery"}}, battery=battery).begin()
    assert bench.run(io=50) == {"power": pytest.approx(2000)}
    for percent, paused in [(30, False), (29, True), (59, True), (60, False), (45, False)]:
        phone[capacity] = percent
        assert (bench.driver.ready() is not None, phone[suspend]) == (paused, "0" if paused else "1")
    bench.end()
    assert phone[suspend] == "0"
    wait_for(lambda: not phone.processes("gauge.sh"))


def gauge_reading(currents, probe=None, **battery):
    samples = "\n".join(f"{current} 4000000" for current in currents)
    return Gauge(Battery(**battery)).milliwatts(probe or {}, {"gauge output": samples + "\n"})


def test_either_sign_and_either_unit():
    assert gauge_reading([250_000, 500_000, 750_000]) == pytest.approx(2000)
    assert gauge_reading([-500] * 3, unit="mA", discharge="negative") == pytest.approx(2000)
    suspended = {f"{SUPPLIES}/usb/online": "1", f"{SUPPLIES}/usb/input_current_now": "0"}
    assert gauge_reading([500_000] * 3, suspended) == pytest.approx(2000)


ON_USB = {f"{SUPPLIES}/usb/online": "1", f"{BATTERY}/status": "Not charging"}


@pytest.mark.parametrize(
    ("currents", "probe", "battery", "message"),
    [
        ([-500] * 3, {}, {}, "2 mW, which no phone draws.*battery.unit"),
        ([-500_000] * 3, {}, {"unit": "mA"}, "no phone draws"),
        ([0] * 3, {}, {}, "no phone draws"),
        ([1000] * 3, ON_USB, {"unit": "mA"}, "not the phone's only supply"),
        ([300_000] * 3, ON_USB | {f"{SUPPLIES}/usb/current_now": "480000"}, {}, "supplies 480 mA"),
        ([900_000] * 3, {f"{BATTERY}/status": "Charging"}, {}, "its status is Charging"),
        ([500_000, -500_000, 500_000], {}, {}, "flowed into the battery"),
        ([500_000] * 3, {}, {"discharge": "negative"}, "flowed into the battery"),
        ([500_000, "", ""], {}, {}, "gave 1 samples"),
    ],
)
def test_a_gauge_reading_that_proves_nothing_is_a_fault(currents, probe, battery, message):
    with pytest.raises(BenchFault, match=message):
        gauge_reading(currents, probe, **battery)


def test_residency_is_recorded_as_a_mean_frequency(phone, session):
    table = f"{CPU}/policy4/stats/time_in_state"
    phone[table] = "710400 100\n2419200 100"
    read = {"mhz": {"from": "frequency", "cluster": "policy4"}}
    bench = session(workloads={"w": writing({table: "710400 130\n2419200 110"})}, read=read).begin()
    assert bench.run(io=50) == {"mhz": pytest.approx(0.75 * 710.4 + 0.25 * 2419.2)}
