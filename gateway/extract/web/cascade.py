"""Which elements a page's own style sheets and `style` attributes hide."""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from gateway.extract.document import Unreadable
from gateway.extract.web import css
from gateway.extract.web.css import Hiding

_MAX_SELECTOR_WORK = 3_000_000_000  # selectors, times the page's characters
_NAME = re.compile(r"[.#][\w-]+")
_A_NEEDED_NAME = re.compile(r"[^.#,(\[\\]*+([.#][\w-]++)(?!\\)[^,]*+\Z")
_FEW_RULES = 60
_ESCAPE = re.compile(r"\\(.)")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\]]*\]")
_COMBINATOR = re.compile(r"[\s>+~]+")
_TOP_LEVEL_COMMA = re.compile(r",(?![^()]{0,200}\))")
_NOT_THE_ELEMENT = re.compile(r":(?::|before|after|empty|hover|focus|active|defined|first-l)")
_CLASSES, _IDS = re.compile(r' class="([^"]*)'), re.compile(r' id="([^"]*)')
_NOT_IN_A_NAME = re.compile(r"[^\w\s-]")
_INLINE = 1 << 30
# What the common frameworks mean by these, for pages whose style sheets are elsewhere.
_CONVENTIONS = {
    "display:none": ("hidden", "d-none", "is-hidden", "hide"),
    "visibility:hidden": ("invisible",),
    "clip:rect(0,0,0,0)": (
        *("sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text"),
        *("screen-reader-only", "show-for-sr", "element-invisible", "offscreen", "off-screen"),
    ),
}
_BY_CONVENTION = {name: body for body, names in _CONVENTIONS.items() for name in names}
_SHOWN_WHEN_WIDE = re.compile(
    r"(?:sm|md|lg|xl|tablet|desktop|dark|hover|open|checked|\]):!?(?:block|flex|grid|inline|table"
    r"|contents|visible|not-sr)|d-(?:sm|md|lg|xl)-(?!none)"
)


class Hidden(NamedTuple):
    node: LexborNode
    how: Hiding
    has_open_state: bool
    """Some rule shows it in another state, as for an active tab."""


class _Suspect:
    """An element that something would hide, and the declarations that have won so far."""

    def __init__(self, node: LexborNode) -> None:
        self.node = node
        self.values: dict[str, str] = {}
        self._strength: dict[str, tuple[bool, int]] = {}

    @cached_property
    def names(self) -> list[str]:
        return _names(self.node.attrs.get("class") or "", self.node.id or "")

    def apply(self, body: str, specificity: int) -> None:
        for name, value in css.declarations(body).items():
            strength = value.endswith("!"), specificity
            if strength >= self._strength.get(name, strength):
                self.values[name], self._strength[name] = value, strength


