"""A text classifier with its own Dataset and collate function.

It reads a CSV file with the columns `text` and `label`, whose last 500 rows are the test rows, as
in the TREC questions of Li and Roth (2002). Name the file in the variable QUESTIONS.
"""

import csv
import os
import zlib
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import Dataset

LABELS = ["ABBR", "DESC", "ENTY", "HUM", "LOC", "NUM"]
# Words are hashed, so the model needs no vocabulary. 0 is the padding.
BUCKETS = 4096
STEM = 5  # Only so many letters count, so that "invent" and "invented" share a vector.
OPENING_WORDS = 4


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


def collate(items: list[tuple[str, int]]) -> tuple[torch.Tensor, torch.Tensor]:
    """Pad each batch to its longest question."""
    texts = [text.lower().split() for text, _ in items]
    length = max(OPENING_WORDS, *map(len, texts))
    tokens = [
        [1 + zlib.crc32(word[:STEM].encode()) % (BUCKETS - 1) for word in words]
        + [0] * (length - len(words))
        for words in texts
    ]
    return torch.tensor(tokens), torch.tensor([label for _, label in items])


class Classifier(nn.Module):
    """Sees the opening words in their places, and all words as a bag."""

    def __init__(self, size: int, classes: int) -> None:
        super().__init__()
        self.words = nn.Embedding(BUCKETS, size)
        nn.init.normal_(self.words.weight, std=0.05)
        self.head = nn.Sequential(
            nn.Dropout(0.3),
            nn.Linear((OPENING_WORDS + 1) * size, 64),
            nn.ReLU(),
            nn.Dropout(0.3),
            nn.Linear(64, classes),
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        vectors = self.words(tokens) * (tokens > 0).unsqueeze(-1)
        return self.head(torch.cat([vectors[:, :OPENING_WORDS].flatten(1), vectors.sum(1)], 1))


def build(params: dict, input_shape: None, outputs: int) -> nn.Module:
    return Classifier(params["size"], outputs)
