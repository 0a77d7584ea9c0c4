"""Results on disk: a JSON object a line, added as each is found, so that a race can be cut short."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parents[1] / "results"


def append(path: Path, record: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(record), separators=(",", ":")) + "\n")


def read(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in lines]
