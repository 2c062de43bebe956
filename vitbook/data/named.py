"""The data sets that a recipe can name."""

from functools import cache

from vitbook.data.dataset import Dataset
from vitbook.data.discs import discs


@cache
def load_dataset(name: str) -> Dataset:
    if name == "fashion":
        from vitbook.data.bundled import fashion

        return fashion()
    if name == "cifar10":
        from vitbook.data.cifar10 import cifar10  # late, as it imports torchvision, which takes seconds

        return cifar10()
    if name == "discs":
        return discs()
    raise ValueError(f"unknown data set {name!r}: choose fashion, cifar10 or discs")
