import itertools

from hypothesis import given
from hypothesis import strategies as st

from regmodels.recipe import Recipe, members_of, shape_of
from sweeps.stages.packing import cut

choices = {
    "width": [8, 16],
    "lr": [0.1, 0.2, 0.3, 0.4],
    "vat": [0.0, 1.0],
    "patience": [None, 3],
    "ensemble_size": [1, 2, 5],
}
recipes = st.builds(
    Recipe,
    st.fixed_dictionaries({k: st.sampled_from(v) for k, v in choices.items()}),
    st.integers(0, 2),
)


def members(wave, pack):
    return {member for index in pack for member in members_of(wave[index])}


@given(st.lists(recipes, max_size=40), st.integers(1, 12))
def test_packs_have_one_shape_fit_and_train_no_member_twice(wave, capacity):
    packs = cut(wave, lambda recipe: capacity)
    assert sorted(itertools.chain(*packs)) == list(range(len(wave)))
    assert sum(len(members(wave, p)) for p in packs) == len(members(wave, range(len(wave))))
    for pack in packs:
        assert len({shape_of(wave[index]) for index in pack}) == 1
        one_ensemble = max(len(members_of(wave[index])) for index in pack)
        assert len(members(wave, pack)) <= max(capacity, one_ensemble)


def test_a_grid_of_readouts_fills_even_packs():
    wave = [
        Recipe({"dropout": rate / 20, "patience": patience, "ensemble_size": size})
        for rate in range(16)
        for patience in (3, 10, 20)
        for size in (1, 2, 4, 8)
    ]
    assert [len(members(wave, pack)) for pack in cut(wave, lambda recipe: 32)] == [32] * 4


def test_plain_members_do_not_pay_for_a_costly_method():
    wave = [
        Recipe({key: rate / 10})
        for key in ("dropout", "vat", "weight_decay")
        for rate in range(1, 7)
    ]
    keys = [
        {key for index in pack for key in wave[index].params}
        for pack in cut(wave, lambda recipe: 32)
    ]
    assert keys == [{"dropout", "weight_decay"}, {"vat"}]


def test_seeds_that_share_nothing_can_go_to_different_workers():
    wave = [Recipe({"lr": lr}, seed) for lr in (0.1, 0.2) for seed in range(3)]
    assert cut(wave, lambda recipe: 16, by_seed=True) == [[0, 3], [1, 4], [2, 5]]
    assert cut(wave, lambda recipe: 16) == [[*range(6)]]
