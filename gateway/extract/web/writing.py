"""Turns the chosen blocks of a tree into the text that was asked for."""

import numpy as np
from selectolax.lexbor import LexborNode

from gateway.extract.web.choose import choice_of
from gateway.extract.web.light import LightHtml
from gateway.extract.web.markdown import to_markdown
from gateway.extract.web.mending import Mask
from gateway.extract.web.outline import Outline
from gateway.extract.web.parse import body_of, keep_only_visible, parse


def write(
    body: LexborNode, outline: Outline, kept: Mask, base: str, *, html_tags: bool
) -> tuple[str, int]:
    """The text, and how many invisible characters were left out of it."""
    writer = LightHtml(base, choice_of(outline, kept), for_markdown=not html_tags)
    light = writer.write(body)
    return light if html_tags else to_markdown(light), writer.invisible_characters


def write_fragment(html: str, base: str, *, html_tags: bool) -> tuple[str, int]:
    """All that is visible of a piece of HTML, and how many characters were not."""
    tree = parse(html)
    hidden = keep_only_visible(tree)
    outline = Outline(body_of(tree))
    everything = np.ones(len(outline.blocks), np.bool_)
    text, invisible = write(body_of(tree), outline, everything, base, html_tags=html_tags)
    return text, hidden + invisible + outline.comment_characters
