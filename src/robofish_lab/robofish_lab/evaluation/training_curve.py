"""The curve that a training folder keeps."""

import csv
from pathlib import Path

import numpy as np

from robofish_core.errors import UserError
from robofish_core.tracks.model import Unreadable
from robofish_core.tracks.text import find_table

COLUMNS = ("steps", "training_return", "evaluation_return")


def read_curve(folder: Path) -> dict[str, np.ndarray] | None:
    """The columns of the folder's curve.csv, if it has one, with NaN for empty cells."""
    path = folder / "curve.csv"
    if not path.is_file():
        return None
    from robofish_core.tracks.table import Table  # pandas is slow to import.

    try:
        table = Table(path, find_table(path, COLUMNS), required=COLUMNS, numbers=COLUMNS)
        return {name: table.numbers(name) for name in COLUMNS}
    except (Unreadable, csv.Error) as error:
        raise UserError(f"{path}: {error}") from None
