"""Splits a page into flows, each read from top to bottom, and puts them in reading order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from gateway.extract.grid import is_figure
from gateway.extract.pdf.lines import is_right_to_left, join_runs
from gateway.extract.pdf.model import Run, Table

_MAX_DEPTH = 12
_MAX_GUTTERS_TRIED = 10
_PROSE_EMS = 11

Item = Run | Table


def split_into_flows(items: Sequence[Item], depth: int = 0) -> list[list[Item]]:
    ordered = sorted(items, key=lambda item: item.top + item.bottom)
    best: tuple[float, int, int] | None = None
    if depth < _MAX_DEPTH:
        for x in _gutters(ordered):
            for start, end in _clear_stretches(ordered, x):
                if (not best or end - start > best[2] - best[1]) and _are_columns(
                    ordered[start:end], x
                ):
                    best = x, start, end
    if not best:
        return [ordered] if ordered else []
    x, start, end = best
    sides = list(_sides(ordered[start:end], x))
    if is_right_to_left("".join(run.text for run in _runs(sides[1]))):
        sides.reverse()
    parts = (ordered[:start], *sides, ordered[end:])
    return [flow for part in parts for flow in split_into_flows(part, depth + 1)]


def _runs(items: Sequence[Item]) -> list[Run]:
    return [item for item in items if isinstance(item, Run)]


def _sides(items: Sequence[Item], x: float) -> tuple[list[Item], list[Item]]:
    return [item for item in items if item.left < x], [item for item in items if item.left >= x]


def _gutters(items: Sequence[Item]) -> list[float]:
    """Just before the places where many lines start, or a text box does."""
    starts: Counter[float] = Counter()
    for item in items:
        starts[item.left // 2 * 2] += 1 if isinstance(item, Run) else 3
    margin = min(starts, default=0) + 30
    common = [x - 2 for x, count in starts.most_common() if count > 1 and x > margin]
    # A centred text box has no common edge, but drawing jumps up and to the right to start it.
    drawn = sorted(_runs(items), key=lambda run: run.order)
    jumps = [
        min(each.left for each in drawn[index : index + 3] if each.left > before.right) - 2
        for index, (before, run) in enumerate(pairwise(drawn), 1)
        if run.baseline < before.baseline - run.size
        and run.left > before.right + 2 * run.size
        and len(run.text) > 2 * _PROSE_EMS
    ]
    return common[:_MAX_GUTTERS_TRIED] + jumps[:3]


def _clear_stretches(items: list[Item], x: float) -> Iterator[tuple[int, int]]:
    """The ranges of items in which nothing crosses `x`."""
    barriers = [-1, *(i for i, item in enumerate(items) if item.left < x < item.right), len(items)]
    for before, after in pairwise(barriers):
        start, end = before + 1, after
        # What stands on a line with a barrier is part of that line.
        while before >= 0 and start < end and _middle(items[start]) < items[before].bottom:
            start += 1
        while after < len(items) and start < end and _middle(items[end - 1]) > items[after].top:
            end -= 1
        for first, last in pairwise([start, *_storeys(items, start, end, x), end]):
            if last - first >= 4:
                yield _trimmed(items, first, last, x)


def _storeys(items: list[Item], start: int, end: int, x: float) -> Iterator[int]:
    """Where columns start afresh, as below a wide figure: both sides above were drawn first."""
    for cut in range(start + 4, end - 3):
        item = items[cut]
        if isinstance(item, Run) and item.top - items[cut - 1].bottom > 4 * item.size:
            above, below = _runs(items[start:cut]), _runs(items[cut:end])
            is_done = all(_sides(above, x)) and max(run.order for run in above) < min(
                run.order for run in below
            )
            if is_done:
                yield cut


def _middle(item: Item) -> float:
    return (item.top + item.bottom) / 2


def _trimmed(items: list[Item], start: int, end: int, x: float) -> tuple[int, int]:
    """Leave out a line or two that stand clear above or below both columns."""
    size = median([run.size for run in _runs(items[start:end])] or [10])
    first, last = start, end
    for cut in range(start + 1, min(start + 9, end - 3)):
        above = items[start:cut]
        clearance = min(item.top for item in items[cut : cut + 5]) - max(i.bottom for i in above)
        is_masthead = any(run.size > 1.5 * size for run in _runs(above))
        is_one_line = above[-1].bottom - above[0].top < 1.5 * size
        if clearance > 1.5 * size and (is_masthead or is_one_line):
            heads, body = (_runs(_sides(part, x)[1]) for part in (above, items[cut:end]))
            if not (heads and body and body[0].order - heads[-1].order == 1):
                first = cut  # unless drawn as the top of the second column
    for cut in range(end - 1, max(end - 5, first + 3), -1):
        below = items[cut:end]
        clearance = min(item.top for item in below) - max(i.bottom for i in items[cut - 4 : cut])
        leads_on = end < len(items) and all(item.left < x for item in below)
        is_one_line = below[-1].bottom - below[0].top < 1.5 * size
        if (leads_on and clearance > 0.8 * size) or (is_one_line and clearance > 2 * size):
            last = cut
    return first, last


def _are_columns(items: list[Item], x: float) -> bool:
    """Columns are read one after the other; the sides of a table or a list, row by row."""
    left, right = _sides(items, x)
    if not left or not right or right[0].top > left[-1].bottom or left[0].top > right[-1].bottom:
        return False
    before = [line.runs[-1] for line in join_runs(_runs(left))]
    after = [line.runs[0] for line in join_runs(_runs(right))]
    if not before or not after:
        return any(isinstance(item, Table) for item in items)
    if _is_prose(before) and _is_prose(after):
        return True
    drawn = sorted(_runs(items), key=lambda run: run.order)
    crossings = sum((one.left < x) != (other.left < x) for one, other in pairwise(drawn))
    if crossings > max(1, min(len(before), len(after)) / 3):
        return False
    # Each side was drawn on its own, as columns are, but also the tables of some programs.
    baselines = {round(run.baseline) for run in before}
    paired = sum(round(run.baseline) in baselines for run in after)
    if paired < 0.8 * min(len(before), len(after)):
        return True
    if any(sum(is_figure(run.text) for run in side) > len(side) / 2 for side in (before, after)):
        return False
    is_narrow = any(median(len(run.text) for run in side) < 4 for side in (before, after))
    return not is_narrow


def _is_prose(runs: list[Run]) -> bool:
    """Most lines are long, and fill the column."""
    if len(runs) < 3:
        return False
    widths = sorted(run.right - run.left for run in runs)
    full = 0.8 * widths[int(0.9 * len(widths))]
    filling = sum(run.right - run.left >= max(full, _PROSE_EMS * run.size) for run in runs)
    opening = sum(run.text[0].isupper() or run.text[0].isdigit() for run in runs)
    return filling > 0.55 * len(runs) and opening < 0.7 * len(runs)
