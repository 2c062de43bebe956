"""Classification by a model that was built for pictures of another size."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn

from vitbook.tasks.classify import Classification


def fit_images(images: Tensor, shape: tuple[int, int, int]) -> Tensor:
    """Resize a batch to (channels, height, width), as floats from 0 to 255. Grey fills every channel."""
    return F.interpolate(images.float(), shape[1:], mode="bilinear", antialias=True).expand(-1, *shape)


@dataclass(frozen=True, kw_only=True)
class ResizedClassification(Classification):
    """Resizes batch by batch: CIFAR-10 at 224 px would take 9 GB."""

    shape: tuple[int, int, int]

    def loss(self, model: nn.Module, images: Tensor, targets: Tensor) -> Tensor:
        return super().loss(model, fit_images(images, self.shape), targets)

    def totals(self, model: nn.Module, images: Tensor, targets: Tensor) -> dict[str, Tensor]:
        return super().totals(model, fit_images(images, self.shape), targets)
