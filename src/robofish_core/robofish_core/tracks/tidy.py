"""Our CSV: a row for each animal in each frame, and a JSON sidecar for everything else."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from robofish_core.arrays import Array
from robofish_core.files import read_limited
from robofish_core.spreadsheet import from_cell, to_cell
from robofish_core.tracks.context import Context, parse_context
from robofish_core.tracks.model import STATE_NAMES, Bodies, Tracks, Unreadable, check_size
from robofish_core.tracks.text import ENCODING, Layout

NUMBERS = ("frame", "time", "x", "y", "heading")
WORDS = ("id", "state", "kind", "unit")
REQUIRED = ("time", "id", "x", "y")
NO_VALUE = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NAN", "null", "NULL"]
MAX_SIDECAR_BYTES = 2**26
LARGEST_METRES = 5.0
"""No position in the largest tank is further from its centre."""


def sidecar_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def write_tidy(tracks: Tracks, path: Path) -> None:
    table = tracks.to_dataframe()
    columns = []
    for _, column in table.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            cells = np.array([*map(_quoted, column.cat.categories), ""], object)
            columns.append(cells[column.cat.codes])
        else:
            columns.append(column.to_numpy())
    # Formatting whole rows is several times faster than pandas' writer.
    numbers = "%d,%.6f,%s,%.7f,%.7f,%.6f"
    row = numbers + ",%s" * (len(columns) - 6) + "\n"
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write(",".join(table.columns) + "\n")
        for start in range(0, len(table), 2**16):
            part = [column[start : start + 2**16].tolist() for column in columns]
            lines = "".join(map(row.__mod__, zip(*part, strict=True)))
            lines = lines.replace(",nan,nan,nan,missing,", ",,,,missing,")
            for state in STATE_NAMES:
                lines = lines.replace(f",nan,{state},", f",,{state},")
            file.write(lines)


def _quoted(text: str) -> str:
    cell = to_cell(text)
    return cell if cell.replace("_", "").isalnum() else '"' + cell.replace('"', '""') + '"'


def read_tidy(path: Path, layout: Layout) -> Tracks:
    table = _Table(path, layout)
    poses = np.stack([table.numbers(name) for name in ("x", "y", "heading")], axis=1)
    context, remarks = _context(sidecar_of(path), table, poses)
    time, frame = _timeline(table, context.frames)
    ids, names = table.words("id", from_cell)
    states = table.choice("state", STATE_NAMES)
    kinds = table.choice("kind", ("fish", "robot"))
    cell = (frame * len(names) + ids) * 2 + kinds
    table.refuse(pd.Series(cell).duplicated().to_numpy(), "id", "is in this frame twice")
    fish, robots = (
        Bodies.from_rows(len(time), frame[rows], ids[rows], names, poses[rows], states[rows])
        for rows in (kinds == 0, kinds == 1)
    )
    size = context.size
    if size is None:
        reach = np.abs(np.nan_to_num(poses[:, :2], posinf=0, neginf=0)).max(axis=0)
        width, height = np.maximum(1, np.round(2 * reach, 1) if context.unit == "m" else reach)
        size = float(width), float(height)
        remarks.append(f"The size is taken to be {width:g} × {height:g} {context.unit}.")
    tracks = Tracks(time - time[0], fish, robots, size, "CSV", remarks=remarks, start=time[0])
    return context.restore(tracks)


class _Table:
    """The known columns of a file, with errors that name the line."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.layout = layout
        for name in NUMBERS + WORDS:
            if layout.cells.count(name) > 1:
                raise Unreadable(f"line {layout.line + 1}: the column {name} is there twice")
            if name in REQUIRED and name not in layout.cells:
                raise Unreadable(f"line {layout.line + 1}: the header has no column {name}")
        known = NUMBERS + WORDS
        names = [cell if cell in known else f"_{at}" for at, cell in enumerate(layout.cells)]
        with path.open(encoding=ENCODING, errors="replace") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("ignore", pd.errors.ParserWarning)
            for _ in range(layout.line + 1):
                file.readline()
            try:
                rows = pd.read_csv(
                    file,
                    sep=layout.separator,
                    names=[*names, "_beyond"],
                    index_col=False,
                    dtype=dict.fromkeys(WORDS, "category"),
                    keep_default_na=False,
                    na_values=dict.fromkeys(NUMBERS, NO_VALUE) | {"_beyond": [""]},
                    skipinitialspace=True,
                    skip_blank_lines=False,
                )
            except ValueError as error:
                raise Unreadable(f"below the header: {str(error).strip()}") from None
        self.rows = rows[rows[["time", "x", "y"]].notna().any(axis=1)]
        if self.rows.empty:
            raise Unreadable("there are no rows below the header")
        beyond = self.rows["_beyond"].notna().to_numpy()
        self.refuse(beyond, "_beyond", "is beyond the last column; write decimals with a point")

    def refuse(self, bad: Array, name: str, problem: str) -> None:
        if bad.any():
            row = bad.argmax()
            line, cell = self.rows.index[row] + self.layout.line + 2, self.rows[name].iloc[row]
            column = "" if name.startswith("_") else f"{name}: "
            shown = "an empty cell" if pd.isna(cell) or cell == "" else f"{str(cell)!r:.40}"
            raise Unreadable(f"line {line}: {column}{shown} {problem}")

    def numbers(self, name: str) -> Array:
        if name not in self.rows:
            return np.full(len(self.rows), np.nan)
        cells = self.rows[name]
        if cells.dtype.kind in "iuf":
            return cells.to_numpy(float)
        text = cells.astype(str).str.strip().str.replace("−", "-")
        if self.layout.separator != ",":
            text = text.str.replace(",", ".")
        values = pd.to_numeric(text, errors="coerce").to_numpy(float)
        given = (cells.notna() & ~text.isin(NO_VALUE)).to_numpy()
        self.refuse(np.isnan(values) & given, name, "is not a number with a decimal point")
        return values

    def words(self, name: str, tidy: Callable[[str], str]) -> tuple[Array, list[str]]:
        """Each row's index into the column's distinct words, with numbers in their order."""
        column = self.rows[name].cat.remove_unused_categories().cat
        spelled = [tidy(str(word).strip()) for word in column.categories] + [""]
        words = sorted(set(spelled), key=lambda word: (len(word), word))
        place = {word: index for index, word in enumerate(words)}
        return np.array([place[word] for word in spelled])[column.codes], words

    def choice(self, name: str, choices: tuple[str, ...]) -> Array:
        """Each row's index into `choices`, which is 0 if there is no such column."""
        if name not in self.rows:
            return np.zeros(len(self.rows), int)
        codes, words = self.words(name, str.lower)
        chosen = np.array([choices.index(word) if word in choices else -1 for word in words])[codes]
        self.refuse(chosen < 0, name, f"is none of {', '.join(choices)}")
        return chosen


