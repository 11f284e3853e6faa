"""Finds the plain cases of navigation, which are a third of most pages and need no classifier."""

from selectolax.lexbor import LexborNode

_CANDIDATES = (
    'nav,header,footer,[role="navigation"],[role="banner"],[role="contentinfo"],'
    'ul[class*="menu"],div[class*="footer"]'
)
_CONTENT = 'h1,main,article,pre,[role="tab"],[data-toggle="tab"],style'
_MIN_LINKS = 8
_MAX_CHARACTERS_EACH_LINK = 60
_MIN_CHARACTERS_LEFT = 500
_LONG_PARAGRAPH = 200


def menus_in(body: LexborNode) -> list[LexborNode]:
    """None, on a page that is little else: there the links are the content."""
    menus, characters = [], 0
    inside: set[int] = set()
    for node in body.css(_CANDIDATES)[:200]:
        if node.mem_id in inside:
            continue
        links = len(node.css("a"))
        if links >= _MIN_LINKS and not node.css_first(_CONTENT) and not _in_content(node):
            size = len(node.text(strip=True))
            if size < _MAX_CHARACTERS_EACH_LINK * links:
                menus.append(node)
                characters += size
                inside.update([inner.mem_id for inner in node.css(_CANDIDATES)])
    return menus if menus and _has_other_text(body, characters) else []


def _in_content(node: LexborNode) -> bool:
    """There, a "menu" may be a restaurant's, and a <nav> the contents of a manual."""
    parent = node.parent
    for _ in range(8):
        if parent is None or parent.tag in ("main", "article"):
            return parent is not None
        parent = parent.parent
    return False


def _has_other_text(body: LexborNode, in_menus: int) -> bool:
    paragraphs = (len(node.text()) for node in body.css("p")[:12])
    return max(paragraphs, default=0) > _LONG_PARAGRAPH or (
        len(body.text(strip=True)) - in_menus >= _MIN_CHARACTERS_LEFT
    )
