"""Reads images and their labels from IDX folders, .npz files and folders of pictures."""

import gzip
import math
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from sweeps.errors import BadInput, listing
from sweeps.spec import limits

_PICTURES = (".png", ".jpg", ".jpeg")
_NPZ_NAMES = (("x", "y"), ("images", "labels"), ("data", "target"), ("arr_0", "arr_1"))
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}

Array = NDArray[Any]


@dataclass(frozen=True)
class LabelledImages:
    x: Array
    labels: Array


def is_images(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".npz", *_PICTURES) or _is_idx(path)


def read_labelled(path: Path) -> list[LabelledImages]:
    """Read the images to split, and after them the source's own test images if it has any."""
    if not path.is_dir():
        return _read_npz(path)
    if any(map(_is_idx, _visible(path))):
        return _read_idx_folder(path)
    if {"train", "test"} <= {folder.name for folder in _visible(path)}:
        return _read_classes([path / "train", path / "test"])
    return _read_classes([path])


def read_unlabelled(path: Path, shape: Sequence[int]) -> tuple[Array, list[str] | None]:
    """Read images to predict, with their file names if they have any. `shape` is the model's."""
    if _is_idx(path):
        return _read_idx(path), None
    if path.suffix.lower() == ".npz":
        arrays = _open_npz(path)
        names = [name for x, _ in _NPZ_NAMES for name in (x, f"{x}_test") if name in arrays]
        if not names:
            raise BadInput(f"{path}: the images must be named x, and it has {listing(arrays)}.")
        return arrays[names[0]], None
    files = _pictures(path) if path.is_dir() else [path]
    if not files:
        raise BadInput(f"{path}: there is no PNG or JPEG file in it. Name an IDX file itself.")
    names = [str(file.relative_to(path if path.is_dir() else path.parent)) for file in files]
    return _read_pictures(files, (shape[2], shape[1]), "L" if shape[0] == 1 else "RGB"), names


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def _pictures(folder: Path) -> list[Path]:
    return [
        file
        for path in _visible(folder)
        for file in (_pictures(path) if path.is_dir() else [path])
        if file.suffix.lower() in _PICTURES
    ]


def _read_classes(roots: list[Path]) -> list[LabelledImages]:
    files = []
    labels = []
    for root in roots:
        pictures = [file for file in _pictures(root) if file.parent != root]
        if not pictures:
            raise BadInput(
                f"{root}: expected MNIST's IDX files, or a folder of PNG or JPEG files for each "
                "class."
            )
        files += pictures
        labels.append(np.array([file.relative_to(root).parts[0] for file in pictures]))
    x = _read_pictures(files, None, "RGB")
    if (x == x[..., :1]).all():
        x = x[..., 0]
    parts = np.split(x, np.cumsum([len(part) for part in labels])[:-1])
    return list(map(LabelledImages, parts, labels))


def _read_pictures(files: list[Path], size: tuple[int, int] | None, mode: str) -> Array:
    """Read pictures that all have the width and height `size`, by default the first one's."""
    images = []
    like = "the model's images are" if size else f"{files[0]} is"
    for file in files:
        try:
            with Image.open(file) as opened:
                picture = ImageOps.exif_transpose(opened)
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise BadInput(
                f"{file}: not a readable image ({error}). Replace or remove it."
            ) from None
        size = size or picture.size
        if picture.size != size:
            raise BadInput(
                f"{file} is {picture.width} × {picture.height} pixels, and {like} "
                f"{size[0]} × {size[1]}. Bring all images to one size."
            )
        _check_size(file.parent, len(files) * math.prod(size) * len(mode))
        if picture.mode.startswith("I"):  # 16 bits, which converting would clip
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        images.append(np.asarray(picture.convert(mode)))
    return np.stack(images)


def _check_size(path: Path, pixels: int) -> None:
    mend = "Scale them down, or bring fewer"
    limits.check(path, pixels, limits.INPUT_VALUES, "pixel values", mend)


def _is_idx(path: Path) -> bool:
    return path.is_file() and bool(re.search(r"idx\d-ubyte(\.gz)?$", path.name))


def _read_idx_folder(folder: Path) -> list[LabelledImages]:
    files = list(filter(_is_idx, _visible(folder)))

    def find(part: str, kind: str) -> Path | None:
        return next((file for file in files if re.search(f"({part}).*{kind}", file.name)), None)

    found = []
    for part in ("train", "t10k|test"):
        images, labels = find(part, "images"), find(part, "labels")
        if images and labels:
            found.append(_check_labelled(images, _read_idx(images), _read_idx(labels)))
        elif images or labels or not found:
            raise BadInput(f"{folder}: it needs both {part}-images and {part}-labels IDX files.")
    return found


def _read_idx(path: Path) -> Array:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            _, _, kind, axes = file.read(4)
            shape = np.frombuffer(file.read(4 * axes), ">u4").tolist()
            dtype = np.dtype(_IDX_TYPES[kind])
            _check_size(path, math.prod(shape))
            return np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    except BadInput:
        raise
    except (OSError, EOFError, KeyError, ValueError, zlib.error):
        raise BadInput(f"{path}: this IDX file is cut short or damaged. Fetch it again.") from None


def _open_npz(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()) // 8)
        with np.load(path, allow_pickle=False) as arrays:
            return {name.lower(): arrays[name] for name in arrays}
    except BadInput:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(f"{path}: not an .npz file of plain arrays ({error}).") from None


def _read_npz(path: Path) -> list[LabelledImages]:
    arrays = _open_npz(path)
    for x, y in _NPZ_NAMES:
        for spelling in ("{0}", "{0}_{1}", "{1}_{0}"):
            train = spelling.format(x, "train"), spelling.format(y, "train")
            test = spelling.format(x, "test"), spelling.format(y, "test")
            if set(train) <= arrays.keys():
                pairs = [train, test] if test != train and set(test) <= arrays.keys() else [train]
                return [_check_labelled(path, arrays[pair[0]], arrays[pair[1]]) for pair in pairs]
    raise BadInput(
        f"{path}: it has the arrays {listing(arrays)}. Name them x and y, or x_train, y_train, "
        "x_test and y_test."
    )


def _check_labelled(path: Path, x: Array, labels: Array) -> LabelledImages:
    are_images = x.dtype.kind in "buif" and 2 <= x.ndim <= 4
    if not are_images or labels.shape not in ((len(x),), (len(x), 1)):
        raise BadInput(
            f"{path}: expected numbers of shape [rows, ...] and one label for each row, and found "
            f"{x.dtype} {list(x.shape)} and labels {list(labels.shape)}."
        )
    return LabelledImages(x, labels.reshape(-1))
