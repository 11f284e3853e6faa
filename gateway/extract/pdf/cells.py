"""The text in a table's cells, whether or not they are ruled."""

import re
from collections.abc import Iterable

from gateway.extract.grid import Grid

LEADER = re.compile(r"(?: ?\.){4,}| \.{2,3}$")
_WORD = re.compile(r"(?<![\^~])(?:[^\W\d_]{3}|[\u3040-\ud7af])")


def join_wrapped(texts: Iterable[str]) -> str:
    """The lines of a cell as one."""
    parts: list[str] = []
    for text in texts:
        if text := LEADER.sub(" ", text).strip():
            glued = not parts or (parts[-1].endswith("-") and parts[-1][-2:-1].isalpha())
            parts.append(text if glued else " " + text)
    return "".join(parts)


def is_diagram(grid: Grid) -> bool:
    """Axes and formulas line up too, but hold scattered symbols where a table has words."""
    cells = {cell for row in grid for cell in row if cell.text}
    if (
        any(_WORD.search(cell.text) for row in grid[:2] for cell in row[1:])
        or sum(bool(_WORD.search(row[0].text)) for row in grid) >= 2
    ):
        return False
    return sum(" " not in cell.text for cell in cells) < 0.8 * len(grid) * len(grid[0])
