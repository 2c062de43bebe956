"""Diagrams that compare models, or ways of training them, as rows of boxes."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from vitbook.figures.shapes import arrow, box, label, sheet
from vitbook.figures.style import PALE_BLUE, PALE_GREEN, PALE_GREY, PALE_ORANGE

Stage = tuple[str, str]  # text and colour


def draw_pipelines(rows: Mapping[str, Sequence[Stage]]) -> Figure:
    figure, axes = sheet(12, 1.25 * len(rows))
    for row, (name, stages) in enumerate(rows.items()):
        y, pitch = 1.25 * (len(rows) - row - 0.5), 10.2 / len(stages)
        label(axes, (0, y), name, ha="left", weight="bold")
        for index, (text, colour) in enumerate(stages):
            left = 2.1 + index * pitch
            box(axes, (left + pitch / 2 - 0.2, y), (pitch - 0.4, 0.95), text, colour)
            if index:
                arrow(axes, (left - 0.4, y), (left, y))
    return figure


def draw_three_models() -> Figure:
    image, pool = ("32 × 32\nimage", PALE_GREY), ("average,\nthen classify", PALE_GREY)
    return draw_pipelines(
        {
            "ResNet": [
                image,
                ("convolutions,\ndown to 8 × 8", PALE_ORANGE),
                ("convolutions,\ndown to 4 × 4", PALE_ORANGE),
                pool,
            ],
            "hybrid": [
                image,
                ("convolutions,\ndown to 8 × 8", PALE_ORANGE),
                ("5 ViT blocks\non 64 tokens", PALE_BLUE),
                pool,
            ],
            "ViT": [
                image,
                ("cut into an 8 × 8\ngrid of patches", PALE_BLUE),
                ("6 ViT blocks\non 64 tokens", PALE_BLUE),
                pool,
            ],
        }
    )


def draw_transfer() -> Figure:
    image, head = ("your images", PALE_GREY), ("new head:\ntrained", PALE_ORANGE)
    return draw_pipelines(
        {
            "from scratch": [image, ("random body:\ntrained", PALE_ORANGE), head],
            "probe": [image, ("pretrained body:\nfrozen", PALE_BLUE), head],
            "fine-tuning": [image, ("pretrained body:\ntrained further", PALE_ORANGE), head],
        }
    )


def draw_pretraining() -> Figure:
    body = ("ViT body", PALE_BLUE)
    return draw_pipelines(
        {
            "1. pretrain": [
                ("many images,\nno labels", PALE_GREY),
                ("hide half of\nthe patches", PALE_ORANGE),
                body,
                ("guess their\ncolours", PALE_GREEN),
            ],
            "2. fine-tune": [
                ("few images,\nwith labels", PALE_GREY),
                ("hide nothing", PALE_GREY),
                ("the same\nViT body", PALE_BLUE),
                ("new head:\nguess the class", PALE_GREEN),
            ],
        }
    )
