import nbformat
import pytest

from book.tools.notebooks import read, write
from book.tools.sync import sync, synced

MODULE = """import math

LIMIT = 3


@decorated
class Thing:
    size = 1  # kept


def helper():
    return "é"
"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "vitbook").mkdir()
    (tmp_path / "vitbook" / "things.py").write_text(MODULE, encoding="utf-8")
    return tmp_path


def test_a_stale_cell_is_reported_then_mended(root):
    marker, path = "# From vitbook/things.py: helper, Thing, LIMIT", root / "chapter.ipynb"
    cells = [nbformat.v4.new_code_cell(source) for source in (f"{marker}\nold", "mine = 1")]
    write(path, nbformat.v4.new_notebook(cells=cells))

    assert sync(path, check=True, root=root) == [marker]
    assert read(path).cells[0].source.endswith("old")
    assert sync(path, check=False, root=root) == [marker]
    body = 'def helper():\n    return "é"\n\n\n@decorated\nclass Thing:\n    size = 1  # kept\n\n\nLIMIT = 3'
    assert [cell.source for cell in read(path).cells] == [f"{marker}\n{body}", "mine = 1"]
    assert sync(path, check=True, root=root) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [("# From vitbook/things.py: gone", "not define gone"), ("# From vitbook.things", "should read")],
)
def test_a_broken_marker_is_an_error(root, line, message):
    with pytest.raises(ValueError, match=message):
        synced(line, root)
