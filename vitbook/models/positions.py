"""The three alternatives to ViT's position table that its paper tries (appendix D.4)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitbook.layers.positions import axial_positions
from vitbook.layers.relative import RelativeAttention
from vitbook.models.vit import ViT


class BagOfPatches(ViT):
    """No positions: the table is zeros, and is not trained."""

    def __init__(self, **vit: Any) -> None:
        super().__init__(**vit)
        zeros = torch.zeros_like(self.pos_embed)
        del self.pos_embed
        self.register_buffer("pos_embed", zeros)


class AxialViT(BagOfPatches):
    """2-D positions: a table for the rows and one for the columns, each half as wide as a token."""

    def __init__(self, *, dim: int, **vit: Any) -> None:
        super().__init__(dim=dim, **vit)
        if dim % 2:
            raise ValueError(f"dim must be even, not {dim}")
        self.rows, self.columns = (
            nn.Parameter(0.02 * torch.randn(n, dim // 2)) for n in self.patch_embed.grid
        )

    def embed(self, images: Tensor) -> Tensor:
        x, table = super().embed(images), axial_positions(self.rows, self.columns)
        return x + F.pad(table, (0, 0, x.shape[1] - len(table), 0))  # a class token has no place


class RelativeViT(BagOfPatches):
    """Relative positions: nothing is added to the tokens, and every attention layer sees offsets."""

    def __init__(self, **vit: Any) -> None:
        super().__init__(**vit)
        for block in self.blocks:
            block.attn = RelativeAttention(self.pos_embed.shape[1], block.get_submodule("attn"))  # type: ignore[arg-type]
