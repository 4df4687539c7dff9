"""The script that an exported model is loaded from, so that it needs no pickle."""

from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class RegsweepModel(PythonModel):
    def load_context(self, context: Any) -> None:
        # Exporting runs this script too, and has no use for torch.
        from sweeps.model.kept import KeptModel

        self._model = KeptModel.load(Path(context.artifacts["model"]))

    # Unannotated, since MLflow would take annotations for the model's signature.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        return self._model.predict(model_input)


set_model(RegsweepModel())
