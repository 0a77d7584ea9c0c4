"""Real Apprise, against a web hook on loopback."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from labagent.plugins import Notice, announce
from labagent_notify import sender

SECRET = "s3cr3t-t0ken"
CAMPAIGN = """
patience = 0
[knobs]
io_percent = { low = 10, high = 50 }
[goal]
minimize = "power"
[optimizer]
name = "random"
[budget]
runs = 20
[devices.phone]
driver = "sim"
model = "phone"
"""


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "drip" in self.path:  # never silent for long enough to trip a read timeout
            while not self.server.closing.wait(0.1):
                self.wfile.write(b"H")
            return
        refuses = "refuse" in self.path
        if not refuses:
            self.server.messages.append(message)
        self.send_response(500 if refuses else 200)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("LABAGENT_NOTIFY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages, server.closing = [], threading.Event()
        server.url = f"json://me:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.closing.set()
        server.shutdown()


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, "-m", *arguments], cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("keys", "code", "title", "words"),
    [
        ("", 0, "finished", "stock"),
        ("faults = { lost_link = 1.0 }", 1, "FAILED", "the link is down"),
        ("restore_fails = true", 1, "COULD NOT PUT A DEVICE BACK", "labagent restore"),
    ],
)
def test_each_end_is_sent_and_no_secret_is_kept(hook, tmp_path, monkeypatch, labagent_home, keys, code, title, words):
    monkeypatch.setenv("LABAGENT_NOTIFY", f"{hook.url}/refuse, {hook.url} nonsense://{SECRET}")
    (tmp_path / "phone.toml").write_text(CAMPAIGN + keys)
    done = python("labagent", "run", "phone.toml", cwd=tmp_path)
    assert done.returncode == code, done.stderr
    (message,) = hook.messages
    assert message["title"].endswith(f"phone.campaign {title}")
    assert message["type"] == ("failure" if code else "success")
    assert words in message["message"]
    assert "URL 1 of LABAGENT_NOTIFY did not take the message" in done.stderr
    assert "URL 3 of LABAGENT_NOTIFY is not one that Apprise understands" in done.stderr
    assert SECRET not in done.stdout + done.stderr
    kept = [path for folder in (tmp_path, labagent_home) for path in folder.rglob("*") if path.is_file()]
    assert {"journal.sqlite", "labagent.log"} <= {path.name for path in kept}
    assert not [path for path in kept if SECRET.encode() in path.read_bytes()]


def test_a_service_that_never_finishes_answering_is_given_up(hook, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("LABAGENT_NOTIFY", f"{hook.url}/drip")
    monkeypatch.setattr(sender, "DEADLINE_SECONDS", 3)
    announce(Notice("finished", tmp_path, "done"))
    assert "did not take the message" in caplog.text


def test_a_devices_words_stay_text(hook, tmp_path, monkeypatch):
    monkeypatch.setenv("LABAGENT_NOTIFY", f"{hook.url}?format=html")
    announce(Notice("failed", tmp_path, "<b>Gerät</b> @everyone <!channel>"))
    text = hook.messages[0]["message"]
    assert "&lt;b&gt;Gerät" in text
    assert "@everyone" not in text
    assert "!channel" not in text


def test_only_ends_are_sent(hook, tmp_path, monkeypatch):
    monkeypatch.setenv("LABAGENT_NOTIFY", hook.url)
    announce(Notice("interrupted", tmp_path, "interrupted"))
    assert not hook.messages


def test_the_users_file_may_be_as_notepad_saves_it(hook, labagent_home):
    assert "nowhere to send to" in python("labagent_notify").stderr
    (labagent_home / "notify.txt").write_bytes(f"\ufeff# mine\r\n\r\n {hook.url} \r\n".encode())
    done = python("labagent_notify")
    assert (done.returncode, len(hook.messages)) == (0, 1)
    assert "line 3" in done.stdout


def test_a_missing_extra_gives_its_install_command(hook, tmp_path, monkeypatch, caplog):
    (tmp_path / "apprise.py").write_text("raise ModuleNotFoundError('apprise')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("LABAGENT_NOTIFY", hook.url)
    sender.send(None)
    assert "pip install '.[notify]'" in caplog.text
