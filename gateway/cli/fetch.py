"""`egressgate fetch`: pages as Markdown, read here or by a running server."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import AsJson, Client, Config, run, say_json, warn
from gateway.cli.pages import HtmlTags, MaxCharacters, VerbosityChoice, VerbosityOption, say_page

if TYPE_CHECKING:
    from gateway.cli.calling import Json

_URLS_EACH_CALL = 100


def fetch(
    urls: Annotated[list[str], typer.Argument(metavar="URL...")],
    client: Client = None,
    verbosity: VerbosityOption = VerbosityChoice.compact,
    max_characters: MaxCharacters = None,
    html_tags: HtmlTags = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Print pages as Markdown.

    Needs no running server, and is judged and recorded all the same. With EGRESSGATE_URL and
    EGRESSGATE_API_KEY set, it calls that server instead. Exits 1 if any page fails.
    """
    from gateway.cli.calling import open_api
    from gateway.settings import load_settings

    text = {
        "verbosity": verbosity.value,
        "maxCharacters": max_characters,
        "includeHtmlTags": html_tags,
    }

    def show(status: Json, page: Json | None) -> bool:
        if as_json:
            say_json({"url": status["id"], **(page or {}), **status})
        elif page:
            say_page(page["url"], page, among_others=len(urls) > 1)
        else:
            error = status.get("error") or {"tag": "UPSTREAM_ERROR"}
            parts = status["id"], error.get("tag"), error.get("message")  # Exa gives no message
            warn(": ".join(str(part) for part in parts if part is not None))
        return page is not None

    async def job() -> bool:
        all_well = True
        async with open_api(load_settings(config), client, "fetch") as post:
            for start in range(0, len(urls), _URLS_EACH_CALL):
                batch = urls[start : start + _URLS_EACH_CALL]
                for outcome in _paired(await post("/contents", {"urls": batch, "text": text})):
                    all_well &= show(*outcome)
        return all_well

    raise typer.Exit(0 if run(job()) else 1)


def _paired(reply: Json) -> Iterator[tuple[Json, Json | None]]:
    """Each status with its page. A reply that was forwarded from Exa has them in any order."""
    pages: dict[str, list[Json]] = {}
    for page in reply["results"]:
        pages.setdefault(_normalised(str(page.get("id"))), []).append(page)
    for status in reply["statuses"]:
        found = pages.get(_normalised(status["id"])) if status["status"] == "success" else None
        # URLs that differ only in a fragment or a password come in order, or share one result.
        yield status, (found.pop(0) if found[1:] else found[0]) if found else None


def _normalised(text: str) -> str:
    from gateway.pages.job import with_scheme
    from policy import InvalidDestination, Url

    try:
        return str(Url.parse(with_scheme(text)))
    except InvalidDestination:
        return text
