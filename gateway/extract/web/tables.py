"""Tells a table of data from one that lays out a page, and writes the first with no spans."""

from collections.abc import Callable
from itertools import takewhile

from selectolax.lexbor import LexborNode

from gateway.extract.document import Unreadable
from gateway.extract.grid import Cell, Grid, flatten, without_blanks

_MAX_CELL_CHARACTERS = 1000
_MAX_COLUMNS = 256
_GROUPS = ("thead", "tbody", "tfoot")
_NOTHING = Cell("", -1, -1)

Row = list[LexborNode]


def _groups_of(table: LexborNode) -> list[list[Row]]:
    """The table's own cells, by group and row, with the foot last."""
    groups = [child for child in table.iter() if child.tag in _GROUPS]
    groups.sort(key=lambda group: _GROUPS.index(group.tag or ""))
    return [
        [
            [cell for cell in row.iter() if cell.tag in ("td", "th")]
            for row in group.iter()
            if row.tag == "tr"
        ]
        for group in groups
    ]


def holds_data(table: LexborNode) -> bool:
    if table.attrs.get("role") in ("presentation", "none"):
        return False
    rows = [row for group in _groups_of(table) for row in group]
    if len(rows) < 2 or max(map(len, rows)) < 2:
        return False
    has_headings = any(cell.tag == "th" for row in rows[:2] for cell in row)
    if len(table.css("table")) > 1:
        return has_headings and len(rows) > 2 and _cells_are_short(rows)
    if has_headings:
        return True
    regular = len(rows) > 3 or len({*map(len, rows)}) == 1
    return regular and not table.css_first("pre,h1,h2,blockquote,hr") and _cells_are_short(rows)


def _cells_are_short(rows: list[Row]) -> bool:
    return all(len(cell.text(strip=True)) <= _MAX_CELL_CHARACTERS for row in rows for cell in row)


def table_html(table: LexborNode, write_cell: Callable[[LexborNode], str]) -> tuple[list[str], str]:
    """The titles that span it, and the table: one row of headings, each value under its own."""
    spread, headings = _spread(table, write_cell)
    grid = without_blanks(spread)
    if not grid:
        return [], ""
    titles = list(takewhile(lambda row: len(row) > 1 and row[0] == row[-1], grid[:-1]))
    grid = grid[len(titles) :]

    def is_heading_row(row: list[Cell]) -> bool:
        # The corner above the row headings is often an empty ordinary cell.
        return (
            all(cell in headings or not cell.text for cell in row)
            and row[-1] in headings
            and (len(row) == 1 or row[0] != row[-1])
        )

    count = len(list(takewhile(is_heading_row, grid[:-1])))
    # Markdown needs a heading row. The first usually is one, unless the rows have their own.
    first, *rest = flatten(grid, count or int(grid[0][0] not in headings))
    rows = [_row("th", first), *(_row("td", row) for row in rest)]
    return [row[0].text for row in titles], f"<table>{''.join(rows)}</table>"


def _row(tag: str, texts: list[str]) -> str:
    return f"<tr><{tag}>" + f"</{tag}><{tag}>".join(texts) + f"</{tag}></tr>"


def _spread(table: LexborNode, write_cell: Callable[[LexborNode], str]) -> tuple[Grid, set[Cell]]:
    """Each cell in every place that it covers, and which of them are headings."""
    groups, headings = _groups_of(table), set()
    room = 10_000 + 50 * sum(len(row) for rows in groups for row in rows)
    placed: list[dict[int, Cell]] = []
    for rows in groups:
        top = len(placed)
        placed += [{} for _ in rows]
        for y, row in enumerate(rows, top):
            x = 0
            for node in row:
                while x in placed[y]:
                    x += 1
                cell = Cell(write_cell(node), y, x)
                if node.tag == "th" or (rows is groups[0] and _is_in_head(node)):
                    headings.add(cell)
                width = max(min(_span(node, "colspan") or 1, _MAX_COLUMNS - x), 1)
                covered = placed[y : y + (_span(node, "rowspan") or len(rows))]
                _check_room(room := room - width * len(covered))
                for places in covered:
                    places.update(dict.fromkeys(range(x, x + width), cell))
                x += width
    columns = sorted({cell.column for places in placed for cell in places.values()})
    _check_room(room - len(columns) * len(placed))
    return [[places.get(x, _NOTHING) for x in columns] for places in placed], headings


def _check_room(room: int) -> None:
    if room < 0:
        raise Unreadable("a table's cells span far more than the table holds")


def _is_in_head(cell: LexborNode) -> bool:
    group = cell.parent and cell.parent.parent
    return group is not None and group.tag == "thead"


def _span(cell: LexborNode, name: str) -> int:
    digits = (cell.attrs.get(name) or "1").strip()
    return int(digits.lstrip("0")[:6] or 0) if digits.isascii() and digits.isdigit() else 1
