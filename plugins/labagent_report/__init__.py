"""Self-contained HTML reports of campaigns, surrogates and tuning laws."""

from labagent.plugins import Catalogue, Notice, hookimpl


@hookimpl
def labagent_reporters() -> Catalogue:
    return {
        "campaign": "labagent_report.campaign:report",
        "surrogates": "labagent_report.surrogates:report",
        "law": "labagent_report.law:report",
    }


@hookimpl
def labagent_notice(notice: Notice) -> None:
    from labagent_report.notices import hear

    hear(notice)
