"""Where the scheduler is, and the rule that anything but loopback takes TLS.

Whoever reaches a Dask process can run code in it, and here that code drives hardware.
"""

import ipaddress
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import urlsplit

from labagent.errors import InputError

if TYPE_CHECKING:
    from distributed import Security

KEY_VARIABLE = "LABAGENT_TLS"
DEFAULT_PORT = 8786
Role = Literal["client", "worker", "scheduler"]


@dataclass(frozen=True)
class Endpoint:
    protocol: str
    host: str
    port: int
    security: "Security"

    @classmethod
    def at(cls, address: str, role: Role) -> Self:
        """Looks up no name and opens no socket."""
        from distributed import Security

        protocol, host, port = _split(address)
        if protocol == "tls" or (not protocol and os.environ.get(KEY_VARIABLE)):
            return cls("tls", host, port, _tls(role))
        if not _is_loopback(host):
            raise InputError(
                f"{address}: anything but loopback needs TLS; write the address as tls://HOST:PORT, "
                f"and set {KEY_VARIABLE} to the lab's key file"
            )
        return cls("tcp", host, port, Security(require_encryption=False))

    def __str__(self) -> str:
        return f"{self.protocol}://{bracketed(self.host)}:{self.port}"


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def cause(error: BaseException) -> str:
    """Dask wraps a refused connection and a refused certificate alike."""
    while error.__cause__:
        error = error.__cause__
    return str(error).rpartition(">: ")[2] or "no answer"


def _split(address: str) -> tuple[str, str, int]:
    try:
        url = urlsplit(address.strip() if "://" in address else f"//{address.strip()}")
        if url.scheme in ("", "tcp", "tls") and url.hostname and "@" not in url.netloc and url.path in ("", "/"):
            host = "127.0.0.1" if url.hostname == "localhost" else url.hostname
            return url.scheme, host, DEFAULT_PORT if url.port is None else url.port
    except ValueError:
        pass
    raise InputError(f"{address!r} is not a scheduler's address; write it like tls://lab1:8786 or tcp://127.0.0.1:8786")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _tls(role: Role) -> "Security":
    """From the lab's one key file, or else from Dask's own configuration."""
    from distributed import Security

    path = os.environ.get(KEY_VARIABLE, "")
    files = {"tls_ca_file": path, f"tls_{role}_cert": path, f"tls_{role}_key": path} if path else {}
    security = Security(require_encryption=True, **files)
    try:
        context = security.get_connection_args(role)["ssl_context"]
    except OSError as error:
        source = f"{KEY_VARIABLE}: {path}" if path else "Dask's TLS configuration"
        raise InputError(f"{source}: should hold a certificate and its key, in PEM ({error.strerror})") from None
    if not context:
        raise InputError(f"TLS needs a key: set {KEY_VARIABLE} to the lab's key file")
    return security
