"""A summary to paste into a review."""

from pathlib import Path

from labagent import Record


def as_markdown(record: Record) -> str:
    """As a code block, in which users' names and devices' messages stay text."""
    result = record.result
    knobs = [f"{name} = {value} (stock: {(result.stock or {}).get(name)})" for name, value in result.knobs.items()]
    lines = "\n".join([result.sentence(), *knobs]).splitlines()
    return f"# After {len(record.runs)} runs\n\n" + "".join(f"    {line}\n" for line in lines)


def write_summary(folder: Path) -> None:
    (folder / "summary.md").write_text(as_markdown(Record.load(folder)), encoding="utf-8")
