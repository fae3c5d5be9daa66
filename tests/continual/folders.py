"""Small folders in MNIST's format."""

import gzip
import struct

import numpy as np

NAMES = [
    f"{part}-{kind}-ubyte" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1")
]


def encode(array):
    header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def draw(seed=0):
    """The four arrays of a set of 5×6 images in the classes 1 to 4."""
    rng, arrays = np.random.default_rng(seed), []
    for count in 48, 12:
        arrays += [rng.integers(256, size=(count, 5, 6)), 1 + np.arange(count) % 4]
    return arrays


def write(folder, zipped=False, dotted=False, seed=0, prefix="", wrapped=False):
    """Returns the four arrays. With a prefix, t10k is called test, as in EMNIST and QMNIST."""
    arrays = draw(seed)
    for name, array in zip(NAMES, arrays, strict=True):
        name = prefix + name.replace("t10k", "test") if prefix else name
        path = (
            folder
            / (name * wrapped)
            / (name.replace("-idx", ".idx" if dotted else "-idx") + ".gz" * zipped)
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(encode(array)) if zipped else encode(array))
    return arrays
