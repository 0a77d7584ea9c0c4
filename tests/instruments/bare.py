"""Peers that know a few exact commands and nothing else, as a home-made fixture does."""

import contextlib
import os
import select
import socket
import threading
import time
import tty


class BareSupply:
    """One connection at a time, no compounds, and silence for whatever is not in `replies`."""

    def __init__(self, volts=0.9, on=True, serial="7"):
        self.volts, self.on, self.ohms, self.heard, self.history = volts, on, 10.0, [], []
        self.replies = {
            "*IDN?": lambda: f"Bare,PS,{serial},1",
            "VOLT? (@1)": lambda: f"{self.volts:.4f}",
            "MEAS:CURR? (@1)": lambda: f"{self.on * self.volts / self.ohms:.6f}",
        }
        self.otherwise = lambda line: None
        self.write_seconds = 0.0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.resource = f"TCPIP::127.0.0.1::{self._listener.getsockname()[1]}::SOCKET"
        threading.Thread(target=self._serve, daemon=True).start()

    def tells_its_switch(self):
        self.replies["OUTP? (@1)"] = lambda: int(self.on)
        return self

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        """A reply that raises ConnectionError hangs up."""
        with contextlib.suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                with contextlib.suppress(ConnectionError), connection, connection.makefile() as lines:
                    for line in lines:
                        if (reply := self._answer(line.strip())) is not None:
                            connection.sendall(f"{reply}\n".encode())

    def _answer(self, line):
        self.heard.append(line)
        if line in self.replies:
            return self.replies[line]()
        if line.startswith("VOLT ") and line.endswith(",(@1)"):
            time.sleep(self.write_seconds)
            self.volts = float(line[5:-5])
        elif line in ("OUTP 0,(@1)", "OUTP 1,(@1)"):
            self.on = line[5] == "1"
        else:
            return self.otherwise(line)
        self.history.append((self.on, self.volts))
        return None


class BareBoard:
    """A console that reads whole lines. Without power it is deaf; with power again it boots, and keeps its gain."""

    def __init__(self, powered=lambda: True, echo=True):
        self.powered, self.echo, self.gain, self.heard = powered, echo, 5, []
        self.refuses, self.seconds_a_line = lambda gain: None, 0.0
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port, self._closing = os.ttyname(self._slave), False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._closing = True
        self._thread.join()
        os.close(self._master)
        os.close(self._slave)

    def _serve(self):
        pending, was_powered = b"", self.powered()
        while not self._closing:
            typed = os.read(self._master, 4096) if select.select([self._master], [], [], 0.01)[0] else b""
            powered = self.powered()
            if powered and not was_powered:
                os.write(self._master, b"Booting bare\r\n$ ")
            was_powered = powered
            *lines, pending = (pending + typed if powered else b"").split(b"\n")
            for line in lines:
                time.sleep(self.seconds_a_line)
                reply = self._answer(line.decode().strip())
                os.write(self._master, (line + b"\r\n") * self.echo + f"{reply}\r\n$ ".encode())

    def _answer(self, line):
        self.heard.append(line)
        match line.split():
            case ["gain", level]:
                if refusal := self.refuses(int(level)):
                    return refusal
                self.gain = int(level)
                return "OK"
            case ["gain"]:
                return self.gain
            case ["eye"]:
                return 100 - (self.gain - 9) ** 2
            case ["idle"]:
                return "OK"
        return "?"
