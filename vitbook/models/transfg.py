"""TransFG (He et al., 2022): a ViT whose last block sees only the parts that the others picked."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from vitbook.layers.selection import part_scores, run_for
from vitbook.models.vit import ViT


class TransFG(nn.Module):
    """It shares the ViT's weights and adds none. For overlapping patches, give the ViT a stride."""

    def __init__(self, vit: ViT) -> None:
        super().__init__()
        if vit.cls_token is None or len(vit.blocks) < 2:
            raise ValueError("TransFG needs a ViT with a class token and at least two blocks")
        self.vit = vit
        self.training = vit.training

    @property
    def blocks(self) -> list[Any]:
        """Those that see every token."""
        return list(self.vit.blocks)[:-1]

    def embed(self, images: Tensor) -> Tensor:
        return self.vit.embed(images)

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The last block's (b, 1 + heads, dim) input, and the (b, heads) patches that are in it."""
        *lower, top = self.blocks
        inputs = [self.embed(images)]
        for block in lower:
            inputs.append(block(inputs[-1]))
        patches = self.choose(inputs)
        return run_for(top, inputs[-1], F.pad(patches + 1, (1, 0))), patches  # token 0 is the class token

    def choose(self, inputs: list[Tensor]) -> Tensor:
        """Each head's best patch, from the input of each of `blocks`."""
        return part_scores(self.blocks, inputs)[..., 1:].argmax(dim=-1)

    def select_parts(self, images: Tensor) -> Tensor:
        """(b, heads) patch numbers, from 0, row by row. Two heads may pick the same patch."""
        return self.encode(images)[1]

    def features(self, images: Tensor) -> Tensor:
        return self.vit.norm(self.vit.blocks[-1](self.encode(images)[0])[:, 0])

    @property
    def head(self) -> nn.Module:
        return self.vit.head

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))
