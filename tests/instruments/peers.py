"""What the drivers are tested against. SCPI is parsed, queued and answered by scpipy; only the physics is ours."""

import asyncio
import contextlib
import os
import select
import socket
import socketserver
import struct
import threading
import time
import tty
from dataclasses import dataclass

import pytest

scpipy = pytest.importorskip("scpipy.server", reason="scpipy, the SCPI peer, is not installed")
from scpipy.shared.errors import ScpiError, ScpiException  # noqa: E402

OUT_OF_RANGE = ScpiException(ScpiError(-222, "Data out of range"))


def socket_resource(port):
    return f"TCPIP::127.0.0.1::{port}::SOCKET"


class Scpi:
    """`heard` lists the commands that reached a handler."""

    def __init__(self, identity="Acme,Model 1,SN1,1.0"):
        self.identity, self.values, self.heard = identity, {}, []
        self._server = scpipy.Server("127.0.0.1", 0, shared_context=True)
        self.on("*IDN?", lambda: self.identity)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._server._listen()])
        self._thread.start()
        while not self._server._server:
            time.sleep(0.001)
        self.port = self._server._server.sockets[0].getsockname()[1]
        self.resource = socket_resource(self.port)

    def on(self, pattern, handler):
        """A later handler replaces an earlier one."""

        def route(context, *arguments, **suffixes):
            self.heard.append(f"{pattern} {','.join(arguments)}".strip())
            return handler(*suffixes.values(), *arguments)

        self._server._router.routes.pop(pattern, None)
        self._server._router.routes.update(_routes(pattern, route))

    def setting(self, header, value, accept=lambda text: text):
        self.values[header] = str(value)
        self.on(header, lambda text, *channel: self.values.update({header: accept(text)}))
        self.on(f"{header}?", lambda *channel: self.values[header])

    def writes(self):
        return [command for command in self.heard if "?" not in command]

    def close(self):
        self._loop.call_soon_threadsafe(self._server.stop)
        self._thread.join()
        self._loop.close()


def _routes(pattern, handler):
    router = scpipy.Router()
    router.add_route(pattern, handler)
    return router.routes


@dataclass
class Channel:
    volts: float = 0.0
    limit: float = 5.0
    over_voltage: float = 30.0
    on: bool = False
    ohms: float = 10.0
    tripped: bool = False

    @property
    def limited(self):
        return self.on and self.volts / self.ohms > self.limit

    @property
    def amps(self):
        return min(self.volts / self.ohms, self.limit) if self.on and not self.tripped else 0.0


