"""What the block classifier sees of a page. Training and extraction share this.

Everything is worked out a column at a time, since a loop over blocks would cost more than the
network does.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.extract.web.outline import BLOCK_TAGS, DATA_TABLE, Outline

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]

# Splitting at these is several times quicker than a pattern for words. The rest stay as tokens.
_SEPARATORS = rb"""0123456789!"#&'()*+,-./;=@[\]^_`{}~:?"""
_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_HUMP = re.compile(r"[A-Z][a-z]")
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789\n"))
_SAMPLE_CHARACTERS = 56
_MAX_NAME_CHARACTERS = 72
_WRAPPERS_SEEN = 3
# With nothing in them that `_words` would split at.
_TAG_NAMES = {
    tag: f"<{tag.translate(str.maketrans('123456-', 'abcdefx'))}>"
    for tag in (*BLOCK_TAGS, DATA_TABLE, "data-tr")
}


class Context(NamedTuple):
    """What the page says about itself outside its body."""

    title: str
    description: str
    hints: Sequence[str]
    """Its declared types, and the words of its path."""


class Bags(NamedTuple):
    """Tokens in a row, each bag of them ended by a line feed."""

    tokens: list[str]
    owners: Indices
    size: int

    @staticmethod
    def of(tokens: list[str]) -> Bags:
        ends = np.fromiter(map("\n".__eq__, tokens), np.intp, len(tokens))
        owners = ends.cumsum() - ends
        return Bags(tokens, owners, int(owners[-1]) + 1)

    def counts(self, wanted: Iterable[str]) -> NDArray[Any]:
        found = np.fromiter(map((set(wanted) - {"\n"}).__contains__, self.tokens), np.bool_)
        return np.bincount(self.owners[found], minlength=self.size)


class Shape(NamedTuple):
    """Where boxes and blocks stand. Boxes that hold just the same blocks count as one."""

    starts: Indices
    ends: Indices
    parents: Indices
    homes: Indices
    """Each block's innermost box."""
    sizes: Floats
    """Each block's length, in characters."""


class Features(NamedTuple):
    shape: Shape
    block_numbers: Floats
    box_numbers: Floats
    page_numbers: Floats
    words: Bags
    """A bag for each block."""
    names: Bags
    """A bag for each distinct set of names. The first is empty, and the last is the page's."""
    block_names: Indices
    box_names: Indices


def _words(text: str) -> list[str]:
    spaced = text.lower().encode(errors="replace").translate(_TO_SPACES).decode()
    return list(filter(None, spaced.split(" ")))


def _column(items: Sequence[object], field: str) -> Indices:
    return np.fromiter(map(attrgetter(field), items), np.intp, len(items))


def _numbered(texts: list[str], numbers: dict[str, int]) -> Indices:
    """The same number for the same text."""
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts], np.intp)


