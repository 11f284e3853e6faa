"""The classifier scores blocks one by one. These rules give back what belongs with its choice."""

import re
from collections import defaultdict
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gateway.extract.web.features import Floats
from gateway.extract.web.outline import DATA_TABLE, HEADINGS, Block, Box, Outline

Mask = NDArray[np.bool_]

_STRUCTURES = frozenset({"pre", "tex-block", DATA_TABLE})
_TEXT_TAGS = frozenset({"p", "li", "blockquote", "dt", "dd"})
_NOTE = re.compile(
    r"admonition|footnote|callout|deprecat|warning|danger|caution|ingredient|instruction"
)
_POSTER = re.compile(r"author|user-?name|poster|creator|(?:comment|post)-header")
_MAX_HOLE_BLOCKS = 6
_HEADLINE_REACH = 8
_TOO_LITTLE_CHARACTERS = 400
_LONG_LIST_BLOCKS = 40
_LIST_SHARES = {"ol": 0.1, "ul": 0.5}  # a missing step would renumber the rest
_WHOLES = _STRUCTURES | _LIST_SHARES.keys()


def is_prose(block: Block) -> bool:
    return block.linked < len(block.text) / 2


class Mending:
    def __init__(self, outline: Outline, kept: Mask, sizes: Floats, chances: Floats) -> None:
        self._chances = chances
        self._boxes, self._blocks, self._kept, self._sizes = (
            outline.boxes,
            outline.blocks,
            kept,
            sizes,
        )

    def apply(self, *, is_article: bool) -> None:
        """An article's headline and byline are left to its metadata."""
        if not is_article:
            self._fall_back_to_main()
            self._keep_opening()
            self._finish_series()
        self._finish_prose()
        self._fill_holes()
        self._keep_structures()
        self._name_posters()
        self._keep_headings()

    def _fall_back_to_main(self) -> None:
        """An index or a contents page is all links, and they are what it has to say."""
        if self._sizes @ self._kept < _TOO_LITTLE_CHARACTERS:
            main = next((box for box in self._boxes if box.tag == "main"), None)
            for index in range(main.start, main.end) if main else ():
                self._kept[index] |= not self._boxes[self._blocks[index].box].section

    def _keep_opening(self) -> None:
        """The headline, and what stands between it and the content: a price, or a warning."""
        first = int(self._kept.argmax())
        near = range(first - _HEADLINE_REACH, first + 3)
        for box in reversed(self._boxes):
            if box.tag == "h1" and box.start in near and box.section in (None, "header"):
                self._kept[box.start : box.end] = True
                following = self._kept[box.end : box.end + _HEADLINE_REACH].tolist()
                gap = following.index(True) if True in following else 0
                for index in range(box.end, box.end + gap):
                    block = self._blocks[index]
                    self._kept[index] = is_prose(block) and self._boxes[block.box].tag != "button"
                return

    def _fill_holes(self) -> None:
        """Plain paragraphs and list items between two that are kept are part of the same text."""
        for before, after in pairwise(np.flatnonzero(self._kept).tolist()):
            for index in range(before + 1, after) if after - before <= _MAX_HOLE_BLOCKS else ():
                block = self._blocks[index]
                box = self._boxes[block.box]
                if box.tag in _TEXT_TAGS and not (box.names or box.section):
                    self._kept[index] = box.tag == "li" or is_prose(block)

    def _finish_prose(self) -> None:
        """A doubtful paragraph goes with its fellows, if those that are kept outweigh the rest."""
        fellows = defaultdict(list)
        for index in np.flatnonzero((self._sizes > 80) & (self._chances > 0.1)).tolist():
            if is_prose(block := self._blocks[index]):
                box = self._boxes[block.box]
                fellows[box.tag, box.names or box.parent].append(index)
        for places in fellows.values():
            if self._sizes[places] @ self._kept[places] > 0.4 * self._sizes[places].sum():
                self._kept[places] = True

    def _finish_series(self) -> None:
        """If most of the posts or cards that look alike are kept, so are the short ones."""
        series = defaultdict(list)
        for index, block in enumerate(self._blocks):
            if (box := self._boxes[block.box]).names and not box.section:
                series[box.tag, box.names].append(index)
        keeps = self._kept.tolist()
        for places in series.values():
            if len(places) > 4 and 0.8 <= sum([keeps[n] for n in places]) / len(places) < 1:
                self._kept[places] = True

    def _keep_structures(self) -> None:
        """A table or list is whole or absent. Code and notes in the content's box belong to it."""
        kept, sizes, home = self._kept, self._sizes, self._home()
        first, last = np.flatnonzero(kept)[[0, -1]]
        notes = {names for names in {box.names for box in self._boxes} if _NOTE.search(names)}
        for box in [box for box in self._boxes if box.tag in _WHOLES or box.names in notes]:
            start, end = box.start, box.end
            at_home = home.start <= start < end <= home.end and box is not home
            if box.tag in _STRUCTURES and start < end:
                amid = first < start <= last + 1 and kept[max(start - 2, 0) : start].any()
                kept[start:end] = (
                    sizes[start:end] @ kept[start:end] > sizes[start:end].sum() / 3
                    or (amid and not box.section)
                    or (at_home and box.tag == "pre")
                )
            elif at_home and box.names in notes:
                kept[start:end] = True
            elif box.tag in _LIST_SHARES and end - start < _LONG_LIST_BLOCKS:
                kept[start:end] |= (
                    np.count_nonzero(kept[start:end]) >= (end - start) * _LIST_SHARES[box.tag]
                )

    def _home(self) -> Box:
        """The smallest box that holds nearly all that is kept."""
        running = [0, *(self._sizes * self._kept).cumsum().tolist()]
        most = 0.9 * running[-1]
        return next(
            box for box in reversed(self._boxes) if running[box.end] - running[box.start] >= most
        )

    def _name_posters(self) -> None:
        """In a thread, it matters who said what."""
        keeps = self._kept.tolist()
        named = [
            index
            for index, block in enumerate(self._blocks)
            if not keeps[index]
            and len(block.text) < 60
            and True in keeps[index + 1 : index + 4]
            and _POSTER.search(f"{self._boxes[block.box].names} {block.opening}")
        ]
        if len(named) > 2:
            self._kept[named] = True

    def _keep_headings(self) -> None:
        kept = self._kept
        first, count = int(kept.argmax()), len(kept)
        for box in reversed(self._boxes):
            if box.tag in HEADINGS and first <= box.start < box.end < count and kept[box.end]:
                kept[box.start : box.end] = True
