"""Ask, tell, best. A study knows no hardware; whatever it hands out or hears is journalled first."""

import copy
import shutil
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from labagent import verdict
from labagent.blame import MOST_STRIKES
from labagent.budget import Allowance
from labagent.confirmation import Plan
from labagent.errors import InputError
from labagent.journal import Event, Journal
from labagent.problem import Problem
from labagent.result import Progress, Result
from labagent.resume import as_journalled
from labagent.run import DEFAULT_BENCH, Run, Status
from labagent.schedule import Schedule
from labagent.schema import within
from labagent.secrecy import public_table
from labagent.space import Setting
from labagent.throttle import Throttle


class Study:
    """`problem` is a dict with a campaign file's keys, or its path. Without a folder it lives in memory.

    Its methods may be called from several threads.
    """

    def __init__(
        self,
        problem: Problem | Mapping[str, Any] | str | PathLike[str],
        folder: str | PathLike[str] | None = None,
    ) -> None:
        self.problem = Problem.load(problem)
        self.folder = None if folder is None else Path(folder)
        self._guard = threading.RLock()
        self._reports = Throttle(0.25)
        self._given: Setting | None = None
        made_folder = self.folder if self.folder and not self.folder.exists() else None
        self.journal = Journal.for_writing(self.folder)
        try:
            self._resume() if self.journal.counts()["ok"] else self._begin(self.problem.stock({}))
        except BaseException:
            self.journal.close()
            if made_folder:
                shutil.rmtree(made_folder, ignore_errors=True)
            raise

    @property
    def done(self) -> bool:
        return self._result is not None

    def ask(self, bench: str = DEFAULT_BENCH) -> Run | None:
        """The next run for this bench; None if the campaign is over, or must hear of other runs first."""
        with self._guard:
            schedule = self.schedule
            schedule.parts.setdefault(bench, None)
            self._journal_news()
            while not self.done:
                run = schedule.waiting(bench)
                if not run or schedule.blame.must_wait(run):
                    self._issue(schedule.new_runs(bench))
                    run = schedule.waiting(bench)
                if not run:
                    if not self._advance() and not self._retire_absent_benches():
                        break
                    continue
                preface = schedule.preface(run, bench)
                if self.allowance.seconds_left() <= 0 or (preface and schedule.room() < 1):
                    self._finish(run, "dropped", "the budget ran out")
                    continue
                self._issue([preface] if preface else [])
                return self._hand_out(preface or run, bench)
            return None

    def prepare(self, bench: str) -> None:
        """Work out this bench's next search run now, while it is still busy, so that `ask` is instant."""
        with self._guard:
            if not self.schedule.confirmation and not self.schedule.waiting(bench):
                self._issue(runs := self.schedule.new_runs(bench))
                self.journal.save(*runs)

    def tell(self, run: Run, metrics: Mapping[str, Any], applied: Setting | None = None) -> Run:
        """Report a run's readings, and the values in force if they are not those asked for.

        Like `fail` and `abandon`, it returns the run as journalled: still pending if the readings were not believed.
        """
        with self._guard:
            run = self._own(run)
            judged = self.schedule.readings.judge(run, metrics, applied or {})
            if judged.status == "pending":
                return self.abandon(run, judged.why, suspect=True)
            return self._finish(judged, judged.status, judged.why)

    def fail(self, run: Run, why: str = "") -> Run:
        """The setting is bad: record it and avoid it."""
        with self._guard:
            return self._finish(self._own(run), "failed", str(why))

    def abandon(self, run: Run, why: str = "", *, suspect: bool = False) -> Run:
        """The bench was at fault: the run will be handed out again. If `suspect`, the setting may be the cause."""
        with self._guard:
            run = self._own(run)
            run = replace(run, why=str(why), strikes=run.strikes + suspect)
            self.journal.save(run, event=Event(self.allowance.now(run.bench), "fault", run.bench, run.number, run.why))
            self.schedule.pending[run.number] = run
            self.schedule.out.discard(run.number)
            guilty = suspect and self.schedule.blame.is_guilty(run)
            if guilty or run.strikes >= MOST_STRIKES:
                return self._finish(run, "failed" if guilty else "dropped", f"{run.why} ({run.strikes} times)")
            return run

    def best(self) -> Result:
        with self._guard:
            if self._result:
                return copy.deepcopy(self._result)
            if confirmation := self.schedule.confirmation:
                best, why = confirmation.finalist, "confirmation has not ended"
            else:
                best, why = next(iter(self.schedule.search.optimizer.finalists()), None), "the search has not ended"
            return copy.deepcopy(verdict.provisional(best, self.schedule.stock, why))

    def confirm(self, setting: Setting | None = None) -> None:
        """End the search now, and go on to confirm its best setting, or the one given."""
        with self._guard:
            if setting is not None and setting != self.schedule.stock.setting:
                with within("the setting cannot be confirmed"):
                    setting = self.problem.space.checked(setting)
            self._given = setting
            self.schedule.search.ended = self.schedule.search.ended or "stopped"

    def retire(self, bench: str) -> None:
        """This bench takes no more runs. Its search runs go to the others."""
        with self._guard:
            self._journal_news()
            self.schedule.parts.pop(bench, None)
            for run in [run for run in self.schedule.pending.values() if run.bench == bench]:
                self.schedule.out.discard(run.number)
                if run.role != "search":
                    self._finish(run, "dropped", f"bench {bench} was set aside")

    def set_stock(self, found: Setting | None) -> None:
        """Take stock from a bench, as `Driver.stock` gives it. Once a run has worked, stock stays what it was."""
        with self._guard:
            stock = self.problem.stock(found)
            if not self.schedule.issued_runs:  # the optimizer, which may have read a long warm start, can stay
                self.journal.save(stock=stock)
                self.schedule.baseline.setting = stock
            elif not self.journal.counts()["ok"]:
                self._begin(stock)

    def progress(self) -> Progress:
        with self._guard:
            told = self.schedule.told_runs
            if self.done:
                return Progress("done", told, self._spent, 0.0, self.best())
            phase = "confirmation" if self.schedule.confirmation else "search"
            left = self.allowance.expected_seconds(told, len(self.schedule.parts) or 1)
            return Progress(phase, told, self.allowance.elapsed(), left, self.best())

    def close(self) -> None:
        """Let go of the folder."""
        with self._guard:
            try:
                if not self.journal.closed:
                    self._report()
            finally:
                self.journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _begin(self, stock: Setting | None) -> None:
        """A false start, which has learned nothing, gives way to a corrected file."""
        notes: dict[str, Any] = {"problem": public_table(self.problem.table), "stock": stock}
        changed = any(self.journal.note(key) != value for key, value in notes.items())
        if changed and not any(run.status == "failed" and not run.is_stock for run in self.journal.runs()):
            self.journal.clear()
            self.journal.save(base=str(self.problem.base), **notes)
        self._resume()

    def _resume(self) -> None:
        note, before = self.journal.typed_note, self.journal.problem().table
        self.problem = as_journalled(self.problem, before, self.folder)
        budget, runs = self.problem.budget, self.journal.runs()
        budget_before, budget_now = before.get("budget", {}), self.problem.table.get("budget", {})
        deadline = note("deadline", float) if budget_before.get("until") == budget_now.get("until") else None
        self._spent = max((run.elapsed for run in runs), default=0.0)
        latest = max((run.finished for run in runs), default=0.0)
        self.allowance = Allowance(budget, deadline or budget.deadline(time.time()), self._spent, latest)
        with within(self.problem.source):
            if not runs and self.allowance.seconds_left() <= 0:
                raise InputError(f"budget.until: {budget.until} has passed; give a later time")
            self.schedule = Schedule(self.problem, note("stock", Setting), self.allowance, note("plan", Plan))
        with self.journal.decoding("or else the optimizer is faulty: its runs cannot be replayed"):
            self.schedule.replay(runs)
        self._result = note("result", Result)
        # Journalled with the first ask, so that a resume which the bench refuses changes nothing.
        self._news: dict[str, Any] = {
            "problem": public_table(self.problem.table),
            "base": str(self.problem.base),
            "deadline": self.allowance.deadline,
        }
        self.schedule.reopened_at = note("reopened_at", int) or 0
        if budget_before != budget_now and self.schedule.confirmation:
            self._reopen()

    def _reopen(self) -> None:
        """Search on, if the new budget has runs for it."""
        schedule, note = self.schedule, self.journal.note
        unconfirmed = self._result and self._result.verdict == "unconfirmed"
        reopened_at, schedule.reopened_at = schedule.reopened_at, schedule.issued_runs
        if not unconfirmed and (note("ended") == "exhausted" or schedule.search_room() < 1):
            schedule.reopened_at = reopened_at
            return
        self._news |= dict.fromkeys(["plan", "result", "progress"])
        self._news |= {"earlier_result": note("result") or note("earlier_result"), "reopened_at": schedule.reopened_at}
        schedule.confirmation = self._result = None

    def _advance(self) -> bool:
        """Move on to confirmation, or from there to the end, if it is time."""
        schedule = self.schedule
        if self.done or schedule.pending:
            return False
        if not schedule.confirmation:
            if not schedule.search.ended and schedule.search_room() >= 1:
                return False
            plan = schedule.plan(self._given)
            self.journal.save(plan=asdict(plan), ended=schedule.search.ended)
            schedule.follow(plan)
        assert schedule.confirmation
        if schedule.confirmation.is_over(schedule.room()):
            searched = schedule.search.any_failed or schedule.search.ended == "exhausted"
            result = verdict.final(self.problem, schedule.confirmation, schedule.stock, searched)
            result = verdict.after_reopening(self.journal.typed_note("earlier_result", Result), result)
            self._result = result
            self.journal.save_progress(self.progress(), result=asdict(result))
        return True

    def _retire_absent_benches(self) -> bool:
        """Runs left for a bench that has not asked since the study was opened must not hold up the rest."""
        absent = {run.bench for run in self.schedule.pending.values()} - self.schedule.parts.keys()
        for bench in sorted(absent):
            self.retire(bench)
        return bool(absent)

    def _issue(self, runs: Sequence[Run]) -> None:
        """The caller journals them: `_hand_out` does so in the same write as its own run."""
        for run in runs:
            run.attempt = 0
            self.schedule.issued(run)

    def _hand_out(self, run: Run, bench: str) -> Run:
        part, now = self.schedule.parts[bench], self.allowance.now(bench)
        run = replace(run, bench=bench, part=part, attempt=run.attempt + 1, started=now)
        self.schedule.pending[run.number] = run
        self.journal.save(run, *(other for other in self.schedule.pending.values() if not other.attempt))
        self.schedule.out.add(run.number)
        return replace(run, knobs=dict(run.knobs), conditions=dict(run.conditions))

    def _journal_news(self) -> None:
        if self._news and not self.done:
            self.journal.save(**self._news)
            self._news = {}

    def _own(self, run: Run) -> Run:
        if not isinstance(run, Run):
            raise InputError(f"give the run that ask() returned, not {run!r:.60}")
        self._journal_news()
        if run.number not in self.schedule.pending:
            raise InputError(f"run {run.number} is not out: it was told already, or it is another study's")
        return self.schedule.pending[run.number]

    def _finish(self, run: Run, status: Status, why: str) -> Run:
        self._spent, now, told = self.allowance.elapsed(), self.allowance.now(run.bench), self.schedule.told_runs + 1
        run = replace(run, status=status, why=why, finished=now, elapsed=self._spent, told=told)
        self.journal.save(run)
        self.schedule.finished(run)
        self._advance()
        self._reports.run(self._report)
        return run

    def _report(self) -> None:
        """Journal the progress, for `status`."""
        if self.folder and not self._news:
            self.journal.save_progress(self.progress())
