"""Whole photos for trying out models that were trained on ImageNet."""

from dataclasses import dataclass

import torch
from torch import Tensor

from vitbook.data.archives import unpacked
from vitbook.data.bundled import PHOTOS, photo
from vitbook.data.folders import pictures
from vitbook.data.images import read_image

ADDRESS = "https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-160.tgz"
MD5 = "e793b78cc4c9e9a4ccc0c1155377a412"
VALIDATION_IMAGES = 3925
IMAGENET_CLASSES = {
    "n01440764": 0, "n02102040": 217, "n02979186": 482, "n03000684": 491, "n03028079": 497,
    "n03394916": 566, "n03417042": 569, "n03425413": 571, "n03445777": 574, "n03888257": 701,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Photos:
    name: str
    images: list[Tensor]  # as from read_image, of any sizes
    labels: Tensor | None = None  # ImageNet's class numbers


def sample_photos(scale: str, count: int) -> Photos:
    """The bundled photos at the quick scale, and otherwise `count` of Imagenette's."""
    if scale == "quick":
        return Photos(f"the {len(PHOTOS)} bundled photos", [photo(name) for name in PHOTOS])
    return imagenette(count)


def imagenette(count: int) -> Photos:
    """A fixed random sample of Imagenette's validation photos (Howard, 2019), 160 px on the short side."""
    folder = unpacked("imagenette2-160", ADDRESS, MD5)
    classes = [(folder / "val" / name, label) for name, label in IMAGENET_CLASSES.items()]
    found = [(path, label) for place, label in classes if place.is_dir() for path in pictures(place)]
    if len(found) != VALIDATION_IMAGES:
        raise ValueError(
            f"{folder / 'val'} holds {len(found)} photos, but Imagenette has {VALIDATION_IMAGES}: "
            f"delete {folder} to download it again"
        )
    order = torch.randperm(len(found), generator=torch.Generator().manual_seed(0))[:count]
    paths, labels = zip(*(found[index] for index in order), strict=True)
    return Photos(f"{len(paths):,} Imagenette photos", list(map(read_image, paths)), torch.tensor(labels))
