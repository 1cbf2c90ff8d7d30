"""The curve that a training folder keeps."""

import csv
import io
import math
from pathlib import Path

import numpy as np

from robofish_core.errors import UserError
from robofish_core.files import read_limited

COLUMNS = ("steps", "training_return", "evaluation_return")


def read_curve(folder: Path) -> dict[str, np.ndarray] | None:
    """The columns of the folder's curve.csv, if it has one, with NaN for empty cells."""
    path = folder / "curve.csv"
    if not path.is_file():
        return None
    text = read_limited(path, 2**27).decode("utf-8-sig", "replace")
    rows = csv.DictReader(io.StringIO(text, newline=""))
    try:
        if missing := [name for name in COLUMNS if name not in (rows.fieldnames or ())]:
            raise UserError(f"{path}: not as training wrote it: no column {missing[0]!r}")
        values = [[float(row[name] or math.nan) for name in COLUMNS] for row in rows]
    except (ValueError, csv.Error) as error:
        raise UserError(f"{path}: line {rows.line_num}: {error}") from None
    return dict(zip(COLUMNS, np.reshape(values, (-1, len(COLUMNS))).T, strict=True))
