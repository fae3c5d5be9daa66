import gzip
import struct

import numpy as np
import pytest

from reference.continual.idx import read_folder
from tests.continual.folders import NAMES, draw, encode, write


@pytest.mark.parametrize("inside", ["", "raw", "MNIST/raw", "archive"])
@pytest.mark.parametrize("dotted", [False, True])
@pytest.mark.parametrize("zipped", [False, True])
def test_every_layout_reads_back(tmp_path, inside, dotted, zipped):
    written = write(tmp_path / inside, zipped, dotted)
    assert all(map(np.array_equal, read_folder(str(tmp_path)), written))


@pytest.mark.parametrize(
    ("which", "damage", "message"),
    [
        (0, lambda data: data[:-1], "is truncated"),
        (1, lambda data: data[:6], "header is incomplete"),
        (1, lambda data: b"", "header is incomplete"),
        (2, lambda data: data + b"\0", "past its end"),
        (0, lambda data: gzip.compress(data)[:-20], "gzip stream ends early"),
        (0, lambda data: gzip.compress(data)[:-8] + bytes(8), "damaged gzip"),
        (2, lambda data: encode(np.zeros(12)), "magic number 0x00000801, not 0x00000803"),
        (3, lambda data: b"<html>Not found</html>", "magic number"),
        (3, lambda data: encode(np.zeros(11)), "has 12 images, but .* has 11 labels"),
        (2, lambda data: encode(np.zeros((12, 6, 5))), r"shape \(6, 5\), but"),
        (0, lambda data: data[:4] + b"\xff" * 12, "it must hold 1 to"),
    ],
)
def test_an_error_names_the_damaged_file(tmp_path, which, damage, message):
    write(tmp_path)
    path = tmp_path / NAMES[which]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message) as caught:
        read_folder(tmp_path)
    assert str(path) in str(caught.value)


def test_a_missing_file_or_folder_is_named(tmp_path):
    write(tmp_path)
    (tmp_path / NAMES[3]).unlink()
    with pytest.raises(FileNotFoundError, match=NAMES[3]):
        read_folder(tmp_path)
    with pytest.raises(NotADirectoryError, match="nowhere is not a folder"):
        read_folder(tmp_path / "nowhere")


def test_two_data_sets_under_one_root_are_not_chosen_between(tmp_path):
    write(tmp_path / "MNIST/raw")
    write(tmp_path / "FashionMNIST/raw", seed=1)
    with pytest.raises(ValueError, match=r"several data sets.*FashionMNIST.* or .*MNIST"):
        read_folder(tmp_path)


def assert_reads(path, expected):
    for array, wanted in zip(read_folder(path), expected, strict=True):
        np.testing.assert_array_equal(array, wanted.astype(np.uint8), strict=True)


def write_keras(path, seed=0, **replaced):
    arrays = dict(zip(("x_train", "y_train", "x_test", "y_test"), draw(seed), strict=True))
    np.savez(path, **arrays | replaced)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("inside", ["", "archive"])
def test_copies_of_one_set_are_one_set(tmp_path, inside):
    folder = tmp_path / inside
    assert_reads(tmp_path, write(folder, wrapped=True))
    write(folder, dotted=True)
    write(tmp_path / "MNIST/raw")
    write(tmp_path / "MNIST/raw", zipped=True)
    write_keras(tmp_path / "mnist.npz")
    (folder / f"._{NAMES[0]}").write_bytes(b"macOS leaves these")
    assert_reads(tmp_path, draw())


@pytest.mark.parametrize(("split", "first"), [("digits", 0), ("letters", 1)])
def test_emnist_is_turned_upright_and_its_letters_count_from_zero(tmp_path, split, first):
    x, y, test_x, test_y = write(tmp_path / "gzip", zipped=True, prefix=f"emnist-{split}-")
    assert_reads(tmp_path, [x.swapaxes(1, 2), y - first, test_x.swapaxes(1, 2), test_y - first])


def test_qmnists_class_is_the_first_of_its_eight_columns(tmp_path):
    written = write(tmp_path, prefix="qmnist-")
    for part, labels in ("train", written[1]), ("test", written[3]):
        (tmp_path / f"qmnist-{part}-labels-idx1-ubyte").unlink()
        table = np.column_stack([labels, np.full((len(labels), 7), 281_769)]).astype(">i4")
        data = struct.pack(">3I", 0xC02, *table.shape) + table.tobytes()
        (tmp_path / f"qmnist-{part}-labels-idx2-int.gz").write_bytes(gzip.compress(data))
    (tmp_path / "xnist-images-idx3-ubyte").write_bytes(b"")
    assert_reads(tmp_path, written)


def test_different_sets_are_named_and_each_name_reads_its_set(tmp_path):
    write(tmp_path, prefix="one-", seed=0)
    write(tmp_path, prefix="two-", seed=1, wrapped=True)
    write_keras(tmp_path / "mnist.npz", seed=2)
    with pytest.raises(ValueError, match="several data sets") as caught:
        read_folder(tmp_path)
    names = str(caught.value).split("naming ")[1].split(" or ")
    for seed, name in zip(range(3), names, strict=True):
        assert_reads(name, draw(seed))


@pytest.mark.parametrize("inside", ["", "raw", "MNIST/raw"])
def test_mnists_own_names_in_a_usual_place_win_with_a_warning(tmp_path, inside):
    written = write(tmp_path / inside)
    write(tmp_path / "fashion", seed=1)
    (tmp_path / "mnist.npz").write_bytes(b"half a download")
    with pytest.warns(UserWarning, match=r"several data sets.*fashion.*mnist\.npz"):
        assert_reads(tmp_path, written)


def test_gzipped_files_of_another_set_are_not_taken_for_copies(tmp_path):
    unpacked, zipped = write(tmp_path), write(tmp_path, zipped=True, seed=1)
    with pytest.warns(UserWarning, match="several data sets"):
        assert_reads(tmp_path, unpacked)
    assert_reads(tmp_path / f"{NAMES[1]}.gz", zipped)


@pytest.mark.parametrize(
    ("replaced", "message"),
    [
        ({"y_train": np.array([{}] * 48)}, "pickled"),
        ({"x_test": np.zeros((12, 5, 6))}, "not integers with 3 axes"),
        ({"y_test": np.arange(12) * 100}, "not 0 to 255"),
        ({"y_test": np.arange(11)}, "has 11 labels"),
    ],
)
def test_kerass_file_is_read_or_its_fault_is_named(tmp_path, replaced, message):
    write_keras(tmp_path / "mnist.npz")
    assert_reads(tmp_path, draw())
    write_keras(tmp_path / "mnist.npz", **replaced)
    with pytest.raises(ValueError, match=rf"mnist\.npz.*{message}"):
        read_folder(tmp_path)


@pytest.mark.parametrize("hidden", [".Trash", "__MACOSX", "raw/.ipynb_checkpoints"])
def test_a_hidden_set_is_read_only_if_it_is_named(tmp_path, hidden):
    shown, other = write(tmp_path / "a"), write(tmp_path / hidden, seed=1)
    np.testing.assert_equal(list(read_folder(tmp_path)), shown)
    np.testing.assert_equal(list(read_folder(tmp_path / hidden)), other)


def test_stray_files_do_not_hide_the_one_whole_set(tmp_path):
    written = write(tmp_path / "whole", prefix="qmnist-")
    write(tmp_path / "partial", seed=1)
    (tmp_path / "partial" / NAMES[0]).unlink()
    assert_reads(tmp_path, written)
