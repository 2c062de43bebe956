"""The standard sizes of ViT. B, L and H are the paper's; Ti and S came later."""

from typing import Any

VARIANTS = {
    "Ti": {"dim": 192, "depth": 12, "heads": 3, "mlp_dim": 768},
    "S": {"dim": 384, "depth": 12, "heads": 6, "mlp_dim": 1536},
    "B": {"dim": 768, "depth": 12, "heads": 12, "mlp_dim": 3072},
    "L": {"dim": 1024, "depth": 24, "heads": 16, "mlp_dim": 4096},
    "H": {"dim": 1280, "depth": 32, "heads": 16, "mlp_dim": 5120},
}


def variant(name: str, **changes: Any) -> dict[str, Any]:
    """ViT's arguments for a name such as "B/16", at 224 px with 1000 classes: `ViT(**variant("B/16"))`."""
    size, _, patch = name.partition("/")
    if size not in VARIANTS or not patch.isdigit():
        raise ValueError(f"{name!r} is not SIZE/PATCH, such as 'B/16'; the sizes are {', '.join(VARIANTS)}")
    return {"image_size": 224, "patch_size": int(patch), "num_classes": 1000, **VARIANTS[size], **changes}
