"""The one way that a picture file becomes a tensor."""

from os import PathLike
from typing import IO

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor


def read_image(path: str | PathLike[str] | IO[bytes]) -> Tensor:
    """An upright uint8 RGB tensor, (3, h, w). Transparent parts become white."""
    try:
        with Image.open(path) as file:
            image = _as_rgb(ImageOps.exif_transpose(file))
    except FileNotFoundError:
        raise
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read {path} as a picture: {error}") from error
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255 instead of scaling it
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    elif image.mode == "F":
        raise OSError("its pixels are floating-point numbers with no fixed range; save it with 8 or 16 bits")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
