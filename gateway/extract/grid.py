"""A grid of cells as a Markdown table, which has one heading row and no spans."""

import re
from collections.abc import Sequence
from typing import NamedTuple

MAX_HEADING_ROWS = 3
MAX_REPEATED_CHARACTERS = 200
"""A longer spanning cell is written once, so that spans cannot multiply the output."""

_FIGURE = re.compile(r"[-+\u2212(<>~$€£¥ ]*\.?\d[\d.,:/ \u2013-]*[%)*€ ]*(\^[^^]+\^)?")


class Cell(NamedTuple):
    """Every position that a span covers holds the same cell."""

    text: str
    row: int
    column: int


Grid = Sequence[Sequence[Cell]]


def is_figure(text: str) -> bool:
    """A number, amount or date."""
    return len(text) < 40 and _FIGURE.fullmatch(text) is not None


def without_blanks(grid: Grid) -> list[list[Cell]]:
    """Drop the rows and columns in which no text starts."""
    seen: set[Cell] = set()
    rows, columns = set(), set()
    for y, row in enumerate(grid):
        for x, cell in enumerate(row):
            if cell.text and cell not in seen:
                seen.add(cell)
                rows.add(y)
                columns.add(x)
    kept = sorted(columns)
    return [[grid[y][x] for x in kept] for y in sorted(rows)]


def count_heading_rows(grid: Grid) -> int:
    """A heading over several columns takes the row beneath it as its sub-headings."""
    count = 1
    while count < min(MAX_HEADING_ROWS, len(grid) - 1):
        above, below = grid[count - 1], grid[count]
        groups = {
            above[x]
            for x in range(1, len(above))
            if above[x].text and above[x] == above[x - 1] and below[x] != below[x - 1]
        }
        holds_values = any(
            heading not in groups and heading != cell and heading.text and cell.text
            for heading, cell in zip(above, below, strict=True)
        )
        if not groups or holds_values:
            break
        count += 1
    return count


def flatten(grid: Grid, heading_rows: int) -> list[list[str]]:
    """One row of headings, then the body, with a span's text in each place that it covers."""
    written: set[Cell] = set()

    def text_of(cell: Cell) -> str:
        if len(cell.text) > MAX_REPEATED_CHARACTERS:
            if cell in written:
                return ""
            written.add(cell)
        return cell.text

    columns = ([row[x] for row in grid[:heading_rows]] for x in range(len(grid[0])))
    rows = [[" / ".join(filter(None, map(text_of, dict.fromkeys(cells)))) for cells in columns]]
    for row in grid[heading_rows:]:
        is_divider = row[0] == row[-1]
        rows.append(["" if is_divider and x else text_of(cell) for x, cell in enumerate(row)])
    return rows


def to_markdown(rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(text.replace("|", r"\|") for text in row) + " |" for row in rows]
    lines.insert(1, "|" + " --- |" * len(rows[0]))
    return "\n".join(lines)
