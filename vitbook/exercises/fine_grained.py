"""Cases for chapter 9, Fine-grained recognition and overlapping patches."""

from functools import partial
from itertools import product

import torch
from torch import Tensor, randn

from vitbook.exercises.exercise import Exercise


def _starts(length: int, patch: int, stride: int) -> list[int]:
    return [start for start in range(0, length, stride) if start + patch <= length]


def _count_windows(height: int, width: int, patch: int, stride: int, short: int = 0) -> int:
    return (len(_starts(height, patch, stride)) - short) * (len(_starts(width, patch, stride)) - short)


def _slice_each(images: Tensor, patch: int, stride: int, mistake: str = "") -> Tensor:
    stride = patch if mistake == "no overlap" else stride
    rows, columns = (_starts(length, patch, stride) for length in images.shape[2:])
    corners = [(y, x) for x in columns for y in rows] if mistake == "columns" else product(rows, columns)
    windows = torch.stack([images[:, :, y : y + patch, x : x + patch] for y, x in corners], dim=1)
    return (windows if mistake == "planes" else windows.movedim(2, -1)).flatten(2)


def _try_every_place(mark: int, patch: int, stride: int, mistake: str = "") -> float:
    starts, room = range(0, 9 * patch, stride), patch - (mistake == "strict")
    fits = [
        any(s <= x and x + mark <= s + room for s in starts) for x in range(2 * patch, 2 * patch + stride)
    ]
    share = (patch - mark + 1) / stride if mistake == "over 1" else sum(fits) / stride
    return share if mistake == "one axis" else share**2


def _cut_each(images: Tensor, tops: Tensor, lefts: Tensor, size: int, mistake: str = "") -> Tensor:
    tops, lefts = (lefts, tops) if mistake == "swapped" else (tops, lefts)
    if mistake == "shared":
        tops, lefts = tops[:1].expand_as(tops), lefts[:1].expand_as(lefts)
    moved = [image.roll((-int(y), -int(x)), (1, 2)) for image, y, x in zip(images, tops, lefts, strict=True)]
    return torch.stack(moved)[..., :size, :size]


EXERCISES = {
    "count_patches": Exercise(
        cases=lambda: [(40, 64, 16, 12), (45, 70, 16, 12), (30, 23, 8, 5), (32, 48, 16, 16)],
        oracle=_count_windows,
        mistakes={
            "you counted the steps, and there is one more patch than steps": partial(_count_windows, short=1),
            "you divided each side by the stride, but the last patch has to fit": lambda h, w, p, s: (
                (h // s) * (w // s)
            ),
            "you took the image to be square": lambda h, w, p, s: _count_windows(h, h, p, s),
        },
        advice="Count along each side, rounding down, and multiply.",
    ),
    "overlapping_patches": Exercise(
        cases=lambda: [(randn(2, 3, 10, 13), 4, 3), (randn(1, 2, 12, 8), 5, 2)],
        oracle=_slice_each,
        mistakes={
            diagnosis: partial(_slice_each, mistake=mistake)
            for mistake, diagnosis in {
                "no overlap": "your window moves by a whole patch, not by the stride",
                "columns": "your patches run column by column, not row by row",
                "planes": "you stored a patch as (c p1 p2), and the channel should come last",
            }.items()
        },
        advice="Check: the last window that fits is there; patches run row by row, as (p1 p2 c).",
    ),
    "share_whole": Exercise(
        cases=lambda: [(6, 16, 16), (9, 16, 12), (3, 16, 12), (20, 16, 12), (16, 16, 12), (4, 8, 7)],
        oracle=_try_every_place,
        mistakes={
            diagnosis: partial(_try_every_place, mistake=mistake)
            for mistake, diagnosis in {
                "one axis": "that is the share along one axis, and the mark must fit along both",
                "strict": "you are off by one: a mark as wide as the patch fits in one place",
                "over 1": "you did not keep the share along one axis between 0 and 1",
            }.items()
        },
        advice="Along one axis the pattern repeats every `stride` pixels. At how many of those does it fit?",
    ),
    "crop_each": Exercise(
        cases=lambda: [
            (randn(4, 3, 9, 11), torch.tensor([0, 3, 1, 4]), torch.tensor([2, 0, 4, 1]), 5),
            (randn(2, 1, 7, 6), torch.tensor([3, 0]), torch.tensor([1, 2]), 3),
        ],
        oracle=_cut_each,
        mistakes={
            "`tops` counts rows, and `lefts` columns": partial(_cut_each, mistake="swapped"),
            "every image got the first one's window": partial(_cut_each, mistake="shared"),
        },
        advice="Image i keeps rows tops[i] to tops[i] + size - 1, and columns likewise.",
    ),
}
