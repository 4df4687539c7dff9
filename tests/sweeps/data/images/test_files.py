import gzip
import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sweeps import BadInput
from sweeps.data.reading.sources import locate
from sweeps.data.sources.files import load_files
from sweeps.records.spec import DataSpec
from sweeps.spec.paths import Paths

GREY = np.random.default_rng(0).integers(256, size=(60, 6, 5), dtype=np.uint8)
LABELS = (np.arange(60) % 3).astype(np.uint8)


def load(path, **options):
    spec = DataSpec(source=str(path), **options)
    return load_files(spec, locate(spec, Paths(path.parent)), 0)


def write_idx(path, array):
    content = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def idx_folder(folder):
    write_idx(folder / "train-images-idx3-ubyte.gz", GREY[:45])
    write_idx(folder / "train-labels-idx1-ubyte.gz", LABELS[:45])
    write_idx(folder / "t10k-images.idx3-ubyte", GREY[45:])
    write_idx(folder / "t10k-labels.idx1-ubyte", LABELS[45:])
    return folder


def class_folders(folder, picture=Image.fromarray, suffix="png"):
    for number, (image, label) in enumerate(zip(GREY, LABELS, strict=True)):
        (folder / str(label)).mkdir(exist_ok=True)
        picture(image).save(folder / str(label) / f"{number}.{suffix}")
    (folder / "0/.DS_Store").write_text("x")
    (folder / "0/Thumbs.db").write_text("x")
    return folder


def pairs(dataset):
    """Each image's pixels as bytes, with its label."""
    parts = (dataset.main.train, dataset.main.validation, dataset.main.test)
    return {
        ((x * 255).round().astype(np.uint8).tobytes(), y)
        for p in parts
        for x, y in zip(p.x, p.y, strict=True)
    }


ALL = {(image.tobytes(), label) for image, label in zip(GREY, LABELS, strict=True)}


def test_an_idx_folders_own_test_files_are_the_test_rows(tmp_path):
    dataset = load(idx_folder(tmp_path))
    assert dataset.summary.rows == {"train": 36, "validation": 9, "test": 15}
    assert np.allclose(dataset.main.test.x, GREY[45:, None] / 255) and pairs(dataset) == ALL


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": GREY, "y": LABELS},
        {"X": GREY[..., None], "y": LABELS[:, None]},
        {"images": GREY[:, None] / 255, "labels": LABELS},
        {"x_train": GREY[:45], "y_train": LABELS[:45], "x_test": GREY[45:], "y_test": LABELS[45:]},
    ],
)
def test_npz_files_in_their_usual_layouts(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    dataset = load(tmp_path / "a.npz")
    assert dataset.summary.input_shape == (1, 6, 5) and pairs(dataset) == ALL


@pytest.mark.parametrize(
    "picture",
    [
        Image.fromarray,
        lambda a: Image.fromarray(a).convert("RGBA"),
        lambda a: Image.fromarray(a.astype(np.uint16) << 8),
    ],
)
def test_a_folder_for_each_class(tmp_path, picture):
    assert pairs(load(class_folders(tmp_path, picture))) == ALL


def test_coloured_jpegs_have_three_channels(tmp_path):
    folder = class_folders(tmp_path, lambda a: Image.fromarray(np.stack([a, 0 * a, a], -1)), "JPG")
    assert load(folder).summary.input_shape == (3, 6, 5)


def test_a_tables_rows_become_images_with_no_column_dropped(tmp_path):
    table = pd.DataFrame(GREY.reshape(60, -1)).assign(y=LABELS)
    table.to_csv(tmp_path / "t.csv", index=False)
    assert pairs(load(tmp_path / "t.csv", target="y", shape=[6, 5])) == ALL
    with pytest.raises(BadInput, match=r"has 36 values, and a row has 30"):
        load(tmp_path / "t.csv", target="y", shape=[6, 6])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "1/4.png").write_text("text"), r"1/4\.png: not a readable image"),
        (
            lambda folder: Image.new("L", (7, 7)).save(folder / "2/5.png"),
            r"2/5\.png is 7 × 7.*5 × 6",
        ),
    ],
)
def test_a_bad_image_is_named(tmp_path, spoil, message):
    spoil(class_folders(tmp_path))
    with pytest.raises(BadInput, match=message):
        load(tmp_path)


def test_a_cut_or_huge_idx_file_and_a_pickled_array_are_refused(tmp_path):
    images = idx_folder(tmp_path) / "t10k-images.idx3-ubyte"
    images.write_bytes(images.read_bytes()[:-1])
    with pytest.raises(BadInput, match=r"t10k-images.*cut short"):
        load(tmp_path)
    images.write_bytes(struct.pack(">4B3I", 0, 0, 8, 3, 10**6, 999, 999))
    with pytest.raises(BadInput, match="the limit is 2,000,000,000"):
        load(tmp_path)
    np.savez(tmp_path / "a.npz", x=GREY, y=np.array([{}] * 60))
    with pytest.raises(BadInput, match="plain arrays"):
        load(tmp_path / "a.npz")
