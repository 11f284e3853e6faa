"""Tells what a file really says about itself from what its software filled in."""

import re
from datetime import UTC, datetime

MAX_FACT_CHARACTERS = 500

_JUNK_TITLE = re.compile(
    r"""microsoft\ (office\ )?(word|powerpoint|excel)\ -.* | [a-z]:\\.* | /\S+
    | .*\.(docx?|dot[xm]?|pptx?|xlsx?|od[tsp]|rtf|pdf|txt|tex|dvi|e?ps|indd|qx[dp]|fm|cdr|ai
          |html?|jpe?g|png|tiff?)
    | \(?(untitled|unknown|unspecified|anonymous|none|no\ title|title|document|presentation|slide
         |book|sheet|layout|word\ document|powerpoint\ presentation|untitled\ \w+)[\ -]?\d*\)?
    | \S+_\S+ | [\W\d]*""",
    re.IGNORECASE | re.VERBOSE,
)
_JUNK_AUTHOR = re.compile(
    r"""\(?(unknown|unspecified|anonymous|none|author|owner|admin(istrator)?|python-\w+|openpyxl
    |apache\ poi|((microsoft\ office|windows)\ )?user)\)? | [\W\d]*""",
    re.IGNORECASE | re.VERBOSE,
)
_LANGUAGE = re.compile(r"(?!und|zxx)[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}", re.IGNORECASE)
_EARLIEST_YEAR = 1971  # an unset clock reads 1601, 1904 or 1970


def title_from(text: str) -> str:
    text = _tidy(text)
    return "" if _JUNK_TITLE.fullmatch(text) else text


def author_from(text: str) -> str | None:
    text = _tidy(text)
    return None if _JUNK_AUTHOR.fullmatch(text) else text


def language_from(text: str) -> str | None:
    text = _tidy(text).replace("_", "-")
    return text if _LANGUAGE.fullmatch(text) else None


def date_from(text: str) -> str | None:
    """`text` is ISO 8601. A time with no zone is taken as UTC."""
    try:
        moment = datetime.fromisoformat(text.strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except ValueError, OverflowError:
        return None
    return f"{moment:%Y-%m-%dT%H:%M:%S}.000Z" if moment.year >= _EARLIEST_YEAR else None


def _tidy(text: str) -> str:
    return " ".join(text.replace("\0", "").split())[:MAX_FACT_CHARACTERS]
