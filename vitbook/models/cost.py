"""What a model costs."""

from copy import deepcopy

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def count_macs(model: nn.Module, image_shape: tuple[int, int, int]) -> int:
    """Multiply-accumulates in the matrix products and convolutions for one (c, h, w) image."""
    # On the meta device nothing is computed, and attention is counted: the CPU's fused kernel is not.
    shapes_only = deepcopy(model).to("meta").eval()
    with FlopCounterMode(display=False) as counter:
        shapes_only(torch.empty(1, *image_shape, device="meta"))
    return counter.get_total_flops() // 2
