"""Removes the text that a reader cannot see. What a reader can open stays."""

import re
from collections import Counter
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from gateway.extract.web import css
from gateway.extract.web.cascade import Cascade, Hidden
from gateway.extract.web.colours import Colours
from gateway.extract.web.css import Hiding

_CAN_BE_OPENED = (Hiding.DISPLAY, Hiding.VISIBILITY, Hiding.FOLDED, Hiding.OPACITY)
_POINTERS = ("aria-controls", "data-target", "data-bs-target", "data-tab", "popovertarget", "href")
_CONTROLS = 'a[href^="#"],' + ",".join(f"[{name}]" for name in _POINTERS[:-1])
_PANEL = re.compile(
    r"accordi[oa]n|collaps|(?<![a-z])tabs?(?![a-z])|tab_?(?:pan|content)|faq|answer|toggle|expand"
    r"|spoiler|disclosure|read-?_?more|show-?_?more|carousel|slide"
)
_FADES_IN = re.compile(r"data-(?:w-id|aos|framer|animat|scroll|sal)|fade|animat|reveal|\bwow\b")
# React streams a page's slower parts in hidden elements, which it then moves into place.
_STREAMED_ID = re.compile(r"S:[0-9a-f]+")
_CURTAIN_LINKS = 20
_OPENERS = frozenset({"a", "button", "label", "summary", "dt", "h2", "h3", "h4", "h5", "h6"})


def remove_hidden(tree: LexborHTMLParser) -> int:
    """Returns how many characters were removed."""
    cascade = Cascade(tree)
    found = [each for each in cascade.hidden() if each.node.tag not in ("html", "body")]
    openers = _Openers(tree, found)
    doomed = [node for each in found if not openers.show(each) for node in _unseen_parts(each)]
    doomed += Colours(tree, cascade.sheet).unseen_text()
    doomed += tree.css("dialog:not([open])")
    return sum(map(_remove, _outermost(doomed)))


def _outermost(nodes: list[LexborNode]) -> list[LexborNode]:
    unique = {node.mem_id: node for node in nodes}
    inside: dict[int, bool] = dict.fromkeys(unique, True)

    def is_inside(node: LexborNode | None) -> bool:
        if node is not None and node.mem_id not in inside:
            inside[node.mem_id] = is_inside(node.parent)
        return node is not None and inside[node.mem_id]

    return [node for node in unique.values() if not is_inside(node.parent)]


def _remove(node: LexborNode) -> int:
    size = len(" ".join(node.text().split()))
    node.decompose(recursive=False)
    return size


def _unseen_parts(hidden: Hidden) -> list[LexborNode]:
    """Inherited properties can be set back further in: a zero font size often only closes gaps."""
    node, how, _ = hidden
    if how not in (Hiding.FONT_SIZE, Hiding.COLOUR, Hiding.VISIBILITY):
        return [node]

    def resets(element: LexborNode) -> bool:
        value = css.declarations(element.attrs.get("style") or "").get(how.value)
        return bool(value) or (how is not Hiding.VISIBILITY and bool(element.attrs.get("class")))

    def parts(parent: LexborNode) -> list[LexborNode]:
        found = []
        for child in parent.iter(include_text=True):
            if child.is_text_node or child.tag == "img":
                found.append(child)
            elif child.is_element_node and not resets(child):
                found += parts(child)
        return found

    return parts(node)


class _Openers:
    """Tells a folded tab or accordion panel from text that is simply hidden."""

    def __init__(self, tree: LexborHTMLParser, hidden: list[Hidden]) -> None:
        self._tree = tree
        self._alike = Counter(each.node.attrs.get("class") for each in hidden)

    @cached_property
    def _curtains(self) -> set[int]:
        """Sites hide the whole page while it loads: its only headline, and many links."""
        headlines = self._tree.css("h1")
        node = headlines[0].parent if len(headlines) == 1 else None
        around: set[int] = set()
        while node is not None and len(around) < 50:
            around.add(node.mem_id)
            node = node.parent
        return around

    @cached_property
    def _targets(self) -> set[str]:
        pointers = (node.attributes for node in self._tree.css(_CONTROLS))
        values = (each.get(name) or "" for each in pointers for name in _POINTERS)
        return {target.lstrip("#") for value in values for target in value.split()}

    def show(self, hidden: Hidden) -> bool:
        node, how, has_open_state = hidden
        if how not in _CAN_BE_OPENED:
            return False
        attributes = node.attributes
        name = attributes.get("id")
        if has_open_state or (name and (name in self._targets or _STREAMED_ID.fullmatch(name))):
            return True
        if how is not Hiding.DISPLAY and _FADES_IN.search(f"{[*attributes]} {_label(node)}"):
            return True
        if node.mem_id in self._curtains and len(node.css("a")) >= _CURTAIN_LINKS:
            return True
        if attributes.get("role") == "tabpanel" and "aria-labelledby" in attributes:
            return True
        return self._follows_an_opener(node)

    def _follows_an_opener(self, panel: LexborNode) -> bool:
        """A name proves nothing alone: there must also be something before it to click."""
        named, node = bool(_PANEL.search(_label(panel))), panel
        for _ in range(3):  # the panel may be wrapped
            before, parent = _element_before(node), node.parent
            if before is not None or parent is None or not parent.is_element_node:
                break
            node = parent
        if named and "collapsible" in _label(panel.parent or panel):  # its script adds the control
            return True
        if before is None or parent is None:
            return False
        if "aria-expanded" in before.attributes or before.css_first('[aria-expanded="false"]'):
            return True
        in_widget = bool(_PANEL.search(f"{_label(before)} {_label(parent)}"))
        if before.tag in _OPENERS or before.css_first("button"):
            classes = panel.attrs.get("class")
            repeated = classes and self._alike[classes] >= 3 and before.css_first("button")
            return named or in_widget or bool(repeated) or "x-show" in panel.attributes
        return named and in_widget


def _label(node: LexborNode) -> str:
    attributes = node.attributes
    return " ".join(
        [attributes.get(name) or "" for name in ("class", "id", "role", "data-testid")]
    ).lower()


def _element_before(node: LexborNode) -> LexborNode | None:
    before = node.prev
    while before is not None and not before.is_element_node:
        before = before.prev
    return before
