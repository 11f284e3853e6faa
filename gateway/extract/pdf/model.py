"""The things on a page. Units are points; once upright, x grows rightwards and y downwards."""

from dataclasses import dataclass, field
from typing import NamedTuple

BULLETS = "•◦▪▫■□●○‣\u2043∙·►▶➢➤✓❖"


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def turned(self, quarters: int) -> Box:
        """The box once text that runs `quarters` right angles anticlockwise is made upright."""
        left, top, right, bottom = self
        for _ in range(quarters % 4):
            left, top, right, bottom = -bottom, left, -top, right
        return Box(left, top, right, bottom)

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


Colour = tuple[int, int, int]


class Font(NamedTuple):
    bold: bool = False
    italic: bool = False
    monospaced: bool = False
    embedded: bool = False


class Pen(NamedTuple):
    """How one of the page's text objects is drawn."""

    address: int
    font: Font
    size: float
    quarters: int
    slanted: bool
    """Set at an angle, as watermarks are."""
    baseline: float
    colour: Colour
    opacity: int
    """From 0, which includes the invisible render modes, to 255."""


@dataclass(slots=True)
class Word:
    """Glyphs of one pen with no space between them. `box` is upright for that pen."""

    text: str
    box: Box
    pen: Pen
    after_space: bool

    def centre(self, quarters: int) -> tuple[float, float]:
        box = self.box
        if quarters != self.pen.quarters:
            box = box.turned(quarters - self.pen.quarters)
        return (box.left + box.right) / 2, (box.top + box.bottom) / 2


@dataclass(slots=True)
class Run:
    """Words on one line with no wide gap: a line of a column, or a cell."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    font: Font
    order: int
    """Its place in the order of drawing."""

    @property
    def top(self) -> float:
        return self.baseline - 0.75 * self.size

    @property
    def bottom(self) -> float:
        return self.baseline + 0.2 * self.size


@dataclass(slots=True)
class Line:
    """Runs side by side, in reading order. The other fields sum them up."""

    runs: list[Run]
    text: str
    left: float
    right: float
    baseline: float
    size: float
    font: Font


@dataclass(slots=True)
class Table:
    rows: list[list[str]]
    """The first holds the headings."""
    left: float
    top: float
    right: float
    bottom: float
    headed: bool = False
    """The first row is set apart by its type."""


@dataclass(slots=True)
class Page:
    number: int
    box: Box
    runs: list[Run] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    asides: list[list[Run]] = field(default_factory=list)
    """Text in other directions than the page's main one."""
    rules: list[Box] = field(default_factory=list)
    """The horizontal lines."""
    notice: str = ""
    """Why the page's content is missing."""
    is_largely_pictures: bool = False
    hidden_characters: int = 0

    @property
    def characters(self) -> int:
        runs = sum(len(run.text) for runs in (self.runs, *self.asides) for run in runs)
        return runs + sum(len(text) for table in self.tables for row in table.rows for text in row)
