"""`egressgate fetch`: pages as Markdown, read here or by a running server."""

from typing import Annotated

import typer

from gateway.cli.common import AsJson, Client, Config, run, say_json, warn
from gateway.cli.pages import HtmlTags, MaxCharacters, VerbosityChoice, VerbosityOption, say_page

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
    from gateway.cli.calling import Json, open_api
    from gateway.settings import load_settings

    text = {
        "verbosity": verbosity.value,
        "maxCharacters": max_characters,
        "includeHtmlTags": html_tags,
    }

    async def job() -> list[Json]:
        batches = (
            urls[start : start + _URLS_EACH_CALL] for start in range(0, len(urls), _URLS_EACH_CALL)
        )
        async with open_api(load_settings(config), client, "fetch") as post:
            return [await post("/contents", {"urls": batch, "text": text}) for batch in batches]

    failed = False
    for reply in run(job()):
        results = iter(reply["results"])
        for status in reply["statuses"]:
            page = next(results) if status["status"] == "success" else None
            failed |= page is None
            if as_json:
                say_json({"url": status["id"], **(page or {}), **status})
            elif page is None:
                warn(f"{status['id']}: {status['error']['tag']}: {status['error']['message']}")
            else:
                say_page(page["url"], page, among_others=len(urls) > 1)
    raise typer.Exit(int(failed))
