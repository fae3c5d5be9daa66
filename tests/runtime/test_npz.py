import io
import os

import numpy as np
import pytest

from reference.runtime import npz
from tests.support import assert_identical

ARRAY = np.arange(6.0).reshape(2, 3)


def as_bytes(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    return file.getvalue()


@pytest.mark.parametrize("version", [(1, 0), (2, 0)])
@pytest.mark.parametrize("array", [ARRAY, ARRAY.T, ARRAY.astype(">f4"), ARRAY[:0]])
def test_an_array_comes_back_as_numpy_wrote_it(array, version):
    offered = []
    read = npz.read_array(io.BytesIO(as_bytes(array, version)), lambda *x: offered.append(x))
    assert_identical(read, array)
    assert offered == [(array.shape, array.dtype)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_bytes(ARRAY)[:-1], "is truncated"),
        (as_bytes(ARRAY) + b"0", "past its end"),
        (as_bytes(ARRAY, (3, 0)), r"format \(3, 0\)"),
        (as_bytes(np.array([{}])), "pickled"),
    ],
    ids=["short", "long", "later format", "objects"],
)
def test_an_array_that_cannot_be_read_says_why(content, message):
    with pytest.raises(ValueError, match=message):
        npz.read_array(io.BytesIO(content), lambda *_: None)


def test_a_file_is_replaced_only_once_its_block_has_ended_well(tmp_path):
    (path := tmp_path / "kept").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), npz.replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    with npz.replacing(path) as file:
        file.write(b"new")
        assert path.read_bytes() == b"old"
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"new", [path])


posix = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX's links, modes or pipes")


@posix
def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    link.symlink_to(real)
    for text in b"first", b"second":
        with npz.replacing(link) as file:
            file.write(text)
        assert link.is_symlink() and real.read_bytes() == text
        assert text == b"first" or real.stat().st_mode & 0o777 == 0o600
        real.chmod(0o600)


@posix
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="pipe, not a file"), npz.replacing(pipe):
        pass
    assert pipe.is_fifo()
