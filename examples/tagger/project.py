"""A tagger that finds names and places in made-up sentences of different lengths."""

import random

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

TAGS = ["other", "name", "place"]
# The same words are names and places, so only the word before them tells which.
PROPER = ["austin", "florence", "georgia", "jordan", "lincoln", "paris", "sydney", "victoria"]
BEFORE = {"name": ["ask", "met", "with"], "place": ["in", "near", "visit"]}
COMMON = ["a", "again", "and", "day", "friend", "later", "old", "she", "the", "then", "today", "we"]
WORDS = sorted({*PROPER, *COMMON, *BEFORE["name"], *BEFORE["place"]})
# 0 is the padding, and 1 any unknown word.
NUMBERS = {word: number for number, word in enumerate(WORDS, 2)}
IGNORED = -100

Item = tuple[str, list[int]]


def sentence(source: random.Random) -> Item:
    """Make up a text and a tag for each word. One tag in ten is drawn at random."""
    tagged = []
    for _ in range(source.randint(1, 4)):
        tagged += [(word, "other") for word in source.sample(COMMON, source.randint(0, 3))]
        tag = source.choice(["name", "place"])
        tagged += [(source.choice(BEFORE[tag]), "other"), (source.choice(PROPER), tag)]
    tags = [source.choice(TAGS) if source.random() < 0.1 else tag for _, tag in tagged]
    return " ".join(word for word, _ in tagged), [TAGS.index(tag) for tag in tags]


def load() -> dict[str, list[Item]]:
    source = random.Random(0)
    sizes = {"train": 96, "validation": 64, "test": 200}
    return {part: [sentence(source) for _ in range(size)] for part, size in sizes.items()}


def collate(items: list[Item]) -> tuple[torch.Tensor, torch.Tensor]:
    """Pad each batch to its longest sentence."""
    tokens = [torch.tensor([NUMBERS.get(word, 1) for word in text.split()]) for text, _ in items]
    tags = [torch.tensor(own) for _, own in items]
    return (
        pad_sequence(tokens, batch_first=True),
        pad_sequence(tags, batch_first=True, padding_value=IGNORED),
    )


class Tagger(nn.Module):
    """Tags each word from its vector and those of its two neighbours."""

    def __init__(self, size: int, tags: int) -> None:
        super().__init__()
        self.words = nn.Embedding(len(WORDS) + 2, size)
        self.context = nn.Sequential(nn.Conv1d(size, size, 3, padding=1), nn.ReLU())
        self.head = nn.Linear(size, tags)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Return logits [rows, tokens, tags]."""
        vectors = self.words(tokens) * (tokens > 0).unsqueeze(-1)
        return self.head(self.context(vectors.mT).mT)


def build(params: dict, input_shape: None, outputs: int) -> nn.Module:
    return Tagger(params["size"], outputs)


def loss(outputs: torch.Tensor, tags: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(outputs.flatten(0, 1), tags.flatten(), ignore_index=IGNORED)


def metrics(outputs: torch.Tensor, tags: torch.Tensor) -> dict[str, float]:
    """Score the names and places that are found, over the words of all rows together."""
    is_word = tags != IGNORED
    predicted = outputs.argmax(-1)[is_word]
    true = tags[is_word]
    found = ((predicted == true) & (true > 0)).sum()
    return {
        "accuracy": (predicted == true).float().mean().item(),
        "f1": (2 * found / ((predicted > 0).sum() + (true > 0).sum())).item(),
    }
