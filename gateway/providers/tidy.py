"""Makes what a provider returned fit to pass on. No field is trusted, nor is its type."""

from urllib.parse import unquote

from gateway.extract.invisible import without_invisibles
from gateway.providers.plain import plain_text
from gateway.providers.published import published_from
from gateway.providers.shapes import Extracted, Hit
from policy import Url

MAX_TITLE_CHARACTERS = 500
MAX_SNIPPET_CHARACTERS = 2000


def tidy_hit(hit: Hit) -> Hit | None:
    """None unless it leads to an http(s) URL."""
    if not (url := _web_url(hit.url)):
        return None
    return Hit(
        url=url,
        title=_line(hit.title) or _title_from(url),
        snippet=plain_text(hit.snippet, MAX_SNIPPET_CHARACTERS),
        published=published_from(hit.published),
        author=_line(hit.author) or None,
        image=_web_url(hit.image),
    )


def tidy_page(page: Extracted) -> Extracted:
    """The text stays Markdown. It is dropped if it came from a URL that no policy could judge."""
    final_url = _web_url(page.final_url)
    usable = isinstance(page.text, str) and (final_url or not page.final_url)
    return Extracted(
        asked_for=page.asked_for,
        text=without_invisibles(page.text).strip() if usable else "",
        title=_line(page.title),
        final_url=final_url,
        published=published_from(page.published),
        author=_line(page.author) or None,
    )


def _web_url(value: object) -> str | None:
    try:
        return str(Url.parse(value)) if isinstance(value, str) else None
    except ValueError:
        return None


def _line(value: object) -> str:
    return plain_text(value, MAX_TITLE_CHARACTERS)


def _title_from(url: str) -> str:
    host_and_path = url.partition("://")[2].partition("?")[0]
    return _line(unquote(host_and_path).rstrip("/"))
