"""The code blocks of the README and the docs."""

import re
import shlex
from pathlib import Path

from tests.tables import customers

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, page=""):
    texts = (path.read_text() for path in PAGES if path.name.startswith(page))
    return [block for text in texts for block in re.findall(rf"(?s)```{language}\n(.*?)```", text)]


def commands(page=""):
    """The arguments of each call of `regsweep`, without a redirection."""
    lines = (line for block in blocks("sh", page) for line in block.splitlines())
    words = (shlex.split(line.partition(">")[0], comments=True) for line in lines)
    return [own[1:] for own in words if own[:1] == ["regsweep"]]


def write_files(folder, page=None):
    """Those that a page shows, or else the reference pages, with the table that they assume."""
    customers().rename(columns={"churn": "Churn"}).to_csv(folder / "churn.csv", index=False)
    for block in blocks("(?:python|yaml)", page or "own-code"):
        if name := re.match(r"# (\w+\.(?:py|yaml))\n", block):
            (folder / name[1]).write_text(block)


def lines(page):
    """The words of each line of a page's shell blocks."""
    every = (line for block in blocks("sh", page) for line in block.splitlines())
    return [words for line in every if (words := shlex.split(line, comments=True))]
