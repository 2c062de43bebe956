"""Where data sets are kept, and pictures sorted into one folder for each class."""

import os
from pathlib import Path

from PIL import Image


def data_folder() -> Path:
    return Path(os.environ.get("VITBOOK_DATA") or "~/.cache/vitbook").expanduser()


def visible(folder: Path) -> list[Path]:
    """A folder's entries in a fixed order, without what operating systems and notebooks leave behind."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def subfolders(folder: Path) -> dict[str, Path]:
    """Sub-folders by lower-case name."""
    return {path.name.lower(): path for path in visible(folder) if path.is_dir()}


def pictures(folder: Path) -> list[Path]:
    suffixes = Image.registered_extensions()
    return [path for path in visible(folder) if suffixes.get(path.suffix.lower()) in Image.OPEN]
