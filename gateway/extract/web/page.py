"""Reads one web page, from its HTML to a document."""

import re

import numpy as np
from selectolax.lexbor import LexborNode

from gateway.extract.document import Document, Options
from gateway.extract.web.choose import as_asked, choice_of, main_content
from gateway.extract.web.classifier import chances_of
from gateway.extract.web.embedded import embedded_html
from gateway.extract.web.extras import with_extras
from gateway.extract.web.features import Floats
from gateway.extract.web.head import Head
from gateway.extract.web.kinds import SHELL_CHARACTERS, is_shell, is_wall
from gateway.extract.web.mending import Mask, is_prose
from gateway.extract.web.menus import menus_in
from gateway.extract.web.metadata import describe
from gateway.extract.web.outline import Outline
from gateway.extract.web.parse import body_of, keep_only_visible, parse
from gateway.extract.web.writing import write, write_fragment

_TEASER_CHARACTERS = 40
_FEW_BLOCKS = 20
_CONSENT = re.compile(r"(?:cookie|consent|gdpr)[_-]?(?:ba[nr]|notice|popup|dialog)", re.IGNORECASE)


def read_page(html: str, url: str, options: Options) -> Document:
    tree = parse(html)
    head = Head(tree, url)
    wants_menus = bool(options.extras or options.include_sections) or options.verbosity == "full"
    hidden = keep_only_visible(tree, drop_menus=not wants_menus)
    body = body_of(tree)
    outline = Outline(body)
    main = kept = np.zeros(0, np.bool_)
    if outline.blocks:
        chances = _chances(body, outline, head, has_menus=wants_menus)
        main = main_content(outline, chances, is_article=head.is_article)
        kept = as_asked(outline, main, chances, options)
    document = describe(tree, head, outline, int(main.argmax()) if main.any() else 0)
    document = document._replace(hidden_characters=hidden + outline.comment_characters)

    if is_wall(html, head.title, "\n".join([block.text for block in outline.blocks])):
        return document._replace(kind="blocked")
    shell = is_shell(tree, head, _outside_landmarks(outline), hidden)
    if embedded := _from_data(html, head, _prose(outline, main), shell, options):
        return document._replace(text=embedded, kind="embedded")
    if shell:
        return document._replace(kind="shell")

    kept, truncated = _enough(outline, kept, options.max_characters)
    text, invisible = write(body, outline, kept, head.base, html_tags=options.html_tags)
    if options.extras:
        document = with_extras(document, body, head.base, choice_of(outline, main))
    return document._replace(
        text=text, truncated=truncated, hidden_characters=document.hidden_characters + invisible
    )


def _chances(body: LexborNode, outline: Outline, head: Head, *, has_menus: bool) -> Floats:
    """The classifier never sees menus, even when they are kept for the caller."""
    if not (has_menus and (menus := menus_in(body))):
        return chances_of(outline, head.context())
    rest = Outline(body, {menu.mem_id for menu in menus})
    scored = chances_of(rest, head.context()) if rest.blocks else ()
    by_text_node = {
        block.keys[0]: chance for block, chance in zip(rest.blocks, scored, strict=True)
    }
    return np.array([by_text_node.get(block.keys[0], 0) for block in outline.blocks], np.float32)


def _outside_landmarks(outline: Outline) -> str:
    boxes, blocks = outline.boxes, outline.blocks
    texts = [block.text for block in blocks if not boxes[block.box].section]
    if len(texts) <= _FEW_BLOCKS:  # then a cookie notice could pass for the page
        consent = [range(box.start, box.end) for box in boxes if _CONSENT.search(box.names)]
        others = (
            each for n, each in enumerate(blocks) if not any(n in span for span in consent[:9])
        )
        texts = [block.text for block in others if not boxes[block.box].section]
    return " ".join(texts)


def _prose(outline: Outline, main: Mask) -> str:
    """The main content without its headings and links."""
    blocks = (outline.blocks[index] for index in np.flatnonzero(main))
    return " ".join(
        [
            block.text
            for block in blocks
            if outline.boxes[block.box].tag not in ("h1", "h2") and is_prose(block)
        ]
    )


def _from_data(html: str, head: Head, prose: str, shell: bool, options: Options) -> str | None:
    """A reader cannot see data, so it stands in only for a page that is empty or a teaser of it."""
    if len(prose) >= SHELL_CHARACTERS or not (
        embedded := embedded_html(head.things, html if shell or not prose else "")
    ):
        return None
    text, _ = write_fragment(embedded, head.base, html_tags=options.html_tags)
    stands_in = shell or not prose or prose[:_TEASER_CHARACTERS].rstrip(".… ") in text
    return text if stands_in and len(text) > max(2 * len(prose), SHELL_CHARACTERS / 2) else None


def _enough(outline: Outline, kept: Mask, max_characters: int | None) -> tuple[Mask, bool]:
    """Leave out the blocks that start well past the limit."""
    if max_characters is None or not kept.any():
        return kept, False
    sizes = np.array([len(block.text) for block in outline.blocks]) * kept
    within = sizes.cumsum() - sizes <= 2 * max_characters + 1000
    return kept & within, bool((kept & ~within).any())
