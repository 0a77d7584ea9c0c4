"""A SCPI instrument on this PC, with an equalizer simulated by ngspice as its part.

python equalizer/server.py [PORT]
"""

import contextlib
import functools
import re
import shutil
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from labagent import InputError

PORT = 15025
CIRCUIT = Path(__file__).with_name("circuit.cir")
MEASUREMENTS = {
    "MEAS:CURR?": "idd",
    "MEAS:GAIN? LOW": "gain_low",
    "MEAS:GAIN? MID": "gain_mid",
    "MEAS:GAIN? HIGH": "gain_high",
}
# The trim register has the resistor's code in bits 3:0, the capacitor's in 7:4 and the bias in 10:8.
_ANALYSIS = """
alter rs = {resistor}
alter cs = {capacitor}
alter rbias = {bias}
alter vdd = {volts}
option temp = {celsius}
op
let idd = -i(vdd)
echo reading $&idd
ac lin 3 0.1g 5g
let gain = db(v(outp) - v(outn))
echo reading $&gain
destroy all
"""


def simulate(points: Sequence[tuple[int, float, float]]) -> list[dict[str, float]]:
    """The measurements at each (trim register, supply voltage, temperature)."""
    analyses = "".join(
        _ANALYSIS.format(
            resistor=40 + 40 * (trim & 15),
            capacitor=(40 + 40 * (trim >> 4 & 15)) * 1e-15,
            bias=16_000 - 1_600 * (trim >> 8 & 7),
            volts=volts,
            celsius=celsius,
        )
        for trim, volts, celsius in points
    )
    deck = f"{CIRCUIT.read_text()}.control{analyses}quit\n.endc\n.end\n"
    done = subprocess.run(["ngspice", "-b"], input=deck, capture_output=True, text=True, timeout=600)
    numbers = [float(number) for line in re.findall("^reading (.*)", done.stdout, re.M) for number in line.split()]
    if len(numbers) != len(points) * len(MEASUREMENTS):  # a failed analysis still exits with 0
        raise ValueError(f"ngspice failed: {done.stderr.strip()[-200:]}")
    rows = zip(*[iter(numbers)] * len(MEASUREMENTS), strict=True)
    return [dict(zip(MEASUREMENTS.values(), row, strict=True)) for row in rows]


@functools.lru_cache(maxsize=1)
def _measured(trim: int, volts: float, celsius: float) -> dict[str, float]:
    return simulate([(trim, volts, celsius)])[0]


class Instrument(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Connection)
        self.settings = {"VOLT": 0.0, "OUTP": 0.0, "TEMP": 27.0, "TRIM": float(0x8444)}
        self.errors: list[str] = []

    def answer(self, command: str) -> str | None:
        header, _, argument = command.partition(" ")
        if command == "*IDN?":
            return "labagent,ngspice equalizer,0,1"
        if command == "SYST:ERR?":
            return self.errors.pop(0) if self.errors else '0,"No error"'
        if command in MEASUREMENTS:
            trim, volts, on, celsius = (self.settings[name] for name in ("TRIM", "VOLT", "OUTP", "TEMP"))
            return f"{_measured(int(trim), volts * on, celsius)[MEASUREMENTS[command]]:+.6E}"
        if header.endswith("?") and header[:-1] in self.settings:
            return f"{self.settings[header[:-1]]:g}"
        if header in self.settings:
            self.settings[header] = float(argument)
        else:
            self.errors.append('-113,"Undefined header"')
        return None


class _Connection(socketserver.StreamRequestHandler):
    server: Instrument

    def handle(self) -> None:
        for line in self.rfile:
            try:
                answer = self.server.answer(line.decode().strip().upper())
            except ValueError as error:
                self.server.errors.append(f'-200,"Execution error; {" ".join(str(error).split())}"')
            else:
                self.wfile.write(b"" if answer is None else f"{answer}\n".encode())


@contextlib.contextmanager
def serving(port: int = PORT) -> Iterator[Instrument]:
    if not shutil.which("ngspice"):
        raise InputError("the equalizer is simulated by ngspice; install that first")
    try:
        instrument = Instrument(port)
    except OSError as error:
        raise InputError(f"cannot listen at port {port}: {error.strerror}; is server.py running already?") from None
    with instrument:
        threading.Thread(target=instrument.serve_forever, daemon=True).start()
        try:
            yield instrument
        finally:
            instrument.shutdown()


if __name__ == "__main__":
    try:
        with serving(int(sys.argv[1]) if sys.argv[1:] else PORT) as instrument:
            print(f"listening at TCPIP::127.0.0.1::{instrument.server_address[1]}::SOCKET", flush=True)
            while True:
                time.sleep(60)
    except InputError as error:
        sys.exit(str(error))
