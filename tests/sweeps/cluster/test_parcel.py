import pytest

from sweeps.cluster import parcel
from sweeps.errors import BadInput
from sweeps.ledger.home import Home
from sweeps.spec.request import read_request


@pytest.fixture
def request_(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "it's $rows.csv").write_text("a,y\n1,2\n")
    (file := tmp_path / "mine/s.yaml").write_text('data: {source: "../it\'s $rows.csv", target: y}')
    return read_request(file)


def on_the_head(request, tmp_path_factory, home):
    parcel.pack(request, sent := tmp_path_factory.mktemp("sent"))
    with parcel.unpacked(sent, home) as there:
        assert there.spec == request.spec
        return there.paths.find(there.spec.data.source).read_text()


def test_another_persons_sweep_of_the_same_name_is_left_alone(
    request_, tmp_path_factory, monkeypatch
):
    home = Home(tmp_path_factory.mktemp("head"))
    monkeypatch.setenv("REGSWEEP_USER", "ada")
    on_the_head(request_, tmp_path_factory, home)
    home.sweep("s").ledger.touch()
    on_the_head(request_, tmp_path_factory, home)
    monkeypatch.setenv("REGSWEEP_USER", "grace")
    with pytest.raises(BadInput, match="belongs to ada"):
        on_the_head(request_, tmp_path_factory, home)


def test_the_head_keeps_the_data_for_a_client_that_has_lost_it(request_, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("head"))
    assert on_the_head(request_, tmp_path_factory, home) == "a,y\n1,2\n"
    request_.paths.find(request_.spec.data.source).unlink()
    assert on_the_head(request_, tmp_path_factory, home) == "a,y\n1,2\n"
    with pytest.raises(BadInput, match="neither on your machine nor on the head"):
        on_the_head(request_, tmp_path_factory, Home(tmp_path_factory.mktemp("another")))


def test_a_file_over_the_upload_limit_is_refused_with_the_ways_round_it(request_):
    with request_.paths.find(request_.spec.data.source).open("ab") as file:
        file.truncate(101 << 20)
    with pytest.raises(BadInput, match=r"101 MiB.*--cluster.*file:///PATH.*s3://"):
        parcel.check_size(request_)