class Supply(Scpi):
    """Resistors on a supply of the named model. `history` has (channel, on, volts, limit) after every change."""

    def __init__(self, model="E36312A"):
        super().__init__(f"Maker,{model},SN-{model},1.0")
        self.channels = {number: Channel() for number in (1, 2, 3)}
        self.history, self.wedged = [], False
        {"DP832": self._rigol, "MODEL 2400": self._k2400, "MODEL 2450": self._k2450}.get(model, self._keysight)()

    def channel(self, named="1"):
        return self.channels[int(named.strip("(@CH)"))]

    def change(self, field, text, named="1"):
        value = text in ("1", "ON") if field == "on" else float(text)
        if value > 33:
            raise OUT_OF_RANGE
        setattr(channel := self.channel(named), field, value)
        self.history.append((int(named.strip("(@CH)")), channel.on, channel.volts, channel.limit))

    def live_levels(self, number=1):
        return [volts for channel, on, volts, _ in self.history if on and channel == number]

    def state(self):
        return repr((self.channels, self.values))

    def _field(self, header, field):
        self.on(header, lambda *arguments: self.change(field, *arguments))
        self.on(f"{header}?", lambda *named: f"{getattr(self.channel(*named), field):+.8E}")

    def _switch(self):
        self.on("OUTPut", lambda *arguments: self.change("on", *arguments))
        self.on("OUTPut?", lambda *named: int(self.channel(*named).on))

    def _keysight(self):
        for header, field in (("VOLTage", "volts"), ("CURRent", "limit"), ("VOLTage:PROTection", "over_voltage")):
            self._field(header, field)
        self._switch()
        channel = self.channel
        self.on("MEASure:CURRent?", lambda named: f"{channel(named).amps:+.8E}")
        self.on("MEASure:VOLTage?", lambda named: f"{channel(named).amps * channel(named).ohms:+.8E}")
        self.on("MEASure:POWer?", lambda named: f"{channel(named).amps ** 2 * channel(named).ohms:+.8E}")
        self.on("STATus:QUEStionable:INSTrument:ISUMmary<n>:CONDition?", lambda n: 1 if channel(n).limited else 2)
        self.on("VOLTage:PROTection:TRIPped?", lambda named: int(channel(named).tripped))
        self.on("CURRent:PROTection:TRIPped?", lambda named: 0)
        self.on("STATus:OPERation:CONDition?", lambda named: 2 if channel(named).limited else 1)
        self.on("STATus:QUEStionable:CONDition?", lambda named: 2048 * channel(named).tripped)
        self.on("OUTPut:PROTection:CLEar", lambda named: setattr(channel(named), "tripped", False))
        self.setting("OUTPut:PROTection:WDOG", 0)
        self.setting("OUTPut:PROTection:WDOG:DELay", 30)

    def _rigol(self):
        channel = self.channel
        for header, field in (("SOURce<n>:VOLTage", "volts"), ("SOURce<n>:CURRent", "limit")):
            self.on(header, lambda n, text, field=field: self.change(field, text, n))
            self.on(f"{header}?", lambda n, field=field: f"{getattr(channel(n), field):.3f}")
        self.on("OUTPut", lambda named, text: self.change("on", text, named))
        self.on("OUTPut?", lambda named: "ON" if channel(named).on else "OFF")
        self.on("OUTPut:MODE?", lambda named: "CC" if channel(named).limited else "CV")
        self.on("OUTPut:OVP:QUES?", lambda named: "YES" if channel(named).tripped else "NO")
        self.on("OUTPut:OCP:QUES?", lambda named: "NO")
        self.on("OUTPut:OVP:VALue", lambda named, text: self.change("over_voltage", text, named))
        self.on("OUTPut:OVP:VALue?", lambda named: f"{channel(named).over_voltage:.3f}")
        self.setting("OUTPut:OVP", "OFF")
        self.on("OUTPut:OVP", lambda named, text: self.values.update({"OUTPut:OVP": text}))
        self.on("MEASure:ALL?", lambda named: f"{channel(named).volts:.4f},{channel(named).amps:.4f},0.000")

    def _keithley(self, limit):
        self._field("SOURce:VOLTage", "volts")
        self._field(limit, "limit")
        self._switch()
        self.on(f"{limit}:TRIPped?", lambda: int(self.channel().limited))
        self.setting("SOURce:FUNCtion", "CURR")
        for header in ("SENSe:FUNCtion", "SENSe:CURRent:NPLCycles", "TRIGger:COUNt", "FORMat:ELEMents"):
            self.on(header, lambda *arguments: None)

    def _k2400(self):
        def read():
            self.wedged |= not self.channel().on
            return f"{self.channel().volts:+.6E},{self.channel().amps:+.6E}"

        self._keithley("SENSe:CURRent:PROTection")
        self.on("READ?", read)

    def _k2450(self):
        self._keithley("SOURce:VOLTage:ILIMit")
        self.on("*LANG?", lambda: "SCPI")
        self.on("READ?", lambda: f"{self.channel().amps:.6E}")


