"""From HTML to the tree of what a reader sees."""

import re
from itertools import accumulate

from selectolax.lexbor import LexborHTMLParser, LexborNode

from gateway.extract.document import Unreadable
from gateway.extract.web.hidden import remove_hidden
from gateway.extract.web.maths import write_out_maths
from gateway.extract.web.menus import menus_in
from gateway.extract.web.shapes import restore_shapes
from gateway.extract.web.symbols import meaning_of

MAX_DEPTH = 5000
_FALLBACK_PAGE = 300
_NESTING_TAG = re.compile(
    r"<(/?)(?:div|span|section|article|blockquote|ul|ol|dl|table|center|details)[\s>]",
    re.IGNORECASE,
)
_NOT_TEXT = (
    "script,template,svg,iframe,object,embed,canvas,video,audio,map,select,datalist,textarea,input,"
    "noembed,noframes,rp,title"
)


def parse(html: str) -> LexborHTMLParser:
    # The parser's time grows with the square of the depth, so look before it does.
    encoded = html.encode(errors="replace")
    if len(encoded) > 25 * MAX_DEPTH and encoded.count(b"<") > 4 * MAX_DEPTH:
        steps = (-1 if closing else 1 for closing in _NESTING_TAG.findall(html))
        if max(accumulate(steps, lambda depth, step: max(depth + step, 0)), default=0) > MAX_DEPTH:
            raise Unreadable(f"its elements are nested more than {MAX_DEPTH} deep")
    return LexborHTMLParser(encoded)


def body_of(tree: LexborHTMLParser) -> LexborNode:
    return tree.body or tree.create_node("body")  # a frameset has none


def keep_only_visible(tree: LexborHTMLParser, *, drop_menus: bool = False) -> int:
    """Returns how many characters of hidden text were removed."""
    write_out_maths(tree)
    for node in tree.css(_NOT_TEXT):
        if meaning := meaning_of(node):
            node.insert_before(meaning)
        node.decompose(recursive=False)
    body = body_of(tree)
    for node in menus_in(body) if drop_menus else ():
        node.decompose(recursive=False)
    hidden = remove_hidden(tree)
    restore_shapes(tree, body)
    # Browsers run scripts, so <noscript> is unseen. But some applications keep the whole page
    # there for those that do not, and then it is all that there is to read.
    fallback = sum(len(node.text(strip=True)) for node in body.css("noscript"))
    if fallback < _FALLBACK_PAGE or fallback < 0.6 * len(body.text(strip=True)):
        tree.strip_tags(["noscript"])
    return hidden
