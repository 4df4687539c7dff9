"""Copies of the example projects, with a few made-up questions for them to read."""

import random
import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
OPENINGS = {
    "ABBR": "expand",
    "DESC": "why",
    "ENTY": "which",
    "HUM": "who",
    "LOC": "where",
    "NUM": "when",
}
WORDS = ["river", "king", "moon", "bread", "song", "stone"]


def example(name, folder):
    """Return the copy's sweep file."""
    shutil.copytree(EXAMPLES / name, project := folder / name)
    source = random.Random(0)
    rows = [
        f"{opening} {' '.join(source.sample(WORDS, source.randint(1, 6)))},{label}\n"
        for _ in range(25)
        for label, opening in OPENINGS.items()
    ]
    (project / "questions.csv").write_text("text,label\n" + "".join(rows))
    return project / "sweep.yaml"


def tiny_encoder(folder):
    """Save a BERT of two narrow layers with its tokenizer, as a hub would have them."""
    from transformers import BertConfig, BertModel, BertTokenizerFast

    folder.mkdir()
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *OPENINGS.values(), *WORDS]
    (folder / "vocab.txt").write_text("\n".join(words))
    BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(words), num_hidden_layers=2, initializer_range=0.2, **sizes)
    BertModel(config).save_pretrained(folder)
    return str(folder)
