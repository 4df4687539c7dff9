"""The largest inputs that are accepted. All lie well above ordinary use."""

from sweeps.errors import BadInput

FILE_BYTES = 4 * 10**9
PARSED_WHOLE_BYTES = 300 * 10**6  # xlsx, ARFF and JSON Lines, once unpacked
LINE_CHARACTERS = 5 * 10**6
ROWS = 5 * 10**6
COLUMNS = 5_000
CELLS = 10**8
INPUT_VALUES = 2 * 10**9  # rows times inputs, after encoding; or pixels
CLASSES = 1_000
NETWORK_BYTES = 10**12  # to train one network
GRID_POINTS = 100_000
SWEEP_FILE_BYTES = 100_000
CODE_BYTES = 5 * 10**6  # of a user's function with the modules beside it that it imports
PROJECT_BYTES = 1 << 30  # of what is copied for each trial of a script or a function
PROJECT_FILES = 20_000
SWEEP_FILE_DEPTH = 12
SWEEP_FILE_VALUES = 50_000  # with every alias written out


def check(
    subject: object, found: int, limit: int, unit: str, mend: str, exact: bool = True
) -> None:
    """Refuse a figure above its limit. Without `exact`, the true figure may be larger."""
    if found > limit:
        figure = f"{found:,}" if exact else f"at least {found:,}"
        raise BadInput(f"{subject}: it has {figure} {unit}, and the limit is {limit:,}. {mend}.")


def check_depth(subject: object, depth: int) -> None:
    check(subject, depth, SWEEP_FILE_DEPTH, "levels of nesting", "Flatten it", exact=False)


def check_table(subject: object, rows: int, columns: int, exact: bool = True) -> None:
    check(subject, columns, COLUMNS, "columns", "Bring fewer, or give images as images")
    check(subject, rows, ROWS, "rows", "Bring a sample of them", exact)
    check(subject, rows * columns, CELLS, "cells", "Bring fewer rows or columns", exact)
