"""Sending a campaign's end to the user's own services.

Their URLs hold tokens and passwords. So they never come from the campaign file, which is journalled and shared,
and nothing logged here quotes a URL, or an error that might hold one.
"""

import functools
import json
import logging
import os
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from labagent.home import home
from labagent.plugins import Notice
from labagent_notify.courier import Receipt

URLS_VARIABLE, FILE_NAME = "LABAGENT_NOTIFY", "notify.txt"
DEADLINE_SECONDS = 20.0
TITLES = {"finished": "finished", "failed": "FAILED", "restore-failed": "COULD NOT PUT A DEVICE BACK"}
TROUBLES: dict[int, str] = {
    Receipt.BAD_URL: "is not one that Apprise understands; correct it",
    Receipt.NO_APPRISE: "needs Apprise; in labagent's clone, run: pip install '.[notify]'",
}
log = logging.getLogger("labagent.notify")


def hear(notice: Notice) -> None:
    if notice.kind in TITLES:
        folder = notice.folder.resolve()
        title = f"labagent on {socket.gethostname()}: {folder.name} {TITLES[notice.kind]}"
        kind = "success" if notice.kind == "finished" else "failure"
        send({"title": _inert(title), "body": _inert(f"{notice.message}\n{folder}"), "kind": kind})
    elif notice.kind == "progress":
        _check_early()


def send(message: dict[str, str] | None) -> dict[str, bool]:
    """To every service at once. Says, by the place of its URL, which took it."""
    urls = _urls()
    with ThreadPoolExecutor(len(urls) or 1) as pool:
        receipts = dict(zip(urls, pool.map(lambda url: _dispatch(url, message), urls.values()), strict=True))
    for place, receipt in receipts.items():
        if receipt != Receipt.TAKEN and (message or receipt in TROUBLES):
            log.warning("notifications: %s %s", place, TROUBLES.get(receipt, "did not take the message"))
    return {place: receipt == Receipt.TAKEN for place, receipt in receipts.items()}


@functools.cache
def _check_early() -> None:
    """A slip in the set-up is better known in the evening than in the morning."""
    threading.Thread(target=send, args=[None], daemon=True).start()


def _dispatch(url: str, message: dict[str, str] | None) -> int:
    command = [sys.executable, "-P", "-m", "labagent_notify.courier"]
    order = json.dumps([url, message]).encode()
    try:
        return subprocess.run(command, input=order, capture_output=True, timeout=DEADLINE_SECONDS).returncode
    except subprocess.TimeoutExpired:
        return Receipt.UNDELIVERED


def _urls() -> dict[str, str]:
    """By their places. The variable, even if empty, stands in for the file."""
    if (given := os.environ.get(URLS_VARIABLE)) is not None:
        return {f"URL {number} of {URLS_VARIABLE}": url.rstrip(",") for number, url in enumerate(given.split(), 1)}
    path = home("") / FILE_NAME
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
    except UnicodeDecodeError:
        log.warning("notifications: %s is not UTF-8 text; save it as UTF-8", path)
        return {}
    numbered = enumerate(map(str.strip, lines), 1)
    return {f"the URL on line {number} of {path}": line for number, line in numbered if line[:1] not in ("", "#")}


def _inert(text: str) -> str:
    """Apprise escapes markup, but lets a chat's @everyone or <!channel> through; a device's words must ping nobody."""
    return re.sub(r"([@!])(?=[\w&])", "\\1\N{ZERO WIDTH SPACE}", text)
