"""Tables that a notebook shows as HTML and a terminal as text."""

from collections.abc import Iterable, Sequence
from html import escape

CELL_STYLE = "text-align:left;padding:0.2em 0.7em"


class Table:
    """Whole numbers get thousands separators. Format other numbers before passing them."""

    def __init__(self, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> None:
        self.header, self.caption = list(header), caption
        self.rows = [[f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows]

    def __repr__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*text, self.caption]).rstrip()

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            return (
                "<tr>" + "".join(f'<{tag} style="{CELL_STYLE}">{escape(c)}</{tag}>' for c in cells) + "</tr>"
            )

        body = "".join(row(cells, "td") for cells in self.rows)
        content = f"<thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody>"
        table = f'<table class="dataframe" style="margin-left:0">{content}</table>'
        caption = f"<p><small><em>{escape(self.caption)}</em></small></p>" if self.caption else ""
        # The class keeps MathJax from reading dollar signs in the cells.
        return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{table}{caption}</div>'
