"""Chapters 9 to 11: TransFG's three ideas, alone and together."""

from dataclasses import replace

from vitbook.experiments.chapters.transfer import FINE_TUNING
from vitbook.experiments.experiment import ByScale, Experiment
from vitbook.weights.pretrained import VIT_BASE_21K, VIT_TINY

OVERLAP = {"stride": 12}


def _plain() -> Experiment:
    """The paper's recipe, with a smaller model, smaller images and fewer steps."""
    full = replace(
        FINE_TUNING,
        data="cub50",
        task="fine-grained",
        model={"image_size": 304},
        crop=0.746,  # 448 pixels out of 600
        warmup=0.05,
        cooldown=0.95,
        epochs=8,
        batch_size=16,
    )
    reduced = replace(full, model={"image_size": 208}, epochs=4, scorings=1)
    quick = replace(full, data="birds", model={"image_size": 112}, crop=0.875, epochs=2, scorings=1)
    return Experiment(
        "a plain ViT-Ti, fine-tuned on birds", {"quick": quick, "reduced": reduced, "full": full}
    )


def _all_species(whole: Experiment) -> Experiment:
    full = replace(whole.recipes["full"], data="cub200", model={"image_size": 448} | OVERLAP)
    return Experiment(
        "TransFG on all of CUB, sized for Colab", {"quick": whole.recipes["quick"], "full": full}
    )


def _experiments() -> dict[str, Experiment]:
    plain = _plain()
    parts = plain.changed("with part selection", architecture="transfg")
    whole = parts.changed("TransFG: all three ideas", OVERLAP, margin=0.4)
    return {
        "birds-vit": plain,
        "birds-overlap": plain.changed("with overlapping patches", OVERLAP),
        "birds-larger": plain.changed(
            "with larger images, for about as many patches as overlap gives",
            {"image_size": ByScale(quick=128, reduced=272, full=400)},
            crop=ByScale(quick=1.0, reduced=0.746, full=0.746),
        ),
        "birds-contrastive": plain.changed("with the contrastive loss", margin=0.4),
        "birds-parts": parts,
        "birds-parts-fresh": parts.changed(
            "with part selection and a fresh last block", fresh_last_block=True
        ),
        "birds-transfg": whole,
        "transfg-colab": _all_species(whole),
        "transfg-paper": _all_species(whole).changed(
            "TransFG at the paper's size: ViT-B/16, 448 px, 10,000 steps",
            pretrained=ByScale(quick=VIT_TINY, full=VIT_BASE_21K),
            epochs=ByScale(quick=2, full=27),
            lr=0.03,
            fresh_last_block=True,
        ),
    }


EXPERIMENTS = _experiments()
