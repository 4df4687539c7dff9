import pytest
from typer.testing import CliRunner

from sweeps.api.in_process import run_in_process
from sweeps.cli.app import app
from tests.small_sweeps import follow, write_sweep

# `good` helps, `bad` hurts, `idle` does nothing, and `faint` is lost in its own noise.
CODE = """
import random

def train(params, seed):
    noise = random.Random(f"{seed} {params['faint']}").gauss(0, 0.05)
    return 1 - params["good"] + params["bad"] - params["faint"] / 20 + noise
"""
METHOD = {"values": [0, 0.5], "off": 0}


def decided(folder, code=CODE, **params):
    fixed = dict.fromkeys(("good", "bad", "faint"), 0)
    file = write_sweep(
        folder,
        "function",
        code,
        params=fixed | params,
        search={"sampler": "grid"},
        compare={"seeds": 8},
    )
    result = run_in_process(file, folder / "home")
    return result, {point["label"]: point for point in result.to_dict()["decision"]}


def test_the_verdict_gives_the_settings_and_then_each_method(tmp_path):
    result, _ = decided(tmp_path, good=METHOD, bad=METHOD, idle=METHOD)
    assert result.verdict == (
        "Use good=0.5 bad=0 idle=0. Against no regularizer, these settings lower the value by 51%, "
        "and a real gain is all but certain (over 99%). "
        "Use good: alone it gains 51%, and a real gain is all but certain (over 99%). "
        "Do without idle: alone it changes next to nothing, "
        "and a real gain is very unlikely (under 1%). "
        "Do without bad: alone it loses 51%, and a real gain is very unlikely (under 1%)."
    )
    assert result.effects.use.tolist() == [True, False, False, True]
    assert result.effects.chance.round(2).tolist() == [1, 0, 0, 1]


def test_the_seeds_that_it_asks_for_settle_the_verdict(tmp_path):
    result, points = decided(tmp_path, faint=METHOD)
    assert result.effects.verdict[0] == "unclear"
    for _ in range(3):
        if "To settle" in points:
            result = follow(points["To settle"]["command"], tmp_path / "home")
            points = {point["label"]: point for point in result.to_dict()["decision"]}
    assert result.name == "small" and result.verdict.startswith("Use faint")


def test_it_says_when_the_seeds_that_it_needs_are_past_the_limit(tmp_path):
    # On these eight seeds, so much noise all but cancels the gain.
    noisy = CODE.replace("gauss(0, 0.05)", "gauss(0, 0.15)")
    _, points = decided(tmp_path, noisy, faint=METHOD)
    assert "more than the limit of 1,000 fresh seeds to settle faint" in points["To settle"]["text"]
    assert not points["To settle"]["command"]


def test_an_ensemble_that_gains_less_than_the_margin_has_a_cheaper_choice_beside_it(tmp_path):
    params = {"width": 8, "max_epochs": 20, "lr": 0.01, "ensemble_size": [1, 4]}
    file = write_sweep(tmp_path, data="breast_cancer", params=params)
    result = run_in_process(file, tmp_path / "home")
    assert "Simpler" not in [point["label"] for point in result.to_dict()["decision"]]

    result = run_in_process(file, tmp_path / "home", overrides=["compare.margin=0.5"])
    points = {point["label"]: point for point in result.to_dict()["decision"]}
    assert result.best.params["ensemble_size"] == 4
    assert "25% of the work" in points["Simpler"]["text"]
    assert follow(points["Simpler"]["command"], tmp_path / "home").best.params["ensemble_size"] == 1


def test_a_blend_without_a_clear_gain_has_its_best_trial_beside_it(tmp_path):
    result = run_in_process(
        write_sweep(tmp_path, data="breast_cancer", keep="blend"), tmp_path / "home"
    )
    points = {point["label"]: point for point in result.to_dict()["decision"]}
    single = follow(points["Cheaper"]["command"], tmp_path / "home")
    assert single.to_dict()["blend"] is None
    assert single.best.test == result.to_dict()["blend"]["single"]


def test_nothing_simpler_is_offered_in_place_of_a_method_that_helps(tmp_path):
    result, points = decided(tmp_path, good=METHOD)
    assert "Simpler" not in points and result.verdict.startswith("Use good=0.5.")


@pytest.mark.parametrize(
    ("backend", "changes", "words"),
    [
        (
            "function",
            {"params": {"lr": 1, "dropout": [0, 1]}},
            "dropout: {min: 0.1, max: 0.5, off: 0}",
        ),
        ("networks", {"params": {"lr": "auto"}}, "`dropout: auto`"),
        ("networks", {"compare": False}, "`compare` is false"),
        ("networks", {}, None),
    ],
)
def test_check_says_when_there_will_be_no_verdict(backend, changes, words, tmp_path):
    file = write_sweep(tmp_path, backend, **changes)
    printed = CliRunner().invoke(app, ["check", str(file), "--home", str(tmp_path)]).stdout
    assert words in printed if words else "Would run" in printed and "no verdict" not in printed
