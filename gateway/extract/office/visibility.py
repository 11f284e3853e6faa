"""Edits the XML of a document to match what its reader sees.

Hidden text is erased and counted, and raised or lowered text is marked. The converter leaves out
Excel's hidden sheets, rows and columns by itself.
"""

import html
import re
from collections.abc import Callable
from xml.etree.ElementTree import Element

from gateway.extract.document import Unreadable
from gateway.extract.office import tree
from gateway.extract.office.archive import Parts
from gateway.extract.office.tree import (
    SUBSCRIPT,
    SUPERSCRIPT,
    attribute,
    child,
    descendants,
    enclose,
    erase,
    name_of,
)

MIN_TEXT_POINTS = 2
_MAX_STYLE_DEPTH = 20
_OFF = ("0", "false", "off")
_UNSHOWN = ("hidden", "collapse", "filter")
_ON = ("1", "true")
_WHITE = re.compile(r"#?(f[0-9a-f]){3}", re.IGNORECASE)
_POINTS = re.compile(r"[\d.]+(?=pt$)")
_HIDING_CSS = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:font-size|opacity)\s*:\s*0[a-z%]*\s*(?:[;!]|$)",
    re.IGNORECASE,
)
_HTML_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)[A-Za-z]\w{1,30};")

Roots = dict[str, Element]


def keep_visible(parts: Parts, kind: str) -> int:
    """Edits `parts` in place. Returns the number of characters erased."""
    if kind not in _EDITORS:
        return 0
    roots = {}
    for name, content in parts.items():
        if tree.is_xml(content):
            root = tree.parse(_HTML_ENTITY.sub(_numeric, content) if kind == "epub" else content)
            if root is not None:
                roots[name] = root
            elif kind != "epub" and name.endswith(".xml") and not name.startswith("customXml/"):
                # The converter would make what it could of it, hidden text and all.
                raise Unreadable("the document is damaged")
    hidden, edited = _EDITORS[kind](roots)
    parts.update((name, tree.write(root)) for name, root in edited.items())
    return hidden


def _numeric(entity: re.Match[bytes]) -> bytes:
    return "".join(f"&#{ord(c)};" for c in html.unescape(entity[0].decode())).encode()


def _named(roots: Roots, *names: str) -> Roots:
    return {name: root for name, root in roots.items() if name_of(root) in names}


def _number(text: str, default: float) -> float:
    try:
        return float(text)
    except ValueError:
        return default


class _WordStyles:
    def __init__(self, roots: Roots) -> None:
        sheets = _named(roots, "styles").values()
        self._styles = {attribute(s, "styleId"): s for r in sheets for s in descendants(r, "style")}
        self._resolved: dict[tuple[str, str], dict[str, Element]] = {}

    def properties(self, element: Element, group: str, reference: str) -> dict[str, Element]:
        """A run's or paragraph's own properties, over those of its style."""
        own = child(element, group)
        inherited = self.of(attribute(child(own, reference), "val"), group)
        return inherited | {name_of(each): each for each in ([] if own is None else own)}

    def of(self, name: str, group: str) -> dict[str, Element]:
        if (name, group) not in self._resolved:
            found: dict[str, Element] = {}
            style = self._styles.get(name)
            for _ in range(_MAX_STYLE_DEPTH):
                if (own := child(style, group)) is not None:
                    found = {name_of(each): each for each in own} | found
                style = self._styles.get(attribute(child(style, "basedOn"), "val", "\0"))
            self._resolved[name, group] = found
        return self._resolved[name, group]


def _is_shaded(properties: dict[str, Element]) -> bool:
    fill = attribute(properties.get("shd"), "fill", "auto")
    pattern = attribute(properties.get("shd"), "val", "clear")
    return (
        "highlight" in properties
        or pattern not in ("clear", "nil")
        or (fill != "auto" and not _WHITE.fullmatch(fill))
    )


def _edit_word(roots: Roots) -> tuple[int, Roots]:
    styles = _WordStyles(roots)
    stories = _named(roots, "document", "footnotes", "endnotes")
    # White text may stand on a shape or a page colour, which only layout could tell.
    backdrops = ("anchor", "background", "pict", "txbxContent")
    is_plain = not any(True for root in roots.values() for _ in descendants(root, *backdrops))
    hidden = 0

    def visit(element: Element, inherited: dict[str, Element], on_white: bool) -> None:
        nonlocal hidden
        name = name_of(element)
        if name == "p":
            own = styles.properties(element, "pPr", "pStyle")
            inherited = styles.of(attribute(own.get("pStyle"), "val"), "rPr")
            on_white = on_white and not _is_shaded(own)
        elif name == "r":
            run = inherited | styles.properties(element, "rPr", "rStyle")
            is_white = _WHITE.fullmatch(attribute(run.get("color"), "val"))
            mark = {"superscript": SUPERSCRIPT, "subscript": SUBSCRIPT}.get(
                attribute(run.get("vertAlign"), "val")
            )
            texts = [each for each in element if name_of(each) == "t"]
            if "vanish" in run and attribute(run["vanish"], "val") not in _OFF:
                hidden += sum(map(erase, list(descendants(element, "t"))))
            elif _number(attribute(run.get("sz"), "val"), 20) / 2 < MIN_TEXT_POINTS or (
                is_white and on_white and not _is_shaded(run)
            ):
                hidden += sum(map(erase, texts))
            elif mark:
                for text in texts:
                    enclose(text, mark)
        for each in element:
            if len(each):
                visit(each, inherited, on_white and name != "tbl")

    for root in stories.values():
        visit(root, {}, is_plain)
    return hidden, stories


