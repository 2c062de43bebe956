import pytest

from vitbook.data.augmentation import Augmentation
from vitbook.training.recipe import Recipe


@pytest.fixture
def recipe():
    """Every source of randomness and state is switched on."""
    everything = Augmentation(flip=True, shift=0.1, zoom=0.1, rotate=0.1, colour=0.1, cutout=0.2)
    return Recipe(
        epochs=4,
        batch_size=16,
        lr=3e-3,
        muon_lr=0.02,
        augmentation=everything,
        label_smoothing=0.1,
        mixup=0.3,
    )
