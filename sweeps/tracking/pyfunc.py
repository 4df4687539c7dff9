"""MLflow loads an exported model by running this script, so the model needs no pickle."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class RegsweepModel(PythonModel):
    def load_context(self, context: Any) -> None:
        # Exporting runs this script too, and has no use for torch.
        from sweeps.model.kept import KeptModel

        self._model = KeptModel.load(Path(context.artifacts["model"]))

    # Images come as an array. MLflow warns of a union or no hint, and checks nothing by this one.
    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self._model.predict(model_input)


set_model(RegsweepModel())
