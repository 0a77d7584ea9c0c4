"""A pretend fan controller, standing where a vendor's library would. Its registers live in a file."""

import json
from pathlib import Path

FACTORY = {"duty": 90, "pitch": 5}


class Controller:
    def __init__(self, path: Path) -> None:
        self.path = path

    def registers(self) -> dict[str, int]:
        return json.loads(self.path.read_bytes()) if self.path.exists() else dict(FACTORY)

    def write(self, values: dict[str, int]) -> None:
        self.path.write_text(json.dumps(self.registers() | values), encoding="utf-8")

    def sense(self) -> dict[str, float]:
        duty, pitch = (self.registers()[name] for name in FACTORY)
        airflow = duty * (1 - ((pitch - 9) / 12) ** 2)
        return {"loudness": 20 + 0.3 * duty, "temperature": 30 + 2000 / (airflow + 1)}
