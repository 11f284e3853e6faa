"""Replaces each formula, however it was typeset, with its TeX between dollar signs."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

# Typesetters wrap the MathML and a drawn copy together; the whole wrapper is the formula.
_WRAPPERS = frozenset({"katex", "katex-display", "mwe-math-element", "MathJax"})
_DRAWN_COPIES = ".MathJax_Preview,.MathJax,.MathJax_Display,.MathJax_SVG,.MathJax_CHTML"
_COMMAND = re.compile(r"\\(?:begin|end)\{\w{1,12}\*?\}|\\[a-zA-Z]{1,16}")
_SHAPES = {
    "mfrac": r"\frac{{{}}}{{{}}}",
    "mover": r"\overset{{{1}}}{{{0}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
    "msub": "{}_{{{}}}",
    "msubsup": "{}_{{{}}}^{{{}}}",
    "msup": "{}^{{{}}}",
    "munder": "{}_{{{}}}",
    "munderover": "{}_{{{}}}^{{{}}}",
}
_JOINED = {
    "msqrt": (r"\sqrt{", "", "}"),
    "mfenced": ("(", ", ", ")"),
    "mtable": (r"\begin{matrix}", r" \\ ", r"\end{matrix}"),
    "mtr": ("", " & ", ""),
}


def write_out_maths(tree: LexborHTMLParser) -> None:
    if sources := tree.css('script[type^="math/tex"]'):
        for copy in tree.css(_DRAWN_COPIES):
            copy.decompose(recursive=False)
        for script in sources:
            _replace(tree, script, script.text(), "display" in (script.attrs.get("type") or ""))
    for math in tree.css("math:not(math math)"):
        note = math.css_first('annotation[encoding*="tex" i]')
        source, drawn = note.text() if note else math.attrs.get("alttext"), _tex(math)
        # The source is not what a reader sees, so it may not say much more than the drawing.
        tex = source if source and _letters(source) <= 2 * _letters(drawn) + 16 else drawn
        _replace(tree, _whole_formula(math), tex, math.attrs.get("display") == "block")


def _letters(tex: str) -> int:
    return sum(map(str.isalpha, _COMMAND.sub("", tex)))


def _whole_formula(math: LexborNode) -> LexborNode:
    whole, node = math, math.parent
    for _ in range(3):
        if node is None or not node.is_element_node:
            break
        if not _WRAPPERS.isdisjoint((node.attrs.get("class") or "").split()):
            whole = node
        node = node.parent
    return whole


def _replace(tree: LexborHTMLParser, node: LexborNode, tex: str, displayed: bool) -> None:
    tex = " ".join(tex.split())
    if tex.startswith((r"{\displaystyle ", r"{\textstyle ")) and tex.endswith("}"):
        tex = tex[:-1].partition(" ")[2].strip()
    # An element of our own, so that the text is not escaped as prose would be.
    formula = tree.create_node("tex-block" if displayed else "tex-inline")
    for name in ("class", "hidden", "id", "style"):  # whatever hid the formula still does
        if name in node.attributes:
            formula.attrs[name] = node.attrs[name] or ""
    if tex:
        formula.insert_child(f"$${tex}$$" if displayed else f"${tex}$")
    node.replace_with(formula)


def _tex(node: LexborNode) -> str:
    tag = node.tag or ""
    if tag.startswith("annotation") or tag == "mphantom":
        return ""
    parts = [_tex(child) for child in node.iter() if child.is_element_node]
    if not parts:
        text = node.text().strip()
        return rf"\text{{{text}}}" if tag == "mtext" and text else text
    if tag in _SHAPES:
        return _SHAPES[tag].format(*parts, "", "")
    start, between, end = _JOINED.get(tag, ("", "", ""))
    return start + between.join(parts) + end
