"""Tables with no drawn cells, found by the alignment of their text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from gateway.extract.grid import MAX_HEADING_ROWS, Cell, flatten, is_figure, without_blanks
from gateway.extract.pdf.cells import LEADER, is_diagram, join_wrapped
from gateway.extract.pdf.model import Box, Line, Run, Table
from gateway.extract.pdf.paragraphs import MARKER

_MAX_ROW_GAP_EMS = 3.6
_MAX_LONE_LINES = 3
_MAX_COLUMNS = 100
_FORMULA = re.compile("[=\u2190-\u2211\u2213-\u22ff]")
_CURRENCIES = frozenset("$€£¥")

Span = tuple[float, float]


def find_aligned_tables(lines: list[Line], rules: list[Box]) -> Iterator[Line | Table]:
    """The lines, with those that make up a table replaced by it."""
    start = 0
    while start < len(lines):
        end = _extent(lines, start)
        yield from _tables_in(lines[start:end], rules)
        start = end


def _tables_in(lines: list[Line], rules: list[Box], retry: bool = True) -> Iterator[Line | Table]:
    if len(lines) < 3:
        yield from lines
    elif table := _table(lines, rules):
        yield table
    elif retry:  # a caption, or two tables close together
        cut = max(range(1, len(lines)), key=lambda i: lines[i].baseline - lines[i - 1].baseline)
        yield from _tables_in(lines[:cut], rules, retry=False)
        yield from _tables_in(lines[cut:], rules, retry=False)
    else:
        yield from lines


def _cells(line: Line) -> list[Run]:
    """Accounts set the currency sign apart from its figure."""
    cells: list[Run] = []
    for run in line.runs:
        if cells and cells[-1].text in _CURRENCIES:
            text = cells.pop().text + run.text
            run = Run(text, run.left, run.right, run.baseline, run.size, run.font, run.order)
        cells.append(run)
    return cells


def _is_row(line: Line) -> bool:
    return len(line.runs) > 2 or (len(line.runs) == 2 and not MARKER.fullmatch(line.runs[0].text))


def _extent(lines: list[Line], start: int) -> int:
    """The end of the stretch of rows that begins at `start`."""
    end = start + 1
    if not _is_row(lines[start]):
        return end
    widest = lines[start]
    for index in range(start + 1, len(lines)):
        above, line = lines[index - 1], lines[index]
        gap = (line.baseline - above.baseline) / line.size
        if gap > _MAX_ROW_GAP_EMS or line.size > 1.25 * widest.size:
            break
        if _is_row(line):
            end = index + 1
            widest = line if len(line.runs) >= len(widest.runs) else widest
            continue
        beneath = [run for run in widest.runs if run.left < line.right and line.left < run.right]
        if len(beneath) > 1 or index - end >= _MAX_LONE_LINES:
            break
        if end == index and gap < 1.4 and beneath and beneath[0] is not widest.runs[0]:
            end = index + 1  # the rest of a wrapped cell
    return end


def _columns(rows: list[list[Run]]) -> list[Span]:
    """Full rows go first, and a cell that would bridge two columns is taken to span them."""
    columns: list[Span] = []
    for row in sorted(rows, key=len)[::-1]:
        for run in row:
            met = [
                i for i, (start, end) in enumerate(columns) if run.left < end and start < run.right
            ]
            if len(met) == 1:
                start, end = columns[met[0]]
                columns[met[0]] = min(start, run.left), max(end, run.right)
            elif not met and len(columns) <= _MAX_COLUMNS:
                columns.append((run.left, run.right))
    return sorted(columns)


def _place(run: Run, columns: list[Span]) -> list[int]:
    met = [x for x, (start, end) in enumerate(columns) if run.left < end and start < run.right]
    centre = run.left + run.right
    return met or [min(range(len(columns)), key=lambda x: abs(sum(columns[x]) - centre))]


def _table(lines: list[Line], rules: list[Box]) -> Table | None:
    rows = [_cells(line) for line in lines]
    # Headings over groups of columns may sit above a gutter, so they make no columns.
    groups = 0
    while groups < MAX_HEADING_ROWS - 1 and _is_group_heading(rows[groups:]):
        groups += 1
    columns = _columns(rows[groups:])
    if not 2 <= len(columns) <= _MAX_COLUMNS:
        return None
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    top, bottom = lines[0].baseline - lines[0].size, lines[-1].baseline
    rule_ys = sorted(
        rule.top
        for rule in rules
        if top - lines[0].size < rule.top < bottom + 1.5 * lines[-1].size
        and min(rule.right, right) - max(rule.left, left) > 0.2 * (right - left)
    )
    if not _is_tabular(lines, rows[groups:], columns, ruled=len(rule_ys) > 1):
        return None

    grid = [_spread(row, columns, y) for y, row in enumerate(rows[:groups])]
    for y, stack in enumerate(_stacks(lines[groups:], columns, rule_ys), groups):
        texts: list[list[str]] = [[] for _ in columns]
        for line in stack:
            for run in _cells(line):
                texts[_place(run, columns)[0]].append(run.text)
        grid.append([Cell(join_wrapped(parts), y, x) for x, parts in enumerate(texts)])
    grid = without_blanks(grid)
    if len(grid) < groups + 2 or is_diagram(grid):
        return None
    headed = lines[0].font.bold and not lines[-1].font.bold
    return Table(flatten(grid, groups + 1), left, top, right, bottom, headed)


def _is_group_heading(rows: list[list[Run]]) -> bool:
    if len(rows) < 4 or len(rows[0]) * 2 > len(rows[1]) + 1:
        return False
    return len(rows[1]) > 3 and not any(
        is_figure(run.text) and not re.fullmatch(r"(19|20)\d\d", run.text) for run in rows[1]
    )


def _spread(row: list[Run], columns: list[Span], y: int) -> list[Cell]:
    """Give each column the nearest of the group headings."""
    owners = [
        min(row, key=lambda run: abs(run.left + run.right - start - end)) for start, end in columns
    ]
    if row[0].left > columns[0][1]:
        return [Cell("", y, 0), *_spread(row, columns[1:], y)] if columns[1:] else [Cell("", y, 0)]
    cells = [Cell(run.text, y, row.index(run) + 1) for run in owners]
    for run in row:
        if run not in owners:
            x = _place(run, columns)[0]
            cells[x] = Cell(f"{cells[x].text} {run.text}", y, -x)
    return cells


def _is_tabular(lines: list[Line], rows: list[list[Run]], columns: list[Span], ruled: bool) -> bool:
    cells = [run for row in rows for run in row]
    full = [row for row in rows if len(row) > 1]
    if len(full) < 3 or len(cells) < 0.35 * len(rows) * len(columns):
        return False
    held: list[list[Run]] = [[] for _ in columns]
    for run in cells:
        if len(place := _place(run, columns)) == 1:
            held[place[0]].append(run)
    if sum(map(len, held)) < 0.85 * len(cells):
        return False
    aligned = [column for column in held if len(column) > 1 and _is_aligned(column)]
    if len(aligned) < max(2, 0.7 * len(columns)):
        return False
    if ruled:
        return True
    is_contents = sum(bool(LEADER.search(line.text)) for line in lines) > len(lines) / 3
    if (
        (is_contents and sum(is_figure(run.text) for run in cells) < 2.2 * len(rows))
        or sum(bool(_FORMULA.search(line.text)) for line in lines) > len(lines) / 3
        or sum(not run.text[0].isalnum() and len(run.text) < 2 for run in held[0]) > len(full) / 2
        or (all(line.font.monospaced for line in lines) and not any(map(_are_figures, held[1:])))
    ):
        return False
    if len(columns) > 2:
        return True
    return _are_figures(held[1]) or (
        lines[0].font.bold and not any(r.font.bold for r in held[1][1:])
    )


def _are_figures(column: list[Run]) -> bool:
    return sum(is_figure(run.text) for run in column) > 0.6 * len(column)


def _is_aligned(column: list[Run]) -> bool:
    for edges in (
        [run.left for run in column],
        [run.right for run in column],
        [(run.left + run.right) / 2 for run in column],
    ):
        usual = sorted(edges)[len(edges) // 2]
        if sum(abs(edge - usual) < 0.3 * column[0].size for edge in edges) >= 0.6 * len(edges):
            return True
    return len(column) > 2 and (
        _are_figures(column) or column[0].size * 3 < min(run.right - run.left for run in column)
    )


def _stacks(lines: list[Line], columns: list[Span], rule_ys: list[float]) -> list[list[Line]]:
    """The lines of each row: a cell may wrap."""
    bands = [bisect_right(rule_ys, line.baseline) for line in lines]
    gaps = [below.baseline - above.baseline for above, below in pairwise(lines)]
    filled = [{_place(run, columns)[0]: run for run in _cells(line)} for line in lines]
    openings = [gap for gap, row in zip(gaps, filled[1:], strict=True) if 0 in row and len(row) > 1]
    row_gap = median(openings or gaps)
    every_row_is_ruled = len(set(bands)) > max(3, 0.6 * len(openings))
    stacks = [[lines[0]]]
    so_far = dict(filled[0])
    for index, line in enumerate(lines[1:], 1):
        row, gap = filled[index], gaps[index - 1]
        adds_figures = any(x in so_far and is_figure(run.text) for x, run in row.items())
        in_headings = (
            len(stacks) == 1
            and index < MAX_HEADING_ROWS
            and (bands[index] == bands[0] != bands[min(MAX_HEADING_ROWS, len(lines) - 2)])
        )
        carries_on = len(row) < len(so_far) and all(
            x in so_far and run.text[0].islower() and " " in so_far[x].text
            for x, run in row.items()
        )
        if (
            bands[index] == bands[index - 1]
            and not adds_figures
            and gap < 1.6 * line.size
            and (every_row_is_ruled or in_headings or carries_on or gap < 0.85 * row_gap)
        ):
            stacks[-1].append(line)
            so_far |= row
        else:
            stacks.append([line])
            so_far = dict(row)
    return stacks
