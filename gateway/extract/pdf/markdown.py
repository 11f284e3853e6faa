"""Writes blocks as Markdown, deciding which paragraphs are headings."""

import re
from itertools import pairwise

from gateway.extract.escaping import escape_markup
from gateway.extract.grid import to_markdown
from gateway.extract.pdf.hyphens import Speller
from gateway.extract.pdf.model import BULLETS, Line, Table
from gateway.extract.pdf.paragraphs import (
    MARKER,
    Paragraph,
)

_HEADING_RATIO = 1.14
_MAX_HEADING_CHARACTERS = 160
_MAX_INDENT = 80
_MARKUP = re.compile(r"#{1,6}(?= |$)|>|~~~")
_LEADER = re.compile(r"(?: ?\.){5,} ?")
_SECTION_NUMBER = re.compile(r"\d+((?:\.\d+)*)\.? ")
CAPTION = re.compile(r"(fig(ure|\.)|table|tabelle|abbildung) ?\d", re.IGNORECASE)

Block = Paragraph | Table | str


class Writer:
    def __init__(self, blocks: list[Block], body_size: float, speller: Speller) -> None:
        self._blocks, self._body_size, self._speller = blocks, body_size, speller
        following = [*blocks[1:], ""]
        self._headings = {
            id(block): block
            for block, after in zip(blocks, following, strict=False)
            if isinstance(block, Paragraph) and self._is_heading(block, after)
        }
        self._ranks = sorted({self._rank(block) for block in self._headings.values()}, reverse=True)
        self._indents: list[float] = []

    def title(self) -> str:
        leading = filter(None, (self._headings.get(id(block)) for block in self._blocks[:6]))
        for block in leading:
            if self._rank(block) == self._ranks[0] and self._is_large(block):
                return self._joined(block)
        return ""

    def text(self) -> str:
        parts: list[str] = []
        for block in self._blocks:
            is_item = isinstance(block, Paragraph) and block.is_item
            if not is_item or id(block) in self._headings:
                self._indents = []
            parts += ("\n" if self._indents else "\n\n", self._write(block))
        return "".join(parts).strip()

    def _write(self, block: Block) -> str:
        if isinstance(block, str):
            return block
        if isinstance(block, Table):
            return to_markdown([[*map(escape_markup, row)] for row in block.rows])
        if block.is_code:
            return _fenced(block.lines)
        text = escape_markup(self._joined(block))
        if id(block) in self._headings:
            return f"{'#' * min(6, self._ranks.index(self._rank(block)) + 1)} {text}"
        if block.is_item:
            return self._item(text, block.lines[0])
        return "\\" + text if _MARKUP.match(text) else text

    def _joined(self, paragraph: Paragraph) -> str:
        return _LEADER.sub(" … ", self._speller.join(line.text for line in paragraph.lines))

    def _item(self, text: str, line: Line) -> str:
        indents, step = self._indents, 0.9 * line.size
        while indents and not indents[-1] - step < line.left < indents[-1] + 8 * step:
            indents.pop()
        if not indents or line.left > indents[-1] + step:
            indents.append(line.left)
        text = text.removeprefix("\\") if text.startswith("\\*") else text  # a star as a bullet
        marker = MARKER.match(text)
        if marker and marker[0] in BULLETS + "-\u2013—*":
            text = "- " + text[1:].lstrip()
        elif not text[0].isdigit():
            text = "- " + text
        return "    " * (len(indents) - 1) + text

    def _is_large(self, paragraph: Paragraph) -> bool:
        return paragraph.size >= _HEADING_RATIO * self._body_size

    def _is_heading(self, paragraph: Paragraph, after: Block) -> bool:
        lines = paragraph.lines
        if paragraph.is_code or len(lines) > 3:
            return False
        text = " ".join(line.text for line in lines)
        if (
            not 2 < len(text) <= _MAX_HEADING_CHARACTERS
            or sum(map(str.isalpha, text)) < 0.4 * len(text)
            or text[0] in BULLETS
            or text[-1] in ",;"
            or len(lines[0].runs) > 2
            or CAPTION.match(text)
        ):
            return False
        if self._is_large(paragraph):
            return not text.endswith(".") or len(text) < 50
        if paragraph.size < 0.88 * self._body_size or text.endswith(".") or text[0].islower():
            return False
        if all(line.font.bold for line in lines):
            return not (len(lines[0].runs) > 1 and text[-1].isdigit())  # a table of contents
        leads_prose = isinstance(after, Paragraph) and len(after.lines) > 1
        is_italic = len(lines) == 1 and lines[0].font.italic and len(text) < 60
        return is_italic and paragraph.stands_clear and leads_prose and not paragraph.is_item

    def _rank(self, heading: Paragraph) -> tuple[int, bool, int]:
        line = heading.lines[0]
        number = _SECTION_NUMBER.match(line.text)
        if self._is_large(heading):
            return round(line.size), True, 0
        return 0, not line.font.italic, -bool(number and number[1])


def _fenced(lines: list[Line]) -> str:
    margin = min(line.left for line in lines)
    longest = max((run for line in lines for run in line.runs), key=lambda run: len(run.text))
    pitch = max(0.1, (longest.right - longest.left) / len(longest.text))
    rows = []
    for above, line in pairwise([lines[0], *lines]):
        if line.baseline - above.baseline > 1.9 * line.size:
            rows.append("")
        row = ""
        for run in line.runs:
            spaces = round((run.left - margin) / pitch) - len(row)
            row += " " * min(_MAX_INDENT, max(spaces, bool(row))) + run.text
        rows.append(row)
    code = "\n".join(rows)
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}\n{code}\n{fence}"