def _edit_slides(roots: Roots) -> tuple[int, Roots]:
    sizes = [child(root, "sldSz") for root in _named(roots, "presentation").values()]
    slides = _named(roots, "sld", "notes")
    hidden = 0
    for name, root in slides.items():
        unseen = [
            shape
            for shape in descendants(root, "sp", "grpSp", "graphicFrame", "pic")
            if len(shape) and attribute(child(shape[0], "cNvPr"), "hidden") in _ON
        ]
        shapes = child(root, "cSld", "spTree")
        if name_of(root) == "sld" and shapes is not None:
            unseen += (shape for shape in shapes if sizes and _is_off_slide(shape, sizes[0]))
            if attribute(root, "show") in _OFF:
                unseen = [shapes]
                folder, _, file = name.rpartition("/")
                links = roots.get(f"{folder}/_rels/{file}.rels")
                targets = {
                    attribute(link, "Target")[2:] for link in ([] if links is None else links)
                }
                unseen += (n for key, n in _named(slides, "notes").items() if key[3:] in targets)
        for run in descendants(root, "r"):
            properties, text = child(run, "rPr"), child(run, "t")
            rise = _number(attribute(properties, "baseline"), 0)
            if (
                text is not None
                and _number(attribute(properties, "sz"), 1800) < 100 * MIN_TEXT_POINTS
            ):
                hidden += erase(text)
            elif text is not None and rise:
                enclose(text, SUPERSCRIPT if rise > 0 else SUBSCRIPT)
        hidden += sum(map(erase, unseen))
    return hidden, slides


def _is_off_slide(shape: Element, slide: Element | None) -> bool:
    corner, extent = (child(shape, "spPr", "xfrm", name) for name in ("off", "ext"))
    for axis in "xy":
        start = _number(attribute(corner, axis), 0)
        length = _number(attribute(extent, "c" + axis), 0)
        if start + length < 0 or start > _number(attribute(slide, "c" + axis), start):
            return True
    return False


def _edit_open_document(roots: Roots) -> tuple[int, Roots]:
    contents = _named(roots, "document-content")
    styles: dict[str, dict[str, str]] = {}
    for root in (*_named(roots, "document-styles").values(), *contents.values()):
        for definition in descendants(root, "style"):
            own = {
                key.rpartition(":")[2]: value for each in definition for key, value in each.items()
            }
            parent = styles.get(attribute(definition, "parent-style-name"), {})
            styles[attribute(definition, "name")] = parent | own
    hidden = 0
    pending = [body for root in contents.values() if (body := child(root, "body")) is not None]
    while pending:
        element = pending.pop()
        name, style = name_of(element), styles.get(attribute(element, "style-name"), {})
        size = _POINTS.match(style.get("font-size", ""))
        is_tiny = size and _number(size[0], 10) < MIN_TEXT_POINTS and not len(element)
        if name == "annotation":  # a comment, which the converter would splice into the sentence
            erase(element)
        elif (
            is_tiny
            or attribute(element, "display", style.get("display", "")) in ("none", "false")
            or attribute(element, "visibility", style.get("visibility", "")) in _UNSHOWN
            or (name == "hidden-text" and attribute(element, "is-hidden") != "false")
        ):
            hidden += erase(element)
        else:
            pending += element
            position = style.get("text-position", "0").split("%")[0].split(" ")[0]
            rise = {"super": 1, "sub": -1}.get(position) or _number(position, 0)
            if rise and name == "span":
                enclose(element, SUPERSCRIPT if rise > 0 else SUBSCRIPT)
    return hidden, contents


def _edit_book(roots: Roots) -> tuple[int, Roots]:
    chapters = _named(roots, "html")
    hidden = 0
    for root in chapters.values():
        for element in root.iter():
            if "hidden" in element.attrib or _HIDING_CSS.search(element.get("style", "")):
                hidden += erase(element)
            elif mark := {"sup": SUPERSCRIPT, "sub": SUBSCRIPT}.get(name_of(element)):
                enclose(element, mark)
    return hidden, chapters


_EDITORS: dict[str, Callable[[Roots], tuple[int, Roots]]] = {
    "docx": _edit_word,
    "pptx": _edit_slides,
    "epub": _edit_book,
    **dict.fromkeys(("odt", "ods", "odp"), _edit_open_document),
}
