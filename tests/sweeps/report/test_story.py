"""The story agrees with the recommended settings, and fits on one screen, whatever was found."""

import io
import re
from dataclasses import replace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from rich.console import Console
from typer.testing import CliRunner

from sweeps.cli.app import app
from sweeps.records import ALL, BASELINE, Arm, ArmResult, Axis, Gain
from sweeps.report.screen import one_screen
from sweeps.report.story import story
from tests.small_sweeps import FUNCTION, run


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("story"), code=FUNCTION)[2]


def gain(size, reach, chance, use=None):
    low, high = size - reach, size + reach
    verdict = "helps" if low > 0 else "hurts" if high < 0 else "unclear"
    return Gain(
        gain=size,
        interval=(low, high),
        verdict=verdict,
        chance=chance,
        use=size > 0 if use is None else use,
        negligible=max(-low, high) <= 0.01,
        narrowed_by="seeds",
    )


def with_findings(sweep, methods, overall, warnings=()):
    """Give a sweep these methods, each with its gain and whether it is recommended."""
    off = dict.fromkeys(methods, 0)
    axes = {name: Axis(values=(0, 1), swept=True, own=True, off=(0,)) for name in methods}

    def result(arm, params, effect=None):
        scores = {"value": 1 - (effect.gain if effect else 0)}
        return ArmResult(arm=arm, state="complete", params=params, test=scores, effect=effect)

    recommended = {name: int(is_on) for name, (_, is_on) in methods.items()}
    arms = [result(BASELINE, off)]
    for name, (effect, _) in methods.items():
        arms.append(result(Arm(name=name, kind="alone", method=name), off | {name: 1}, effect))
    arms.append(result(ALL, recommended, overall))
    changes = {"axes": axes, "methods": off, "arms": [each.arm for each in arms]}
    design = sweep.header.design.model_copy(update=changes)
    changes = {"arms": arms, "overall": overall, "best": 0, "warnings": [*warnings]}
    conclusion = sweep.conclusion.model_copy(update=changes)
    return replace(
        sweep,
        header=sweep.header.model_copy(update={"design": design}),
        status=sweep.status.now(conclusion=conclusion),
        trials=[sweep.trials[0].model_copy(update={"params": recommended, "arm": "all"})],
    )


def told(sweep, methods, overall):
    sweep = with_findings(sweep, methods, overall)
    return story(sweep.header, sweep.status, sweep.best)


GAINS = st.builds(
    gain,
    st.sampled_from([-0.3, -0.02, 0, 0.002, 0.05, 0.3]),
    st.sampled_from([0.001, 0.1]),
    st.floats(0, 1),
)
FINDINGS = st.lists(st.tuples(GAINS, st.booleans()), min_size=1, max_size=30)
WARNINGS = st.lists(st.integers(5, 60).map(lambda words: "word " * words), max_size=6)


@settings(max_examples=20, phases=[Phase.generate])
@given(FINDINGS, GAINS, WARNINGS)
def test_no_advice_contradicts_the_settings_and_all_fits_on_a_screen(
    finished, findings, overall, warnings
):
    methods = {f"a_long_method_{number:02}": found for number, found in enumerate(findings)}
    for sentence in told(finished, methods, overall).advice:
        subjects = sentence.split(", since")[0]
        for name in re.findall(r"a_long_method_\d+", subjects):
            effect, is_on = methods[name]
            if sentence.startswith("Use"):
                assert is_on and effect.use
            if sentence.startswith("Do without"):
                assert not is_on and not effect.use
                assert effect.verdict == "hurts" or effect.negligible or effect.chance < 0.05
            if is_on != effect.use:
                assert "since" in sentence or "because" in sentence

    screen = one_screen(with_findings(finished, methods, overall, warnings))
    screen.print(Console(file=(text := io.StringIO()), width=100, markup=False))
    lines = [*text.getvalue().splitlines(), *(f"warning: {x}" for x in screen.warnings)]
    assert sum(max(-(-len(line) // 100), 1) for line in lines) <= 30
    assert len(screen.warnings) == len(warnings) or "did not fit" in text.getvalue()


def test_a_method_that_is_off_names_the_one_that_does_its_job(finished):
    methods = {"decay": (gain(0.2, 0.1, 0.999), False), "dropout": (gain(0.25, 0.3, 0.9), True)}
    assert told(finished, methods, gain(0.25, 0.3, 0.9)).advice == [
        "Use dropout: alone it gains 25%, and a real gain is very likely (90%).",
        "The settings leave decay off, since dropout does the same job: alone it gains 20%, "
        "and a real gain is all but certain (over 99%).",
    ]


def test_it_says_when_methods_gain_only_together(finished):
    methods = dict.fromkeys(("decay", "dropout"), (gain(-0.01, 0.1, 0.3), True))
    found = told(finished, methods, gain(0.2, 0.1, 0.999))
    assert found.opening.endswith("The methods gain only together.")
    assert found.advice[0].startswith("Keep decay, since the methods gain only together: ")


def test_a_weak_sign_of_harm_is_no_reason_to_do_without(finished):
    found = told(finished, {"decay": (gain(-0.02, 0.1, 0.3), False)}, gain(0, 0, 0))
    assert found.advice[0].startswith("It is still open whether decay would help")


def test_show_prints_one_screen_and_the_rest_when_asked(finished):
    def shown(*more):
        words = ["show", "small", "--home", str(finished.folder.home.path), *more]
        return CliRunner().invoke(app, words).stdout

    opening = story(finished.header, finished.status, finished.best).opening
    assert all(opening in " ".join(text.split()) for text in (shown(), shown("--verbose")))
    assert "--verbose" in shown() and "Recommended (trial" not in shown()
    assert "Recommended (trial" in shown("--verbose")
