"""A worker's benches, without the network."""

import dataclasses
import json
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from labagent import InputError, Run, Unsafe, ledger
from labagent.bench import Job
from labagent.problem import Problem
from labagent_dask.keeper import Keeper
from labagent_dask.lab import Lab, NoWorker
from labagent_dask.tenancy import Campaign, Lease, Lost
from labagent_sim.driver import Simulator

LEASE = Lease("a", "one coordinator", "first", 60.0)
JOB = Job(Run(7, {"io_percent": 20, "headroom": 1100}, {}, bench="a"))


@pytest.fixture
def keeper():
    keeper = Keeper(["a"], None)
    yield keeper
    for ending in keeper.end_all("the test is over").values():
        ending.result()


def open_bench(keeper, lab, lease=LEASE):
    assert keeper.serve(lease, "claim") is None
    return keeper.serve(lease, "open", Campaign.of(Problem.load(lab.folder / "phone.toml"), None, None))


def test_a_task_that_dask_runs_again_measures_once(keeper, lab):
    open_bench(keeper, lab)
    with mock.patch.object(Simulator, "work", autospec=True, side_effect=Simulator.work) as work:
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(lambda job: keeper.serve(LEASE, "measure", job), [JOB, JOB])
        assert first.status == "ok"
        assert first == second == keeper.serve(LEASE, "measure", JOB)
        assert work.call_count == 1
        keeper.serve(LEASE, "measure", Job(dataclasses.replace(JOB.run, attempt=2)))
        assert work.call_count == 2


def test_a_task_of_an_earlier_life_touches_nothing(keeper, lab):
    assert isinstance(keeper.serve(LEASE, "measure", JOB), Lost)
    open_bench(keeper, lab, dataclasses.replace(LEASE, token="second"))
    assert isinstance(keeper.serve(LEASE, "measure", JOB), Lost)
    assert lab.is_stock("a")


def test_a_lapsed_lease_cuts_the_run_short_and_lets_the_next_coordinator_in(keeper, lab):
    lab.write_campaign(seconds=3600)
    short, other = dataclasses.replace(LEASE, seconds=0.01), Lease("a", "another", "second", 60.0)
    open_bench(keeper, lab, short)
    with ThreadPoolExecutor(1) as pool:
        measuring = pool.submit(keeper.serve, short, "measure", JOB)
        lab.until(lambda: not lab.is_stock("a"))
        assert keeper.serve(other, "claim") == "one coordinator"
        time.sleep(short.seconds)
        keeper.end_lapsed()
        assert open_bench(keeper, lab, other).stock["io_percent"] == 60
    assert isinstance(measuring.result(), Lost)
    assert measuring.result().blameless
    assert lab.is_stock("a")


def test_a_tripped_guard_is_not_forgotten_with_a_lost_answer(keeper, lab):
    open_bench(keeper, lab)
    with mock.patch.object(Simulator, "work", side_effect=Unsafe("too hot")):
        keeper.serve(LEASE, "measure", JOB)
    again = dataclasses.replace(LEASE, token="second")
    assert isinstance(open_bench(keeper, lab, again), Unsafe)
    assert not keeper.serve(again, "close").problems
    assert open_bench(keeper, lab, Lease("a", "a person who has looked", "third", 60.0)).stock["io_percent"] == 60


def test_a_device_that_is_not_back_is_never_reported_as_back(keeper, lab):
    open_bench(keeper, lab)
    keeper.serve(LEASE, "measure", JOB)
    again = dataclasses.replace(LEASE, token="second")
    with mock.patch.object(Simulator, "restore", side_effect=OSError("unplugged")), mock.patch("time.sleep"):
        assert "unplugged" in keeper.serve(LEASE, "close").problems[0]
        keeper.serve(again, "claim")
        assert "unplugged" in keeper.serve(again, "close").problems[0]
    assert ledger.entries()


def test_a_pc_without_the_coordinators_folders_uses_its_own(lab, labagent_home):
    problem = Problem.load(lab.folder / "phone.toml")
    campaign = Campaign(problem.table, "phone.toml", r"C:\lab", r"C:\lab\phone.campaign", None)
    (files := lab.folder / "files").mkdir()
    (files / "a.json").write_text(json.dumps({"io_percent": 33}))
    bench = campaign.bench("a", files)
    assert bench.open().stock["io_percent"] == 33
    assert not bench.close().problems
    assert len(list((labagent_home / "campaigns").iterdir())) == 1


def lab_of(keeper, *changes):
    lab = Lab(mock.MagicMock())
    lab.workers = lambda: {
        f"worker {number}": {"last_seen": -number, "labagent": keeper.advert() | change}
        for number, change in enumerate(changes)
    }
    return lab


def test_a_bench_has_one_owner_and_stays_with_its_ledger(keeper):
    owner = lab_of(keeper, {}, {}).owner("a", None)
    assert owner.address == "worker 0"
    with pytest.raises(NoWorker, match="is gone"):
        lab_of(keeper, {"pc": "elsewhere"}).owner("a", owner)
    with pytest.raises(NoWorker, match=r"no worker owns bench b \(they own: a\)"):
        lab_of(keeper, {}).owner("b", None)
    with pytest.raises(InputError, match="stop one"):
        lab_of(keeper, {}, {"pc": "elsewhere"}).owner("a", None)
    with pytest.raises(InputError, match="install the same"):
        lab_of(keeper, {"version": "0.0.0"}).owner("a", None)
