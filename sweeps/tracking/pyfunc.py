"""MLflow loads an exported model by running this script, so the model needs no pickle."""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class RegsweepModel(PythonModel):
    def load_context(self, context: Any) -> None:
        # Exporting runs this script too, and has no use for torch.
        from sweeps.errors import DataWarning
        from sweeps.model.kept import KeptModel

        self._model = KeptModel.load(Path(context.artifacts["model"]))
        # A server's log should show every doubtful request, and not only the first of its kind.
        warnings.filterwarnings("always", category=DataWarning, append=True)
        # MLflow's server refuses CSV for columns of open type, and offers no hook for parsing it.
        server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
        if server and "mlflow.pyfunc.scoring_server.app" in sys.modules:
            server.parse_csv_input = self._parse_csv

    # Images come as an array. MLflow warns of a union or no hint, and checks nothing by this one.
    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self._model.predict(model_input)

    def _parse_csv(self, csv_input: TextIO, schema: Any = None) -> pd.DataFrame:
        """Read a request's CSV as `regsweep predict` reads a file."""
        from sweeps.data.new_rows import as_frame, read_as_trained
        from sweeps.errors import BadInput, DataWarning
        from sweeps.records.spec import Reading

        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "request.csv")
            file.write_bytes(csv_input.read().encode())
            try:
                table = read_as_trained(file, self._model.card, Reading(encoding="utf-8-sig"))
            except BadInput as error:
                message = str(error).replace(str(file), "the request")
                raise MlflowException.invalid_parameter_value(message) from None
        for text in table.warnings:
            warnings.warn(text.replace(str(file), "the request"), DataWarning, stacklevel=1)
        return as_frame(table, self._model.card)


set_model(RegsweepModel())
