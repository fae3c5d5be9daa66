"""Finding the image sets in a folder, under the names and in the layouts that downloads have."""

import re
from collections import defaultdict
from pathlib import Path, PurePath
from typing import NamedTuple

IDX_NAME = re.compile(
    r"(?P<prefix>(?:\w[\w-]*[-_])?)(?P<part>train|t10k|test)-(?P<kind>images|labels)"
    r"[-.]idx(?:[13]-ubyte|2-int)(?:\.gz)?"
)
PARTS = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
USUAL_PLACES = ("", "raw", "*/raw")
"""MNIST's own file names in the first of these win over other sets. torchvision uses the last."""


class ImageSet(NamedTuple):
    """The files of one set, in the order of PARTS, with None for any that is missing."""

    place: Path
    prefix: str  # What the names begin with, such as "emnist-digits-".
    files: tuple[Path | None, ...]

    def example(self) -> Path:
        """A file by which a user can ask for this set."""
        return next(filter(None, self.files))


def is_hidden(name: PurePath) -> bool:
    """Whether a relative path goes through what a file manager or a notebook leaves behind."""
    return any(part.startswith(".") or part == "__MACOSX" for part in name.parts)


def search(folder: Path, *patterns: str) -> list[Path]:
    """What matches in a folder and up to two folders below it, nearest first, unless hidden."""
    places = ("*/" * depth + pattern for depth in range(3) for pattern in patterns)
    found = (path for place in places for path in sorted(folder.glob(place)))
    return [path for path in found if not is_hidden(path.relative_to(folder))]


def find(path: Path) -> list[ImageSet]:
    """The sets in a folder and up to two folders below it, or the one that a file belongs to."""
    if path.is_file():
        if path.suffix == ".npz":
            return [ImageSet(path.parent, path.name, (path,) * 4)]
        if not IDX_NAME.fullmatch(path.name):
            raise NotADirectoryError(f"{path} is not a folder, a .npz file or named as an IDX file")
        place, prefix = _home(path)
        beside = _group([*place.glob("*"), *place.glob("*idx*/*")])
        copies = [found for found in beside if (found.place, found.prefix) == (place, prefix)]
        return [found for found in copies if path in found.files] or copies[:1]
    if not path.is_dir():
        raise NotADirectoryError(f"{path} is not a folder")
    sets = _group(search(path, "*idx*"))
    sets += [found for file in search(path, "mnist.npz") if file.is_file() for found in find(file)]
    if not sets:
        raise FileNotFoundError(f"{path} has no {PARTS[0]}, gzipped or not, and no mnist.npz")
    return sets


def has_any(path: Path) -> bool:
    """Whether `find` finds a set, whole or not."""
    try:
        return bool(find(path))
    except OSError:
        return False


def usual(folder: Path, sets: list[ImageSet]) -> ImageSet | None:
    """The one whole set with MNIST's own file names in the first usual place that has any."""
    whole = [found for found in sets if not found.prefix and all(found.files)]
    for pattern in USUAL_PLACES:
        places = list(folder.glob(pattern)) if pattern else [folder]
        if there := [found for found in whole if found.place in places]:
            return there[0] if all(found.place == there[0].place for found in there) else None
    return None


def _group(files: list[Path]) -> list[ImageSet]:
    """Sort files into sets. Second copies of all four files, gzipped say, make a second set."""
    homes: dict[tuple[Path, str], list[list[Path | None]]] = defaultdict(lambda: [[], [], [], []])
    for file in sorted(files, key=_preference):
        if (match := IDX_NAME.fullmatch(file.name)) and file.is_file():
            part = 2 * (match["part"] != "train") + (match["kind"] == "labels")
            homes[_home(file)][part].append(file)
    return [
        ImageSet(*home, chosen)
        for home, parts in homes.items()
        for chosen in zip(*(copies or [None] for copies in parts), strict=False)
    ]


def _home(file: Path) -> tuple[Path, str]:
    """A file's place and prefix. Kaggle wraps each file in a folder of the same name."""
    wrapped = IDX_NAME.fullmatch(file.parent.name)
    return file.parents[1 if wrapped else 0], IDX_NAME.sub(r"\g<prefix>", file.name)


def _preference(file: Path) -> tuple[int, bool, bool, Path]:
    return len(file.parts), file.name.startswith("test"), file.suffix == ".gz", file
