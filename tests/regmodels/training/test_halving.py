from regmodels import Recipe, fit
from regmodels.fitting import fit_together
from regmodels.training.halving import Halving
from tests.regmodels.problems import SMALL, assert_same, flat, problem

RATES = [1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2]


def recipes_of(rates, **more):
    return [Recipe({**SMALL, "max_epochs": 8, "lr": lr, **more}) for lr in rates]


def race(recipes, halving):
    return fit_together(problem(), [(recipe, 0) for recipe in recipes], "mlp", halving)


def test_the_worse_half_leaves_at_each_rung_and_survivors_train_as_without_pruning():
    recipes, halving = recipes_of(RATES, ensemble_size=2), Halving(2, 2, ["all"] * 6)
    fits = race(recipes, halving)
    ends = [[history.epochs[-1] for history in each.histories] for each in fits]
    assert ends == [[2, 2]] * 3 + [[4, 4]] + [[8, 8]] * 2
    assert halving.pruned == {0, 1, 2, 3} and [each.model for each in fits[:4]] == [None] * 4
    assert_same(flat(fits[5].model), flat(fit(problem(), recipes[5:])[0].model))


def test_groups_are_never_compared_even_where_they_share_a_member():
    halving = Halving(2, 2, ["slow"] * 2 + ["fast"] * 2)
    fits = race(recipes_of([1e-6, 1e-4, 1e-4, 1e-2]), halving)
    assert halving.pruned == {0, 2}
    assert [each.model is not None for each in fits] == [False, True, False, True]


def test_a_lone_recipe_is_ranked_against_earlier_scores_and_ties_go_on():
    halving = Halving(1, 3, ["a", "b", "c"], {"a": [[1.0, 2.0]], "b": [[5.0, 5.0]], "c": [[1.0]]})
    halving.judge(1, {0: 1.5, 1: 5.0, 2: 9.0})
    assert halving.pruned == {0}
