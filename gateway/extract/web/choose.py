"""From the classifier's scores and the caller's options, which parts of a page to write."""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gateway.extract.document import Options
from gateway.extract.web.features import Floats
from gateway.extract.web.light import Choice
from gateway.extract.web.outline import DATA_TABLE, Block, Outline

Mask = NDArray[np.bool_]

_STRUCTURES = frozenset({"pre", "tex-block", DATA_TABLE})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_TEXT_TAGS = frozenset({"p", "li", "blockquote", "dt", "dd"})
_BARE_PAGE_BLOCKS = 30
_MAX_HOLE_BLOCKS = 6
_HEADLINE_REACH = 8
_NAMED_SECTIONS = {
    "metadata": re.compile(r"byline|author|date|meta|breadcrumb", re.IGNORECASE),
    "banner": re.compile(r"banner|hero|cookie|announce|promo", re.IGNORECASE),
    "sidebar": re.compile(r"side-?bar|comment|related", re.IGNORECASE),
    "footer": re.compile(r"footer", re.IGNORECASE),
    "navigation": re.compile(r"(?<![a-z])(?:nav|menu)", re.IGNORECASE),
    "header": re.compile(r"header|masthead", re.IGNORECASE),
}


def main_content(outline: Outline, chances: Floats, *, is_article: bool) -> Mask:
    """The classifier's choice, made whole. An article's headline is left to its `title`."""
    sizes = np.array([len(block.text) for block in outline.blocks], np.float32)
    kept = _best_set(chances, sizes)
    if len(sizes) <= _BARE_PAGE_BLOCKS:  # too little to choose between: keep all but the menus
        kept |= _block_sections(outline) == "body"
    _fill_holes(outline, kept)
    _keep_structure(outline, kept, sizes)
    if not is_article:
        _keep_headline(outline, kept)
    return kept


def _fill_holes(outline: Outline, kept: Mask) -> None:
    """Plain paragraphs and list items between two that are kept are part of the same text."""
    boxes, blocks = outline.boxes, outline.blocks
    for before, after in pairwise(np.flatnonzero(kept).tolist()):
        for index in range(before + 1, after) if after - before <= _MAX_HOLE_BLOCKS else ():
            box = boxes[blocks[index].box]
            if box.tag in _TEXT_TAGS and not (box.names or box.section):
                kept[index] = box.tag == "li" or _is_prose(blocks[index])


def _keep_headline(outline: Outline, kept: Mask) -> None:
    first = int(kept.argmax())
    near = range(first - _HEADLINE_REACH, first + 3)
    for box in reversed(outline.boxes):
        if box.tag == "h1" and box.start in near and box.section in (None, "header"):
            kept[box.start : box.end] = True
            return


def _best_set(chances: Floats, sizes: Floats) -> Mask:
    """The likeliest blocks, as many as give the best expected F1. So it is never none."""
    order = np.argsort(-chances)
    expected = chances * sizes
    f1 = expected[order].cumsum() / (sizes[order].cumsum() + expected.sum())
    return chances >= min(chances[order[f1.argmax()]], 0.5)


def _keep_structure(outline: Outline, kept: Mask, sizes: Floats) -> None:
    """A table is whole or absent, and code, tables and headings amid the content belong to it."""
    places = np.flatnonzero(kept)
    first, last = places[0], places[-1]
    for box in outline.boxes:
        span = slice(box.start, box.end)
        if box.start == box.end:
            continue
        if box.tag in _STRUCTURES:
            amid = first < box.start <= last + 1 and kept[max(box.start - 2, 0) : box.start].any()
            kept[span] = sizes[span] @ kept[span] > sizes[span].sum() / 3 or (
                amid and not box.section
            )
    for box in reversed(outline.boxes):
        if box.tag in _HEADINGS and first <= box.start < box.end <= last and kept[box.end]:
            kept[box.start : box.end] = True


def as_asked(outline: Outline, main: Mask, chances: Floats, options: Options) -> Mask:
    if options.verbosity == "compact" and not (
        options.include_sections or options.exclude_sections
    ):
        return main
    sections = _block_sections(outline)
    kept = main
    if options.verbosity == "full":
        kept = np.ones_like(main)
    elif options.verbosity == "standard":
        is_prose = np.array([_is_prose(block) for block in outline.blocks])
        kept = (
            main | (chances > 0.1) | (is_prose & np.isin(sections, ("body", "metadata", "sidebar")))
        )
    sections[main] = "body"
    if options.include_sections:
        kept = np.isin(sections, options.include_sections) & (kept | (sections != "body"))
    return kept & ~np.isin(sections, options.exclude_sections)


def _is_prose(block: Block) -> bool:
    return block.linked < len(block.text) / 2


def _block_sections(outline: Outline) -> NDArray[np.str_]:
    """By landmark, or else by the nearest name that suggests one."""
    count, sections = len(outline.blocks), ["body"]
    for box in outline.boxes[1:]:
        # A wrapper of most of the page may be called "has-sidebar" and is none.
        names = box.names if box.end - box.start < count * 0.7 else ""
        named = (section for section, pattern in _NAMED_SECTIONS.items() if pattern.search(names))
        sections.append(box.section or next(named, sections[box.parent]))
    return np.array([sections[block.box] for block in outline.blocks])


def choice_of(outline: Outline, kept: Mask) -> Choice:
    boxes, keeps = outline.boxes, kept.tolist()
    running = [0, *np.cumsum(kept).tolist()]
    wanted = [running[box.end] > running[box.start] for box in boxes]
    images = set()
    for key, index, place in outline.images:
        before, after = place > 0 and keeps[place - 1], place < len(keeps) and keeps[place]
        box = boxes[index]
        if (after and before) or (wanted[index] and (after if place < box.end else before)):
            images.add(key)
            while index >= 0 and not wanted[index]:
                wanted[index], index = True, boxes[index].parent
    return Choice(
        {
            key
            for block, keep in zip(outline.blocks, keeps, strict=True)
            if keep
            for key in block.keys
        },
        images,
        {box.key for box, want in zip(boxes, wanted, strict=True) if not want},
        {box.key for box in boxes},
        {box.key for box in boxes if box.tag == DATA_TABLE},
    )
