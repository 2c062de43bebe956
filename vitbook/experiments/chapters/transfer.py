"""Chapter 6: ViT-Ti/16 on tasks of 1,000 examples, from its pretrained weights and from nothing."""

from dataclasses import replace

from vitbook.data.augmentation import Augmentation
from vitbook.experiments.experiment import ByScale, Experiment
from vitbook.models.variants import VARIANTS
from vitbook.training.recipe import Recipe
from vitbook.weights.pretrained import VIT_TINY

# What the ViT and TransFG papers' fine-tuning recipes have in common.
FINE_TUNING = Recipe(
    epochs=1,
    pretrained=VIT_TINY,
    optimiser="sgd",
    lr=0.01,
    weight_decay=0.0,
    clip_norm=1.0,
    cosine=True,
    augmentation=Augmentation(flip=True),
    scorings=2,
)


def _fine_tuning() -> Experiment:
    """The paper's recipe, in fewer and smaller steps."""
    full = replace(
        FINE_TUNING,
        data="cifar10",
        train_images=1000,
        model={"image_size": 224},
        warmup=0.1,
        cooldown=0.9,
        epochs=20,
        batch_size=50,
    )
    quick = replace(full, data="fashion", test_images=1000, model={"image_size": 96}, epochs=3, scorings=1)
    return Experiment("fine-tuning", {"quick": quick, "full": full})


def _from_scratch(fine_tuning: Experiment, summary: str) -> Experiment:
    """The same network for the same steps, with AdamW: SGD hardly trains a Transformer from nothing."""
    model = VARIANTS["Ti"] | {"patch_size": 16, "channels": 3}
    return fine_tuning.changed(summary, model, pretrained="", optimiser="adamw", lr=3e-4, weight_decay=0.1)


def _experiments() -> dict[str, Experiment]:
    photos = _fine_tuning().tuned(0.001)
    discs = _fine_tuning().changed("fine-tuning to count discs", data="discs").tuned(0.03)
    small = photos.changed("fine-tuning on smaller images", {"image_size": ByScale(quick=64, full=128)})
    return {
        "transfer-finetune": photos,
        "transfer-scratch": _from_scratch(photos, "ViT-Ti from scratch").tuned(0.0001),
        "transfer-discs-finetune": discs,
        "transfer-discs-scratch": _from_scratch(discs, "counting discs from scratch").tuned(0.001),
        "transfer-small": small,
        "transfer-small-sliced": small.changed("the same, with sliced positions", sliced_positions=True),
        "transfer-large": photos.changed(
            "fine-tuning on larger images", {"image_size": ByScale(quick=128, full=384)}
        ),
    }


EXPERIMENTS = _experiments()
