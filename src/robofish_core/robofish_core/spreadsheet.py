"""Text that a spreadsheet shows and does not run."""

import re

# Apostrophes in front are matched too, so that `from_cell` undoes exactly what `to_cell` did.
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def to_cell(text: str) -> str:
    """Put an apostrophe before text that would be taken for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
