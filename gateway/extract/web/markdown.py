"""Light HTML to Markdown, in which a page's text cannot pass for markup."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

from gateway.extract.escaping import escape_markup, holds_tex

_OPTIONS = ConversionOptions(
    autolinks=False,
    br_in_tables=True,
    bullets="-",
    compact_tables=True,
    extract_metadata=False,
    preprocessing=PreprocessingOptions(enabled=False),
    sub_symbol="~",
    sup_symbol="^",
)
# What the converter must not escape travels as characters that no page's text keeps. It takes the
# first of those, from U+FDD0, for its own use.
_STAND_INS = {character: chr(0xFDE0 + number) for number, character in enumerate("\\[]<&`~")}
_BACKSLASH, _OPENING, _CLOSING = (_STAND_INS[character] for character in "\\[]")
_TEX_BACKSLASH = re.compile(rf"\\(?![<&`{_BACKSLASH}]|$)")
_TEX_SPACE = re.compile(r"(?<!~)~(?!~)")
_BARE_BACKTICK = re.compile(r"(?<!\\)((?:\\\\)*+)`")
_TAG_START = re.compile(r"&lt;(?=[A-Za-z/!?])")
_LINK = re.compile(r"<a .*?</a>", re.DOTALL)
_PAIR = re.compile(f"{_OPENING}[^{_OPENING}{_CLOSING}]*{_CLOSING}")


def protect_prose(text: str, follows_bracket: bool = False) -> str:
    text = escape_markup(text, _BACKSLASH)
    if holds_tex(text):
        text = _TEX_SPACE.sub(_STAND_INS["~"], _TEX_BACKSLASH.sub(_BACKSLASH, text))
    text = _spare(text, "<&`[]")  # escaped, brackets would read as TeX
    return _BACKSLASH + text if follows_bracket and text.startswith(("(", ":")) else text


def protect_tex(html: str) -> str:
    """Spaces mean nothing in TeX, so they can part what Markdown would join."""
    html = _TAG_START.sub("&lt; ", html).replace("](", "] (")
    html = html.replace("&lt;", _STAND_INS["<"]).replace("&amp;", _STAND_INS["&"])
    html = _BARE_BACKTICK.sub(r"\1\\`", _TEX_SPACE.sub(_STAND_INS["~"], html))
    return _spare(html, "\\[]`")


def to_markdown(light_html: str) -> str:
    if _OPENING in light_html or _CLOSING in light_html:
        light_html = _LINK.sub(_bare_lone_brackets, light_html)
    markdown = (convert(light_html, _OPTIONS).content or "").strip("\n")
    for character, stand_in in _STAND_INS.items():
        markdown = markdown.replace(stand_in, character)
    return markdown


def _bare_lone_brackets(link: re.Match[str]) -> str:
    """One with no partner would end the link's text, so the converter must see and escape it."""
    unpaired = _PAIR.sub("", link[0])
    if _OPENING in unpaired or _CLOSING in unpaired:
        return link[0].replace(_OPENING, "[").replace(_CLOSING, "]")
    return link[0]


def _spare(text: str, characters: str) -> str:
    for character in characters:
        text = text.replace(character, _STAND_INS[character])
    return text
