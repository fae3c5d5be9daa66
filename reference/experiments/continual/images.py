"""The images that the experiments use: scikit-learn's digits, or a folder in MNIST's format."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reference.backend import Array
from reference.continual import idx, image_sets
from reference.experiments.engine.jobs import Settings

MNIST = "25c98f992c005963b742"
"""The digest of the real MNIST. Only results on it are set beside published ones."""
FEWEST_CLASSES, FEWEST_TRAINING_IMAGES = 4, 10


class Labelled(NamedTuple):
    """Images (N, height, width) in [0, 1], and labels (N,) that count the classes from 0."""

    images: Array
    labels: Array

    def take(self, rows: Array) -> "Labelled":
        """Some of them."""
        return Labelled(self.images[rows], self.labels[rows])


def source(folder: Path | None, per_class: int | None) -> dict[str, Any]:
    """Check the data, and describe it for a job. Other contents get another description."""
    place = None
    if folder is not None:  # A link to a file must keep its name, which says what it holds.
        place = str(folder.parent.resolve() / folder.name if folder.is_file() else folder.resolve())
    return {"folder": place, "digest": _read(place)[1], "per_class": per_class, "tuning": False}


def describe(data: Settings) -> str:
    """Its name, for a caption."""
    if data["folder"] is None:
        return "scikit-learn's 8×8 digits"
    name = "MNIST" if data["digest"] == MNIST else f"the images in {Path(data['folder']).name}"
    return f"{name} (at most {data['per_class']} a class)" if data["per_class"] else name


def load(data: Settings) -> tuple[Labelled, Labelled]:
    """The training and test sets. Tuning tests on a fifth of the first, never on the second."""
    raw, digest = _read(data["folder"])
    if digest != data["digest"]:
        raise ValueError(f"the images in {data['folder']} changed during the run")
    classes, brightest = np.unique(raw.train_labels), np.float32(max(1, raw.train_images.max()))
    sets = []
    for images, labels in (raw.train_images, raw.train_labels), (raw.test_images, raw.test_labels):
        rows = _rank_in_class(labels) < (data["per_class"] or len(labels))
        sets.append(Labelled(images[rows] / brightest, classes.searchsorted(labels[rows])))
    train, test = sets
    if data["tuning"]:
        held_out = _rank_in_class(train.labels) % 5 == 0
        return train.take(~held_out), train.take(held_out)
    return train, test


def _rank_in_class(labels: Array) -> Array:
    """For each image, how many of its class come before it."""
    ranks = np.zeros(len(labels), int)
    for label in np.unique(labels):
        ranks[labels == label] = np.arange(np.sum(labels == label))
    return ranks


def _read(folder: str | None) -> tuple[idx.Images, str]:
    sets = image_sets.find(Path(folder)) if folder else []
    stats = [path.stat() for found in sets for path in found.files if path]
    return _read_once(folder, tuple((stat.st_size, stat.st_ctime_ns) for stat in stats))


@lru_cache(maxsize=1)
def _read_once(folder: str | None, version: object) -> tuple[idx.Images, str]:
    raw = idx.read_folder(folder) if folder else _digits()
    classes, counts = np.unique(raw.train_labels, return_counts=True)
    if len(classes) < FEWEST_CLASSES or counts.min() < FEWEST_TRAINING_IMAGES:
        raise ValueError(
            f"{folder} needs {FEWEST_CLASSES} or more classes, each with {FEWEST_TRAINING_IMAGES} "
            f"or more training images; it has {len(classes)}, and the rarest has {counts.min()}"
        )
    if len(odd := np.setxor1d(classes, raw.test_labels)):
        raise ValueError(f"{folder} has class {odd[0]} in only one of its two label files")
    digest = hashlib.sha256()
    for array in raw:
        digest.update(str(array.shape).encode() + array.tobytes())
    return raw, digest.hexdigest()[:20]


def _digits() -> idx.Images:
    """Alpaydin and Kaynak's 1,797 digits. Every fourth of each class is for testing."""
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        raise RuntimeError(
            'the bundled digits need scikit-learn: run pip install "oml-reference[continual]", '
            "or give --data DIR"
        ) from None
    digits = load_digits()
    images, labels = digits.images.astype(np.uint8), digits.target.astype(np.uint8)
    test = _rank_in_class(labels) % 4 == 0
    return idx.Images(images[~test], labels[~test], images[test], labels[test])
