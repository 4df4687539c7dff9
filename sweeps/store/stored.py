"""Everything that is known of a sweep, read at one moment."""

from dataclasses import dataclass

from sweeps.errors import BadInput
from sweeps.records import (
    Conclusion,
    Confirmation,
    Header,
    Params,
    Status,
    SweepState,
    Trial,
    best_trial,
)
from sweeps.store.home import SweepFolder
from sweeps.store.ledger import Ledger
from sweeps.store.tracking import Tracked, embedded_uri


@dataclass(frozen=True)
class StoredSweep:
    folder: SweepFolder
    header: Header
    status: Status
    state: SweepState  # the status's, unless the driver died without a word
    trials: list[Trial]
    confirmations: list[Confirmation]
    tracked: Tracked | None

    @property
    def conclusion(self) -> Conclusion | None:
        return self.status.conclusion

    def concluded(self) -> Conclusion:
        if self.conclusion is None:
            raise BadInput(
                f"the sweep {self.folder.name!r} is {self.state}, and has a model only once it has "
                "finished. Its `regsweep run` command resumes it."
            )
        return self.conclusion

    def swept(self, params: Params) -> Params:
        return {key: value for key, value in params.items() if self.header.axes[key].swept}

    @property
    def best(self) -> Trial | None:
        return best_trial(self.trials, self.header.metric, self.header.direction)

    @property
    def tracking_uri(self) -> str | None:
        return (self.tracked.uri or embedded_uri(self.folder.home)) if self.tracked else None


def read_sweep(folder: SweepFolder) -> StoredSweep:
    with Ledger(folder.ledger) as ledger:
        # Asked before the snapshot, so that a driver that ends just now does not look dead.
        dead = ledger.status().state == "running" and not folder.is_driven()
        with ledger.snapshot():
            status, trials, confirmations = ledger.status(), ledger.trials(), ledger.confirmations()
    state = "interrupted" if dead and status.state == "running" else status.state
    return StoredSweep(
        folder, ledger.header, status, state, trials, confirmations, Tracked.read(folder)
    )
