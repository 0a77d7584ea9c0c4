from pathlib import Path

import pytest

from benchmarks.race.axes import axis
from benchmarks.race.course import Course
from benchmarks.race.judge import Judge
from benchmarks.race.peer_lap import peer_lap, run_budget
from benchmarks.race.peers import PEERS, Peer
from benchmarks.race.problems import ENTRIES


class Sweep(Peer):
    def ask(self):
        return [len(self.outcomes)]


def truth(knobs, conditions):
    x = knobs["x"]
    return None if x == 3 else {"power": 20.0 - x, "time": 1.0 + (x >= 6 and conditions["load"] == "heavy")}


def test_a_peer_pays_for_baselines_and_failures_but_not_for_broken_rules(monkeypatch):
    monkeypatch.setitem(PEERS, "sweep", Sweep)
    problem = {
        "rules": ["x != 2"],
        "knobs": {"x": {"low": 0, "high": 15, "stock": 0}},
        "conditions": {"load": {"values": ["light", "heavy"]}},
        "goal": {"minimize": "power / stock.power", "limits": ["time <= 1.5 * stock.time"]},
    }
    judge = Judge(Course(problem, truth, truth))
    lap = [(runs, setting["x"]) for runs, setting in peer_lap("sweep", judge, seed=0, settings=11)]
    assert lap[:7] == [(2, 0), (4, 1), (4, 1), (5, 1), (7, 4), (9, 5), (11, 5)]
    assert lap[-1] == (23, 5)
    assert run_budget(judge, 11) >= 23


@pytest.mark.parametrize("name", ["phone-governor", "chip"])
def test_peers_start_exactly_at_stock(name):
    for knob in ENTRIES[name].make(Path(), 0).problem["knobs"].values():
        assert axis(knob).value(axis(knob).position(knob["stock"])) == knob["stock"]
