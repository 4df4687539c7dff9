import numpy as np
import pyarrow as pa

from sweeps.data.reading.numbers import to_floats


def test_a_slice_of_a_text_array_gives_its_own_numbers():
    texts = pa.array([*map(str, range(1000, 1040)), "", "7"], pa.large_string())
    np.testing.assert_array_equal(to_floats(texts[38:], ()), [1038, 1039, np.nan, 7])
