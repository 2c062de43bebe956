"""Where the bird and its parts are in each test image, and whether a point has found them."""

from dataclasses import dataclass

import torch
from torch import Tensor

NEAR = 0.1  # of the longer side of the bird's box


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Coordinates are (x, y), as shares of the whole image's width and height."""

    boxes: Tensor  # (n, 2, 2): the top left and bottom right corners
    parts: Tensor  # (n, parts, 2); nan where a part is hidden
    part_names: tuple[str, ...]

    def hits(self, points: Tensor) -> dict[str, Tensor]:
        """For (n, k, 2) points in the first n images: two (n, k) tensors of booleans."""
        (low, high), parts = self.boxes[: len(points), :, None].unbind(dim=1), self.parts[: len(points)]
        distances = (points[:, :, None] - parts[:, None]).norm(dim=-1).nan_to_num(torch.inf)
        return {
            "in the box": ((low <= points) & (points <= high)).all(dim=-1),
            "near a part": distances.amin(dim=-1) <= NEAR * (high - low).amax(dim=-1),
        }
