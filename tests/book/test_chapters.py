"""Rules that every stored chapter keeps."""

import re

import nbformat

from book.tools.notebooks import CHAPTERS, ROOT
from book.tools.refresh import code_digest


def test_stored_outputs_come_from_the_stored_code(chapter):
    nbformat.validate(chapter)
    assert chapter.metadata.get("outputs_from") == code_digest(chapter), (
        "run python -m book.tools.refresh on it"
    )


def test_every_figure_has_alt_text(chapter):
    figures = [
        cell
        for cell in chapter.cells
        for output in cell.get("outputs", [])
        if any(kind.startswith("image/") for kind in output.get("data", {}))
    ]
    assert figures and all(len(cell.metadata.mystnb.image.alt) > 20 for cell in figures)


def test_text_uses_no_markup_that_colab_would_show_raw(chapter):
    text = "\n".join(cell.source for cell in chapter.cells if cell.cell_type == "markdown")
    assert not re.search(r"```\{|:::|\{(cite|ref|doc|numref)[:a-z]*\}`", text)


def test_every_chapter_is_in_the_table_of_contents():
    listed = re.findall(r"notebooks/(\w+)", (ROOT / "_toc.yml").read_text())
    assert listed == [path.stem for path in CHAPTERS]
