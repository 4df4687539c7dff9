"""Fine-tunes the last layer of a pretrained text encoder, under a new output layer.

It reads the same file as ../text/project.py. ENCODER names another model, or a folder with one.
"""

import csv
import functools
import os
from pathlib import Path

import torch
from torch import nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

ENCODER = os.environ.get("ENCODER", "sentence-transformers/all-MiniLM-L6-v2")
LABELS = ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"]

logging.set_verbosity_error()
logging.disable_progress_bar()


def load() -> dict[str, list[tuple[str, int]]]:
    """A list is a dataset too."""
    with Path(os.environ.get("QUESTIONS", "questions.csv")).open(encoding="utf-8-sig") as file:
        rows = [(row["text"], LABELS.index(row["label"])) for row in csv.DictReader(file)]
    test = min(500, len(rows) // 5)
    return {"train": rows[:-test], "test": rows[-test:]}


@functools.cache
def tokenizer():
    return AutoTokenizer.from_pretrained(ENCODER)


def collate(items: list[tuple[str, int]]) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
    texts, labels = zip(*items, strict=True)
    inputs = tokenizer()(
        list(texts), padding=True, truncation=True, max_length=24, return_tensors="pt"
    )
    return inputs, torch.tensor(labels)


def build(params: dict, input_shape: None, outputs: int) -> nn.Module:
    """All networks of a pack share the frozen layers: their weights, and their results."""
    model = AutoModelForSequenceClassification.from_pretrained(ENCODER, num_labels=outputs).train()
    for frozen in (model.bert.embeddings, *model.bert.encoder.layer[:-1]):
        frozen.requires_grad_(False).eval()
    return model
