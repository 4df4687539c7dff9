"""Every source of inputs, with its encoder, keeps these promises."""

import numpy as np
import pandas as pd
import pytest

from sweeps import BadInput
from sweeps.data.encoding import SplitEncoder
from sweeps.data.loading import open_source
from sweeps.data.preprocessing import Preprocessing
from sweeps.data.reading.sources import Sources
from sweeps.data.splitting import SplitIndices
from sweeps.records.spec import DataSpec

X = np.random.default_rng(0).normal(size=(40, 2, 3)).round(3)
Y = np.arange(40) % 3
TRAIN = np.arange(30)


@pytest.fixture(params=["table", "images", "table of pixels"])
def save(request, tmp_path):
    """Save `x` for one kind of source. Return its spec, the source, and `x` as new rows."""

    def opened(x=X):
        if request.param == "images":
            np.savez(path := tmp_path / "a.npz", x=(rows := x), y=Y)
        else:
            rows = pd.DataFrame(x.reshape(len(x), -1)).add_prefix("c")
            rows.assign(label=Y).to_csv(path := tmp_path / "a.csv", index=False)
        shape = [2, 3] if request.param == "table of pixels" else None
        spec = DataSpec(source=path.name, target="label", shape=shape)
        source, spec = open_source(spec, Sources(path, None))
        return spec, source, rows

    return opened


def test_any_rows_are_encoded_in_the_order_asked_for(save):
    _, source, _ = save()
    encoder, _ = source.fit(TRAIN)
    whole = source.encode(encoder, np.arange(40))
    assert whole.dtype == np.float32 and len(np.unique(whole, axis=0)) == len(source.table.cells)
    assert np.array_equal(source.encode(encoder, np.array([35, 2, 2])), whole[[35, 2, 2]])
    assert source.encode(encoder, TRAIN[:0]).shape == (0, *whole.shape[1:])


def test_only_training_rows_shape_the_encoder(save):
    clean, spoilt = save()[1], save(np.concatenate([X[:30], X[30:] + 100]))[1]
    assert spoilt.fit(TRAIN)[0] == clean.fit(TRAIN)[0]
    assert spoilt.fit(TRAIN + 10)[0] != clean.fit(TRAIN + 10)[0]


def test_a_stored_encoder_reads_new_rows_as_the_split_was_encoded(save):
    spec, source, rows = save()
    indices = SplitIndices(TRAIN, np.arange(30, 35), np.array([39, 36]), TRAIN[:0])
    split, preprocessing, _ = SplitEncoder(source, spec).encode(indices)
    encoder = Preprocessing.model_validate_json(preprocessing.model_dump_json()).features
    if isinstance(rows, pd.DataFrame):
        assert (encoder.column_names, encoder.array_layout) == (list(rows), None)
        assert np.array_equal(encoder.encode_table(rows.iloc[[39, 36], ::-1]), split.test.x)
    else:
        assert (encoder.column_names, encoder.array_layout) == ([], ("float64", (2, 3)))
    assert np.array_equal(encoder.encode_array(np.asarray(rows)[[39, 36]]), split.test.x)
    assert split.test.y.tolist() == [0, 0]
    with pytest.raises(BadInput, match="shape"):
        encoder.encode_array(np.zeros((2, 5, 5)))
