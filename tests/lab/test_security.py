import shlex
import socket
import sys
from unittest import mock

import pytest
from typer.testing import CliRunner

from labagent import InputError, cli
from labagent_dask import cli as dask_cli
from labagent_dask.endpoint import Endpoint
from labagent_dask.extra import load_dask
from tests.docs.manual import example, shell, swapped

COMMANDS = {
    "run": (cli.app, "run phone.toml --scheduler"),
    "check": (cli.app, "check phone.toml --scheduler"),
    "verify": (cli.app, "verify phone.toml --scheduler"),
    "worker": (dask_cli.app, "worker --bench a"),
    "scheduler": (dask_cli.app, "scheduler"),
}


@pytest.fixture
def refusal(lab, monkeypatch):
    """The message that a command ends with, given that it looked up no name and made no socket."""
    load_dask()
    monkeypatch.chdir(lab.folder)
    monkeypatch.delenv("LABAGENT_TLS", raising=False)

    def refusal(command, address):
        app, words = COMMANDS[command]
        network = mock.Mock(side_effect=AssertionError("the network was touched"))
        with mock.patch.multiple(socket, socket=network, getaddrinfo=network, gethostbyname=network):
            error = CliRunner().invoke(app, [*words.split(), address]).exception
        assert not network.called
        assert isinstance(error, InputError), error
        return str(error)

    return refusal


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "address",
    ["tcp://192.0.2.1:8786", "192.0.2.1", "0.0.0.0:8786", "[2001:db8::1]:1", "[::]:1", "127.0.0.1.invalid:8786"],
)
def test_anything_but_loopback_needs_tls(refusal, command, address):
    assert "needs TLS" in refusal(command, address)


@pytest.mark.parametrize("command", COMMANDS)
def test_tls_needs_a_usable_key(refusal, command, monkeypatch, lab):
    assert "set LABAGENT_TLS" in refusal(command, "tls://192.0.2.1:8786")
    for path in ("missing.pem", "phone.toml"):
        monkeypatch.setenv("LABAGENT_TLS", path)
        assert f"{path}: should hold a certificate" in refusal(command, "tls://192.0.2.1:8786")
    assert "needs TLS" in refusal(command, "tcp://192.0.2.1:8786")


@pytest.mark.parametrize("address", ["ws://127.0.0.1:1", ":8786", "127.0.0.1:x", "127.0.0.1:99999", "a@127.0.0.1"])
def test_a_malformed_address_is_named(refusal, address):
    assert f"'{address}' is not a scheduler's address" in refusal("run", address)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_extra_gives_its_install_command(refusal, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in refusal(command, "127.0.0.1:1")


@pytest.mark.parametrize(
    ("address", "meaning"),
    [("localhost", "tcp://127.0.0.1:8786"), (" TCP://127.0.0.1:9/", "tcp://127.0.0.1:9"), ("[::1]:9", "tcp://[::1]:9")],
)
def test_loopback_needs_no_key(address, meaning, monkeypatch):
    monkeypatch.delenv("LABAGENT_TLS", raising=False)
    assert str(Endpoint.at(address, "client")) == meaning


def new_key(folder):
    folder.mkdir()
    return shell(example("docs/overnight.md", "openssl req") + "printf %s $LABAGENT_TLS", folder)


def test_the_manuals_lab_on_tls_admits_only_its_own_key(lab):
    lab.environment["LABAGENT_TLS"], other = new_key(lab.folder / "ours"), new_key(lab.folder / "other")
    lab.write_campaign(seconds=0.01)
    lines = swapped(example("docs/overnight.md", "labagent-dask worker"), {"left": "a", "right": "b"}).splitlines()

    def command(line):
        return shlex.split(swapped(line, {"tls://lab1:8786": lab.address}), comments=True)

    lab.address = "tls://127.0.0.1:0"
    scheduler = lab.await_address(lab.start("scheduler", *command(lines[0])))
    worker, stranger = lab.start("a", *command(lines[1])), lab.worker("c", LABAGENT_TLS=other)

    said = lab.coordinator(LABAGENT_TLS=other).ends_with(1)
    assert "certificate verify failed" in said and "same key file" in said and "waiting" not in said
    lab.until(lambda: "certificate verify failed" in stranger.said)
    coordinator = lab.start("coordinator", *command(lines[2]))
    lab.see_progress()
    lab.finish()
    coordinator.ends_with(0)
    assert "noise" in lab.coordinator("verify").ends_with(0)
    assert worker.said.count("bench b is opened") == 2
    assert lab.is_put_back("a")

    assert [host for each in (scheduler, worker, stranger) for host, _ in each.listens_at()] == ["127.0.0.1"] * 2
