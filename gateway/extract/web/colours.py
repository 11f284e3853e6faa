"""Finds text written in the colour of its background."""

import re
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from gateway.extract.web import css

Colour = tuple[int, ...]

_WHITE = (255, 255, 255)
_NAMED = {"white": _WHITE, "black": (0, 0, 0), "snow": (255, 250, 250)}
_HEX = re.compile(r"#([0-9a-f]{6}|[0-9a-f]{3})")
_RGB = re.compile(r"rgba?\( *(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})(?:[, /]+1)? *\)")
_JUST_NOTICEABLE = 6
_PLAIN_SELECTOR = re.compile(r"\s*[a-z]*[.#][a-zA-Z_][\w-]*\s*")
_MAX_RULES = 200


def same_colour_text(tree: LexborHTMLParser, sheet: str) -> list[LexborNode]:
    """Only where the page itself settles both colours: another style sheet could change either."""
    styled_elsewhere = "background" in sheet or bool(tree.css_first('link[rel~="stylesheet" i]'))
    backgrounds: dict[int, Colour | None] = {}

    def background(node: LexborNode | None) -> Colour | None:
        if node is None or not node.is_element_node:
            return None if styled_elsewhere else _WHITE
        if node.mem_id not in backgrounds:
            attributes = node.attributes
            style = css.declarations(attributes.get("style") or "")
            stated = [style[name] for name in style if name.startswith("background")]
            stated += [
                attributes[name] or "" for name in ("bgcolor", "background") if name in attributes
            ]
            if stated:
                backgrounds[node.mem_id] = _parse(stated[0]) if len(stated) == 1 else None
            elif styled_elsewhere and ("class" in attributes or "id" in attributes):
                backgrounds[node.mem_id] = None
            else:
                backgrounds[node.mem_id] = background(node.parent)
        return backgrounds[node.mem_id]

    written = [(node, _own_colour(node)) for node in tree.css('[style*="color" i],font[color]')]
    if not styled_elsewhere:
        written += _colours_by_rule(tree, sheet)
    coloured = {node.mem_id for node, colour in written if colour}
    unseen = []

    def collect(node: LexborNode, colour: Colour) -> None:
        behind = background(node)
        if (
            behind
            and max(abs(a - b) for a, b in zip(colour, behind, strict=True)) < _JUST_NOTICEABLE
        ):
            for child in node.iter(include_text=True):
                if child.is_text_node:
                    unseen.append(child)
                elif child.is_element_node and child.mem_id not in coloured and child.tag != "a":
                    collect(child, colour)

    for node, colour in written:
        if colour and (
            min(colour) > 240 or max(colour) < 15 or "background" in (node.attrs.get("style") or "")
        ):
            collect(node, colour)
    return unseen


def _own_colour(node: LexborNode) -> Colour | None:
    attributes = node.attributes
    style = css.declarations(attributes.get("style") or "")
    return _parse(style.get("color") or attributes.get("color") or "")


def _colours_by_rule(tree: LexborHTMLParser, sheet: str) -> list[tuple[LexborNode, Colour | None]]:
    found: list[tuple[LexborNode, Colour | None]] = []
    for selectors, body in islice(css.rules_in(sheet), _MAX_RULES):
        if _PLAIN_SELECTOR.fullmatch(selectors) and (
            colour := _parse(css.declarations(body).get("color", ""))
        ):
            found += [(node, colour) for node in tree.css(selectors.strip())]
    return found


def _parse(text: str) -> Colour | None:
    text = text.strip().lower().removesuffix("!")
    if parts := _HEX.fullmatch(text):
        digits = parts[1] if len(parts[1]) == 6 else "".join(2 * digit for digit in parts[1])
        return tuple(bytes.fromhex(digits))
    if parts := _RGB.fullmatch(text):
        return tuple(map(int, parts.groups()))
    return _NAMED.get(text)
