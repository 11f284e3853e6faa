"""Text, Markdown, JSON, XML and CSV."""

import csv
import io
import json
import re
from collections import Counter
from html import escape
from itertools import islice

from gateway.extract.document import Document, Options
from gateway.extract.invisible import without_invisibles
from gateway.extract.web.markdown import protect_prose, to_markdown

_MARKDOWN_TITLE = re.compile(r"\s*# +(.{1,300})")
# An escaped backslash first, so that the `u` after one is left alone.
_ESCAPED_LETTERS = re.compile(r"\\\\|(?:\\u(?!00[0-9a])[0-9a-f]{4})+", re.IGNORECASE)
_EXCEL_HINT = re.compile(r"\Asep=.\r?\n")
_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 50
_SAMPLE_CHARACTERS = 65_536


def read_text(text: str, options: Options) -> Document:
    text = text.replace("\r\n", "\n").strip("\n")
    title = _MARKDOWN_TITLE.match(text)
    text = text if text.strip() else ""
    return Document(title[1].strip() if title else "", _preformatted(text, options))


def read_json(text: str, options: Options) -> Document | None:
    """As it was written, so that every number is exact, but with its letters unescaped."""
    try:
        json.loads(text, parse_int=str)
    except ValueError:
        return None
    return read_text(_ESCAPED_LETTERS.sub(_letters, text), options)


def _letters(escapes: re.Match[str]) -> str:
    letters: str = escapes[0] if escapes[0] == "\\\\" else json.loads(f'"{escapes[0]}"')
    return letters if letters.isprintable() else escapes[0]


def _preformatted(text: str, options: Options) -> str:
    return f"<pre>{escape(text, quote=False)}</pre>" if options.html_tags and text else text


def read_csv(text: str, options: Options) -> Document | None:
    """None if it is no table. Lines above the header, such as a title, come before the table."""
    text = _EXCEL_HINT.sub("", text)
    delimiter = max(_DELIMITERS, key=lambda each: _usual_width(_sample(text, each)))
    rows_alike, width = _usual_width(_sample(text, delimiter))
    if not rows_alike:
        return None
    visible = without_invisibles(text)
    hidden, text = len(text) - len(visible), visible
    lines, size, truncated = [], 0, False
    try:
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter):
            if truncated := size > 2 * (options.max_characters or len(text)) + 1000:
                break
            if any(cells := [cell.strip() for cell in row]):
                while not cells[-1]:
                    cells.pop()
                lines.append(cells)
                size += sum(map(len, cells))
    except csv.Error:
        return None
    start = next((n for n, row in enumerate(lines) if sum(map(bool, row)) > 1), 0)
    width = max(map(len, lines), default=0)
    if width * len(lines) > 10 * len(text):
        return None

    def written(cell: str) -> str:
        cell = cell if options.html_tags else protect_prose(cell)
        return "<br>".join(escape(cell, quote=False).splitlines())

    above = "".join(f"<p>{written(max(row))}</p>" for row in lines[:start])
    rows = (
        "".join(f"<{tag}>{written(cell)}</{tag}>" for cell in row + [""] * (width - len(row)))
        for n, row in enumerate(lines[start:])
        for tag in ["td" if n else "th"]
    )
    light = f"{above}<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"
    table = light if options.html_tags else to_markdown(light)
    return Document("", table, truncated=truncated, hidden_characters=hidden)


def _sample(text: str, delimiter: str) -> list[list[str]]:
    try:
        lines = io.StringIO(text[:_SAMPLE_CHARACTERS], newline="")
        return list(islice(csv.reader(lines, delimiter=delimiter), _SAMPLE_ROWS))
    except csv.Error:
        return []


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of columns, and that number."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))
