"""Cases for chapter 8, Learning without labels."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, rand, randint, randn

from vitbook.exercises.exercise import Exercise


def _colour_cases() -> Iterator[tuple[Tensor, int]]:
    for batch, rows, columns, patch in ((2, 2, 4, 2), (1, 3, 2, 4)):
        images = torch.kron(0.9 * rand(batch, 3, rows, columns), torch.ones(patch, patch))
        images += 0.1 * rand(images.shape)
        if batch == 1:
            images[..., :patch, :patch] = torch.tensor([1.0, 0.5, 0.0]).view(3, 1, 1)  # on the bins' edges
        yield images, patch


def _bin_each_patch(images: Tensor, patch: int, mistake: str = "") -> Tensor:
    def digit(value: float) -> int:
        plain = min(int(8 * value), 7)
        return {"white": int(8 * value), "round": round(7 * value), "seven": int(7 * value)}.get(
            mistake, plain
        )

    weights = (1, 8, 64) if mistake == "blue first" else (64, 8, 1)
    means = F.avg_pool2d(images, patch).flatten(2).mT.tolist()
    return torch.tensor(
        [[sum(w * digit(v) for w, v in zip(weights, rgb, strict=True)) for rgb in row] for row in means]
    )


def _corruption_cases() -> Iterator[tuple[Tensor, ...]]:
    for b, n, d in ((2, 7, 3), (3, 5, 4)):
        yield randn(b, n, d), randn(d), randn(n, d), rand(b, n) < 0.4, randint(n, (b, n))


def _place_by_place(
    tokens: Tensor, mask_token: Tensor, positions: Tensor, masked: Tensor, source: Tensor, mistake: str = ""
) -> Tensor:
    result = torch.empty_like(tokens)
    for b, i in product(*map(range, masked.shape)):
        shown = i if mistake == "no swap" else int(source[b, i])
        hidden = masked[b, shown if mistake == "mask first" else i]
        if mistake == "positions first":
            result[b, i] = mask_token if hidden else tokens[b, shown] + positions[shown]
        else:
            result[b, i] = (mask_token if hidden else tokens[b, shown]) + positions[i]
    return result


def _ignoring_the_rest(logits: Tensor, targets: Tensor, asked: Tensor) -> Tensor:
    return F.cross_entropy(logits.mT, targets.masked_fill(~asked, -100))


def _loss_cases() -> Iterator[tuple[Tensor, ...]]:
    for b, n, colours in ((2, 6, 5), (3, 8, 4)):
        yield 2 * randn(b, n, colours), randint(colours, (b, n)), rand(b, n).argsort() < n // 2


def _restore_cases() -> Iterator[tuple[Tensor, Tensor, int, Tensor]]:
    for b, k, n, d in ((2, 3, 7, 4), (3, 2, 5, 6)):
        yield randn(b, k, d), rand(b, n).argsort()[:, :k], n, randn(d)


def _put_back(encoded: Tensor, visible: Tensor, n: int, mask_token: Tensor, mistake: str = "") -> Tensor:
    places = {
        "front": torch.arange(visible.shape[1]).expand_as(visible),
        "shared": visible[0].expand_as(visible),
    }
    moves = F.one_hot(places.get(mistake, visible), n).mT.float()
    return moves @ encoded + (mistake != "zeros") * (1 - moves.sum(-1, keepdim=True)) * mask_token


def _pair_by_pair(images: Tensor, texts: Tensor, temperature: float, mistake: str = "") -> Tensor:
    scores = images @ texts.T if mistake == "dot" else F.cosine_similarity(images[:, None], texts, dim=-1)
    scores = scores * temperature if mistake == "times" else scores / temperature
    by_image, by_text = ((scores.logsumexp(axis) - scores.diag()).mean() for axis in (1, 0))
    return {"one way": by_image, "sum": by_image + by_text}.get(mistake, (by_image + by_text) / 2)


EXERCISES = {
    "colour_bins": Exercise(
        cases=_colour_cases,
        oracle=_bin_each_patch,
        mistakes={
            diagnosis: partial(_bin_each_patch, mistake=mistake)
            for mistake, diagnosis in {
                "white": "a channel at exactly 1 gets the digit 8, and belongs in the last bin, 7",
                "round": "you rounded 7 times the value, which makes the two outer bins half as wide",
                "seven": "you multiplied by 7, and eight bins need 8",
                "blue first": "red should count 64, and blue 1",
            }.items()
        },
        advice="Check: the mean comes first; digits round down, each to at most 7; patches run row by row.",
    ),
    "corrupt_tokens": Exercise(
        cases=_corruption_cases,
        oracle=_place_by_place,
        mistakes={
            diagnosis: partial(_place_by_place, mistake=mistake)
            for mistake, diagnosis in {
                "positions first": "you added the positions first, so mask tokens do not know where they are",
                "no swap": "you did not use `source`",
                "mask first": "you masked before you gathered, so mask tokens were moved about",
            }.items()
        },
        advice="Gather along the token axis, put the mask token in, and add the positions last.",
    ),
    "masked_loss": Exercise(
        cases=_loss_cases,
        oracle=_ignoring_the_rest,
        mistakes={
            "every patch counts, even those that the model could copy": lambda logits, targets, asked: (
                _ignoring_the_rest(logits, targets, torch.ones_like(asked))
            ),
            "you scored the patches that were not asked about": lambda logits, targets, asked: (
                _ignoring_the_rest(logits, targets, ~asked)
            ),
            "you divided by all the patches, not by those asked about": lambda logits, targets, asked: (
                _ignoring_the_rest(logits, targets, asked) * asked.float().mean()
            ),
        },
        advice="Indexing with `asked` gives (count, colours) logits and (count,) targets.",
    ),
    "restore_sequence": Exercise(
        cases=_restore_cases,
        oracle=_put_back,
        mistakes={
            diagnosis: partial(_put_back, mistake=mistake)
            for mistake, diagnosis in {
                "front": "you left the visible tokens at the front, and each belongs in its own place",
                "shared": "you used the first image's places for every image",
                "zeros": "the other places hold zeros, and should hold the mask token",
            }.items()
        },
        advice="Check: n real copies of the mask token to write into; every channel of a token is moved.",
    ),
    "matching_loss": Exercise(
        cases=lambda: [(randn(4, 6), randn(4, 6), 0.1), (randn(5, 3), randn(5, 3), 0.5)],
        oracle=_pair_by_pair,
        mistakes={
            diagnosis: partial(_pair_by_pair, mistake=mistake)
            for mistake, diagnosis in {
                "dot": "these are dot products: scale each vector to length 1 first",
                "times": "you multiplied by the temperature, and should divide",
                "one way": "images choose captions, but captions must also choose images",
                "sum": "you added the two losses, and should average them",
            }.items()
        },
        advice="Check: the temperature; raw logits for cross_entropy; label i for row i; both directions.",
    ),
}
