import pytest

from labagent import BenchFault, Driver, Pause, Table
from labagent.campaign import run_campaign
from labagent.problem import Problem
from labagent_report import words

CLOCK, LANES = "By the clock", ["hot", "loose"]


class Rig(Driver):
    """A hot one pauses once, and a loose one fails from its third run on."""

    class Config(Table):
        trouble: str

    address_keys = ("trouble",)
    takes_rest = True
    runs = 0

    def __init__(self, config, context):
        super().__init__(config, context)
        self.waits = [Pause(0.3, "too hot")] if config.trouble == "hot" else []

    def open(self):
        if self.config.trouble == "absent":
            raise BenchFault("nothing answers")
        return super().open()

    def reads(self):
        return ["cost"]

    def ready(self):
        return self.waits.pop() if self.waits else None

    def work(self, run):
        self.runs, self.cost = self.runs + 1, 1 + run.knobs["x"]
        if self.config.trouble == "loose" and self.runs > 2:
            raise BenchFault("the cable is out", blameless=True)

    def read(self):
        return {"cost": self.cost}


@pytest.fixture
def run(dry_lab, tmp_path, read):
    dry_lab.add_driver("rig", Rig)

    def campaign(budget, **troubles):
        table = {
            "patience": 0,
            "knobs": {"x": {"low": 0.0, "high": 1.0, "stock": 0.9}},
            "goal": {"minimize": "cost"},
            "optimizer": {"name": "random"},
            "budget": {"runs": budget},
            "devices": {"rig": {"driver": "rig"}},
            "benches": {name: {"devices": {"rig": {"trouble": troubles.get(name, name)}}} for name in LANES},
        }
        run_campaign(Problem(table), tmp_path)
        return read(tmp_path / "report.html")

    return campaign


def test_a_pause_a_lost_bench_and_a_resume_are_marked(run):
    page = run(60)
    assert page.figures[CLOCK]["layout"]["yaxis"]["ticktext"] == LANES
    assert page.trace(CLOCK, "Pause")["y"] == [0] and page.trace(CLOCK, "Bench set aside")["y"] == [1]
    assert len(page.trace(CLOCK, "Bench fault")["x"]) == 10
    assert "Bench loose was set aside 10 faults in a row" in page.text
    assert page.figures[CLOCK]["layout"]["shapes"] == []

    page = run(120, loose="none")
    (resumed,) = page.figures[CLOCK]["layout"]["shapes"]
    assert resumed["label"]["text"] == "resumed" and resumed["x0"] > page.trace(CLOCK, "Bench set aside")["x"][0]
    assert "was set aside" not in page.text


def test_a_list_never_ends_in_one_more():
    assert words.listing("abcd", 3) == "a, b, c and d"
    assert words.listing("abcde", 3) == "a, b, c and 2 more"


def test_a_bench_that_never_opened_is_named(run):
    assert "Bench loose was set aside rig: nothing answers" in run(20, loose="absent").text
