"""Recorded results, drawn with every seed showing."""

from collections.abc import Mapping, Sequence
from statistics import mean

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from vitbook.experiments.records import Record
from vitbook.figures.style import BLUE, PALE_BLUE, canvas

Arms = Mapping[str, Sequence[Record]]


def summarise(records: Sequence[Record]) -> str:
    """The mean test accuracy, with its range over the seeds."""
    scores = [record.accuracy for record in records]
    if len(scores) < 2:
        return f"{scores[0]:.1%} (one seed)" if scores else "not recorded"
    return f"{mean(scores):.1%} ({100 * min(scores):.1f} to {100 * max(scores):.1f}, {len(scores)} seeds)"


def provenance(records: Sequence[Record]) -> str:
    """Where the numbers come from, for a caption."""
    hardware = " and ".join(sorted({record.hardware for record in records}))
    first = records[0]
    return f"recorded at {first.scale} size on {hardware}; {first.data}"


def draw_arms(arms: Arms) -> Figure:
    """A bar for each arm's mean test accuracy, and a dot for each seed."""
    figure, axes = canvas(size=(7.5, 0.8 + 0.36 * len(arms)))
    for row, records in enumerate(arms.values()):
        if scores := [record.accuracy for record in records]:
            axes.barh(row, mean(scores), height=0.7, color=PALE_BLUE)
            axes.scatter(scores, [row] * len(scores), s=14, color=BLUE, zorder=3)
            axes.text(max(scores) + 0.015, row, f"{mean(scores):.1%}", va="center")
    axes.set(
        xlabel="test accuracy (bar: mean; dots: seeds)",
        xlim=(0, 1),
        yticks=range(len(arms)),
        yticklabels=list(arms),
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    return figure
