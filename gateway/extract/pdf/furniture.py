"""Running headers, footers and page numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator

from gateway.extract.pdf.lines import join_runs
from gateway.extract.pdf.model import Line, Page, Run

_MARGIN_SHARE = 0.2
_MAX_LINES = 3
_MAX_RUNS = 3  # more make a table's headings, which also repeat
_MIN_PAGES = 3
_NUMBER = re.compile(r"\b(?:\d{1,6}|[ivx]{1,6})\b", re.ASCII)
_ONLY_A_PAGE_NUMBER = re.compile(r"(?:page )?\W*#\W*(?:(?:of|/) ?\d+)?", re.IGNORECASE)
_ROMAN = {"i": 1, "v": 5, "x": 10}

Key = tuple[int, str, int | None]
"""Where the text is, what it says, and by how much the number in it exceeds the page's."""


def without_furniture(pages: list[Page], body_size: float) -> list[list[Run]]:
    """Each page's runs, less what clearly repeats in the margins."""
    margins = [list(_margin_lines(page, body_size)) for page in pages]
    seen: defaultdict[Key, set[int]] = defaultdict(set)
    for page, lines in zip(pages, margins, strict=True):
        for height, line in lines:
            for run in line.runs:
                for _, text, offset in _keys(run, height, page):
                    for near in (height - 1, height, height + 1):
                        seen[near, text, offset].add(page.number)
    enough = max(2, min(_MIN_PAGES, len(pages)))

    kept = []
    for page, lines in zip(pages, margins, strict=True):
        dropped = []
        for height, line in lines:
            repeats = [
                [key for key in _keys(run, height, page) if len(seen[key]) >= enough]
                for run in line.runs
            ]
            # What shares a line with the page number names the chapter, however short that is.
            is_numbered = any(
                offset is not None and _ONLY_A_PAGE_NUMBER.fullmatch(text)
                for keys in repeats
                for _, text, offset in keys
            )
            if all(repeats) or (is_numbered and len(line.text) < 100):
                dropped.append(line)
        runs = [run for run in page.runs if not any(_is_on(run, line) for line in dropped)]
        # A page's only words are its content.
        is_bare = not runs and not page.tables and not page.notice
        kept.append(page.runs if is_bare and any(len(r.text) > 12 for r in page.runs) else runs)
    return kept


def _is_on(run: Run, line: Line) -> bool:
    return abs(run.baseline - line.baseline) < 0.5 * line.size


def _margin_lines(page: Page, body_size: float) -> Iterator[tuple[int, Line]]:
    """The outermost lines, where a gap sets them apart from the body."""
    lines = join_runs(page.runs)
    reach = _MARGIN_SHARE * (page.box.bottom - page.box.top)
    for edge, inwards in ((page.box.top, lines), (page.box.bottom, lines[::-1])):
        waiting = []
        for index, line in enumerate(inwards[:_MAX_LINES]):
            distance = abs(line.baseline - edge)
            if distance > reach or len(line.runs) > _MAX_RUNS:
                break
            if any(abs((table.top + table.bottom) / 2 - edge) < distance for table in page.tables):
                break
            if line.size <= 1.25 * body_size or len(line.runs) > 1 or line.text.isdigit():
                waiting.append((round((line.baseline - edge) / 3), line))
            following = inwards[index + 1 : index + 2]
            if not following or abs(following[0].baseline - line.baseline) > 1.6 * min(
                line.size, body_size
            ):
                yield from waiting
                waiting = []
                if distance > reach / 2:
                    break


def _keys(run: Run, height: int, page: Page) -> Iterator[Key]:
    """Figures that change from page to page are content, unless they count the pages."""
    yield height, run.text, None
    for number in list(_NUMBER.finditer(run.text))[:8]:
        text = f"{run.text[: number.start()]}#{run.text[number.end() :]}"
        yield height, text, _value(number[0]) - page.number


def _value(number: str) -> int:
    if number.isdigit():
        return int(number)
    digits = [_ROMAN[letter] for letter in number]
    return sum(-d if d < max(digits[i:]) else d for i, d in enumerate(digits))
