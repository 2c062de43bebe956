"""Everything that decides a run's result, apart from the seed and the hardware."""

from dataclasses import dataclass, field
from typing import Any

from vitbook.data.augmentation import Augmentation
from vitbook.storage import as_json


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A new field needs a default that changes nothing, so that older records still match."""

    # The loop reads these.
    epochs: int
    batch_size: int = 128
    lr: float = 1e-3  # AdamW's peak rate
    weight_decay: float = 0.01
    muon_lr: float = 0.0  # Muon's peak rate on the blocks' matrices; 0 leaves them to AdamW
    muon_decay: float = 0.05
    warmup: float = 0.03  # shares of the run
    cooldown: float = 0.8

    # An experiment builds its data, model and task from these.
    data: str = "fashion"
    train_images: int | None = None  # None: all
    model: dict[str, Any] = field(default_factory=dict)  # ViT's arguments, bar those that the data decides
    wave_positions: bool = False  # start the position table from waves instead of noise
    augmentation: Augmentation = Augmentation()
    label_smoothing: float = 0.0
    mixup: float = 0.0

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "train_images"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int) or value < 1):
                raise ValueError(f"{name} must be a whole number from 1, not {value!r}")
        for name in ("lr", "weight_decay", "muon_lr", "muon_decay"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} must not be negative, but is {getattr(self, name)}")
        for name in ("warmup", "cooldown", "label_smoothing", "mixup"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} is a share between 0 and 1, not {getattr(self, name)}")

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Recipe":
        return cls(**{**saved, "augmentation": Augmentation(**saved["augmentation"])})

    def changes_from(self, other: "Recipe") -> dict[str, Any]:
        """The settings in which this recipe differs from `other`."""
        mine, theirs = as_json(self), as_json(other)
        return {name: getattr(self, name) for name in mine if mine[name] != theirs[name]}
