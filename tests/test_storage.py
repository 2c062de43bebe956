from unittest.mock import Mock

import pytest
import torch

from vitbook.files import write_atomically
from vitbook.storage import read_tensors, write_tensors


def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path, monkeypatch):
    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr("os.fsync", Mock(side_effect=OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_file_reads_back_unless_it_is_newer_another_kind_or_cut(tmp_path):
    path, tensors = tmp_path / "file", {"a": torch.randn(2, 3).T, "b": torch.tensor(3)}
    write_tensors(path, "model", 2, {"names": ("é", "猫")}, tensors)
    header, found = read_tensors(path, "model", 2)
    assert header == {"names": ["é", "猫"]}
    torch.testing.assert_close(found, tensors, rtol=0, atol=0)
    with pytest.raises(ValueError, match="upgrade"):
        read_tensors(path, "model", 1)
    with pytest.raises(ValueError, match="not a vitbook checkpoint"):
        read_tensors(path, "checkpoint", 2)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ValueError, match="damaged"):
        read_tensors(path, "model", 2)
