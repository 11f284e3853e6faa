"""Writes the converter's document model as Markdown.

The converter's own Markdown leaves spanned cells blank, cannot stop early and lets `data:` links
through.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

import anydoc

from gateway.extract.escaping import escape_markup
from gateway.extract.grid import (
    MAX_HEADING_ROWS,
    Cell,
    count_heading_rows,
    flatten,
    to_markdown,
    without_blanks,
)
from gateway.extract.office.sheets import could_be_headings, islands
from gateway.extract.office.tree import SUBSCRIPT, SUPERSCRIPT

_MAX_ALT_CHARACTERS = 300
_LINK = re.compile(r"(?:https?://|mailto:|ftp://)\S{1,2000}", re.IGNORECASE)
_MARKUP = re.compile(r"^(?=#{1,6}(?: |$)|>|~~~)", re.MULTILINE)
_SCRIPT = re.compile(f"([{SUPERSCRIPT}{SUBSCRIPT}])([^{SUPERSCRIPT}{SUBSCRIPT}]*)\\1")
_NO_MARKS = {ord(SUPERSCRIPT): None, ord(SUBSCRIPT): None}
_ROMAN = (("c", 100), ("xc", 90), ("l", 50), ("xl", 40), ("x", 10), ("ix", 9), ("v", 5), ("iv", 4))


class Writer:
    def __init__(self, document: anydoc.Document, is_workbook: bool) -> None:
        self._document, self._is_workbook = document, is_workbook
        self._notes = {note.id: note for note in document.notes}
        self._cited: dict[str, int] = {}
        self._unwritten: list[str] = []

    def pieces(self) -> Iterator[str]:
        """Each note follows the block that cites it, so a cut text keeps its notes."""
        for block in self._document.blocks:
            yield from self._block(block)
            while self._unwritten:
                key = self._unwritten.pop(0)
                text = " ".join(self._blocks(self._notes[key].blocks))
                yield f"[^{self._cited[key]}]: {text}"

    def _blocks(self, blocks: Iterable[anydoc.Block] | None) -> Iterator[str]:
        for block in blocks or ():
            yield from self._block(block)

    def _block(self, block: anydoc.Block) -> Iterator[str]:
        kind = block.kind
        if kind == "heading":
            if text := " ".join(self._inlines(block.content, styled=False).split()):
                yield f"{'#' * (block.level or 1)} {text}"
        elif kind == "paragraph":
            if text := self._inlines(block.content):
                yield _MARKUP.sub(r"\\", text).replace("\n", "  \n")
        elif kind == "list" and block.list:
            if text := "\n".join(self._items(block.list)):
                yield text
        elif kind == "table" and block.table:
            yield from self._table(block.table)
        elif kind == "block_quote":
            if text := "\n\n".join(self._blocks(block.blocks)):
                yield "\n".join(f"> {line}".rstrip() for line in text.split("\n"))
        elif kind == "code_block":
            code = (block.text or "").translate(_NO_MARKS).strip("\n")
            fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
            yield f"{fence}{block.lang or ''}\n{code}\n{fence}"
        elif kind == "math":
            yield f"$$\n{block.text}\n$$"
        elif kind == "rule":
            yield "---"

    def _items(self, items: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(items.items, items.start):
            blocks = item.blocks
            if not (text := "\n".join(self._blocks(blocks))):
                continue
            if blocks[0].kind == "list":  # a level was skipped
                yield text
                continue
            label = item.marker_label or _label(items.marker, number)
            marker = label + " " if re.fullmatch(r"\d+[.)]", label) else "- "
            if label and marker == "- ":
                text = f"{label} {text}"
            yield marker + text.replace("\n", "\n" + " " * len(marker))

    def _table(self, table: anydoc.Table) -> Iterator[str]:
        slots = table.grid
        if table.kind == "layout" or (len(slots) == 1 and len(slots[0]) == 1):
            for slot in (slot for row in slots for slot in row):
                yield from self._blocks(slot.cell and slot.cell.blocks)
            return
        width = max(map(len, slots), default=0)
        grid: list[list[Cell]] = []
        for y, row in enumerate(slots):
            grid.append([Cell("", y, x) for x in range(width)])
            for x, slot in enumerate(row):
                if cell := slot.cell:
                    if blocks := cell.blocks:
                        grid[y][x] = Cell(self._cell(blocks), y, x)
                else:
                    grid[y][x] = grid[slot.origin_row or 0][slot.origin_col or 0]
        for part in islands(grid) if self._is_workbook and width else [without_blanks(grid)]:
            if part and len(part[0]) == 1:
                yield from (_MARKUP.sub(r"\\", row[0].text) for row in part)
            elif part:
                stated = 0 if self._is_workbook else table.header_rows
                headings = max(
                    count_heading_rows(part), stated if stated <= MAX_HEADING_ROWS else 1
                )
                is_headed = table.header_rows or could_be_headings(part[0])
                yield to_markdown(flatten(part, headings if is_headed else 0))

    def _cell(self, blocks: list[anydoc.Block]) -> str:
        texts: list[str] = []
        for block in blocks:
            if block.kind == "paragraph":
                texts.append(self._inlines(block.content, styled=False))
            elif block.list and len(items := block.list.items) == 1:
                texts.append(self._cell(items[0].blocks))
            elif block.table:
                for row in block.table.grid:
                    cells = (self._cell(slot.cell.blocks) for slot in row if slot.cell)
                    texts.append("; ".join(filter(None, cells)))
            else:
                texts += self._block(block)
        return "<br>".join(filter(None, texts)).replace("\n", "<br>")

    def _inlines(self, inlines: list[anydoc.Inline] | None, styled: bool = True) -> str:
        parts = []
        for marks, alike in groupby(inlines or (), _emphasis if styled else _strike):
            # Runs are cut anywhere, so neighbours are joined before they are escaped.
            text = "".join(
                escape_markup("".join(map(self._inline, runs)))
                if is_text and "`" not in marks
                else "".join(map(self._inline, runs))
                for is_text, runs in groupby(alike, lambda inline: inline.kind == "text")
            )
            if "`" in marks:
                text = text.replace("`", "'")  # or it would end the span
            core = text.strip()
            parts.append(text.replace(core, marks + core + marks[::-1], 1) if core else text)
        text = "".join(parts)
        if not text.isascii():
            text = _SCRIPT.sub(
                _script, text.replace(SUPERSCRIPT * 2, "").replace(SUBSCRIPT * 2, "")
            )
            text = text.translate(_NO_MARKS)
        return "\n".join(filter(None, (line.strip() for line in text.split("\n"))))

    def _inline(self, inline: anydoc.Inline) -> str:
        kind = inline.kind
        if kind == "text":
            return inline.text or ""
        if kind == "link":
            text = "".join(map(self._inline, inline.content or ()))
            url = inline.target.value if inline.target else ""
            if not _LINK.fullmatch(url) or text.strip() in ("", url):
                return escape_markup(text)
            return f"[{escape_markup(text)}]({url.replace('(', '%28').replace(')', '%29')})"
        if kind == "image":
            alt = " ".join((inline.alt or "").split())[:_MAX_ALT_CHARACTERS]
            return f"[Image: {escape_markup(alt)}]" if alt else ""
        if kind == "note_ref" and (key := inline.note_id or "") in self._notes:
            if key not in self._cited:
                self._cited[key] = len(self._cited) + 1
                self._unwritten.append(key)
            return f"[^{self._cited[key]}]"
        if kind == "math":
            return f"${inline.text}$"
        if kind == "checkbox":
            return "[x] " if inline.checked else "[ ] "
        return "\n" if kind == "line_break" else ""


def _strike(inline: anydoc.Inline) -> str:
    return "~~" if inline.style and inline.style.strike else ""


def _emphasis(inline: anydoc.Inline) -> str:
    if not (style := inline.style):
        return ""
    return _strike(inline) + "**" * style.bold + "*" * style.italic + "`" * style.code


def _script(match: re.Match[str]) -> str:
    mark, core = "^" if match[1] == SUPERSCRIPT else "~", match[2].strip()
    return match[2].replace(core, mark + core + mark, 1) if core else match[2]


def _label(marker: str, number: int) -> str:
    if marker == "bullet":
        return ""
    label = str(number)
    if marker.endswith("alpha") and 0 < number <= 26:
        label = chr(ord("a") + number - 1)
    elif marker.endswith("roman") and 0 < number < 400:
        label = ""
        for letters, value in (*_ROMAN, ("i", 1)):
            label, number = label + letters * (number // value), number % value
    return (label.upper() if marker.startswith("upper") else label) + "."
