"""The settings that the search has led to, and that the fresh seeds then compare."""

from sweeps.records.values import Params, Record


class Entry(Record):
    """Settings to train after the search, with the trial that gives them an arm and a split."""

    trial: int
    params: Params


class Choice(Record):
    """What has been chosen on one split, by the finals or by the model of the score."""

    winners: dict[str, Entry]  # By the name of the arm. One with no complete trial has none.
    recommended: int  # The number of a trial.
    trials: int = 0  # If the model has chosen: the complete trials that it saw.
