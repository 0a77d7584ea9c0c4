"""How a campaign ended, or that it has not, and whether its devices are back as they were."""

import time
from dataclasses import dataclass, replace
from typing import Self

from labagent.journal import Event
from labagent.plugins import Notice
from labagent.record import Record
from labagent_report.page import Alert
from labagent_report.words import listing, moment


def with_ending(record: Record, notice: Notice) -> Record:
    """A full disk may have kept the ending out of the journal."""
    if notice.kind == "restored" or (record.events and record.events[-1].kind == "end"):
        return record
    now = max([time.time(), *(run.finished for run in record.runs)])
    return replace(record, events=[*record.events, Event(now, "end", message=f"{notice.kind}: {notice.message}")])


@dataclass(frozen=True)
class State:
    record: Record
    ending: str
    """The kind of the last notice; empty if the campaign has not ended since it last started."""
    message: str
    changed: list[str]
    """The devices that this PC's ledger has yet to put back."""

    @classmethod
    def of(cls, record: Record) -> Self:
        last = next((event for event in reversed(record.events) if event.kind in ("start", "end", "restored")), None)
        ending, _, message = last.message.partition(": ") if last and last.kind == "end" else ("", "", "")
        return cls(record, ending, message, record.not_put_back)

    @property
    def restore_is_due(self) -> bool:
        return self.ending == "restore-failed" or bool(self.changed)

    def alerts(self) -> list[Alert]:
        return [alert for alert in (self._restore_alert(), self._ending_alert(), *self._bench_alerts()) if alert]

    def _bench_alerts(self) -> list[Alert]:
        """A bench that worked again after a resume is left to the timeline."""
        latest = {event.bench: event for event in self.record.events if event.kind == "set-aside"}
        return [
            Alert(f"Bench {bench} was set aside", event.message)
            for bench, event in latest.items()
            if not any(
                run.bench == bench and run.status == "ok" and run.finished > event.time for run in self.record.runs
            )
        ]

    def _restore_alert(self) -> Alert | None:
        if not self.restore_is_due:
            return None
        if self.ending == "restore-failed":
            title, _, text = self.message.partition("\n")
            return Alert(title, text.strip(), "bad")
        text = f"Still changed: {listing(self.changed)}. Run `labagent restore {self.record.folder}`."
        return Alert("A DEVICE WAS NOT PUT BACK", text, "bad")

    def _ending_alert(self) -> Alert | None:
        resume = "`labagent run` with the same file and folder resumes it."
        if self.ending == "failed":
            return Alert("The campaign failed", f"{self.message}\n{resume}")
        if self.record.progress.phase == "done":
            return None
        if self.record.state == "running":
            text = (  # a campaign that is killed leaves this page behind
                f"This is how it stood at {moment(time.time())}. "
                f"If that is long ago, `labagent status {self.record.folder}` says whether it still is."
            )
            return Alert("The campaign is still running", text)
        title = (
            "The campaign was interrupted" if self.ending == "interrupted" else "The campaign stopped before its end"
        )
        return Alert(title, resume if self.record.benches else "A Study with the same problem and folder resumes it.")
