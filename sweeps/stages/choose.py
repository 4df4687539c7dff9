"""Where there are no finals, the model of the score chooses the winners."""

from sweeps.backends.packs import Pack, PackResult
from sweeps.stages.base import Context

# Without a budget, so many winners may have other settings than the baseline's, and need twins.
_TWINS = 2


class Choose:
    """This stage trains nothing. It has finished once it is made."""

    finished = True

    def __init__(self, context: Context) -> None:
        # This imports scikit-learn's Gaussian process, which other sweeps need not wait for.
        from sweeps.search.choosing import choose

        ledger = context.ledger
        status, header = ledger.status(), ledger.header
        trials = ledger.trials()
        twins = status.allotment.twins if status.allotment else _TWINS
        if twins > 1 and any(trial.outcome.files for trial in trials):
            twins -= 1  # Its place goes to the run that gives the files to keep.
        choices = {}
        for split in range(header.design.splits if header.design.compares else 0):
            of_split = [trial for trial in trials if trial.split == split]
            ended = sum(trial.state == "complete" for trial in of_split)
            choice = status.choices.get(split)
            if choice is None or choice.trials != ended:
                choice = choose(header, of_split, twins, choice)
            if choice:
                choices[split] = choice.model_copy(update={"trials": ended})
        if choices != status.choices:
            ledger.set_status(status.now(choices=choices))

    def next_pack(self) -> Pack | None:
        return None

    def record(self, pack: Pack, result: PackResult) -> None:
        raise AssertionError("this stage hands out no pack")
