"""Tells people how a campaign ended, through Apprise."""

from labagent.plugins import Notice, hookimpl


@hookimpl
def labagent_notice(notice: Notice) -> None:
    from labagent_notify.sender import hear

    hear(notice)