def _timeline(table: _Table, frames: int | None) -> tuple[Array, Array]:
    """The time of each frame, those without rows included, and the frame of each row."""
    seconds = table.numbers("time")
    table.refuse(~np.isfinite(seconds), "time", "is not a time in seconds")
    if "frame" not in table.rows:
        time, frame = np.unique(seconds, return_inverse=True)
        return time, frame
    numbers = table.numbers("frame")
    table.refuse(~(numbers >= 0) | (numbers != np.round(numbers)), "frame", "is no frame number")
    present, first, index = np.unique(numbers, return_index=True, return_inverse=True)
    times = seconds[first]
    table.refuse(seconds != times[index], "time", "differs from the time of the frame's first row")
    stuck = np.append(False, np.diff(times) <= 0)[index]
    table.refuse(stuck, "time", "is no later than the frame before; was it rounded?")
    check_size(int(min(present[-1] - present[0], 1e18)), 1)
    time = np.interp(np.arange(present[0], present[-1] + 1), present, times)
    frame = (numbers - present[0]).astype(int)
    if frames and len(time) > 1 and present[-1] < frames:
        # The video began before the first animal was found, or went on after the last.
        check_size(frames, 1)
        interval = np.median(np.diff(time))
        before = time[0] + interval * np.arange(-present[0], 0)
        after = time[-1] + interval * np.arange(1, frames - present[-1])
        time, frame = np.concatenate([before, time, after]), frame + len(before)
    return time, frame


def _context(sidecar: Path, table: _Table, poses: Array) -> tuple[Context, list[str]]:
    if sidecar.exists():
        return parse_context(read_limited(sidecar, MAX_SIDECAR_BYTES), sidecar.name), []
    remark = f"There is no {sidecar.name} beside it, so nothing is known of the trial"
    unit: Literal["m", "px"]
    if "unit" in table.rows:
        in_pixels = table.choice("unit", ("m", "px"))
        table.refuse(in_pixels != in_pixels[0], "unit", "differs from the first row's")
        return Context(unit="px" if in_pixels[0] else "m"), [f"{remark}."]
    positions = poses[:, :2][np.isfinite(poses[:, :2])]
    if np.abs(positions).max(initial=0) <= LARGEST_METRES:
        unit, guess = "m", "metres"
    elif np.percentile(positions, 5) >= 0:
        unit, guess = "px", "pixels"
    else:
        raise Unreadable(
            f"x and y are neither metres from the tank's centre nor pixels, and {sidecar.name}, "
            "which names the unit, is missing"
        )
    return Context(unit=unit), [f"{remark}. By their range, x and y are taken to be {guess}."]
