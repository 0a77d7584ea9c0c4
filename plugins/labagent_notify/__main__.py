"""`python -m labagent_notify` sends a test message, and says where it went."""

import sys

from labagent.home import home
from labagent.logs import log_to_stderr
from labagent_notify.sender import FILE_NAME, URLS_VARIABLE, send

log_to_stderr()
taken = send({"title": "labagent: a test", "body": "Campaigns will report here.", "kind": "info"})
if not taken:
    sys.exit(f"there is nowhere to send to; put Apprise URLs in {URLS_VARIABLE}, or in {home('') / FILE_NAME}")
for place in filter(taken.get, taken):
    print(f"sent to {place}")
sys.exit(0 if all(taken.values()) else 1)
