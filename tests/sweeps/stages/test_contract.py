"""What holds for every stage, under every backend."""

import pytest

from sweeps.stages.blend import Blend
from sweeps.stages.registry import STAGES
from tests.small_sweeps import SWEEPS, driving, write_sweep


def run(stage, train):
    while pack := stage.next_pack():
        stage.record(pack, train(pack))
    assert stage.finished


@pytest.fixture(params=SWEEPS)
def file(request, tmp_path):
    blends = {"keep": "blend"} if request.param == "networks" else {}
    return write_sweep(tmp_path, request.param, **blends)


@pytest.mark.parametrize("make", STAGES)
def test_a_new_start_hands_out_exactly_the_packs_that_did_not_return(make, file):
    with driving(file) as (context, train):
        for earlier in STAGES[: STAGES.index(make)]:
            run(earlier(context), train)
        stage = make(context)
        packs = [*iter(stage.next_pack, None)]
        if make is Blend and not context.prepared.blend:
            assert not packs and stage.finished
            return
        assert len(packs) > 2 and not stage.finished
        stage.record(returned := packs.pop(1), train(returned))

    with driving(file) as (context, train):
        stage = make(context)
        assert [*iter(stage.next_pack, None)] == packs
        for pack in packs:
            assert not stage.finished
            stage.record(pack, train(pack))
        run(stage, train)

        again = make(context)
        assert again.next_pack() is None and again.finished
