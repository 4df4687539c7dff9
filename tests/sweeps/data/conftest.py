import pytest

from sweeps.data.reading.sources import locate
from sweeps.data.sources.files import Uses, load_files
from sweeps.records.spec import DataSpec
from sweeps.spec.paths import Paths


@pytest.fixture
def load(tmp_path):
    """Saves a table, text or bytes, and loads that as a sweep would."""

    def dataset(table, target="churn", name="t.csv", splits=1, rotate=False, **options):
        if table is not None:
            content = table if isinstance(table, str | bytes) else table.to_csv(index=False)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        spec = DataSpec(source=name, target=target, **options)
        return load_files(spec, locate(spec, Paths(tmp_path)), 0, Uses(splits, rotate))

    return dataset
