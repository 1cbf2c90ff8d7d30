"""Finding the table in a text file, as programs and spreadsheets save it."""

import csv
from dataclasses import dataclass
from pathlib import Path

from robofish_core.tracks.model import Unreadable

ENCODING = "utf-8-sig"
SEPARATORS = ",;\t|"
HEAD_CHARACTERS = 2**16


@dataclass(frozen=True)
class Layout:
    kind: str  # tidy or robotracker
    separator: str
    line: int  # how many lines come before the header, or before a log's first row
    cells: list[str]  # of that line, in lower case


def find_table(path: Path) -> Layout:
    with path.open(encoding=ENCODING, errors="replace") as file:
        head = file.read(HEAD_CHARACTERS)
    if not head.strip():
        raise Unreadable("the file is empty")
    if "\0" in head:
        raise Unreadable("not a bag, an HDF5 file or text in UTF-8; save a table as CSV in UTF-8")
    for number, line in enumerate(head.split("\n")):
        for separator in SEPARATORS:
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            cells = [cell.strip().lower() for cell in row]
            if len({"time", "id", "x", "y"}.intersection(cells)) > 1:
                return Layout("tidy", separator, number, cells)
            if len(cells) > 9 and cells[3] == "r":
                return Layout("robotracker", separator, number, cells)
    raise Unreadable(
        "neither a RoboTracker log nor a table whose header names the columns time, id, x and y"
    )
