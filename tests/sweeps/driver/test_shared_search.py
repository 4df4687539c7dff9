"""A default comparison of networks has one search for all its arms."""

from collections import Counter

import pytest

from sweeps.api.in_process import run_in_process
from sweeps.driver import reuse, shared_search
from sweeps.driver.naming import Asked, find_request
from sweeps.driver.plan import make_plan
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.stages.schedule import Schedule

SWEEP = {
    "name": "small",
    "data": "wine",
    "params": {
        "width": 8,
        "max_epochs": 3,
        "lr": {"min": 1e-3, "max": 0.1, "log": True},
        "dropout": "auto",
        "ensemble_size": [1, 2, 4],
    },
    "compare": {"seeds": 2, "rotate": False},
    "keep": "best",
}


@pytest.fixture(autouse=True)
def short(monkeypatch):
    for module in (shared_search, reuse):
        monkeypatch.setattr(module, "TRIALS_FOR_AN_ARM", 6)


@pytest.fixture
def charged(monkeypatch):
    """The trainings that have returned from a worker, by their purpose."""
    counts, record = Counter(), Schedule.record

    def counting(self, pack, result):
        record(self, pack, result)
        counts[pack.purpose] += sum(pack.charges)

    monkeypatch.setattr(Schedule, "record", counting)
    return counts


def run(home, *sets, **options):
    source = options.pop("source", SWEEP)
    return run_in_process(source, home, overrides=sets, **options).to_dict()


def results(result):
    return [(t["arm"], t["params"], t["value"]) for t in result["trials"]], result["effects"]


def test_it_searches_single_networks_and_ends_with_ensembles_of_the_best(tmp_path, charged):
    result = run(tmp_path)
    sizes = [trial["params"]["ensemble_size"] for trial in result["trials"]]
    assert sizes[:18] == [1] * 18 and set(sizes[18:]) == {2, 4}
    assert charged["search"] <= 18 + 2 * 4 and not charged["final"]
    assert charged.total() == result["budget"]["trainings"] <= result["budget"]["most_trainings"]
    assert [effect["arm"] for effect in result["effects"]] == ["dropout", "ensemble_size", "all"]
    assert result["best"]["params"]["ensemble_size"] == 4
    before = charged.total()
    assert results(run(tmp_path, source="small")) == results(result)
    assert charged.total() == before


@pytest.mark.parametrize("packs", [1, 3, 4])
def test_an_interrupted_one_gives_the_same_result(packs, tmp_path, monkeypatch):
    expected, record, left = run(tmp_path / "whole"), Schedule.record, [packs]

    def interrupting(self, pack, result):
        left[0] -= 1
        if left[0] == -1:
            raise KeyboardInterrupt
        record(self, pack, result)

    monkeypatch.setattr(Schedule, "record", interrupting)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path)
    assert results(run(tmp_path)) == results(expected)


def test_a_sweep_from_it_trains_only_what_is_new(tmp_path, charged):
    # The values of patience lack its off value, which a combination may have all the same.
    first = run(tmp_path, "params.patience=[1, 2]")
    charged.clear()
    again = run(tmp_path, source="again", start_from="small")
    gains = ([effect["interval"] for effect in x["effects"]] for x in (first, again))
    assert next(gains) == next(gains) and not charged["search"] + charged["confirm"]
    more = run(tmp_path, "params.weight_decay=auto", source="more", start_from="small")
    kept = [t for t in more["trials"] if t["arm"] == "dropout" and t.get("reused")]
    assert len(kept) == sum(t["arm"] == "dropout" for t in first["trials"])
    assert sum(t["arm"] == "weight_decay" for t in more["trials"]) >= 3


def test_it_can_be_given_more_seeds_and_then_a_search_in_each_arm(tmp_path, charged):
    first = run(tmp_path)
    charged.clear()
    seeds = run(tmp_path, "compare.seeds=8", source="small")
    assert seeds["baseline"]["seeds"] == 8 and seeds["trials"] == first["trials"]
    longer = run(tmp_path, "search.trials=6", source="small")
    counts = Counter(trial["arm"] for trial in longer["trials"])
    assert min(counts.values()) == counts["baseline"] == 6 and charged["final"]
    assert longer["trials"][:18] == first["trials"][:18]
    # The file gives no size, and so asks for nothing more.
    assert run(tmp_path)["trials"] == longer["trials"]
    assert read_sweep(Home(tmp_path).sweep("small")).conclusion.has_finals


def test_it_can_be_given_a_budget_later(tmp_path):
    first = run(tmp_path)
    most = first["budget"]["most_trainings"] + 40
    assert run(tmp_path, f"budget.trainings={most}")["budget"]["trainings"] <= most


@pytest.mark.parametrize(
    "setting",
    ["search.trials=3", "search.sampler=tpe", "search.prune=true", "compare.leave_one_out=true"],
)
def test_a_file_that_says_how_to_search_gets_a_search_in_each_arm(setting, tmp_path):
    def plan(*sets):
        return make_plan(find_request(Asked(SWEEP, sets=sets), Home(tmp_path)))

    assert plan().shared_trials == 18
    assert plan(setting).shared_trials is None and plan(setting).terms.bill.finals