class Lines(socketserver.ThreadingTCPServer):
    """For what scpipy cannot say: `answer` turns a line into bytes, or into None."""

    daemon_threads = True

    def __init__(self, answer, end=b"\n"):
        self.heard = []
        server = self

        class Connection(socketserver.BaseRequestHandler):
            def handle(self):
                pending = b""
                with contextlib.suppress(OSError):
                    while data := self.request.recv(4096):
                        *lines, pending = (pending + data).split(end)
                        for line in lines:
                            server.heard.append(line.decode())
                            self.request.sendall(answer(line.decode()) or b"")

        super().__init__(("127.0.0.1", 0), Connection)
        self.resource = socket_resource(self.server_address[1])
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Stream(Lines):
    """A Temptronic ATS whose air takes the part to the setpoint in `lag` polls of its temperature."""

    def __init__(self):
        super().__init__(self._answer)
        self.values = {"SETN": 0, "SETP": 85, "FLOW": 0, "LLIM": -80, "ULIM": 225, "DSNS": 0, "DUTM": 0, "EROR": 0}
        self.celsius, self.stuck, self.lag, self._polls = 24.0, False, 0, 0
        self.stopped_at, self.visits = [], []

    def _answer(self, line):
        header, _, argument = line.partition(" ")
        values = self.values
        if argument:
            values[header], self._polls = float(argument), 0
            if header == "SETP":
                assert values["SETN"] == (0 if values["SETP"] >= 30 else 2 if values["SETP"] <= 20 else 1)
            if line == "FLOW 0":
                self.stopped_at.append(self.celsius)
        if header == "TEMP?" and values["FLOW"] and not self.stuck:
            self._polls += 1
            if self._polls > self.lag and self.celsius != values["SETP"]:
                self.celsius = values["SETP"]
                self.visits.append(self.celsius)
        answers = values | {
            "*IDN": "TEMPTRONIC, ATS-545, 77, 1.0",
            "TEMP": self.celsius,
            "TECR": 1 if values["FLOW"] and self.celsius == values["SETP"] else 2,
            "AUXC": 64 + 32 * int(values["FLOW"]),
        }
        return f"{answers[header[:-1]]}\r\n".encode() if header.endswith("?") else None


class Vxi11(socketserver.ThreadingTCPServer):
    """The core channel of VXI-11, at a port that the resource names, so that no port mapper is asked."""

    daemon_threads = True

    def __init__(self, answer):
        self.clears, self.output = 0, b""
        server = self

        class Connection(socketserver.StreamRequestHandler):
            def handle(self):
                while mark := self.rfile.read(4):
                    call = self.rfile.read(int.from_bytes(mark) & 0x7FFF_FFFF)
                    result = server._serve(int.from_bytes(call[20:24]), call[40:], answer)
                    reply = call[:4] + struct.pack(">5I", 1, 0, 0, 0, 0) + result
                    self.wfile.write((len(reply) | 1 << 31).to_bytes(4) + reply)

        super().__init__(("127.0.0.1", 0), Connection)
        self.resource = f"TCPIP::127.0.0.1,{self.server_address[1]}::inst0::INSTR"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    close = Lines.close

    def _serve(self, procedure, arguments, answer):
        if procedure == 10:  # create_link
            return struct.pack(">4I", 0, 1, 0, 1024)
        if procedure == 11:  # device_write
            size = int.from_bytes(arguments[16:20])
            self.output += answer(arguments[20 : 20 + size].decode().strip()) or b""
            return struct.pack(">2I", 0, size)
        if procedure == 12:  # device_read, which stops at a line feed, at the size asked for or at the end
            if not self.output:
                return struct.pack(">3I", 15, 0, 0)
            data = self.output[: min(int.from_bytes(arguments[4:8]), self.output.find(b"\n") + 1 or len(self.output))]
            self.output = self.output[len(data) :]
            reason = (4 if not self.output else 0) | (2 if data.endswith(b"\n") else 0)
            return struct.pack(">3I", 0, reason or 1, len(data)) + data + bytes(-len(data) % 4)
        if procedure == 15:  # device_clear
            self.clears, self.output = self.clears + 1, b""
        return bytes(4)


class Pty:
    """The far end of a serial port. `pump` runs on a thread until `close`."""

    def __init__(self):
        self.master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.path, self.closing = os.ttyname(self._slave), False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self):
        self._thread.start()
        return self

    def write(self, data):
        os.write(self.master, data)

    def close(self):
        if not self.closing:
            self.closing = True
            self._thread.join()
            os.close(self.master)
            os.close(self._slave)

    def _run(self):
        while not self.closing:
            if select.select([self.master], [], [], 0.02)[0]:
                self.pump(os.read(self.master, 4096))


