"""The page that says whether to ship a campaign's setting."""

import logging
from pathlib import Path

from labagent.errors import InputError
from labagent.record import Record
from labagent_report.campaign import answer, cases, comparison, effects, provenance, search, stock, timeline
from labagent_report.campaign.history import History
from labagent_report.campaign.state import State
from labagent_report.page import REPORT_NAME, Page

COMPARISON_NAME = "comparison.html"
log = logging.getLogger("labagent.report")


def report(records: list[Record], folder: Path) -> Path:
    """A comparison has a name of its own, so that a folder's report.html is always about that campaign."""
    histories = [History(record) for record in records]
    if len(histories) == 1:
        return _page(histories[0]).write(folder / REPORT_NAME)
    for history in histories:
        try:
            _page(history).write(history.record.folder / REPORT_NAME)
        except InputError as error:
            log.warning("%s", error)
    return comparison.page(histories).write(folder / COMPARISON_NAME)


def _page(history: History) -> Page:
    record, state = history.record, State.of(history.record)
    headline, tone = answer.headline(history)
    return Page(
        kind="Campaign report",
        subject=record.folder.resolve().name,
        headline=f"First put the device back. {headline}." if state.restore_is_due else headline,
        sentence=answer.sentence(record),
        facts=answer.facts(record),
        tone="" if state.restore_is_due and tone == "good" else tone,
        badge=record.result.verdict,
        alerts=state.alerts(),
        tiles=answer.tiles(record),
        sections=[
            answer.setting(record),
            cases.section(record),
            search.progress(history),
            search.trade_off(history),
            effects.section(history),
            stock.section(history),
            timeline.section(record),
            provenance.section(record),
        ],
    )
