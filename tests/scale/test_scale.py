import json
import subprocess

from benchmarks import scale
from labagent import Record, ledger


def test_a_soak_with_every_fault_loses_nothing(tmp_path):
    soaked = scale.soak(tmp_path / "soak", 2000, pause=0.5)
    assert scale.losses(soaked) == []
    assert len(soaked.record.runs) > 1900
    assert soaked.counts
    for words in ("link is down", "no answer", "rebooted", "during the run", "no number"):
        assert any(words in fault for fault in soaked.faults), words


def test_eight_benches_each_confirm_against_their_own_stock_when_stopped(tmp_path):
    folder = tmp_path / "eight"
    process = scale.start(folder, 8, "pairs = 2", "real_seconds = 0.02", optimizer="random")

    def ask(*arguments):
        return subprocess.run([*scale.LABAGENT, *arguments], cwd=folder, capture_output=True).stdout

    try:
        while json.loads(ask("status", "phone.campaign", "--json") or "{}").get("runs", 0) < 200:
            assert process.poll() is None
        ask("stop", "phone.campaign")
        process.wait(300)
    finally:
        if process.poll() is None:
            process.kill()
    record = Record.load(folder / "phone.campaign")
    searched, stock = ({(run.bench, run.case) for run in record.runs if run.role == r} for r in ("search", "stock"))
    assert process.returncode == 0
    assert searched <= stock
    assert {run.bench for run in record.runs if run.role == "confirmation"} == {f"b{number}" for number in range(8)}
    assert record.result.verdict in ("improved", "no-gain")
    assert not ledger.entries()
    assert not list(folder.glob("b*.json"))
