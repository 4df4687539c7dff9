from sweeps.records import Axis, Goal
from sweeps.search.importance import importances
from sweeps.spec.space import Space
from sweeps.verdict.profiles import level_of, levels
from tests.tables import a_trial, axes_of


def test_every_value_has_a_level_however_many_are_not_numbers():
    words = [*"abcdefghij", (1, 2)]
    steps = levels(Axis(values=("none", *words)), "none", words, 3)
    assert [steps[level_of(word, steps)].value for word in words] == words
    mixed = [None, "all", *range(1, 10)]
    steps = levels(Axis(values=(None, "all"), low=1, high=9), 0, mixed, 2)
    assert [level_of(value, steps) for value in (None, "all", 2, 9)] == [0, 1, 2, 3]


def test_importance_leaves_out_a_key_that_the_joint_search_holds_fixed():
    space = Space(axes_of({"lr": "auto", "dropout": "auto", "patience": 3, "refit": "auto"}))
    points = [{"lr": n / 20, "dropout": n % 3 / 3} for n in range(20)]
    trials = [a_trial(0).model_copy(update={"point": p, "value": p["lr"]}) for p in points]
    shares = importances(space, trials, Goal(metric="loss", direction="min"))
    assert list(shares) == ["lr", "dropout"]
