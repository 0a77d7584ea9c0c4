"""What it would take to repeat the campaign."""

import json

from labagent.record import Record
from labagent_report import words
from labagent_report.page import Cell, Listing, Row, Section, Table


def section(record: Record) -> Section:
    problem = record.problem
    rows: list[Row] = []
    for bench, devices in record.benches.items():
        parts = {run.part for run in record.runs if run.bench == bench and run.part}
        for name, device in devices.items():
            identity = device.identity
            details = "; ".join(f"{key}: {value}" for key, value in identity.details.items())
            part = identity.part or ", ".join(sorted(parts))
            texts: Row = [
                Cell(identity.id or words.NOTHING, details),
                identity.build or words.NOTHING,
                part or words.NOTHING,
            ]
            rows.append([bench, Cell(name, device.driver), *texts])
    intro = f"Optimizer {problem.optimizer.name}, seed {problem.seed}."
    if record.versions:
        intro += f" Run with {', '.join(f'{name} {version}' for name, version in record.versions.items())}."
    if not record.benches:
        intro += " No device is on record, as when a Study is driven from Python."
    table = Table(["Bench", "Device and driver", "Identity", "Build", "Part"], rows)
    return Section("Devices and versions", intro, [table, _campaign(record)])


def _campaign(record: Record) -> Listing:
    if record.campaign_text:
        return Listing("The campaign file", record.campaign_text)
    keys = json.dumps(record.problem.table, indent=2, ensure_ascii=False)
    return Listing("The campaign's keys, with any env values hidden", keys)
