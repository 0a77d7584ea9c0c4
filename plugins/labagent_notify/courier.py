"""Takes one message to one service, as a process of its own: that can be ended, whatever the service does.

The URL comes on stdin, where no list of processes shows it. With no message, the URL is only checked.
"""

import enum
import json
import sys


class Receipt(enum.IntEnum):
    """The exit code."""

    TAKEN = 0
    UNDELIVERED = 1
    BAD_URL = 3
    NO_APPRISE = 4


def deliver(url: str, message: dict[str, str] | None) -> Receipt:
    try:
        from apprise import Apprise
    except ImportError:
        return Receipt.NO_APPRISE
    service = Apprise()
    if not service.add(url):
        return Receipt.BAD_URL
    if message and not service.notify(message["body"], message["title"], message["kind"], body_format="text"):
        return Receipt.UNDELIVERED
    return Receipt.TAKEN


if __name__ == "__main__":
    sys.exit(deliver(*json.load(sys.stdin)))
