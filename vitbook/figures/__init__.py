"""The book's figures, in one style. Modules beside this one draw the diagrams of each topic."""

from vitbook.figures.style import canvas, show, show_image
from vitbook.figures.tables import Table

__all__ = ["Table", "canvas", "show", "show_image"]
