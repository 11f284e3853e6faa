"""Gathers the lines of a flow into paragraphs, list items and code."""

import re
from dataclasses import dataclass
from itertools import pairwise

from gateway.extract.pdf.lines import is_right_to_left
from gateway.extract.pdf.model import BULLETS, Line

MARKER = re.compile(
    rf"[{BULLETS}]|(?:[-\u2013—*]|\d{{1,3}}[.)]|\(?(?:[a-z]|[ivx]{{1,4}})\)|\(\d{{1,2}}\)"
    r"|[a-z]\.|\[\d{1,3}\])(?= |$)"
)
_SENTENCE_END = re.compile(r"[.!?:。\uff01\uff1f][\"'\u2019”)\]]*(?: ?\^[^^]+\^)?$")
_LEADER = re.compile(r"(?:\. ?){4} ?\w{1,5}$")
_NEIGHBOURS = 4
_DISPLAY_POINTS = 13


@dataclass(slots=True)
class Paragraph:
    lines: list[Line]
    is_code: bool = False
    is_item: bool = False
    stands_clear: bool = True
    """There is space above it."""
    ends_full: bool = False
    """Its last line reaches the margin, so it may go on in the next column."""

    @property
    def size(self) -> float:
        return self.lines[0].size


def ends_sentence(text: str) -> bool:
    return _SENTENCE_END.search(text[-40:]) is not None


def same_size(one: float, other: float, tolerance: float = 0.07) -> bool:
    return abs(one - other) < tolerance * max(one, other)


def gather(lines: list[Line], margin: float, spacing: float, code: bool) -> list[Paragraph]:
    """`spacing` is the document's usual step between lines, in ems.

    `code` says that monospaced type marks code, and is not simply the document's type.
    """
    paragraphs: list[Paragraph] = []
    for index, line in enumerate(lines):
        is_code = code and line.font.monospaced
        stands_clear = True
        if paragraphs:
            last = paragraphs[-1]
            step = (line.baseline - lines[index - 1].baseline) / line.size
            stands_clear = step > 1.22 * _spacing_near(lines, index, spacing)
            if (is_code and last.is_code and step < 3.2) or (
                not stands_clear
                and not last.is_code
                and (not is_code or not ends_sentence(last.lines[-1].text))
                and _continues(last, lines, index, margin)
            ):
                last.lines.append(line)
                continue
        is_item = not is_code and bool(MARKER.match(line.text)) and len(line.text) > 2
        paragraphs.append(Paragraph([line], is_code, is_item, stands_clear))
    if paragraphs:
        paragraphs[-1].ends_full = margin - lines[-1].right < 0.2 * (margin - lines[-1].left)
    return paragraphs


def _spacing_near(lines: list[Line], index: int, usual: float) -> float:
    """A passage may be set more loosely than the rest of the document."""
    above, line = lines[index - 1], lines[index]
    step = (line.baseline - above.baseline) / line.size
    if (
        step < 2.5
        and line.text[0].islower()
        and len(above.text) > 40
        and above.text[-1] not in ".:"
    ):
        return max(step, usual)
    near = lines[max(0, index - 2) : index + 2]
    steps = [(b.baseline - a.baseline) / line.size for a, b in pairwise(near)]
    is_even = len(steps) > 1 and max(steps) - min(steps) < 0.05 and step < 2.5
    return max(step, usual) if is_even and len(above.text) > 40 else usual


def _continues(paragraph: Paragraph, lines: list[Line], index: int, margin: float) -> bool:
    above, line = lines[index - 1], lines[index]
    ended = ends_sentence(above.text)
    runs_on = not ended and line.text[0].islower()
    if not same_size(above.size, line.size, 0.15 if runs_on else 0.07):
        return False
    near = lines[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS]
    if _is_one_of_a_kind(above, near):
        return False
    if is_right_to_left(above.text):
        return not ended or above.left - min(each.left for each in near) < 3 * line.size
    wrapped = _is_wrapped(above, line, near, margin)
    if marker := MARKER.match(line.text):
        # A sentence may wrap just before a dash or a number.
        is_plain_item = marker[0] in BULLETS or len(line.runs) > 1 or paragraph.is_item
        if is_plain_item or ended or not wrapped or above.text.endswith((";", " and", " or")):
            return False
    if above.font.bold != line.font.bold and not (runs_on and wrapped):
        return False
    indent = (line.left - above.left) / line.size
    if abs(above.left + above.right - line.left - line.right) < line.size and abs(indent) > 0.5:
        is_title = line.font.bold or line.size > _DISPLAY_POINTS
        if not ended and (is_title or runs_on):
            return True  # centred
    if line.text.startswith("^") and (ended or indent > 0.5):
        return False  # the next footnote
    if indent > 0.5:
        is_hanging = len(paragraph.lines) == 1 and (paragraph.is_item or not ended)
        return (runs_on and indent < 8) or (is_hanging and wrapped)
    if indent < -0.5 and (len(paragraph.lines) > 1 or indent < -5):
        return runs_on and wrapped
    return wrapped or (runs_on and (len(above.text) > 25 or line.size > _DISPLAY_POINTS))


def _is_one_of_a_kind(line: Line, near: list[Line]) -> bool:
    """In contents, an index or a list of sayings, every line ends alike and stands alone."""
    if line.text[-1].isdigit():
        alike = sum(each.text[-1].isdigit() for each in near)
        return alike > max(2, 0.55 * len(near)) or _LEADER.search(line.text[-20:]) is not None
    return ends_sentence(line.text) and sum(ends_sentence(e.text) for e in near) > max(
        3, 0.8 * len(near)
    )


def _is_wrapped(above: Line, line: Line, near: list[Line], margin: float) -> bool:
    """Whether the line's first word would not have fitted on the line above."""
    if above.text.endswith("-") and above.text[-2:-1].isalpha():
        return True
    if len(above.text) > 30:
        is_justified = sum(abs(each.right - above.right) < 1 for each in near) > 2
        if is_justified:
            return True
        widest = max(each.right for each in near)
        prose = sum(each.text[0].islower() for each in near) > len(near) / 3
        margin = widest if prose else margin
    elif above.right - above.left < 0.5 * (margin - min(each.left for each in near)):
        return False
    first_word = min(len(line.text.partition(" ")[0]), 25 if line.text[0] < "\u2e80" else 1)
    needed = (first_word + 1) * (line.right - line.left) / len(line.text)
    return above.right + 1.2 * needed + 0.5 * line.size > margin
