"""Finds text written in the colour of its background."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from gateway.extract.web import css

Colour = tuple[int, ...]

_WHITE = (255, 255, 255)
_NAMED = {"white": _WHITE, "black": (0, 0, 0), "snow": (255, 250, 250)}
_HEX = re.compile(r"#([0-9a-f]{6}|[0-9a-f]{3})")
_RGB = re.compile(r"rgba?\( *(\d{1,3})[, ]+(\d{1,3})[, ]+(\d{1,3})(?:[, /]+1)? *\)")
_JUST_NOTICEABLE = 6
_MAX_SHEET_CHARACTERS = 10_000


class Colours:
    """Judges only where the page itself settles both: another style sheet could change either."""

    def __init__(self, tree: LexborHTMLParser, sheet: str) -> None:
        self._unsettled = len(sheet) > _MAX_SHEET_CHARACTERS or bool(
            tree.css_first('link[rel~="stylesheet" i]')
        )
        self._by_rule: dict[int, list[css.Declarations]] = defaultdict(list)
        self._backgrounds: dict[int, Colour | None] = {}
        self._coloured = {n.mem_id: n for n in tree.css('[style*="color" i],font[color]')}
        for selectors, body in () if self._unsettled else css.rules_in(sheet):
            with contextlib.suppress(SelectolaxError):
                for node in tree.css(selectors) if "color" in body or "background" in body else ():
                    self._by_rule[node.mem_id].append(css.declarations(body))
                    self._coloured[node.mem_id] = node

    def unseen_text(self) -> Iterator[LexborNode]:
        for node in self._coloured.values():
            if colour := self._own(node, "color", "color"):
                yield from self._unseen_in(node, colour)

    def _unseen_in(self, node: LexborNode, colour: Colour) -> Iterator[LexborNode]:
        behind = self._background(node)
        if behind and all(
            abs(a - b) < _JUST_NOTICEABLE for a, b in zip(colour, behind, strict=True)
        ):
            for child in node.iter(include_text=True):
                if child.is_text_node:
                    yield child
                elif (
                    child.is_element_node
                    and child.tag != "a"
                    and child.mem_id not in self._coloured
                ):
                    yield from self._unseen_in(child, colour)

    def _stated(self, node: LexborNode, prefix: str, attribute: str) -> set[str]:
        def values(*styles: css.Declarations) -> set[str]:
            return {style[name] for style in styles for name in style if name.startswith(prefix)}

        inline = values(css.declarations(node.attrs.get("style") or ""))
        by_rule = values(*self._by_rule.get(node.mem_id, ()))
        return inline or by_rule or {node.attrs.get(attribute) or ""} - {""}

    def _own(self, node: LexborNode, prefix: str, attribute: str) -> Colour | None:
        """None where rules disagree, since their order is not worked out here."""
        stated = self._stated(node, prefix, attribute)
        return _parse(stated.pop()) if len(stated) == 1 else None

    def _background(self, node: LexborNode | None) -> Colour | None:
        if node is None or not node.is_element_node:
            return None if self._unsettled else _WHITE
        if node.mem_id not in self._backgrounds:
            attributes = node.attrs
            if self._stated(node, "background", "bgcolor"):
                colour = self._own(node, "background", "bgcolor")
            elif "background" in attributes or (self._unsettled and "class" in attributes):
                colour = None
            else:
                colour = self._background(node.parent)
            self._backgrounds[node.mem_id] = colour
        return self._backgrounds[node.mem_id]


def _parse(text: str) -> Colour | None:
    text = text.strip().lower().removesuffix("!")
    if parts := _HEX.fullmatch(text):
        digits = parts[1] if len(parts[1]) == 6 else "".join(2 * digit for digit in parts[1])
        return tuple(bytes.fromhex(digits))
    if parts := _RGB.fullmatch(text):
        return tuple(map(int, parts.groups()))
    return _NAMED.get(text)
