"""From the classifier's scores and the caller's options, which parts of a page to write."""

import re

import numpy as np
from numpy.typing import NDArray

from gateway.extract.document import Options
from gateway.extract.web.features import Floats
from gateway.extract.web.light import Choice
from gateway.extract.web.mending import Mask, Mending, is_prose
from gateway.extract.web.outline import DATA_TABLE, Outline

_BARE_PAGE_BLOCKS, _BARE_ARTICLE_BLOCKS = 30, 12
_NAMED_SECTIONS = {
    "metadata": re.compile(r"byline|author|date|meta|breadcrumb", re.IGNORECASE),
    "banner": re.compile(r"banner|hero|cookie|announce|promo", re.IGNORECASE),
    "sidebar": re.compile(r"side-?bar|comment|related", re.IGNORECASE),
    "footer": re.compile(r"footer", re.IGNORECASE),
    "navigation": re.compile(r"(?<![a-z])(?:nav|menu)", re.IGNORECASE),
    "header": re.compile(r"header|masthead", re.IGNORECASE),
}


def main_content(outline: Outline, chances: Floats, *, is_article: bool) -> Mask:
    """The classifier's choice, made whole."""
    sizes = np.array([len(block.text) for block in outline.blocks], np.float32)
    kept = _best_set(chances, sizes)
    # With so little to choose between, keep all but the menus.
    if len(sizes) <= (_BARE_ARTICLE_BLOCKS if is_article else _BARE_PAGE_BLOCKS):
        kept |= _block_sections(outline) == "body"
    Mending(outline, kept, sizes, chances).apply(is_article=is_article)
    return kept


def _best_set(chances: Floats, sizes: Floats) -> Mask:
    """The likeliest blocks, as many as give the best expected F1. So it is never none."""
    order = np.argsort(-chances)
    expected = chances * sizes
    f1 = expected[order].cumsum() / (sizes[order].cumsum() + expected.sum())
    return chances >= min(chances[order[f1.argmax()]], 0.5)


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
        prose = np.array([is_prose(block) for block in outline.blocks])
        kept = main | (chances > 0.1) | (prose & np.isin(sections, ("body", "metadata", "sidebar")))
    sections[main] = "body"
    if options.include_sections:
        kept = np.isin(sections, options.include_sections) & (kept | (sections != "body"))
    return kept & ~np.isin(sections, options.exclude_sections)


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