class Wire:
    """Stands between a driver and a SCPI server, by socket and by pty, and spoils replies as `fault(reply)` says.

    A late reply, and the second half of a half one, come when the driver next speaks, on whatever connection:
    the worst that a LAN-to-serial bridge or a serial line can do.
    """

    def __init__(self, peer):
        self.fault, self.held, self.connections, self.overlaps = lambda reply: None, b"", [], 0
        self._upstream = socket.create_connection(("127.0.0.1", peer.port))
        self._upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.resource = socket_resource(self._listener.getsockname()[1])
        self._pty = Pty()
        self.serial_resource = f"ASRL{self._pty.path}::INSTR"
        self._closing, self._speaker = False, None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def once(self, fault, when):
        """Spoil the first reply that holds `when`."""
        waiting = [fault]
        self.fault = lambda reply: waiting.pop() if waiting and when in reply else None

    def hang_up(self):
        for connection in self.connections:
            connection.shutdown(socket.SHUT_WR)
        self._speaker = "nobody"

    def close(self):
        self._closing = True
        self._thread.join()
        for each in (self._upstream, self._listener, *self.connections):
            each.close()
        os.close(self._pty.master)
        os.close(self._pty._slave)

    def _run(self):
        while not self._closing:
            sources = [*self.connections, self._pty.master, self._upstream, self._listener]
            for source in select.select(sources, [], [], 0.02)[0][:1]:
                if source is self._listener:
                    self.overlaps += bool(self.connections)
                    self.connections.append(self._listener.accept()[0])
                    self.connections[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._speaker = None
                elif source is self._upstream:
                    for reply in source.recv(65536).splitlines(keepends=True):
                        self._pass_on(reply)
                else:
                    self._hear(source)

    def _hear(self, source):
        data = b""
        with contextlib.suppress(OSError):
            data = os.read(source if isinstance(source, int) else source.fileno(), 4096)
        if not data:
            self._drop(source)
        elif self._speaker != "nobody":
            self._speaker = source
            held, self.held = self.held, b""
            self._say(held)
            self._upstream.sendall(data)

    def _pass_on(self, reply):
        match self.fault(reply):
            case "drop":
                self._drop(self._speaker)
            case "late":
                self.held += reply
            case "half":
                self._say(reply[: len(reply) // 2])
                self.held += reply[len(reply) // 2 :]
            case "twice":
                self._say(reply * 2)
            case _:
                self._say(reply)

    def _say(self, data):
        with contextlib.suppress(OSError):
            if self._speaker == self._pty.master:
                self._pty.write(data)
            elif self._speaker in self.connections:
                self._speaker.sendall(data)

    def _drop(self, connection):
        if connection in self.connections:
            self.connections.remove(connection)
            connection.close()


class Board(Pty):
    """A small firmware's console, with the faults that U-Boot under QEMU cannot be made to have."""

    def __init__(self, echo="keys"):
        super().__init__()
        self.echo, self.registers, self.executed, self.writes = echo, {}, [], []
        self.lose = lambda line, key: False
        self.chatter = lambda moment: b""
        self.commands = {"id": lambda: "chip 0451", "eye": lambda: f"eye: {self.registers.get(0x10, 0) & 15} mV"}
        self.prompt, self._line = b"\x1b[32m> \x1b[0m", ""
        self.start()

    def reboot(self, banner=b"\r\nBooting firmware\r\n"):
        self.registers.clear()
        self.write(banner + b"> ")

    def pump(self, data):
        for key in data.decode():
            if self.lose(self._line, key):
                continue
            if key == "\n":
                line, self._line = self._line, ""
                self.write({"keys": b"\r\n", "line": f"{line}\r\n".encode(), None: b""}[self.echo])
                reply = self._execute(line.strip())
                self.write(self.chatter("before") + reply + self.chatter("after") + self.prompt)
                self.write(self.chatter("idle"))
            elif key in "\x03\b":
                self._line = self._line[:-1] if key == "\b" else ""
            else:
                self._line += key
                self.write((key.encode() + self.chatter("typing")) if self.echo == "keys" else b"")

    def _execute(self, line):
        self.executed += [line] if line else []
        match line.split():
            case []:
                return b""
            case ["peek", address]:
                return f"0x{self.registers.get(int(address, 16), 0):08x}\r\n".encode()
            case ["poke", address, value]:
                self.registers[int(address, 16)] = int(value, 16)
                self.writes.append((int(address, 16), int(value, 16)))
                return b""
            case [name, *arguments] if name in self.commands:
                answer = self.commands[name](*arguments)
                return b"" if answer is None else f"{answer}\r\n".encode()
        return b"Unknown command\r\n"
