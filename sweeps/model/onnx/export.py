"""Joins the preprocessing, the networks and the target's units into one ONNX model."""

import contextlib
import io
import json
import logging
import warnings
from pathlib import Path

import onnx
import torch
from onnx import compose, helper
from torch import Tensor

from regmodels.blend import Blend
from regmodels.ensemble import Ensemble, Model
from regmodels.learners.trees import Trees
from sweeps.data.targets import Target
from sweeps.errors import BadInput
from sweeps.model.kept import KeptModel
from sweeps.model.onnx.graph import Graph
from sweeps.model.onnx.inputs import encoded
from sweeps.model.onnx.trees import tree_sums

_OPSET = 18
_ML_OPSET = 2
_PREFIX = "networks/"


class _Predictor(torch.nn.Module):
    """Takes the inputs, and the sums of each of the model's `_trees`, which are not traced."""

    def __init__(self, model: Ensemble | Blend, target: Target) -> None:
        super().__init__()
        self._model = model
        self._target = target

    def forward(self, inputs: list[Tensor]) -> Tensor:
        return self._target.in_own_terms(self._predict(*inputs).double())

    def _predict(self, x: Tensor, *sums: Tensor) -> Tensor:
        model = self._model
        if not isinstance(model, Blend):
            return model.predict(x)
        given = iter(sums)
        each = [
            member.from_sums(next(given)) if isinstance(member, Trees) else member.predict(x)
            for member in model.models
        ]
        return model.combine(each)


def export_onnx(folder: Path, file: Path) -> None:
    """Write the model in `folder` as `file`. Its description goes into it, and beside it."""
    kept = KeptModel.load(folder)
    card = kept.card
    graph = Graph()
    x, inputs = encoded(graph, card.encoder)
    networks = compose.add_prefix(_networks(kept), _PREFIX)
    with kept.restored() as restored:
        sums = [tree_sums(graph, trees, x) for trees in _trees(restored)]
    for value, traced_input in zip([x, *sums], networks.graph.input, strict=True):
        graph.name(value, traced_input.name)
    graph.nodes += networks.graph.node
    output, columns = card.target.numeric_output
    while output in inputs:
        output += "_"
    graph.name(networks.graph.output[0].name, output)
    whole = helper.make_graph(
        graph.nodes,
        "regsweep",
        [info for info, _ in inputs.values()],
        [helper.make_tensor_value_info(output, onnx.TensorProto.DOUBLE, ["rows", len(columns)])],
        [*graph.constants, *networks.graph.initializer],
    )
    opsets = [*networks.opset_import, helper.make_opsetid("ai.onnx.ml", _ML_OPSET)]
    model = helper.make_model(whole, opset_imports=opsets, ir_version=networks.ir_version)
    about = {
        "inputs": {name: text for name, (_, text) in inputs.items()},
        "output": {"name": output, "type": "float64", "columns": columns},
        "thresholds": dict(zip(card.target.positive_names, card.thresholds, strict=False)),
    }
    helper.set_model_props(model, {"regsweep": json.dumps(about)})
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(model.SerializeToString())
    file.with_suffix(".json").write_text(json.dumps(about, indent=1, ensure_ascii=False), "utf-8")


def _trees(model: Model | Blend) -> list[Trees]:
    members = model.models if isinstance(model, Blend) else []
    return [member for member in members if isinstance(member, Trees)]


def _networks(kept: KeptModel) -> onnx.ModelProto:
    """Trace the networks. The result holds no path or line of the code that they came from."""
    x = torch.zeros(3, *kept.card.input_shape)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with kept.restored() as model:
        traced = None
        if isinstance(model, Ensemble | Blend):
            predictor = _Predictor(model, kept.card.target).eval()
            example = [x, *(trees.sums(x) for trees in _trees(model))]
            predictor(example)
            with (
                contextlib.suppress(torch.onnx.OnnxExporterError),
                contextlib.redirect_stderr(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                rows = torch.export.Dim("rows")
                shapes = ([{0: rows} for _ in example],)
                traced = torch.onnx.export(
                    predictor,
                    (example,),
                    dynamic_shapes=shapes,
                    opset_version=_OPSET,
                    verbose=False,
                )
    proto = traced.model_proto if traced else None
    if proto is None or not proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
        raise BadInput(
            "this model cannot be written as ONNX, since torch cannot trace it for any number of "
            "rows. That holds for tangent_knn, omp_k, sampled dropout and some modules. Export it "
            "for MLflow instead."
        )
    for node in proto.graph.node:
        node.ClearField("metadata_props")
    return proto
