"""Position tables that know the grid from the start."""

import math

import torch
from torch import Tensor


def wave_positions(rows: int, columns: int, dim: int) -> Tensor:
    """(rows * columns, dim): the sines, then cosines, of a patch's row, and the same of its column."""
    if dim % 4:
        raise ValueError(f"dim must be a multiple of 4, not {dim}")
    # The fastest wave turns a quarter circle from patch to patch; the slowest, about 100 times less.
    speeds = math.pi / 2 * 100 ** -(torch.arange(dim // 4) / (dim // 4))
    row, column = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).T[..., None] * speeds
    return torch.cat([row.sin(), row.cos(), column.sin(), column.cos()], dim=1)


def axial_positions(rows: Tensor, columns: Tensor) -> Tensor:
    """(r, d) and (c, d) -> (r * c, 2 * d): each patch gets its row's vector, then its column's."""
    return torch.cat([rows.repeat_interleave(len(columns), dim=0), columns.repeat(len(rows), 1)], dim=1)
