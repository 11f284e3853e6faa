"""Tables whose cells are drawn.

pdfplumber works out the cells. It is given the lines that PDFium has already read, since its
own reading of a page costs many times more than everything else here.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from gateway.extract.grid import Cell, count_heading_rows, flatten, is_figure, without_blanks
from gateway.extract.pdf.cells import is_diagram, join_wrapped
from gateway.extract.pdf.lines import join_runs, join_words
from gateway.extract.pdf.model import Box, Line, Table, Word

MAX_CROSSINGS = 6_000
"""pdfplumber's work grows with the square of this. Larger grids are read by their alignment."""
_MAX_RULE_PAIRS = 250_000
_SNAP = 2.5
_MIN_FILLED_SHARE = 0.2
_LAYOUT_CELL_LINES = 25

Place = tuple[int, int]


class Rule(NamedTuple):
    at: float
    start: float
    end: float


def take_ruled_tables(
    words: list[Word], rules: list[Box], quarters: int
) -> tuple[list[Table], list[Word]]:
    """The tables, and the words outside them."""
    across, down = [], []
    for left, top, right, bottom in rules:
        if right - left > bottom - top:
            across.append(Rule((top + bottom) / 2, left, right))
        else:
            down.append(Rule((left + right) / 2, top, bottom))
    across, down = _merge(across), _merge(down)
    if not 0 < len(across) * len(down) <= _MAX_RULE_PAIRS:
        return [], words
    tables = []
    frames = sorted((_framed(*net) for net in _nets(across, down)), key=lambda net: net[0].area)
    for frame, horizontals, verticals in frames:
        ys, xs = (sorted({rule.at for rule in each}) for each in (horizontals, verticals))
        if len(xs) < 3 or len(ys) < 3 or len(xs) * len(ys) > MAX_CROSSINGS:
            continue
        inside = [word for word in words if frame.holds(*word.centre(quarters))]
        if len(inside) < max(3, _MIN_FILLED_SHARE / 2 * len(xs) * len(ys)):
            continue
        cells = _Cells(horizontals, verticals, xs, ys)
        if found := _read_table(cells, cells.deal(inside, quarters)):
            table, taken = found
            tables.append(table)
            words = [word for word in words if id(word) not in taken]
    return tables, words


def _merge(rules: list[Rule]) -> list[Rule]:
    """Join the pieces of each line, and drop what is shorter than any cell."""
    tracks: list[list[Rule]] = []
    for rule in sorted(rules):
        if not tracks or rule.at - tracks[-1][0].at > _SNAP:
            tracks.append([])
        tracks[-1].append(rule)
    merged = []
    for track in tracks:
        at = track[0].at
        track.sort(key=lambda rule: rule.start)
        _, start, end = track[0]
        for rule in track:
            if rule.start > end + _SNAP:
                merged.append(Rule(at, start, end))
                start = rule.start
            end = max(end, rule.end)
        merged.append(Rule(at, start, end))
    return [rule for rule in merged if rule.end - rule.start > 2 * _SNAP]


def _nets(across: list[Rule], down: list[Rule]) -> list[tuple[list[Rule], list[Rule]]]:
    """The groups of rules that touch each other."""
    nets: list[tuple[set[Rule], list[Rule]]] = []
    for vertical in down:
        touched = {
            rule
            for rule in across
            if vertical.start - _SNAP <= rule.at <= vertical.end + _SNAP
            and rule.start - _SNAP <= vertical.at <= rule.end + _SNAP
        }
        if touched:
            joined = [net for net in nets if not touched.isdisjoint(net[0])]
            nets = [net for net in nets if touched.isdisjoint(net[0])]
            verticals = [vertical, *(rule for net in joined for rule in net[1])]
            nets.append((touched.union(*(net[0] for net in joined)), verticals))
    return [(list(horizontals), verticals) for horizontals, verticals in nets]


def _framed(across: list[Rule], down: list[Rule]) -> tuple[Box, list[Rule], list[Rule]]:
    """Close the sides that a table leaves open, and the cells that end where their sides do."""

    def limits(parallel: list[Rule], crossing: list[Rule]) -> tuple[float, float]:
        first, last = min(rule.at for rule in parallel), max(rule.at for rule in parallel)
        start, end = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
        return (
            start if start < first - 2 * _SNAP else first,
            end if end > last + 2 * _SNAP else last,
        )

    (left, right), (top, bottom) = limits(down, across), limits(across, down)
    down = [*down, Rule(left, top, bottom), Rule(right, top, bottom)]
    across = [*across, Rule(top, left, right), Rule(bottom, left, right)]
    ends = defaultdict(list)
    for rule in down:
        for y in (rule.start, rule.end):
            if top + 2 * _SNAP < y < bottom - 2 * _SNAP:
                ends[round(y)].append(rule.at)
    for end, xs in ends.items():
        y = min((rule.at for rule in across), key=lambda at: abs(at - end))
        y = y if abs(y - end) <= 2 * _SNAP else end
        walls = sorted(rule.at for rule in down if rule.start + _SNAP < end < rule.end - _SNAP)
        for index in {bisect_right(walls, x, 1, len(walls) - 1) for x in xs}:
            across.append(Rule(y, walls[index - 1], walls[index]))
    return Box(left, top, right, bottom), _merge(across), _merge(down)


