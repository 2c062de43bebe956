"""Taking the layout out of pictures, while keeping every pixel."""

from dataclasses import replace

import torch
from einops import rearrange
from torch import Tensor

from vitbook.data.dataset import Dataset, Split


def scramble(images: Tensor, tile: int, seed: int = 0) -> Tensor:
    """Cut (b, c, h, w) images into square tiles, and put all the images' tiles in the same random order."""
    tiles = rearrange(images, "b c (h p1) (w p2) -> b c (h w) p1 p2", p1=tile, p2=tile)
    order = torch.randperm(tiles.shape[2], generator=torch.Generator().manual_seed(seed))
    return rearrange(tiles[:, :, order], "b c (h w) p1 p2 -> b c (h p1) (w p2)", h=images.shape[2] // tile)


def scrambled(data: Dataset, tile: int) -> Dataset:
    train, test = (Split(scramble(split[:][0], tile), split.labels) for split in (data.train, data.test))
    return replace(data, name=f"{data.name}, scrambled in tiles of {tile} px", train=train, test=test)
