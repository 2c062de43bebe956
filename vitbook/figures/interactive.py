"""Figures that run in the browser alone, with no kernel and no network."""

import base64
import io
import json
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

PAGES = Path(__file__).with_name("pages")


@dataclass(frozen=True)
class Interactive:
    """Shows itself as a cell's last line. `html` is a whole page, which also works saved to a file."""

    title: str
    html: str
    height: int

    @classmethod
    def from_page(cls, name: str, title: str, data: dict[str, Any], height: int) -> "Interactive":
        """`pages/NAME.html`, with the shared style and script, and `data` as the constant DATA."""
        style, script, body = (
            (PAGES / file).read_text(encoding="utf-8") for file in ("shared.css", "shared.js", f"{name}.html")
        )
        constant = json.dumps(data, separators=(",", ":")).replace(
            "<", "\\u003c"
        )  # no text can end the script
        html = (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(title)}</title><style>{style}</style>"
            f"<script>const DATA={constant};\n{script}</script>{body}</html>"
        )
        return cls(title, html, height)

    def __repr__(self) -> str:
        return f"[{self.title}: an interactive figure. If you cannot see it, run this cell again.]"

    def _repr_html_(self) -> str:
        style = f"width:100%;max-width:420px;height:{self.height}px;border:0"
        content = f'title="{escape(self.title)}" srcdoc="{escape(self.html)}"'
        return f'<iframe sandbox="allow-scripts" style="{style}" {content}></iframe>'


def picture_address(image: Tensor) -> str:
    """A uint8 (c, h, w) image as a data URL."""
    buffer = io.BytesIO()
    Image.fromarray(image.expand(3, -1, -1).permute(1, 2, 0).cpu().numpy()).save(buffer, "jpeg", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
