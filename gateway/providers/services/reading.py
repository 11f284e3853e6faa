"""What adapters share in reading a reply."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

from gateway.providers.faults import Fault, ProviderError
from gateway.providers.shapes import Answer, Hit
from policy import Url

Item = dict[str, Any]

_SECONDS = re.compile(r"\d{1,9}(?:\.\d+)?")


def at(value: Any, *names: str) -> Any:
    """What lies under these names, or None: for the parts of a reply that may have any shape."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def results_in(value: Any, url_field: str = "url") -> list[Item]:
    """An odd result is left out. If all are odd, this is not the list that was promised."""
    results = [item for item in listed(value) if isinstance(at(item, url_field), str)]
    if not results and value != []:
        raise ProviderError(Fault.MALFORMED)
    return results


def hits_in(value: Any, *, url: str = "url", snippet: str = "snippet", published: str) -> list[Hit]:
    """For a service whose results differ from ours only in the names of their fields."""
    return [
        Hit(item[url], item.get("title", ""), item.get(snippet, ""), item.get(published))
        for item in results_in(value, url)
    ]


def joined(excerpts: Any) -> str:
    return " … ".join(text for text in listed(excerpts) if text and isinstance(text, str))


def seconds_in(value: object) -> float | None:
    """The number that starts it, as in `34s`."""
    number = _SECONDS.match(str(value))
    return float(number[0]) if number else None


def pages_in(value: Any, urls: Sequence[str], echo_field: str = "url") -> list[tuple[str, Item]]:
    """Each result with the URL that it answers. Services reorder them, and may respell a URL."""
    results = results_in(value)
    if len(urls) == len(results) == 1:
        return [(urls[0], results[0])]
    echoed = {str(item.get(echo_field) or item["url"]): item for item in results}
    respelled = {_loosely(url): item for url, item in echoed.items()}
    pairs = [(url, echoed.get(url) or respelled.get(_loosely(url))) for url in urls]
    return [(url, item) for url, item in pairs if item]


def answer_from(text: str, citations: Iterable[Hit]) -> Answer:
    if not (text := text.strip()):
        raise ProviderError(Fault.REJECTED, "the answer is empty")
    return Answer(text, list(citations))


def annotated_answer(parts: Sequence[Item]) -> Answer:
    """From parts of text that cite a source again for each passage that rests on it."""
    notes = [note for part in parts for note in listed(part.get("annotations"))]
    sources = {
        note["url"]: Hit(note["url"], note.get("title"))
        for note in notes
        if at(note, "type") == "url_citation" and isinstance(note.get("url"), str)
    }
    return answer_from("".join(part["text"] for part in parts), sources.values())


def unfinished() -> ProviderError:
    return ProviderError(Fault.REJECTED, "the answer was cut short or withheld")


def _loosely(url: str) -> str:
    with contextlib.suppress(ValueError):
        url = str(Url.parse(url))
    return url.rstrip("/")
