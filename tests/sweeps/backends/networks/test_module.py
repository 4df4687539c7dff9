"""What `check` finds out about a user's module, and what a worker makes of one."""

import pytest

from sweeps import BadInput
from sweeps.backends.packs import Pack
from sweeps.driver.plan import make_plan
from tests.small_sweeps import grid_recipes as recipes
from tests.small_sweeps import worker

SWEEP = "data: wine\nmodel: net.py:build\nparams: "
NET = """
from torch import nn

class Net(nn.Sequential):
    def forward(self, x):
        {forward}
        return super().forward(x)

def build(params, input_shape, outputs):
    {build}
    return Net(nn.Linear(13, 4), {middle}, nn.Linear(4, {outputs}))
"""


@pytest.fixture
def plan(project):
    def make(params="{}", forward="pass", build="pass", middle="nn.ReLU()", outputs="outputs"):
        net = NET.format(forward=forward, build=build, middle=middle, outputs=outputs)
        return make_plan(project(SWEEP + params, net=net))

    return make


def test_own_keys_reach_build_as_written_even_if_it_reads_them_only_sometimes(plan):
    params = (
        "{kind: [a, b], sizes: {values: [[8], [8, 4]], when: {kind: b}}, width: {min: 2, max: 3}}"
    )
    made = plan(params, build="params['width'], params['kind'] == 'b' and params.get('sizes')")
    seen = {repr(recipe.arguments) for recipe in recipes(made)}
    assert len(seen) == 6 and "{'kind': 'b', 'sizes': [8, 4], 'width': 3}" in seen
    assert (
        "trains stacked" in made.header.notes[0]
        and made.prepared.stacking.capacity(recipes(made)[0], 1 << 24, on_gpu=True) > 50
    )


def test_a_method_that_build_reads_is_left_to_it_and_keeps_its_arm(plan):
    made = plan(
        "{dropout: [0.5], lr: 0.1}", middle="nn.Dropout(params['dropout'] + 0 * params['lr'])"
    )
    (recipe,) = recipes(made)
    assert (
        list(made.spaces) == ["baseline", "dropout", "all"]
        and "only passes the value" in made.header.notes[-1]
    )
    assert recipe.arguments == {"lr": 0.1, "dropout": 0.5}
    assert recipe.params["lr"] == 0.1 and "dropout" not in recipe.params


def test_a_module_that_cannot_be_stacked_gets_packs_of_one_and_the_user_is_told_why(plan):
    made = plan(forward="x.sum().item()")
    assert "one network at a time" in made.header.notes[0] and ".item()" in made.header.notes[0]
    assert made.prepared.stacking.capacity(recipes(made)[0], 1 << 24, on_gpu=False) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": "{dropuot: 0.1}"}, "params.dropuot: .* never reads it. Did you mean 'dropout'"),
        ({"params": "{batch_norm: true}"}, "only the built-in networks have this key"),
        ({"params": "{dropout: auto}", "middle": "nn.Identity()"}, "dropout: it finds nowhere"),
        ({"params": "{l2.layer5: 0.1}"}, "are 0 to 1"),
        ({"outputs": "7"}, r"returns \[3, 7\], and must return \[3, 3\]"),
        ({"build": "import absent"}, "line 10, in build\n +import absent\nModuleNotFoundError"),
        ({"build": "exit(3)"}, "SystemExit: 3"),
        ({"forward": "x = x @ x"}, "in forward\n +x = x @ x"),
        ({"forward": "assert not self.training"}, "AssertionError"),
        (
            {"params": "{n: {min: 1, max: 9}}", "build": "nn.Linear(1, params['n'])"},
            "integer: true",
        ),
    ],
)
def test_faults_are_found_before_the_sweep_and_shown_in_the_users_own_lines(plan, options, message):
    with pytest.raises(BadInput, match=message) as refusal:
        plan(**options)
    files = [line for line in str(refusal.value).splitlines() if line.startswith("  File")]
    assert all(line.startswith('  File "net.py"') for line in files)


def test_an_exception_in_one_trial_fails_it_alone(plan):
    made = plan("{n: [1, 0, 2], max_epochs: 2}", build="1 / params['n']")
    with worker(made) as train:
        outcomes = train(Pack([0, 1, 2], recipes(made))).outcomes
    assert [outcome.state for outcome in outcomes] == ["complete", "failed", "complete"]
    assert outcomes[1].error.count("File") == 1 and "1 / params['n']" in outcomes[1].error
    assert "Some trials will fail" in made.header.notes[-1]


@pytest.mark.parametrize(
    "build",
    [
        "({'n': 0} | params)['n'], params.get('dropout')",
        "(lambda n, dropout: 0)(dropout=params.pop('dropout', 0), **params)",
        "import copy; (own := copy.deepcopy(params))['n'], own.copy().pop('dropout')",
        "import json; json.dumps(params), 'dropout' in params",
    ],
)
def test_params_is_a_dictionary_in_the_check_as_in_a_worker(plan, build):
    made = plan("{n: 1, dropout: [0.1], max_epochs: 1}", build=build)
    with worker(made) as train:
        (outcome,) = train(Pack([0], recipes(made))).outcomes
    assert outcome.state == "complete" and made.prepared.axes["dropout"].own


def test_what_would_only_fail_or_do_nothing_in_a_worker_is_refused(plan):
    with pytest.raises(BadInput, match="multiple values"):
        plan("{dropout: [0.1]}", build="dict(**params, dropout=params['dropout'])")
    with pytest.raises(BadInput, match=r"dropout_inference: .* applies to no trial"):
        plan("{dropout: 0.1, dropout_inference: auto}", middle="nn.Dropout(params['dropout'])")
    middle = "nn.ReLU(), nn.Dropout()"
    assert "module's own layers 2" in plan("{dropout: auto}", middle=middle).header.notes[-1]
    assert "baseline too" in plan("{dropout: auto}\nlayers: ['1']", middle=middle).header.notes[-1]


def test_frozen_weights_take_their_room_on_a_gpu(plan):
    frozen = (
        "import torch; table = nn.Embedding.from_pretrained(torch.zeros(params['rows'], 1024)); "
        "table.forward = lambda x: x"
    )
    stackings, capacities = [], []
    for rows in (1, 16 << 10):  # The larger table takes 64 MiB.
        made = plan(f"{{rows: {rows}}}", build=frozen, middle="table, nn.ReLU()")
        stackings.append(made.prepared.stacking)
        # A pack gets a quarter of a GPU, which here has 64 MiB in all.
        capacities.append(stackings[-1].capacity(recipes(made)[0], 16 << 20, on_gpu=True))
    assert capacities[0] > 50 and capacities[1] == 1
    assert [stacking.workers_per_gpu for stacking in stackings] == [4, 1]
    assert stackings[1].least_memory[0] > 64 << 20
