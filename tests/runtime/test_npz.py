import io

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
