"""One small JSON file for each measurement."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from vitbook.experiments.records import current_commit, read_json, rounded, versions, write_json
from vitbook.measurements.catalogue import MEASUREMENTS
from vitbook.runtime import Runtime
from vitbook.storage import as_json

FOLDER = Path(__file__).parent / "records"
VERSION = 1


@dataclass(frozen=True)
class Measured:
    settings: dict[str, Any]
    commit: str
    hardware: str
    precision: str
    versions: dict[str, str]
    results: dict[str, Any]


def make_measurement(name: str, runtime: Runtime, folder: Path = FOLDER) -> Measured:
    measurement, commit = MEASUREMENTS[name], current_commit()
    torch.manual_seed(0)
    results = rounded(measurement.function(runtime, **measurement.settings))
    measured = Measured(
        as_json(measurement.settings), commit, runtime.hardware, runtime.precision, versions(), results
    )
    write_json(folder / f"{name}.json", {"format": VERSION, **vars(measured)})
    return measured


def load_measurement(name: str, folder: Path = FOLDER) -> Measured:
    if name not in MEASUREMENTS:
        raise ValueError(f"unknown measurement {name!r}: choose {', '.join(MEASUREMENTS)}")
    path = folder / f"{name}.json"
    saved = read_json(path, VERSION)
    if saved["settings"] != as_json(MEASUREMENTS[name].settings):
        raise ValueError(f"{path} was made with other settings: run `vitbook measure {name}`")
    return Measured(**saved)
