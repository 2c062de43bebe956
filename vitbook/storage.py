"""Tensors with a versioned JSON header, in one safetensors file. Reading one runs no code."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from vitbook.files import write_atomically


def as_json(value: Any) -> Any:
    """`value` as it will read back from a header: dataclasses become dicts, and tuples lists."""
    return json.loads(json.dumps(value, default=asdict))


def write_tensors(
    path: Path, kind: str, version: int, header: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    metadata = {"vitbook": kind, "version": str(version), "header": json.dumps(as_json(header))}
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(copies, metadata))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("vitbook") != kind:
                raise ValueError(f"{path} is not a vitbook {kind}")
            if int(metadata["version"]) > version:
                raise ValueError(
                    f"{path} has format version {metadata['version']}: upgrade vitbook to open it"
                )
            # Cloned, so that no memory map keeps the file from being replaced.
            return json.loads(metadata["header"]), {
                name: file.get_tensor(name).clone() for name in file.offset_keys()
            }
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or incomplete: {error}") from error
