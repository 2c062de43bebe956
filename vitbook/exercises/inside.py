"""Cases for chapter 7, Inside a ViT."""

import math
from functools import partial
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, randn

from vitbook.exercises.exercise import Exercise, Function


def _up_to_sign(function: Function, samples: Tensor, count: int) -> Tensor | None:
    directions = function(samples, count)
    if not isinstance(directions, Tensor) or directions.ndim != 2:
        return directions
    return directions * directions[:, :1].sign()


def _eigenvectors(samples: Tensor, count: int, mistake: str = "") -> Tensor:
    by_row = samples - samples.mean(dim=1, keepdim=True)
    spread = {"raw": samples.T @ samples, "rows": by_row.T @ by_row}.get(mistake, samples.T.cov())
    return torch.linalg.eigh(spread).eigenvectors.T.flip(0)[:count]


def _compare_each_pair(table: Tensor, rows: int, columns: int, mistake: str = "") -> Tensor:
    likeness = torch.empty(rows, columns, rows, columns)
    first = 0 if mistake == "class" else 1
    for r, c, s, d in product(range(rows), range(columns), repeat=2):
        a, b = table[first + r * columns + c], table[first + s * columns + d]
        likeness[r, c, s, d] = a @ b if mistake == "dot" else F.cosine_similarity(a, b, dim=0)
    return likeness


def _walk_the_grid(weights: Tensor, columns: int, patch: int, mistake: str = "") -> Tensor:
    patches, total = weights.shape[-1] - 1, torch.zeros(len(weights))
    for query, key in product(range(patches), repeat=2):
        here, there = divmod(query, columns), divmod(key, columns)
        steps = sum(abs(a - b) for a, b in zip(here, there, strict=True))
        distance = steps if mistake == "blocks" else math.dist(here, there)
        kept = 1 if mistake == "unscaled" else 1 - weights[:, 1 + query, 0]
        total += distance * weights[:, 1 + query, 1 + key] / kept
    return total / patches * (1 if mistake == "patches" else patch)


def _follow_one_row(maps: Tensor, mistake: str = "") -> Tensor:
    row = torch.eye(maps.shape[-1])[0]
    for layer in maps if mistake == "order" else maps.flip(0):
        through = torch.stack([row @ head for head in layer]).mean(dim=0)
        row = {"no residual": through, "no half": row + through}.get(mistake, (row + through) / 2)
    return row[1:]


def _survivors(tokens: Tensor, scores: Tensor, count: int, mistake: str = "") -> Tensor:
    sequences = []
    for sequence, row in zip(tokens, scores.tolist(), strict=True):
        ranked = sorted(range(len(row)), key=row.__getitem__, reverse=mistake != "lowest")
        shift = 0 if mistake == "off by one" else 1
        sequences.append(sequence[[0] + [patch + shift for patch in ranked[count:]]])
    return torch.stack(sequences)


def _in_any_order(function: Function, tokens: Tensor, scores: Tensor, count: int) -> Tensor | None:
    """The class token must stay first. The order of the rest does not matter to a ViT."""
    kept = function(tokens, scores, count)
    if not isinstance(kept, Tensor) or kept.ndim != 3:
        return kept
    return torch.cat([kept[:, :1], kept[:, 1:].take_along_dim(kept[:, 1:, :1].argsort(dim=1), dim=1)], dim=1)


EXERCISES = {
    "principal_components": Exercise(
        cases=lambda: [
            ((randn(n, d) * (1 + torch.arange(d)) + 5).double(), k) for n, d, k in ((30, 5, 2), (20, 7, 3))
        ],
        oracle=_eigenvectors,
        mistakes={
            "you did not subtract the mean": partial(_eigenvectors, mistake="raw"),
            "you subtracted each row's own mean, and should subtract the mean row": partial(
                _eigenvectors, mistake="rows"
            ),
        },
        advice="Take the rows of an exact svd's third tensor (pca_lowrank is approximate).",
        observe=_up_to_sign,
    ),
    "similarity_tiles": Exercise(
        cases=lambda: [(randn(1 + r * c, d), r, c) for r, c, d in ((2, 3, 5), (4, 2, 3))],
        oracle=_compare_each_pair,
        mistakes={
            "these are dot products: scale each vector to length 1 first": partial(
                _compare_each_pair, mistake="dot"
            ),
            "you dropped the last row, but the class token's is the first": partial(
                _compare_each_pair, mistake="class"
            ),
        },
        advice="Normalise along the dim axis. Patches are stored row by row.",
    ),
    "mean_distance": Exercise(
        cases=lambda: [
            ((2 * randn(h, n + 1, n + 1)).softmax(-1), c, p) for h, n, c, p in ((2, 6, 3, 16), (3, 8, 2, 5))
        ],
        oracle=_walk_the_grid,
        mistakes={
            diagnosis: partial(_walk_the_grid, mistake=mistake)
            for mistake, diagnosis in {
                "unscaled": "the rows no longer sum to 1 once the class token is left out: rescale them",
                "patches": "your answer is in patches, and should be in pixels",
                "blocks": "you added the steps down and across, and should measure in a straight line",
            }.items()
        },
        advice="Patch i's row and column are divmod(i, columns). Sum over keys, average over queries.",
        tolerance=1e-3,
    ),
    "class_rollout": Exercise(
        cases=lambda: [((2 * randn(*sizes)).softmax(-1),) for sizes in ((3, 2, 5, 5), (4, 3, 7, 7))],
        oracle=_follow_one_row,
        mistakes={
            diagnosis: partial(_follow_one_row, mistake=mistake)
            for mistake, diagnosis in {
                "order": "the product is in the wrong order: later layers go on the left",
                "no residual": "you left out the identity, which stands for the residual stream",
                "no half": "you did not halve, so your rows do not sum to 1",
            }.items()
        },
        advice="Check: the heads' mean; matrix products; row 0 without column 0, and not rescaled.",
    ),
    "delete_top": Exercise(
        cases=lambda: [
            (randn(b, n + 1, d), randn(b, n), k) for b, n, d, k in ((2, 6, 3, 2), (3, 8, 4, 5), (2, 4, 3, 0))
        ],
        oracle=_survivors,
        mistakes={
            "you deleted the lowest scores, and should delete the highest": partial(
                _survivors, mistake="lowest"
            ),
            "you are off by one: patch i is token i + 1": partial(_survivors, mistake="off by one"),
        },
        advice="Each image loses its own patches. The class token stays, in first place; `count` may be 0.",
        observe=_in_any_order,
    ),
}
