"""Every process of a lab is lost in turn."""


def assert_whole(record):
    assert [run.number for run in record.runs] == list(range(1, len(record.runs) + 1))
    assert sorted(run.told for run in record.runs) == list(range(1, len(record.runs) + 1))
    assert record.result.verdict in ("improved", "no-gain")


def test_a_worker_and_then_the_coordinator_are_killed(lab):
    lab.scheduler()
    first, _ = lab.worker("a"), lab.worker("b")
    coordinator = lab.coordinator()
    lab.see_progress()

    lab.kill_while_tuned(first, "a")
    lab.see_progress("b")
    assert not lab.is_stock("a")
    lab.worker("a")
    lab.see_progress("a")

    coordinator.kill()
    coordinator.wait()
    measured = [run for run in lab.record().runs if run.status == "ok"]
    assert lab.record().unreturned == ["a", "b"]
    lab.until(lambda: lab.is_put_back("a") and lab.is_put_back("b"))

    coordinator = lab.coordinator()
    lab.see_progress()
    lab.finish()
    coordinator.ends_with(0)
    record = lab.record()
    assert_whole(record)
    assert {run.status for run in record.runs} == {"ok"}
    assert [record.runs[run.number - 1] for run in measured] == measured
    faults = [event for event in record.events if event.kind == "fault"]
    assert "a" in {event.bench for event in faults}
    assert not any(run.strikes for run in record.runs)
    assert 1 <= sum(run.attempt - 1 for run in record.runs) <= len(faults) + 2
    assert {device["phone"].snapshot["io_percent"] for device in record.benches.values()} == {60}
    assert record.result.benches.keys() == {"a", "b"}
    assert lab.is_put_back("a")
    assert lab.is_put_back("b")


def test_a_worker_that_stays_away_is_set_aside_and_restores_when_started_again(lab):
    lab.scheduler()
    first, second = lab.worker("a"), lab.worker("b")
    lab.until(lambda: "joined" in first.said and "joined" in second.said)
    lab.write_campaign(patience=3)
    coordinator = lab.coordinator()
    lab.see_progress()

    lab.kill_while_tuned(first, "a")
    lab.until(lambda: "may not be back" in coordinator.said)
    lab.see_progress("b")
    lab.finish()
    said = coordinator.ends_with(1)
    assert "bench a is set aside" in said
    assert "bench a:" in said.partition("COULD NOT BE PUT BACK")[2]
    assert "bench b:" not in said.partition("COULD NOT BE PUT BACK")[2]
    assert_whole(lab.record())
    assert lab.is_put_back("b")
    assert not lab.is_stock("a")
    assert lab.record().not_put_back == ["bench a (on its worker's PC)"]
    assert "bench a:" in lab.start("coordinator", "labagent", "restore", "phone.campaign").ends_with(1)

    lab.worker("a")
    lab.until(lambda: lab.is_put_back("a"))
    lab.coordinator().ends_with(0)
    assert not lab.record().not_put_back


def test_the_scheduler_is_killed_and_then_a_worker_is_stopped(lab):
    scheduler = lab.scheduler()
    first, second = lab.worker("a"), lab.worker("b")
    lab.until(lambda: "joined" in first.said and "joined" in second.said)
    coordinator = lab.coordinator()
    lab.see_progress()

    scheduler.kill()
    lab.until(lambda: lab.is_put_back("a") and lab.is_put_back("b"))
    lab.scheduler(lab.address)
    lab.see_progress()

    first.terminate()
    first.ends_with(0)
    assert lab.is_put_back("a")
    lab.see_progress("b")
    coordinator.terminate()
    assert "may not be back" not in coordinator.ends_with(130)
    assert lab.is_put_back("b")


def test_after_a_power_cut_the_coordinator_may_come_up_first(lab):
    scheduler = lab.scheduler()
    scheduler.kill()
    scheduler.wait()
    coordinator = lab.coordinator("check")
    lab.until(lambda: coordinator.poll() is not None or "labagent-dask scheduler" in coordinator.said)
    lab.scheduler(lab.address)
    lab.worker("a", "b")
    coordinator.ends_with(0)
