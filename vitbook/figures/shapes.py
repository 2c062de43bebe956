"""The boxes and arrows that diagrams are made of. One unit is the same length across and up."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from vitbook.figures.style import GREY, PALE_BLUE, canvas

Point = tuple[float, float]


def sheet(width: float, height: float) -> tuple[Figure, Axes]:
    """A blank sheet of the page's width."""
    figure, axes = canvas(size=(7.5, 7.5 * height / width))
    axes.set(xlim=(0, width), ylim=(0, height), aspect="equal")
    axes.axis("off")
    return figure, axes


def label(axes: Axes, at: Point, text: str, **options: Any) -> None:
    axes.text(*at, text, **{"ha": "center", "va": "center", "fontsize": 9, **options})


def box(axes: Axes, centre: Point, size: Point, text: str = "", colour: str = PALE_BLUE) -> None:
    corner = (centre[0] - size[0] / 2, centre[1] - size[1] / 2)
    style = "round,pad=0,rounding_size=0.08"
    axes.add_patch(
        FancyBboxPatch(corner, *size, boxstyle=style, facecolor=colour, edgecolor=GREY, linewidth=0.8)
    )
    label(axes, centre, text)


def arrow(axes: Axes, *points: Point, colour: str = GREY) -> None:
    """A line through the points, with a head at the last."""
    axes.plot(*zip(*points[:-1], strict=True), color=colour, linewidth=1.1)
    style = {"arrowstyle": "-|>", "color": colour, "linewidth": 1.1, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", points[-1], points[-2], arrowprops=style)
