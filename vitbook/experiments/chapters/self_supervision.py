"""Chapter 8: masked patch prediction, and what it is worth when labels are few."""

from vitbook.data.augmentation import Augmentation
from vitbook.experiments.chapters.inductive_bias import VIT, with_share
from vitbook.experiments.experiment import ByScale, Experiment

IMAGES_SEEN = {"quick": 8_000, "full": 300_000}

PRETRAINING = VIT.changed(
    "masked patch prediction; its accuracy is that of the guessed colours",
    task="masked",
    train_images=ByScale(quick=9_000, full=45_000),  # all but the validation split
    epochs=ByScale(quick=5, full=100),
    lr=0.003,
    muon_lr=0.02,
    augmentation=Augmentation(flip=True, shift=0.125, zoom=0.2),
    label_smoothing=0.0,
    mixup=0.0,
)


def _pair(percent: int) -> dict[str, Experiment]:
    few = with_share(VIT, percent, IMAGES_SEEN)
    scratch = few.changed(f"{percent}% of the labels, from scratch")
    masked = few.changed(
        f"{percent}% of the labels, after masked prediction", pretraining=ByScale(PRETRAINING.recipes)
    )
    return {
        f"labels-{percent}-scratch": scratch.tuned(0.003),
        f"labels-{percent}-masked": masked.tuned(0.00075),
    }


EXPERIMENTS = {"masked": PRETRAINING, **_pair(2), **_pair(10)}
