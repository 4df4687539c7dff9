"""The note in a sweep's folder that says where the sweep is in MLflow."""

from pydantic import ValidationError

from sweeps.ledger.home import SweepFolder
from sweeps.records import Record
from sweeps.system.files import write_whole


class Tracked(Record):
    """The mirror writes this note, and can always rebuild it."""

    uri: str | None  # Without credentials. None is the embedded store.
    experiment_id: str
    run_id: str
    mirrored: float | None = None  # The time of the last status that was mirrored in full.

    @staticmethod
    def read(folder: SweepFolder) -> "Tracked | None":
        try:
            return Tracked.model_validate_json((folder.path / "mlflow.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def write(self, folder: SweepFolder) -> None:
        write_whole(folder.path / "mlflow.json", self.model_dump_json().encode())
