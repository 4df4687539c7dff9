from sweeps.records.spec import CompareSpec
from sweeps.search.arms import arm_spaces
from tests.tables import axes_of

DEFAULT = CompareSpec()


def arms(compare=DEFAULT, **params):
    return {arm.name: space for arm, space in arm_spaces(axes_of(params), compare).items()}


def values(space, key):
    return {space.params(point).get(key, "absent") for point in space.grid()}


def test_each_swept_method_is_on_alone_while_fixed_and_other_settings_hold_everywhere():
    found = arms(lr=[0.1, 0.2], dropout=[0, 0.5], patience=[3], weight_decay=0.1)
    assert {arm: (values(s, "dropout"), values(s, "patience")) for arm, s in found.items()} == {
        "baseline": ({0}, {None}),
        "dropout": ({0.5}, {None}),
        "patience": ({0}, {3}),
        "all": ({0, 0.5}, {3}),
    }
    assert all(
        (values(s, "lr"), values(s, "weight_decay")) == ({0.1, 0.2}, {0.1}) for s in found.values()
    )


def test_a_methods_own_arm_never_has_it_off():
    found = arms(ensemble_size={"min": 1, "max": 3}, weight_decay={"min": 1, "max": 2, "or": 0})
    assert values(found["ensemble_size"], "ensemble_size") == {2, 3}
    assert found["weight_decay"].params({"weight_decay": 0})["weight_decay"] == 1


def test_companions_are_tuned_only_where_their_method_is_on_and_arms_meet_their_needs():
    found = arms(vat=[1], vat_radius=[2, 3], dropout=[0.5], depth=[0, 1])
    assert values(found["baseline"], "vat_radius") == {"absent"}
    assert values(found["vat"], "vat_radius") == {2, 3}
    assert values(found["dropout"], "depth") == {1}


def test_the_steps_between_evaluations_hold_without_patience():
    assert values(arms(patience=[3], eval_every=5)["baseline"], "eval_every") == {5}


def test_leave_one_out():
    found = arms(CompareSpec(leave_one_out=True), dropout=[0.5], patience=[3])
    assert list(found)[-2:] == ["all_but_dropout", "all_but_patience"]
    assert (
        values(found["all_but_dropout"], "dropout"),
        values(found["all_but_dropout"], "patience"),
    ) == ({0}, {3})


def test_with_nothing_to_compare_there_is_one_search():
    assert list(arms(lr=[0.1, 0.2])) == list(arms(None, dropout=[0, 0.5])) == ["all"]


def test_an_arm_switches_on_what_its_method_needs_and_each_way_of_refitting_has_its_own():
    found = arms(patience=[3], refit=["steps", "continue"], skip="auto", stochastic_depth=[0.2])
    assert values(found["stochastic_depth"], "skip") == {"residual", "highway"}
    assert [values(found[arm], "refit") for arm in ("refit", "refit_continue", "all")] == [
        {"steps"},
        {"continue"},
        {None},
    ]
    assert values(found["refit"], "patience") == {3}


def test_a_joint_search_of_many_methods_has_most_of_them_off():
    keys = ["l1", "l2", "dropout", "mixup", "vat", "input_noise", "max_norm", "dropconnect"]
    joint = arms(**dict.fromkeys(keys, "auto"))["all"]
    assert not any(joint.params(dict.fromkeys(keys, 0.49))[key] for key in keys)
    assert all(joint.params(dict.fromkeys(keys, 0.51))[key] for key in keys)


def test_tying_to_the_other_tower_switches_on_the_task_that_trains_it():
    params = {"tie": [0.1], "tie_to": "auxiliary", "auxiliary_weight": [1.0]}
    found = arm_spaces(axes_of(params, auxiliary=True), DEFAULT)
    (space,) = (space for arm, space in found.items() if arm.method == "tie")
    assert values(space, "auxiliary_weight") == {1.0}