def features_of(outline: Outline, context: Context) -> Features:
    """The outline has at least one block."""
    blocks, distinct = outline.blocks, {"": 0}
    shape, box_names, twins, is_h1 = _merge_boxes(outline, distinct)
    block_names = _numbered([block.opening for block in blocks], distinct)
    joined = "\0".join([names[:_MAX_NAME_CHARACTERS] for names in distinct])
    parts = _words(
        _HUMP.sub(lambda hump: f" {hump[0]}", joined.replace("\n", " ")).replace("\0", " \n ")
    )
    names = Bags.of([*parts, "\n", *context.hints, "\n"])

    texts = [block.text for block in blocks]
    samples = " \n ".join([text[:_SAMPLE_CHARACTERS] for text in texts]) + " \n"
    words = Bags.of(_words(samples))
    title = _words(context.title)
    word_counts = np.bincount(words.owners)
    in_title = words.counts(title)
    is_title = np.minimum(in_title / word_counts, 1) * np.minimum(in_title / (len(title) or 1), 1)

    sizes, total_blocks = shape.sizes, len(texts)
    linked = np.minimum(_column(blocks, "linked"), sizes)
    prose, images = (sizes - linked) * (sizes > 80), _column(blocks, "images_before")
    total, total_prose = sizes.sum(), prose.sum() + 1
    # The heading that is most like the title is where the content usually starts.
    distance = np.arange(total_blocks) - np.argmax(is_h1 + is_title)
    digits = samples.encode().translate(None, _NOT_DIGITS).split(b"\n")[:-1]
    copies = Counter(texts)
    first_seen = dict(zip(reversed(texts), range(total_blocks - 1, -1, -1), strict=True))

    def each(values: Iterable[int]) -> Indices:
        return np.fromiter(values, np.intp, total_blocks)

    tallies = [
        *(images, _column(blocks, "links"), _column(blocks, "local_links")),
        each(map(copies.__getitem__, texts)) - 1,
        *(each(map(str.count, texts, repeat(mark))) for mark in (", ", ". ")),
    ]
    block_numbers = [
        *(np.log1p(sizes) / 3 - 1, np.minimum(sizes, 400) / 200, np.sqrt(sizes / total)),
        *(linked / sizes, linked > 0.9 * sizes, np.minimum(_column(blocks, "stressed") / sizes, 1)),
        *(is_title, in_title / word_counts),
        words.counts(_words(context.description[:400])) / (word_counts + 3),
        each(map(str.endswith, texts, repeat((".", "!", "?", '"', "”", "。", ")")))),
        each(map(str.endswith, texts, repeat(("...", "…", "…]")))),
        each(map(str.istitle, texts)) | each(map(str.isupper, texts)),
        each(map(first_seen.__getitem__, texts)) < np.arange(total_blocks),
        each(map(len, digits)) / np.minimum(sizes, _SAMPLE_CHARACTERS),
        *np.log1p(tallies),
        *(np.arange(total_blocks) / total_blocks, sizes.cumsum() / total),
        *(prose.cumsum() / total_prose, np.sign(distance), np.log1p(abs(distance)) / 3),
        distance == 0,
    ]

    running = np.zeros((6, total_blocks + 1))
    np.cumsum([sizes, prose, linked, is_h1, distance == 0, images], axis=1, out=running[:, 1:])
    size, its_prose, its_links, h1s, headlines, its_images = (
        running[:, shape.ends] - running[:, shape.starts]
    )
    held, share = shape.ends - shape.starts, its_prose / total_prose
    box_numbers = [
        *(np.log1p(size) / 4 - 1, np.log(held) / 2, np.log1p(size / held) / 3 - 1),
        *(size / total, share, share[shape.parents] - share, its_prose / size, its_links / size),
        *(h1s > 0, headlines, np.log(twins) / 2, np.log1p(its_images / held)),
        *(shape.starts / total_blocks, shape.ends / total_blocks),
        np.log1p(np.bincount(shape.parents, minlength=len(size))) / 2,
        np.sqrt(np.bincount(shape.parents[shape.homes], prose, len(size)) / total_prose),
    ]
    page_numbers = [
        *(np.log(total) / 4 - 2, np.log(total_blocks) / 2 - 2, np.log(total_prose) / 4 - 2),
        *(linked.sum() / total, total_prose / (total + 1), is_h1.any()),
    ]
    return Features(
        shape,
        np.array(block_numbers, np.float32).T,
        np.array(box_numbers, np.float32).T,
        np.array([page_numbers], np.float32),
        words,
        names,
        block_names,
        box_names,
    )


def _merge_boxes(
    outline: Outline, distinct: dict[str, int]
) -> tuple[Shape, Indices, Indices, NDArray[np.bool_]]:
    """Also each box's names, how many siblings look like it, and which blocks are an `h1`."""
    boxes = outline.boxes
    starts, ends, parents = (_column(boxes, field) for field in ("start", "end", "parent"))
    filled = starts < ends
    outermost = filled & ((starts != starts[parents]) | (ends != ends[parents]))
    outermost[0], parents[0] = True, 0
    # The wrappers of one run of blocks follow one another, but for empty boxes.
    merged = outermost.cumsum() - 1
    labels = [
        f"{_TAG_NAMES.get(box.tag, '<>')} {box.names}" for box in boxes if box.start < box.end
    ]
    numbers = _numbered(labels, distinct)
    firsts = np.flatnonzero(outermost[filled])
    lasts = np.append(firsts[1:], len(labels)) - 1
    chains = lasts[:, None] - np.arange(_WRAPPERS_SEEN)
    box_names = np.where(chains >= firsts[:, None], numbers[np.maximum(chains, 0)], 0)

    merged_parents = merged[parents[outermost]]
    looks = _numbered([labels[first][:16] for first in firsts.tolist()], {})
    kinds = np.sort(kind := merged_parents * len(labels) + looks)
    twins = kinds.searchsorted(kind, "right") - kinds.searchsorted(kind)
    homes = _column(outline.blocks, "box")
    sizes = np.array([len(block.text) for block in outline.blocks], np.float32)
    is_h1 = np.array([box.tag == "h1" for box in boxes])[homes]
    shape = Shape(starts[outermost], ends[outermost], merged_parents, merged[homes], sizes)
    return shape, box_names, twins, is_h1
