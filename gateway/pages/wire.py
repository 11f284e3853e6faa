"""A document under the field names of Exa's results, which the commands print too."""

from typing import Any

from gateway.extract.document import Document


def describe(document: Document) -> dict[str, Any]:
    known = {
        "publishedDate": document.published,
        "language": document.language,
        "image": document.image,
        "favicon": document.favicon,
        "truncated": document.truncated,
        "embedded": document.kind == "embedded",
        "rendered": document.kind == "rendered",
    }
    return {
        "title": document.title,
        "author": document.author,
        **{name: value for name, value in known.items() if value},
        "hiddenCharacters": document.hidden_characters,
        "text": document.text,
    }
