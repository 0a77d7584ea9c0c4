"""ask, measure, tell: the loop that joins a study to its benches."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from labagent.bench import Job, Outcome
from labagent.errors import LabagentError, Unsafe
from labagent.journal import Event
from labagent.readings import UnreadMetric
from labagent.run import Run
from labagent.schema import within
from labagent.session import POLL_SECONDS, Session
from labagent.study import Study

MOST_FAULTS_IN_A_ROW = 10
UNREAD_TRIES = 6
log = logging.getLogger(__name__)


@dataclass
class Streak:
    """One bench's faults in a row."""

    faults: int = 0
    seconds: float = 0.0
    suspect: bool = False

    def back_off(self, patience: float) -> float | None:
        """A bench that answers but spoils its runs gains little from waiting; a lost link may need minutes."""
        if not self.faults:
            return None
        first, longest = (0.02, 1.0) if self.suspect else (0.25, 30.0)
        return min(first * 2.0 ** min(self.faults - 1, 10), longest, patience / 4)

    def is_hopeless(self, patience: float) -> bool:
        return self.faults >= MOST_FAULTS_IN_A_ROW and (self.suspect or self.seconds >= patience)


class Runner:
    def __init__(self, study: Study, session: Session) -> None:
        self._study, self._session = study, session
        self._streaks = {name: Streak() for name in session.stations}
        self._unread = 0
        self._began: dict[str, float] = {}  # by bench, of a run whose successor is not prepared yet
        self._took: dict[str, float] = {}
        self._thinking = 0.0
        self._out: dict[Future[Outcome], Run] = {}
        study.schedule.parts |= {name: session.findings[name].part for name in session.stations}

    def run(self, while_measuring: Callable[[], None] = lambda: None) -> None:
        """Until the study is done. `while_measuring` is called after each run, and several times a second."""
        try:
            while not self._study.done:
                self._session.check_interrupt()
                self._hand_out()
                if not self._out and not self._study.done:
                    raise LabagentError("the study has no run to hand out, and is not done; please report this")
                while_measuring()
                for future in wait(self._out, 0 if self._think_ahead() else POLL_SECONDS, FIRST_COMPLETED).done:
                    self._settle(future)
        except LabagentError:
            self._keep_what_was_measured()
            raise

    def _hand_out(self) -> None:
        busy = {run.bench for run in self._out.values()}
        for name, station in self._session.stations.items():
            if name not in busy:
                with within(self._study.problem.source):
                    run = self._study.ask(name)
                if run:
                    back_off = self._streaks[name].back_off(self._study.problem.patience)
                    self._began[name] = time.monotonic()
                    self._out[station.measure(Job(run, back_off, self._study.allowance.seconds_left()))] = run

    def _think_ahead(self) -> bool:
        """Prepare a run for the bench that will be free first: as late as can be, to use the most results.

        A lone bench gets none, since its own result is the one that matters most.
        """
        due = {name: began + self._took[name] for name, began in self._began.items() if name in self._took}
        name = min(due, key=due.__getitem__, default=None)
        lead = POLL_SECONDS + self._thinking * len(due)
        if name is None or len(self._session.stations) < 2 or due[name] - (now := time.monotonic()) > lead:
            return False
        del self._began[name]
        with within(self._study.problem.source):
            self._study.prepare(name)
        self._thinking += (time.monotonic() - now - self._thinking) / 4
        return True

    def _settle(self, future: Future[Outcome]) -> None:
        run, study = self._out.pop(future), self._study
        try:
            outcome = future.result()
        except Unsafe as error:
            if not run.is_stock:  # a resumed campaign must not apply it again
                study.fail(run, f"a guard tripped: {error}")
            raise
        self._began.pop(run.bench, None)
        self._took[run.bench] = outcome.seconds - outcome.skipped
        study.allowance.skip(run.bench, outcome.skipped)
        for pause in outcome.pauses:
            study.journal.save(event=pause)
        told = self._tell(run, outcome)
        log.debug("run %d (%s on %s) %s: %s", run.number, run.role, run.bench, told.status, told.why or told.metrics)
        if told.status in ("ok", "failed"):
            self._streaks[run.bench] = Streak()
        else:
            log.warning("run %d on bench %s did not count: %s", run.number, run.bench, told.why)
            self._count_fault(told, outcome)

    def _tell(self, run: Run, outcome: Outcome) -> Run:
        if outcome.status == "failed":
            return self._study.fail(run, outcome.why)
        if outcome.status == "fault":
            return self._study.abandon(run, outcome.why, suspect=outcome.suspect)
        try:
            return self._study.tell(run, outcome.metrics, outcome.applied)
        except UnreadMetric as error:
            self._unread += 1  # one setting may only have crashed, and one reading only have been cut short
            if self._unread >= (2 if run.is_stock else UNREAD_TRIES):
                raise UnreadMetric(f"{self._study.problem.source}: {error}") from None
            return self._study.abandon(run, str(error), suspect=True)

    def _count_fault(self, run: Run, outcome: Outcome) -> None:
        before = self._streaks[run.bench]
        streak = self._streaks[run.bench] = Streak(before.faults + 1, before.seconds + outcome.seconds, outcome.suspect)
        if streak.is_hopeless(self._study.problem.patience):
            why = f"{streak.faults} faults in a row, the last being: {run.why}"
            self._session.set_aside(run.bench, why)
            self._study.journal.save(event=Event(self._study.allowance.now(), "set-aside", run.bench, None, why))
            self._study.retire(run.bench)

    def _keep_what_was_measured(self) -> None:
        for station in self._session.stations.values():
            station.interrupt()
        for future in wait(self._out).done:
            try:
                self._settle(future)
            except LabagentError as error:
                log.debug("while stopping: %s", error)
