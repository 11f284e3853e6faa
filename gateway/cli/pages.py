"""The options and output that `fetch` and `extract` share."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any

import typer

from gateway.cli.common import say, warn


class VerbosityChoice(StrEnum):
    compact = "compact"
    standard = "standard"
    full = "full"


VerbosityOption = Annotated[
    VerbosityChoice, typer.Option(help="The main content, that with its asides, or all the page.")
]
MaxCharacters = Annotated[int | None, typer.Option(min=1, max=5_000_000, metavar="N")]
HtmlTags = Annotated[bool, typer.Option("--html-tags", help="Light HTML in place of Markdown.")]


def say_page(name: str, page: Mapping[str, Any], *, among_others: bool) -> None:
    text = page.get("text") or ""
    if page.get("title") and page.get("publishedDate") and not text.startswith(("#", "<")):
        text = f"# {page['title']}\n\n{text}"  # an article's headline is not in its text
    say(f"<!-- {name} -->\n\n{text}\n" if among_others else text)
    if page.get("truncated"):
        warn(f"{name}: the text was cut at --max-characters")
