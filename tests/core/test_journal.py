import shutil
import sqlite3
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labagent import InputError, Record, Study
from labagent.journal import Journal
from labagent.throttle import Throttle
from tests.core.helpers import drive, measure, outline, problem

FIXTURES = Path(__file__).parents[2] / "fixtures"
ACTIONS = ["ask", "ask", "tell", "tell", "tell", "fail", "abandon", "garbage", "reopen"]


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 5)), min_size=30, max_size=120))
def test_replaying_any_history_gives_the_study_that_made_it(tmp_path_factory, actions):
    folder = tmp_path_factory.mktemp("study")
    table = problem(
        {"name": "cem", "batch": 4}, 30, goal={"minimize": "power"}, conditions={"load": {"values": [1, 2]}}
    )
    live, stored, out = Study(table), Study(table, folder), []
    for action, pick in actions:
        if action == "ask" or not out:
            run, twin = live.ask(), stored.ask()
            assert outline(filter(None, [run])) == outline(filter(None, [twin]))
            out += filter(None, [run])
        elif action == "reopen":
            while out:
                live.abandon(out.pop())
            stored = Study(table, folder)
        else:
            run = out.pop(pick % len(out))
            for study in (live, stored):
                if action in ("fail", "abandon"):
                    getattr(study, action)(run, "why")
                else:
                    study.tell(run, measure(run) if action == "tell" else {"power": float("nan")})
    assert stored.best() == live.best()


@pytest.mark.parametrize("writes_lost", [1, 2, 3])
def test_a_crash_at_any_of_the_last_writes_still_ends_with_the_result_on_record(tmp_path, monkeypatch, writes_lost):
    writing, writes, fatal = Journal._writing, [], None

    def mortal(journal):
        writes.append(journal)
        if len(writes) == fatal:
            raise KeyboardInterrupt
        return writing(journal)

    monkeypatch.setattr(Journal, "_writing", mortal)
    monkeypatch.setattr(Throttle, "run", lambda *_: None)
    drive(whole := Study(problem(runs=20), tmp_path / "whole"))
    fatal = 2 * len(writes) + 1 - writes_lost
    with pytest.raises(KeyboardInterrupt):
        drive(Study(problem(runs=20), tmp_path / "cut"))
    drive(Study(problem(runs=20), tmp_path / "cut"))
    assert Record.load(tmp_path / "cut").result == whole.best()


def truncate(path):
    path.write_bytes(path.read_bytes()[:9000])


def scribble(path):
    content = path.read_bytes()
    path.write_bytes(content[:-4096] + b"\xff" * 4096)


def execute(statement):
    def damage(path):
        with sqlite3.connect(path) as database:
            database.execute(statement)
        database.close()

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text("run,status\n" * 99), "damaged .*not a database"),
        (truncate, "damaged"),
        (scribble, "damaged"),
        (execute("DELETE FROM runs WHERE number = 3"), "some runs are missing"),
        (execute("UPDATE runs SET knobs = '{' WHERE number = 3"), "damaged"),
        (execute("UPDATE runs SET metrics = '[]' WHERE number = 3"), "damaged"),
        (execute("UPDATE runs SET started = 1e99 WHERE number = 3"), "impossible time"),
        (execute("DELETE FROM notes"), "damaged"),
        (execute("UPDATE notes SET value = replace(value, 'knobs', 'knobz') WHERE key = 'problem'"), "its problem"),
        (execute("UPDATE notes SET value = '7' WHERE key = 'stock'"), "its stock"),
        (execute("PRAGMA user_version = 99"), "format 99, from a newer labagent"),
        (execute("PRAGMA application_id = 1"), "other program's database"),
    ],
)
def test_a_damaged_journal_is_named_and_never_overwritten(tmp_path, damage, message):
    with Study(problem(), tmp_path) as study:
        drive(study, most=40)
    damage(path := tmp_path / "journal.sqlite")
    before = path.read_bytes()
    for open_it in (Record.load, lambda folder: Study(problem(), folder)):
        with pytest.raises(InputError, match=rf"journal\.sqlite: .*{message}"):
            open_it(tmp_path)
    assert path.read_bytes() == before


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_a_journal_with_a_flipped_bit_opens_or_is_explained(tmp_path_factory, rng):
    content = bytearray((FIXTURES / "campaign-v1/journal.sqlite").read_bytes())
    content[rng.choice([place for place, byte in enumerate(content) if byte])] ^= 1 << rng.randrange(8)
    path = tmp_path_factory.mktemp("damaged") / "journal.sqlite"
    path.write_bytes(content)
    try:
        Study(Record.load(path.parent).problem, path.parent).close()
    except InputError as error:
        assert str(path.parent) in str(error) and path.read_bytes() == content


def test_an_older_study_of_this_process_gives_way_to_a_newer_one(tmp_path):
    older = Study(problem(), tmp_path)
    run = older.ask()
    assert Study(problem(), tmp_path).ask().number == run.number
    with pytest.raises(InputError, match="took over"):
        older.tell(run, measure(run))


def test_a_folder_of_format_1_opens_whole_and_resumes(tmp_path):
    folder = shutil.copytree(FIXTURES / "campaign-v1", tmp_path / "campaign")
    record = Record.load(folder)
    assert (len(record.runs), record.result.verdict) == (40, "improved")
    assert record.benches["main"]["phone"].driver == "sim" and record.events[0].kind == "start"
    study = Study(record.problem.table | {"budget": {"runs": 80}}, folder)
    assert study.ask().number == 41
    assert Record.load(folder).runs[:40] == record.runs
