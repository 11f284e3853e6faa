"""As much of CSS as decides whether text can be seen, on a desktop screen."""

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import lru_cache

Declarations = Mapping[str, str]
Rule = tuple[str, str]
"""Its selectors and its body."""

_SCREEN_PIXELS = 1280
_OFF_SCREEN_PIXELS = 900
_PIXELS = {"em": 16, "rem": 16, "pt": 4 / 3, "vw": 12.8, "vh": 9, "%": 9, "cm": 38, "in": 96}
_LENGTH = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)([a-z%]*)")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_WIDTH_QUERY = re.compile(r"(min-width:|max-width:|width>=?|width<=?)(?:calc\()?([\d.]*[a-z]*)")
_OTHER_MEDIA = re.compile(r"print|speech|prefers-|forced-|portrait|hover:none|coarse|^not")
_CLIPPING = ("hidden", "clip", "auto", "scroll")
_NO_AREA = re.compile(r"rect\((?:[01](?:px)?[, ]*){4}\)|inset\((?:50|100)%|circle\(0(?:px|%)?[ )]")
_NO_SCALE = re.compile(r"scale[xy]?\(0(?:\.0*)?[,)]")
_TRANSLATION = re.compile(r"translate(?:[xy]|3d)?\(([^)]*)")
_CLEAR = re.compile(
    r"transparent|#(?:\w{3}0|\w{6}00)|(?:rgb|hsl)a?\((?:[^,]+,[^,]+,[^,]+,|[^/]+/) *0(?:\.0*)?%?\)"
)
# A quick look, which lets most declarations pass unparsed. It starts at the colon for speed.
_MAY_HIDE = re.compile(
    r""":(?: (?<=\s:) | (?<=/:) | \s*+/\*
        | (?<=ay:)\s*+none | (?<=ty:)\s*+(?:hidden|collapse|0?\.0|0(?!\.))
        | (?:(?<=ze:)|(?<=nt:))\s*+(?:0(?!\.[2-9])|\.[01]|[12](?:\.\d+)?p[xt]|[\d.]+%(?<!\d\d%))
        | (?:(?<=ow:)|(?<=-[xy]:))\s*+(?:hidden|clip)
        | (?:(?<=[\s;]color:)|(?<=^color:))\s*+
          (?:transparent|rgb|hsl|\#(?:\w{3}0|\w{6}00)\b)
        | (?<=ht:)\s*+0
        | \s*+(?:rect|opacity|inset|circle|scale|translate|-\d\d|\d{4}) )""",
    re.IGNORECASE | re.VERBOSE,
)
_RELEVANT = frozenset(
    """clip clip-path color content-visibility display filter font font-size height left margin
    margin-left margin-top max-height max-width opacity overflow overflow-x overflow-y padding
    padding-bottom padding-top position right text-indent top transform visibility
    width""".split()  # noqa: SIM905
)


class Hiding(Enum):
    """How text is hidden. The value is the property that a stronger rule would have to set."""

    DISPLAY = "display"
    VISIBILITY = "visibility"
    FOLDED = "overflow"
    OPACITY = "opacity"
    FONT_SIZE = "font-size"
    COLOUR = "color"
    PLACE = "position"


@lru_cache(maxsize=1024)
def declarations(body: str) -> Declarations:
    """By property, in lower case. An important value keeps a `!` at its end."""
    found: dict[str, str] = {}
    for declaration in _without_comments(body).lower().split(";"):
        name, _, value = declaration.partition(":")
        value, important, _ = value.partition("!")
        name = name.strip()
        if important or not found.get(name, "").endswith("!"):
            found[name] = value.strip() + important
    return found


def pixels(value: str | None) -> float | None:
    parts = value and _LENGTH.match(value)
    return float(parts[1]) * _PIXELS.get(parts[2], 1) if parts else None


def may_show(body: str) -> bool:
    """Whether a rule could undo another's hiding. Plain searches are the quickest way to ask."""
    return (
        "display" in body
        or "ity:" in body
        or "height" in body
        or "font-size" in body
        or "position" in body
        or "anim" in body
        or "transition" in body
        or "background-clip" in body
    )


def hides(body: str) -> bool:
    return _MAY_HIDE.search(body) is not None and _hides(body)


@lru_cache(maxsize=4096)
def _hides(body: str) -> bool:
    return hiding_of(declarations(body)) is not None


def hiding_of(written: Declarations) -> Hiding | None:
    style = {name: value.removesuffix("!") for name, value in written.items() if name in _RELEVANT}
    if style == {"display": "none"}:
        return Hiding.DISPLAY
    get = style.get
    # Pages fade content in as it scrolls into view. A reader sees that.
    animated = any(name.startswith(("animation", "transition", "will-change")) for name in written)
    if _is_out_of_sight(style, animated):
        return Hiding.PLACE
    size = pixels(get("font-size") or get("font"))
    # Pages that scale with the screen set the root's size to 100px, and write 16px as .16rem.
    smallest = 0.5 if "rem" in (get("font-size") or get("font") or "") else 3
    if size is not None and size < smallest and not _is_font_weight(style):
        return Hiding.FONT_SIZE
    if _CLEAR.fullmatch(get("color", "")) and not any(
        "background-clip" in name for name in written
    ):
        return Hiding.COLOUR
    if get("display") == "none":
        return Hiding.DISPLAY
    if get("visibility") in ("hidden", "collapse") or get("content-visibility") == "hidden":
        return Hiding.VISIBILITY
    if _has_no_room(style):
        return Hiding.FOLDED
    opacity = pixels(get("opacity") or get("filter", "").partition("opacity(")[2])
    if opacity is not None and opacity < 0.05 and not animated and "transform" not in style:
        return Hiding.OPACITY
    return None


def _is_font_weight(style: Declarations) -> bool:
    return "font-size" not in style and not style["font"].startswith(("0", "1p", "2p", "."))


def _is_out_of_sight(style: Declarations, animated: bool) -> bool:
    get = style.get
    if _NO_AREA.match(get("clip") or get("clip-path") or "") and not animated:
        return True
    shifts = [get("text-indent"), get("margin-left"), get("margin-top"), get("margin")]
    if get("position") != "static":  # it may be set by a rule that we do not see
        offsets = [pixels(get(side)) or 0 for side in ("left", "right", "top")]
        if (
            max(offsets if get("position") == "fixed" else offsets[:2]) > 3 * _SCREEN_PIXELS
            or min(offsets) <= -_OFF_SCREEN_PIXELS
        ):
            return True
    if any((pixels(shift) or 0) <= -_OFF_SCREEN_PIXELS for shift in shifts):
        return True
    transform = get("transform", "")
    moved = _TRANSLATION.search(transform)
    # Carousels slide their track by whole screens, in percent or a few thousand pixels.
    far = moved and any(
        "%" not in step and (pixels(step.strip()) or 0) <= -9000 for step in moved[1].split(",")
    )
    return bool(far or (_NO_SCALE.search(transform) and not animated))


def _has_no_room(style: Declarations) -> bool:
    clipped = any(style.get(f"overflow{axis}") in _CLIPPING for axis in ("", "-x", "-y"))
    if not clipped or any(pixels(style.get(f"padding{side}")) for side in ("", "-top", "-bottom")):
        return False
    sizes = (pixels(style.get(name)) for name in ("height", "max-height", "width", "max-width"))
    return any(size is not None and size <= 1 for size in sizes)


def rules_in(sheet: str) -> Iterator[Rule]:
    """The style rules that apply on a desktop screen."""
    applies = [True]
    for piece in _without_comments(sheet).split("}"):
        selectors, opened, body = piece.rpartition("{")
        if not opened:
            if len(applies) > 1:
                applies.pop()
            continue
        if "@" in selectors or "{" in selectors:
            *outer, selectors = selectors.split("{")
            for prelude, inside in zip(outer, [*outer[1:], selectors], strict=False):
                if applies[-1] and "@" not in prelude:  # a rule, with others nested in it
                    yield prelude.rpartition(";")[2], inside.rpartition(";")[0]
                applies.append(applies[-1] and _group_applies(prelude))
            selectors = selectors.rpartition(";")[2]
        if applies[-1]:
            yield selectors, body


def media_applies(queries: str) -> bool:
    for query in queries.lower().replace(" ", "").split(","):
        limits = ((kind, pixels(size) or 0) for kind, size in _WIDTH_QUERY.findall(query))
        fits = all(
            (size <= _SCREEN_PIXELS) == kind.startswith(("min", "width>")) for kind, size in limits
        )
        if fits and not _OTHER_MEDIA.search(query):
            return True
    return False


@lru_cache(maxsize=1024)
def _group_applies(prelude: str) -> bool:
    prelude = prelude.rpartition(";")[2].strip().lower()
    if prelude.startswith("@media"):
        return media_applies(prelude.removeprefix("@media"))
    return prelude.startswith(("@layer", "@supports")) and " not" not in prelude


def _without_comments(text: str) -> str:
    return _COMMENT.sub("", text) if "/*" in text else text
