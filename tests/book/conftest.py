import pytest

from book.tools.notebooks import CHAPTERS, read


@pytest.fixture(params=CHAPTERS, ids=lambda path: path.stem)
def chapter(request):
    return read(request.param)