class _Cells:
    def __init__(self, across: list[Rule], down: list[Rule], xs: list[float], ys: list[float]):
        from pdfplumber.table import edges_to_intersections, intersections_to_cells

        edges: list[dict[str, Any]] = [
            {"orientation": "h", "top": at, "bottom": at, "x0": start, "x1": end}
            for at, start, end in across
        ] + [
            {"orientation": "v", "x0": at, "x1": at, "top": start, "bottom": end}
            for at, start, end in down
        ]
        self.xs, self.ys = xs, ys
        self.origins = [[(y, x) for x in range(len(xs) - 1)] for y in range(len(ys) - 1)]
        crossings = edges_to_intersections(edges, 2 * _SNAP, 2 * _SNAP)
        for left, top, right, bottom in intersections_to_cells(crossings):
            y, x = bisect_left(ys, top), bisect_left(xs, left)
            width = bisect_left(xs, right) - x
            for row in self.origins[y : bisect_left(ys, bottom)]:
                row[x : x + width] = [(y, x)] * width

    def deal(self, words: list[Word], quarters: int) -> dict[Place, list[Word]]:
        held = defaultdict(list)
        last, place = None, (0, 0)
        for word in words:
            # Text too long for its cell is clipped, and still belongs to that cell.
            runs_on = (
                last is not None
                and last.pen is word.pen
                and 0 <= word.box.left - last.box.right < 0.35 * word.pen.size
                and not is_figure(last.text)
            )
            if not runs_on:
                x, y = word.centre(quarters)
                if word.pen.quarters == quarters:
                    x = min(x, word.box.left + word.pen.size)
                row = bisect_right(self.ys, y, 1, len(self.ys) - 1) - 1
                place = self.origins[row][bisect_right(self.xs, x, 1, len(self.xs) - 1) - 1]
            held[place].append(word)
            last = word
        return held


def _read_table(cells: _Cells, held: dict[Place, list[Word]]) -> tuple[Table, set[int]] | None:
    # A title or notes inside the frame are ordinary text.
    divided = [y for y, row in enumerate(cells.origins) if len({p for p in row if p in held}) > 1]
    if not divided:
        return None
    first, last = divided[0], divided[-1]
    while first and len(set(cells.origins[first - 1])) > 1:
        first -= 1
    while last + 1 < len(cells.origins) and len(set(cells.origins[last + 1])) > 1:
        last += 1
    origins = cells.origins[first : last + 1]
    places = {place for row in origins for place in row}
    lines = {place: join_runs(join_words(held[place])) for place in places if place in held}
    if len(lines) < _MIN_FILLED_SHARE * len(places) and len(divided) < len(origins) / 2:
        return None  # a chart's grid
    if len(lines) <= 6 and max(map(len, lines.values())) > _LAYOUT_CELL_LINES:
        return None  # frames around columns of text
    if _hides_columns(lines.values()):
        return None
    grid = without_blanks([cell for row in origins for cell in _unstack(row, lines)])
    if len(grid) < 2 or len(grid[0]) < 2 or is_diagram(grid):
        return None
    table = Table(
        flatten(grid, count_heading_rows(grid)),
        cells.xs[0],
        cells.ys[first],
        cells.xs[-1],
        cells.ys[last + 1],
        headed=all(line.font.bold for place in origins[0] for line in lines.get(place, ())),
    )
    return table, {id(word) for place in lines for word in held[place]}


def _hides_columns(cells: Iterable[list[Line]]) -> bool:
    """Whether only some of the columns are ruled."""
    lines = [line for cell in cells for line in cell]
    crowded = sum(sum(is_figure(run.text) for run in line.runs) > 1 for line in lines)
    return crowded > len(lines) / 4


def _is_whole_value(line: Line) -> bool:
    return is_figure(line.text) or line.text.endswith("....")


def _unstack(row: list[Place], lines: dict[Place, list[Line]]) -> list[list[Cell]]:
    """One ruled row, or several where it holds columns of figures with no lines between."""
    cells = [lines.get(place, []) for place in row]
    stacks = [
        cell
        for cell in cells
        if len(cell) > 1 and sum(map(_is_whole_value, cell)) > 0.7 * len(cell)
    ]
    tall = sum(len(cell) > 1 for cell in cells)
    starts: list[float] = []
    if stacks and tall > max(1, 0.6 * sum(map(bool, cells))):
        depth = Counter(map(len, stacks)).most_common(1)[0][0]
        if depth > 2 or len(stacks) > 1 or all(len(cell) in (0, 2) for cell in cells):
            starts = [line.baseline - line.size / 2 for line in max(stacks, key=len)[1:]]
    rows: list[list[Cell]] = [[] for _ in range(len(starts) + 1)]
    for place, cell in zip(row, cells, strict=True):
        texts: list[list[str]] = [[] for _ in rows]
        for line in cell:
            texts[bisect_right(starts, line.baseline)].append(line.text)
        for part, parts in enumerate(texts):
            # Rows made here get numbers of their own, so that equal cells are not taken for a span.
            rows[part].append(Cell(join_wrapped(parts), place[0] + part * MAX_CROSSINGS, place[1]))
    return rows
