"""Figures made of images: galleries, predictions and attention laid over a photo."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from torch import Tensor

from vitbook.figures.style import canvas, show_image


def draw_gallery(images: Sequence[Tensor] | Tensor, titles: Sequence[str] = (), columns: int = 8) -> Figure:
    rows = math.ceil(len(images) / columns)
    title_height = 0.2 * max((title.count("\n") + 1 for title in titles), default=0)
    figure, grid = canvas(rows, columns, size=(7.5, rows * (7.5 / columns + title_height)), squeeze=False)
    for index, axes in enumerate(grid.flat):
        axes.axis("off")
        if index < len(images):
            show_image(axes, images[index], titles[index] if titles else "")
            axes.title.set_fontsize(10 if columns <= 4 else 8)
    return figure


def draw_prediction(image: Tensor, guesses: Sequence[tuple[str, float]]) -> Figure:
    figure, (left, right) = canvas(1, 2, size=(7.5, 2.7), width_ratios=(1, 1.1))
    show_image(left, image)
    names, probabilities = zip(*guesses, strict=True)
    bars = right.barh(range(len(names)), probabilities)
    right.bar_label(bars, [f"{probability:.1%}" for probability in probabilities], padding=3)
    right.set_yticks(range(len(names)), names, parse_math=False)
    right.set(xlabel="probability", xlim=(0, 1.2), xticks=(0, 0.5, 1))
    right.xaxis.set_major_formatter(PercentFormatter(1))
    right.invert_yaxis()
    return figure


def overlay(axes: Axes, image: Tensor, heat: Tensor, title: str = "") -> None:
    """Lay a (rows, columns) map over a grey copy of an image: dark for 0, yellow for the map's maximum."""
    show_image(axes, (image / 255).mean(dim=0, keepdim=True), title)
    height, width = image.shape[1:]
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    axes.imshow(
        heat.detach().float().cpu().numpy(), extent=extent, alpha=0.65, vmin=0, interpolation="nearest"
    )
