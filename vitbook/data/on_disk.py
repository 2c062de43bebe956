"""Labelled photos that stay on disk until they are needed."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from vitbook.data.dataset import Dataset, Examples, Split
from vitbook.data.folders import pictures, subfolders, visible
from vitbook.data.images import read_image
from vitbook.data.preprocessing import Preprocessing

MOST_BYTES_ON_DEVICE = 2**30 * 3 // 2
TEST_FOLDERS = ("test", "val", "valid")


@dataclass(frozen=True, eq=False)
class PhotoSplit(Examples):
    """Indexing decodes the photos, and squashes each to a square."""

    paths: tuple[Path, ...]
    labels: Tensor
    side: int

    @property
    def image_shape(self) -> tuple[int, ...]:
        return 3, self.side, self.side

    def __getitem__(self, index: Tensor | slice) -> tuple[Tensor, Tensor]:
        chosen, square = self.subset(index), Preprocessing((self.side, self.side), squash=True)
        images = torch.empty(len(chosen), *self.image_shape, dtype=torch.uint8)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Pillow lets other threads run
            for row, image in enumerate(pool.map(lambda path: square.crop(read_image(path)), chosen.paths)):
                images[row] = image
        return images.to(self.labels.device), chosen.labels

    def subset(self, index: Tensor | slice) -> "PhotoSplit":
        paths = (
            self.paths[index] if isinstance(index, slice) else tuple(self.paths[i] for i in index.tolist())
        )
        return replace(self, paths=paths, labels=self.labels[index])

    def to(self, device: torch.device) -> Examples:
        """A split that is small enough is decoded once and for all. A larger one, batch by batch."""
        moved = replace(self, labels=self.labels.to(device))
        return Split(*moved[:]) if 3 * self.side**2 * len(self) <= MOST_BYTES_ON_DEVICE else moved

    def checksum(self) -> int:
        """Of names, sizes and labels: reading every photo would take too long."""
        listing = [(path.name, path.stat().st_size) for path in self.paths], self.labels.tolist(), self.side
        return zlib.crc32(ascii(listing).encode())


def class_folders(folder: Path, side: int) -> Dataset:
    """From train/CLASS/* and test/CLASS/*. Without `test`, `val` or `valid` takes its place."""
    splits = subfolders(folder)
    test_name = next((name for name in TEST_FOLDERS if name in splits), None)
    if "train" not in splits or test_name is None:
        raise ValueError(f"{folder} needs a folder `train` and one of {', '.join(TEST_FOLDERS)}")
    train, test = (
        {path.name: found for path in visible(splits[name]) if path.is_dir() and (found := pictures(path))}
        for name in ("train", test_name)
    )
    if len(train) < 2:
        raise ValueError(f"{splits['train']} needs a folder of pictures for each of at least two classes")
    if strangers := test.keys() - train.keys():
        raise ValueError(f"{splits['train']} has no pictures of: {', '.join(sorted(strangers))}")
    names = tuple(sorted(train))

    def split(classes: dict[str, list[Path]]) -> PhotoSplit:
        labels = [label for label, name in enumerate(names) for _ in classes.get(name, [])]
        paths = tuple(path for name in names for path in classes.get(name, []))
        return PhotoSplit(paths, torch.tensor(labels, dtype=torch.int64), side)

    return Dataset(
        folder.name, names, split(train), split(test), "test" if test_name == "test" else "validation"
    )
