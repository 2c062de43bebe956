"""Cases for chapter 11, The contrastive loss and the whole model."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import NormalDist, mean

import torch
import torch.nn.functional as F
from torch import Tensor, randn

from vitbook.exercises.exercise import Exercise, with_gradient


def _feature_cases() -> Iterator[tuple[Tensor, Tensor]]:
    for labels, dim in (([0, 2, 0, 1, 2, 0], 3), ([4, 4, 1, 3, 1], 2)):
        yield 2 * randn(len(labels), dim) + 1, torch.tensor(labels)


def _pair_by_pair(features: Tensor, labels: Tensor, margin: float, mistake: str = "") -> Tensor:
    total, b = torch.zeros(()), len(labels)
    for i, j in product(range(b), repeat=2):
        s = (
            features[i] @ features[j]
            if mistake == "dot"
            else F.cosine_similarity(features[i], features[j], 0)
        )
        pushes = {"no margin": s.relu(), "no floor": s - margin, "no shift": s * (s > margin)}
        total += 1 - s if labels[i] == labels[j] else pushes.get(mistake, (s - margin).relu())
    return total / {"by b": b, "no diagonal": b * (b - 1)}.get(mistake, b * b)


def _count_batches(batch: int, classes: int, mistake: str = "") -> float:
    share = math.perm(classes, batch + (mistake == "one more")) / classes ** (batch + (mistake == "one more"))
    independent = (1 - 1 / classes) ** math.comb(batch, 2)
    return {"opposite": 1 - share, "independent": independent}.get(mistake, share)


def _gap_pair_by_pair(features: Tensor, labels: Tensor, mistake: str = "") -> float:
    groups: dict[bool, list[float]] = {True: [], False: []}
    for i, j in product(range(len(labels)), repeat=2):
        if i != j or mistake == "diagonal":
            s = (
                features[i] @ features[j]
                if mistake == "dot"
                else F.cosine_similarity(features[i], features[j], 0)
            )
            groups[bool(labels[i] == labels[j])].append(s.item())
    return mean(groups[True]) - mean(groups[False])


def _from_single_answers(accuracy: float, images: int, mistake: str = "") -> float:
    answers = (torch.arange(images) < round(accuracy * images)).double()
    error = answers.std(correction=0).item() / math.sqrt(images)
    return {"one error": error, "no root": 1.96 * error**2}.get(mistake, NormalDist().inv_cdf(0.975) * error)


EXERCISES = {
    "pair_loss": Exercise(
        cases=lambda: [(*case, margin) for case, margin in zip(_feature_cases(), (0.4, 0.1), strict=True)],
        oracle=_pair_by_pair,
        mistakes={
            diagnosis: partial(_pair_by_pair, mistake=mistake)
            for mistake, diagnosis in {
                "dot": "these are dot products: scale each feature vector to length 1 first",
                "no margin": "you left the margin out",
                "no floor": "pairs below the margin give a negative loss, and should give 0",
                "no shift": "a pair above the margin costs its cosine minus the margin",
                "by b": "you divided by B, not by B squared",
                "no diagonal": "you divided by B(B - 1), and the formula has B squared",
            }.items()
        },
        advice="Check: rows of length 1; the `margin` given; one mean over all B * B pairs.",
        observe=with_gradient(
            "Your loss has no gradient, so it could train nothing: no .item() or .detach()."
        ),
    ),
    "chance_of_no_pair": Exercise(
        cases=lambda: [(4, 6), (16, 200), (12, 10), (1, 3)],
        oracle=_count_batches,
        mistakes={
            diagnosis: partial(_count_batches, mistake=mistake)
            for mistake, diagnosis in {
                "opposite": "that is the chance of at least one pair",
                "independent": "you took the pairs to be independent, and they are not",
                "one more": "you drew one image too many: the first is always of a new class",
            }.items()
        },
        advice="After i images of different classes, classes - i are still free.",
    ),
    "cosine_gap": Exercise(
        cases=_feature_cases,
        oracle=_gap_pair_by_pair,
        mistakes={
            "you paired each image with itself too, which always gives 1": partial(
                _gap_pair_by_pair, mistake="diagonal"
            ),
            "these are dot products: scale each feature vector to length 1 first": partial(
                _gap_pair_by_pair, mistake="dot"
            ),
        },
        advice="Take one mean over the same-class pairs and one over the others, then subtract the second.",
    ),
    "margin_of_error": Exercise(
        cases=lambda: [(0.75, 20), (0.9, 1400)],
        oracle=_from_single_answers,
        mistakes={
            "that is one standard error, and the interval is 1.96 of them": partial(
                _from_single_answers, mistake="one error"
            ),
            "you left out the square root": partial(_from_single_answers, mistake="no root"),
        },
        advice="Check: 1.96 exactly; n under the root; a share, not a percentage.",
    ),
}
