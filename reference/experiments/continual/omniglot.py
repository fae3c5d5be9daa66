"""Omniglot (Lake, Salakhutdinov and Tenenbaum 2015) as it is downloaded, or a stand-in for it.

Characters are (classes, 20 drawings, 28, 28), with ink at 1 and paper at 0.
"""

import hashlib
import io
import os
import sys
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from multiprocessing import parent_process
from pathlib import Path, PurePath
from typing import IO

import numpy as np
from PIL import Image

from reference.backend import Array
from reference.continual.image_sets import is_hidden, search
from reference.runtime.npz import DAMAGE

OFFICIAL = "ed224c6eac86ff74f868"
"""The digest of the real Omniglot. Only results on it are set beside published ones."""
PARTS = "images_background", "images_evaluation"
DRAWINGS, SIDE, FEWEST_CLASSES = 20, 28, 4
MOST_ZIP_BYTES, MOST_IMAGES, MOST_PNG_BYTES, MOST_PIXELS = 2**28, 100_000, 2**20, 2**18
UNREADABLE: tuple[type[Exception], ...] = (
    *DAMAGE, OSError, EOFError, RuntimeError, SyntaxError, zlib.error, Image.DecompressionBombError
)  # fmt: skip


def find(path: Path, part: str) -> Path | None:
    """A part's zip or else its folder: in `path`, up to two folders below it, or beside it."""
    if path.stem == part and path.exists():
        return path
    folder = path.parent if path.stem in PARTS else path
    return next(iter(search(folder, f"{part}.zip", part)), None)


def is_in(path: Path) -> bool:
    """Whether either part is there."""
    return any(find(path, part) for part in PARTS)


def read(path: Path) -> tuple[Array, Array, str]:
    """The background and evaluation characters, and a digest of their pixels before scaling."""
    sources = []
    for part in PARTS:
        if (source := find(path, part)) is None:
            lack = f"has no {part}.zip, and no folder {part}" if path.exists() else "does not exist"
            raise FileNotFoundError(f"{path} {lack}")
        sources.append(source)
    return _read_once(tuple(sources), tuple(source.stat().st_ctime_ns for source in sources))


@lru_cache(maxsize=1)
def _read_once(sources: tuple[Path, ...], version: object) -> tuple[Array, Array, str]:
    parts, digest = [], hashlib.sha256()
    for source in sources:
        characters: dict[PurePath, dict[str, Array]] = defaultdict(dict)
        for name, image in _images(source):
            digest.update(image.tobytes())
            small = image.resize((SIDE, SIDE), Image.Resampling.BOX)
            characters[name.parent][name.stem] = np.asarray(small)
        _check_whole(source, characters)
        pixels = np.array([list(drawings.values()) for drawings in characters.values()])
        parts.append(1 - pixels / np.float32(255))
    if (code := digest.hexdigest()[:20]) != OFFICIAL and parent_process() is None:
        counts = f"{len(parts[0])} and {len(parts[1])} characters, against 964 and 659"
        print(f"{sources[0].parent} is not the official Omniglot: {counts}.", file=sys.stderr)
    return parts[0], parts[1], code


def stand_in(classes: int, rng: np.random.Generator) -> Array:
    """Made-up characters of three curved strokes. Each drawing moves their ends and bends."""
    corners = rng.uniform(3, SIDE - 4, (classes, 1, 3, 3, 2))
    corners = corners + rng.normal(0, 1.5, (classes, DRAWINGS, 3, 3, 2))
    t = np.linspace(0, 1, 20)[:, None]
    points = np.hstack([(1 - t) ** 2, 2 * t * (1 - t), t**2]) @ corners  # Bézier curves.
    drawn = []
    for drawings in points.reshape(classes, DRAWINGS, -1, 2, 1):
        down, across = np.moveaxis(np.exp(-((drawings - np.arange(SIDE)) ** 2)), 2, 0)
        drawn.append(np.minimum(down.mT @ across / 2, 1))
    return np.array(drawn, np.float32)


def _images(source: Path) -> Iterator[tuple[PurePath, Image.Image]]:
    """Each PNG of a zip or a folder, in the order of their names."""
    name = source
    try:
        if source.is_dir():
            for name in _pictures(source, _walk(source)):
                with name.open("rb") as file:
                    yield name, _decode(file)
            return
        if source.stat().st_size > MOST_ZIP_BYTES:
            raise ValueError(f"it is larger than {MOST_ZIP_BYTES:,} bytes")
        with zipfile.ZipFile(source) as archive:
            members = {Path(f"{source}/{member}"): member for member in archive.namelist()}
            for name in _pictures(source, members):
                with archive.open(members[name]) as member:
                    yield name, _decode(member)
    except UNREADABLE as error:
        raise ValueError(f"cannot read {name}: {error}") from None


def _walk(source: Path) -> Iterator[Path]:
    """Every file below a folder. Links are followed, but into no folder twice."""
    seen = set()
    for root, inside, names in os.walk(source, followlinks=True):
        inside.sort()
        if (folder := Path(root)).resolve() in seen or is_hidden(folder.relative_to(source)):
            inside.clear()
            continue
        seen.add(folder.resolve())
        if folder.match("character[0-9][0-9]") and not any(folder.glob("*.png")):
            raise ValueError(f"{folder.relative_to(source)}: its drawings are missing")
        yield from (folder / name for name in names)


def _pictures(source: Path, names: Iterable[Path]) -> list[Path]:
    found = [x for x in names if x.suffix == ".png" and not is_hidden(x.relative_to(source))]
    if len(found) > MOST_IMAGES:
        raise ValueError(f"it has more than {MOST_IMAGES:,} images")
    return sorted(found, key=lambda name: name.parts)


def _decode(file: IO[bytes]) -> Image.Image:
    if len(content := file.read(MOST_PNG_BYTES + 1)) > MOST_PNG_BYTES:
        raise ValueError(f"it is larger than {MOST_PNG_BYTES:,} bytes")
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image = Image.open(io.BytesIO(content), formats=["PNG"])
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"it has more than {MOST_PIXELS:,} pixels")
    return image.convert("L")


def _check_whole(source: Path, characters: dict[PurePath, dict[str, Array]]) -> None:
    for folder, drawings in characters.items():
        if len(drawings) != DRAWINGS:
            number = min(drawings).partition("_")[0]
            lacking = {f"{number}_{i + 1:02}" for i in range(DRAWINGS)} - drawings.keys()
            hint = f": {min(lacking)}.png is missing" if lacking else ""
            raise ValueError(f"{folder} has {len(drawings)} drawings, not {DRAWINGS}{hint}")
    if len(characters) < FEWEST_CLASSES:
        raise ValueError(f"{source} has {len(characters)} characters, not {FEWEST_CLASSES} or more")
