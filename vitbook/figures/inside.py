"""Pictures of what is inside a ViT."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from einops import rearrange
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from vitbook.figures.style import GREY, canvas


def draw_similarity_tiles(tables: Mapping[str, Tensor]) -> Figure:
    """For each (rows, columns, rows, columns) table, one small map in each patch's place."""
    figure, panels = canvas(1, len(tables), size=(7.5, 3.5 if len(tables) > 1 else 5.5), squeeze=False)
    for axes, (title, similarity) in zip(panels[0], tables.items(), strict=True):
        rows, columns = similarity.shape[:2]
        tiles = F.pad(similarity.cpu(), (0, 1, 0, 1), value=torch.nan)
        extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
        drawn = axes.imshow(
            rearrange(tiles, "r c h w -> (r h) (c w)"),
            vmin=-1,
            vmax=1,
            extent=extent,
            interpolation="nearest",
        )
        axes.set(title=title, xlabel="patch column", ylabel="patch row")
    figure.colorbar(drawn, ax=panels[0], label="cosine similarity")
    return figure


def draw_distances(distances: Mapping[str, Tensor], uniform: float) -> Figure:
    """A dot for each head of each (layers, heads) table. `uniform` is what even attention would give."""
    figure, panels = canvas(1, len(distances), size=(7.5, 3), sharey=True, squeeze=False)
    for axes, (title, table) in zip(panels[0], distances.items(), strict=True):
        axes.plot(table.cpu(), "o", color="C0", alpha=0.6)
        axes.axhline(uniform, color=GREY, linestyle="--", linewidth=1, label="even attention")
        axes.set(title=title, xlabel="block")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0, 0].set(ylabel="mean attention distance (pixels)", ylim=(0, None))
    panels[0, 0].legend(loc="lower right")
    return figure
