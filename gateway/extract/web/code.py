"""A code block's exact text, and its language."""

import re

from selectolax.lexbor import LexborNode

_LANGUAGE = re.compile(
    r"(?:^|\s)(?:language-|lang-|highlight-source-|highlight-|brush: ?|sourceCode |hljs (?!lang))"
    r"([\w+#.-]{1,24})"
)
_PLAIN_NAME = re.compile(r"[\w+#.-]{1,24}")
_NO_LANGUAGE = frozenset(
    {"default", "none", "nohighlight", "undefined", "auto", "wrapper", "rouge"}
)
_LINE_TAGS = frozenset({"div", "p", "li", "tr"})


def code_in(pre: LexborNode) -> str:
    pieces: list[str] = []

    def gather(node: LexborNode) -> None:
        for child in node.iter(include_text=True):
            if child.is_text_node:
                pieces.append(child.text_content or "")
            elif child.tag == "br":
                pieces.append("\n")
            elif child.is_element_node and child.tag != "button":
                before = len(pieces)
                gather(child)
                # Highlighters often make each line an element, and leave the breaks to CSS.
                if _is_line(child) and (len(pieces) == before or not pieces[-1].endswith("\n")):
                    following = child.next
                    if not (following and (following.text_content or "").startswith("\n")):
                        pieces.append("\n")

    gather(pre)
    return "".join(pieces).replace("\xa0", " ")


def _is_line(node: LexborNode) -> bool:
    following = node.next
    if following is not None and following.tag == "br":
        return False
    return node.tag in _LINE_TAGS or "line" in (node.attrs.get("class") or "").split()


def language_of(pre: LexborNode) -> str:
    parent = pre.parent
    for node in (pre.css_first("code"), pre, parent, parent and parent.parent):
        if node is None or not node.is_element_node:
            continue
        attributes = node.attributes
        stated = attributes.get("data-language") or attributes.get("data-lang") or ""
        if node.tag == "pre" and len(attributes.get("lang") or "") > 2:  # not a human language
            stated = stated or attributes["lang"] or ""
        named = _LANGUAGE.search(attributes.get("class") or "")
        language = (stated if _PLAIN_NAME.fullmatch(stated) else named[1] if named else "").lower()
        if language and language not in _NO_LANGUAGE:
            return language
    return ""
