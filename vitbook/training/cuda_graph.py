"""Record a step's GPU work once, then replay it with a single launch."""

from collections.abc import Callable

import torch
from torch import Tensor

Update = Callable[[Tensor, Tensor], Tensor]


def capture(update: Update, images: Tensor, targets: Tensor) -> Update:
    """A faster `update` for batches of this shape. It runs `update` a few times in the making."""
    images, targets = images.clone(), targets.clone()  # a graph reads and writes fixed addresses
    with torch.cuda.device(images.device):
        # Kernels are chosen and memory is claimed on the first calls, which must not be recorded.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                update(images, targets)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            loss = update(images, targets)

    def replay(new_images: Tensor, new_targets: Tensor) -> Tensor:
        images.copy_(new_images)
        targets.copy_(new_targets)
        graph.replay()
        return loss

    return replay
