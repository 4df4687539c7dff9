"""A text classifier with its own Dataset and collate function.

It reads a CSV file with the columns `text` and `label`, whose last 500 rows are the test rows, as
in the TREC questions of Li and Roth (2002). Name the file in the variable QUESTIONS.
"""

import csv
import itertools
import os
import zlib
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import Dataset

LABELS = ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"]
# Words are hashed, so the model needs no vocabulary. 0 is the padding.
BUCKETS = 8192
STEM = 5  # Only so many letters count, so that "invent" and "invented" share a vector.


class Questions(Dataset):
    def __init__(self, rows: list[dict[str, str]]) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[str, int]:
        return self.rows[index]["text"], LABELS.index(self.rows[index]["label"])


def load() -> dict[str, Dataset]:
    """Without a "validation" dataset, regsweep takes one from the training rows."""
    with Path(os.environ.get("QUESTIONS", "questions.csv")).open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    test = min(500, len(rows) // 5)
    return {"train": Questions(rows[:-test]), "test": Questions(rows[-test:])}


def features(text: str) -> list[int]:
    """Hash each word. A question's opening says most, so it also counts by place and in pairs."""
    words = [word[:STEM] for word in text.lower().split()]
    placed = [f"{place} {word}" for place, word in enumerate(words[:2])]
    pairs = [" ".join(pair) for pair in itertools.pairwise(words[:4])]
    return [1 + zlib.crc32(x.encode()) % (BUCKETS - 1) for x in (*words, *placed, *pairs)]


def collate(items: list[tuple[str, int]]) -> tuple[torch.Tensor, torch.Tensor]:
    """Pad each batch to its longest question."""
    hashed = [features(text) for text, _ in items]
    length = max(1, *map(len, hashed))
    tokens = [own + [0] * (length - len(own)) for own in hashed]
    return torch.tensor(tokens), torch.tensor([label for _, label in items])


class Classifier(nn.Module):
    """Adds up a vector for each feature, and classifies the sum."""

    def __init__(self, size: int, classes: int) -> None:
        super().__init__()
        self.words = nn.Embedding(BUCKETS, size)
        nn.init.normal_(self.words.weight, std=0.01)
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(size, classes))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head((self.words(tokens) * (tokens > 0).unsqueeze(-1)).sum(1))


def build(params: dict, input_shape: None, outputs: int) -> nn.Module:
    return Classifier(params["size"], outputs)
