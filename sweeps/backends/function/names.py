"""Says which spellings of a reported name are the same, and which numbers are no scores."""

import functools
import re

# The words for the parts of a split.
PART = re.compile(
    r"(?i)(?<![\w./-])(train(?:ing)?|val(?:id(?:ation)?)?|test(?:ing)?|dev|eval)(?![\w/-]|\.\w)"
)
_PARTS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
# Numbers that stand beside scores, and say nothing of the model.
NO_SCORE = re.compile(
    r"(?i)(?:^|[\W_])(?:epoch|step|iter|pid|port|rank|seed|version|num|eta|elapsed|duration|lr|flos"
    r"|learning_rate|(?:run)?time(?:stamp)?|ts|sec(?:ond)?s?|mem(?:ory)?|speed|throughput)(?:$|[\W_])"
)


@functools.lru_cache(4096)
def key_of(name: str) -> str:
    """Give one key to the spellings of a name, such as `Validation loss` and `val/loss`."""
    return "_".join(_PARTS.get(word, word) for word in re.split(r"[ _/.-]+", name.lower()))


def is_part(word: str) -> bool:
    return bool(PART.fullmatch(word))


def names_a_part(name: str) -> bool:
    """Say whether a name has a word for its rows, as `val_loss` does."""
    return any(map(is_part, key_of(name).split("_")))
