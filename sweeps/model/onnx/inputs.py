"""Writes a model's preprocessing as ONNX nodes. Tests compare each with the encoder it mirrors."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from onnx import TensorProto, ValueInfoProto, helper

from sweeps.data.columns.categories import CategoryEncoder
from sweeps.data.columns.cells import Cells, numbers_among
from sweeps.data.columns.encoders import TableEncoder
from sweeps.data.columns.numbers import TAIL, NumberEncoder
from sweeps.data.images.pixels import PixelEncoder
from sweeps.data.spelling import MISSING_MARKS, value_key
from sweeps.model.onnx.graph import Graph

Inputs = dict[str, tuple[ValueInfoProto, dict[str, Any]]]  # Each with its description.


def encoded(graph: Graph, encoder: TableEncoder | PixelEncoder) -> tuple[str, Inputs]:
    """Add the nodes that give the networks' inputs. Return their name, and the graph's inputs."""
    if isinstance(encoder, PixelEncoder):
        info = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["rows", *encoder.shape])
        shifted = graph.op("Sub", "pixels", np.float32(encoder.low))
        about = {"type": "float32", "shape": ["rows", *encoder.shape], "meaning": "unscaled pixels"}
        return graph.op("Div", shifted, np.float32(encoder.span)), {"pixels": (info, about)}
    parts = []
    inputs = {}
    for column in encoder.columns:
        if isinstance(column, NumberEncoder):
            parts += _number(graph, column, encoder.missing)
            meaning = "days since 1970 in UTC" if column.is_date else "a number"
            unit = f" in {column.unit}" if column.unit else ""
            kind = TensorProto.DOUBLE
            about = {"type": "float64", "meaning": f"{meaning}{unit}; NaN is a gap"}
        else:
            parts.append(_category(graph, column, encoder.missing))
            kind = TensorProto.STRING
            meaning = 'spelt exactly as one of the levels; "" is a gap'
            about = {"type": "string", "meaning": meaning, "levels": column.levels}
        inputs[column.name] = helper.make_tensor_value_info(column.name, kind, ["rows"]), about
    floats = [graph.op("Cast", part, to=TensorProto.FLOAT) for part in parts]
    return graph.op("Concat", *floats, axis=1), inputs


def _number(graph: Graph, column: NumberEncoder, missing: list[str]) -> list[str]:
    op = graph.op
    x = op("Unsqueeze", column.name, [1])
    gaps = op("IsNaN", x)
    for sentinel in numbers_among(tuple(missing)):
        gaps = op("Or", gaps, op("Equal", x, sentinel))
    z = op("Div", op("Sub", x, float(column.centre)), float(column.scale))
    size = op("Abs", z)
    far = op("Mul", op("Sign", z), op("Add", op("Log", op("Sub", size, TAIL - 1)), TAIL))
    compressed = op("Where", op("Greater", size, TAIL), far, z)
    # Runtimes have a cosine only in single precision, whose error could cross a tree's threshold.
    # So it is written as a shifted sine.
    turns = [op("Div", x, period) for period in column.periods]
    angles = [op("Mul", op("Sub", turn, op("Floor", turn)), 2 * np.pi) for turn in turns]
    angles += [op("Add", angle, np.pi / 2) for angle in angles]
    parts = [compressed, *(op("Sin", angle) for angle in angles)]
    parts = [op("Cast", part, to=TensorProto.FLOAT) for part in parts]
    parts = [op("Where", gaps, np.float32(0), part) for part in parts]
    return [*parts, gaps] if column.flags_gaps else parts


def _category(graph: Graph, column: CategoryEncoder, missing: list[str]) -> str:
    # Besides the levels, it knows how pandas writes gaps, truth values and what look like numbers.
    values = [*map(value_key, column.levels)]
    words = [text for word in (*MISSING_MARKS, "true", "false") for text in _in_any_case(word)]
    texts = sorted({*column.levels, *values, *(f"{x}.0" for x in values), *words, "", *missing})
    cells = Cells(pd.Series(texts, dtype="str"), missing)
    found = zip(texts, column.places(cells).tolist(), strict=True)
    places = {text: place for text, place in found if place >= 0}
    place = graph.op(
        "LabelEncoder",
        column.name,
        domain="ai.onnx.ml",
        keys_strings=[*places] or [""],
        values_int64s=[*places.values()] or [0],
        default_int64=len(column.levels),
    )
    return graph.op("Equal", graph.op("Unsqueeze", place, [1]), np.arange(column.width))


def _in_any_case(word: str) -> list[str]:
    cases = ({letter, letter.upper()} for letter in word)
    return ["".join(letters) for letters in itertools.product(*cases)]
