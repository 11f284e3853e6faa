"""A sheet is a canvas: this finds the tables and notes on it."""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from gateway.extract.grid import Cell, Grid, is_figure, without_blanks
from gateway.extract.office.archive import Parts

_MIN_ROWS = 1_000
_MAX_DEPTH = 8
_FILLED_ROW_END = re.compile(rb"</c></row>")
_YEAR = re.compile(r"(19|20)\d\d")


def shorten_sheets(parts: Parts, max_characters: int) -> bool:
    """Cut an Excel workbook's sheets after more rows than are wanted. True if any was cut."""
    rows = max(_MIN_ROWS, max_characters // 4)
    shortened = False
    for name, content in parts.items():
        ends = list(islice(_FILLED_ROW_END.finditer(content), rows, rows + 2))
        tail = content.rfind(b"</sheetData>")
        if len(ends) == 2 and tail > 0:
            parts[name] = content[: ends[0].end()] + content[tail:]
            shortened = True
    return shortened


def could_be_headings(row: list[Cell]) -> bool:
    return not any(is_figure(cell.text) and not _YEAR.fullmatch(cell.text) for cell in row)


def islands(grid: Grid, depth: int = 0) -> Iterator[list[list[Cell]]]:
    """Blank lines part two tables, but also space out one, so each part must stand alone."""
    parts = (_side_by_side(grid) or _one_above_another(grid)) if depth < _MAX_DEPTH else []
    if len(parts) > 1:
        for part in parts:
            yield from islands(part, depth + 1)
        return
    rows = without_blanks(grid)
    titles = 0
    while titles < len(rows) - 1 and _count(rows[titles]) == 1 < len(rows[0]):
        if rows[titles][0] == rows[titles + 1][0] or not rows[titles][0].text:
            break
        yield [[rows[titles][0]]]
        titles += 1
    if rows:
        yield without_blanks(rows[titles:]) if titles else rows


def _count(row: list[Cell]) -> int:
    return len({cell for cell in row if cell.text})


def _one_above_another(grid: Grid) -> list[Grid]:
    parts: list[list[list[Cell]]] = []
    has_figures = is_note = False
    for is_filled, band in groupby(map(list, grid), lambda row: any(cell.text for cell in row)):
        if is_filled:
            rows = list(band)
            first = next((row for row in rows if _count(row) > 1), None)
            is_headed = first is not None and len(rows) > 1 and could_be_headings(first)
            if not parts or is_note or (is_headed and has_figures):
                parts.append([])
                has_figures = False
            is_note = first is None and not parts[-1]
            has_figures = has_figures or _has_figures(rows)
            parts[-1] += rows
    return [*parts]


def _side_by_side(grid: Grid) -> list[Grid]:
    filled = [x for x in range(len(grid[0])) if any(row[x].text for row in grid)]
    for index in range(2, len(filled) - 1):
        if filled[index] - filled[index - 1] > 1:
            x = filled[index]
            sides: list[Grid] = [[row[:x] for row in grid], [row[x:] for row in grid]]
            tops = [
                next(y for y, row in enumerate(side) if any(cell.text for cell in row))
                for side in sides
            ]
            if abs(tops[0] - tops[1]) > 2 and all(map(_has_figures, sides)):
                return sides
    return []


def _has_figures(grid: Grid) -> bool:
    return any(is_figure(cell.text) for row in grid for cell in row)
