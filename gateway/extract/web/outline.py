"""A page as a row of blocks of text, and the boxes that hold runs of them."""

import re
from collections.abc import Set
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from gateway.extract.web.tables import holds_data

INLINE_TAGS = frozenset(
    """a abbr acronym b bdi bdo big br cite code data del dfn em font i img ins kbd label mark nobr
    picture q rb rt ruby s samp small source span strike strong sub sup tex-inline time tt u var
    wbr""".split()  # noqa: SIM905
)
BLOCK_TAGS = frozenset(
    """address article aside blockquote body button caption center dd details div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p
    pre section summary table tbody td tex-block tfoot th thead tr ul""".split()  # noqa: SIM905
)
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
DATA_TABLE = "data-table"
_STRESS_TAGS = frozenset({"b", "strong", "em", "i"})
_TABLE_TAGS = frozenset({"table", "thead", "tbody", "tfoot", "tr"})
_FIRST_FOLDER = re.compile(r"(?:(?:https?:)?//[^/]*)?/([a-z]{1,12})/")
_LINE_BREAK = "\x1f"  # which `split` takes for a space
_LANDMARKS = {
    "header": "header",
    "banner": "banner",
    "nav": "navigation",
    "navigation": "navigation",
    "aside": "sidebar",
    "complementary": "sidebar",
    "footer": "footer",
    "contentinfo": "footer",
}


@dataclass(slots=True)
class Box:
    tag: str
    parent: int
    start: int
    key: int
    end: int = 0
    names: str = ""
    """Its class, id and role."""
    section: str | None = None
    """The landmark that it is in."""


@dataclass(slots=True)
class Block:
    text: str
    box: int
    keys: list[int]
    """Its text nodes."""
    linked: int
    stressed: int
    links: int
    local_links: int
    images_before: int
    opening: str
    """The inline elements that it starts in."""


class Outline:
    """A code block, or a row of a data table, is one block whatever it holds."""

    def __init__(self, body: LexborNode, left_out: Set[int] = frozenset()) -> None:
        self.blocks: list[Block] = []
        self.boxes = [Box("body", -1, 0, body.mem_id)]
        self.images: list[tuple[int, int, int]] = []
        """For each: its node, its box, and the index of the block that holds or follows it."""
        self.comment_characters = 0
        self._left_out = left_out
        self._pieces: list[str] = []
        self._keys: list[int] = []
        self._linked = self._stressed = self._links = self._local_links = self._images = 0
        self._opening = ""
        self._visit(body, 0, False, False, False)
        self._end_block(0)
        self.boxes[0].end = len(self.blocks)
        boxes = self.boxes
        for box in boxes[1:]:
            box.section = boxes[box.parent].section or box.section

    def _visit(self, node: LexborNode, box: int, linked: bool, stressed: bool, whole: bool) -> None:
        pieces, child = self._pieces, node.first_child
        while child is not None:  # a good deal quicker than `iter`
            tag = child.tag
            if tag == "-text":
                text = child.text_content or ""
                if pieces or not text.isspace():
                    pieces.append(text)
                    self._keys.append(child.mem_id)
                    if linked:
                        self._linked += len(text.strip())
                    if stressed:
                        self._stressed += len(text.strip())
            elif tag in BLOCK_TAGS and not whole:
                self._box(child, tag, box, linked)
            elif tag is None or tag[0] == "-":
                self.comment_characters += len(child.comment_content or "") if tag else 0
            elif tag == "img":
                self._images += 1
                self.images.append((child.mem_id, box, len(self.blocks)))
            elif tag == "br":
                self._line_break(box, whole)
            elif whole or pieces or tag in INLINE_TAGS:
                self._inline(child, tag, box, linked, stressed, whole)
            else:
                self._box(child, tag, box, linked)
            child = child.next

    def _inline(
        self, node: LexborNode, tag: str, box: int, linked: bool, stressed: bool, whole: bool
    ) -> None:
        pieces = self._pieces
        if tag == "a":
            linked, target = True, node.attrs.get("href") or "#"
            if target.startswith(("#", "javascript")):
                self._local_links += 1
            elif not self._links and (folder := _FIRST_FOLDER.match(target)):
                self._opening += f" >{folder[1]}"
            self._links += 1
        if not pieces and len(self._opening) < 100:
            self._opening += f" <{tag}> {node.attrs.get('class') or ''}"
        elif whole and tag in BLOCK_TAGS:
            pieces.append(" ")
        self._visit(node, box, linked, stressed or tag in _STRESS_TAGS, whole)

    def _line_break(self, box: int, whole: bool) -> None:
        """Two in a row are how older pages end a paragraph."""
        pieces = self._pieces
        if not whole and pieces and pieces[-1].isspace() and _LINE_BREAK in pieces[-2:]:
            self._end_block(box)
        elif pieces:
            pieces.append(_LINE_BREAK)

    def _box(self, node: LexborNode, tag: str, parent: int, linked: bool) -> None:
        if self._pieces:
            self._end_block(parent)
        key, boxes, blocks = node.mem_id, self.boxes, self.blocks
        if key in self._left_out:
            return
        if tag in _TABLE_TAGS and (
            holds_data(node) if tag == "table" else boxes[parent].tag.startswith("data-")
        ):
            tag = f"data-{tag}"
        box, index = Box(tag, parent, len(blocks), key), len(boxes)
        boxes.append(box)
        self._visit(node, index, linked, False, tag in ("pre", "data-tr"))
        if self._pieces:
            self._end_block(index)
        box.end = len(blocks)
        if box.start == box.end:
            self._opening = ""
            if not self._images:  # nothing in it will ever be asked for
                del boxes[index:]
        elif attributes := node.attributes:
            get = attributes.get
            box.names = get("class") or ""
            if len(attributes) > 1 or not box.names:
                others = get("id"), get("role"), get("itemprop"), get("data-testid")
                box.names = " ".join(filter(None, (box.names, *others)))
                box.section = _LANDMARKS.get(others[1] or "")
        if tag in _LANDMARKS:
            box.section = _LANDMARKS[tag]

    def _end_block(self, box: int) -> None:
        if text := " ".join("".join(self._pieces).split()):
            self.blocks.append(
                Block(
                    text,
                    box,
                    self._keys,
                    self._linked,
                    self._stressed,
                    self._links,
                    self._local_links,
                    self._images,
                    self._opening,
                )
            )
            self._images = 0
        self._pieces.clear()
        self._keys, self._opening = [], ""
        self._linked = self._stressed = self._links = self._local_links = 0
