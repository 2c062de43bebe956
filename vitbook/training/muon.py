"""Muon (Jordan et al., 2024): momentum whose update is made nearly orthogonal.

This computes what `torch.optim.Muon` does. That class takes matrices one at a time, always in bfloat16,
and reads its rate on the host, so it is slow on a T4 and cannot be replayed in a CUDA graph.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Push every singular value of each (b, rows, columns) matrix towards 1, by Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices  # the smaller Gram matrix is cheaper
    for _ in range(steps):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(
        self,
        matrices: Iterable[nn.Parameter],
        lr: Tensor,
        weight_decay: float = 0.0,
        momentum: float = 0.9,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": same_shape} for same_shape in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})
        self.dtype = dtype
        for same_shape in by_shape.values():
            # One stacked buffer for each shape, filed under its first matrix.
            self.state[same_shape[0]]["velocity"] = torch.zeros_like(torch.stack(same_shape))

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, lr, momentum = group["params"], group["lr"], group["momentum"]
            gradient = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in matrices])
            velocity = self.state[matrices[0]]["velocity"].lerp_(gradient, 1 - momentum)
            update = gradient.lerp_(velocity, momentum)  # Nesterov's look-ahead
            update = update.flatten(2)  # a convolution's kernel counts as a matrix, a row for each output
            # Newton-Schulz needs singular values of at most 1. Scaled first, they also fit float16.
            update /= update.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
            update.copy_(orthogonalise(update.to(self.dtype)))
            rows, columns = update.shape[1:]
            # A tall matrix shares its strength among more outputs, so it takes a longer step.
            update *= lr * max(1, rows / columns) ** 0.5
            # Decay, then step. A _foreach_ function does one thing to a whole list of tensors.
            torch._foreach_mul_(matrices, 1 - lr * group["weight_decay"])
            torch._foreach_sub_(matrices, update.view_as(gradient).unbind())