class Cascade:
    def __init__(self, tree: LexborHTMLParser) -> None:
        self._tree = tree
        self._suspects: dict[int, _Suspect] = {}
        self._present: set[str] = set()
        """The page's classes and ids, where there are enough rules to make them worth listing."""
        self._matches: dict[str, list[LexborNode]] = {}
        sheets = [
            style.text()
            for style in tree.css("style")
            if (not (media := style.attrs.get("media")) or css.media_applies(media))
            and not (style.parent and style.parent.tag == "noscript")
        ]
        # Components often repeat their sheet, and only the last copy counts.
        self.sheet = "\n".join(reversed(dict.fromkeys(reversed(sheets))))
        tree.strip_tags(["style"])
        self._selectors_left = _MAX_SELECTOR_WORK // (len(tree.raw_html) + 100_000)

    def hidden(self) -> Iterator[Hidden]:
        rules, conventions = list(css.rules_in(self.sheet)), list(_BY_CONVENTION)
        if len(rules) > _FEW_RULES:
            # Most of a large sheet is for other pages, and one look at each rule shows that.
            present = self._present = self._names_present()
            needed = _A_NEEDED_NAME.match
            rules = [rule for rule in rules if not (name := needed(rule[0])) or name[1] in present]
            conventions = [name for name in conventions if f".{name}" in present]
        self._suspect_by_attributes(conventions)
        hiding = set()
        for index, (selectors, body) in enumerate(rules):
            for selector in _TOP_LEVEL_COMMA.split(selectors) if css.hides(body) else ():
                for node in self._select(selector):
                    self._suspect(node)
                    hiding.add(index)
        open_states = self._apply(rules, hiding) if rules and self._suspects else set()
        for suspect in self._suspects.values():
            if style := suspect.node.attrs.get("style"):
                suspect.apply(style, _INLINE)
            if how := css.hiding_of(suspect.values):
                opens = open_states and any((name, how) in open_states for name in suspect.names)
                yield Hidden(suspect.node, how, bool(opens))

    def _suspect(self, node: LexborNode, body: str = "") -> None:
        if node.first_child is not None or node.tag == "img":
            if node.mem_id not in self._suspects:
                self._suspects[node.mem_id] = _Suspect(node)
            if body:
                self._suspects[node.mem_id].apply(body, 0)

    def _suspect_by_attributes(self, conventions: list[str]) -> None:
        for node in self._tree.css('[hidden]:not([hidden="until-found"]),[popover]'):
            self._suspect(node, "display:none")
        for node in self._tree.css("[style]"):
            if css.hides(node.attrs["style"] or ""):
                self._suspect(node)
        for node in self._tree.css("." + ",.".join(conventions)) if conventions else ():
            if meant := _meant_by(node.attrs["class"] or ""):
                self._suspect(node, meant)

    def _apply(self, rules: list[css.Rule], hiding: set[int]) -> set[tuple[str, Hiding]]:
        """Apply the rules that could bear on the suspects. Returns the states that show them."""
        subjects = {name for suspect in self._suspects.values() for name in suspect.names}
        open_states = set()
        for index, (selectors, body) in enumerate(rules):
            hides = index in hiding
            if not hides and (not css.may_show(body) or subjects.isdisjoint(_names_in(selectors))):
                continue
            for selector in _TOP_LEVEL_COMMA.split(selectors):
                subject = () if hides else subjects.intersection(_subject_names(selector))
                for node in self._select(selector) if hides or subject else ():
                    if suspect := self._suspects.get(node.mem_id):
                        suspect.apply(body, _specificity(selector))
                if subject and (len(_NAME.findall(selector)) > 1 or ":" in selector):
                    shown = [how for how in Hiding if how.value in body]
                    shown += [Hiding.FOLDED] * ("height" in body)
                    open_states.update([(name, how) for name in subject for how in shown])
        return open_states

    def _names_present(self) -> set[str]:
        # Written out again, every attribute has one spelling, and a pattern finds them all quickly.
        markup = body.html or "" if (body := self._tree.body) else ""
        root = self._tree.root.attributes if self._tree.root else {}
        classes = {*" ".join({root.get("class") or "", *_CLASSES.findall(markup)}).split()}
        return set(
            _names(" ".join(classes), " ".join([root.get("id") or "", *_IDS.findall(markup)]))
        )

    def _select(self, selector: str) -> list[LexborNode]:
        """Matching walks the whole tree, so first rule out what names a class that is absent."""
        if selector not in self._matches:
            self._matches[selector] = []
            needed = _names_in(selector)
            if "(" in selector or "[" in selector:
                needed = _NAME.findall(_BRACKETED.sub("", _ESCAPE.sub(_as_in_a_name, selector)))
            if (
                not self._present or self._present.issuperset(needed)
            ) and not _NOT_THE_ELEMENT.search(selector):
                self._selectors_left -= 1
                if self._selectors_left < 0:
                    raise Unreadable("its style sheets are too intricate to tell what is visible")
                with contextlib.suppress(
                    SelectolaxError
                ):  # browsers too skip what they cannot read
                    self._matches[selector] = self._tree.css(selector.strip())
        return self._matches[selector]


@lru_cache(maxsize=1024)
def _meant_by(classes: str) -> str:
    meant = ";".join(filter(None, map(_BY_CONVENTION.get, classes.split())))
    return "" if not meant or _SHOWN_WHEN_WIDE.search(classes) else meant


def _names(classes: str, ids: str) -> list[str]:
    """As `_names_in` gives them: whatever a selector would have to escape is an underscore."""
    named = [f".{name}" for name in _NOT_IN_A_NAME.sub("_", classes).split()]
    return named + [f"#{name}" for name in _NOT_IN_A_NAME.sub("_", ids).split()]


def _as_in_a_name(escape: re.Match[str]) -> str:
    return _NOT_IN_A_NAME.sub("_", escape[1])


def _names_in(selector: str) -> list[str]:
    return _NAME.findall(_ESCAPE.sub(_as_in_a_name, selector) if "\\" in selector else selector)


def _subject_names(selector: str) -> list[str]:
    return _names_in(_COMBINATOR.split(_BRACKETED.sub("", selector).strip())[-1])


def _specificity(selector: str) -> int:
    return 1 + 100 * selector.count("#") + sum(map(selector.count, ".[:"))
