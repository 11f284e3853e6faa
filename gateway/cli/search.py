"""`egressgate search`, `similar` and `answer`: the API's jobs from a shell."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.common import AsJson, Client, Config, run, say, say_json, warn

Count = Annotated[int, typer.Option("-n", "--num-results", min=1, max=100, metavar="N")]
Domains = Annotated[list[str] | None, typer.Option(metavar="DOMAIN", help="It can be repeated.")]
Day = Annotated[str | None, typer.Option(metavar="DATE", help="The date of publication.")]
WithText = Annotated[bool, typer.Option("--text", help="Read each page too.")]
Provider = Annotated[str | None, typer.Option(metavar="NAME", help="Use this one and no other.")]

Model = Annotated[str | None, typer.Option(help="exa, exa-fast, exa-pro or exa-research.")]

_SNIPPET_CHARACTERS = 300


def search(
    query: Annotated[list[str], typer.Argument(metavar="QUERY")],
    count: Count = 10,
    kind: Annotated[str, typer.Option("--type", help="Also lite, deep-lite or deep.")] = "auto",
    site: Domains = None,
    not_site: Domains = None,
    after: Day = None,
    before: Day = None,
    text: WithText = False,
    provider: Provider = None,
    client: Client = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Search the web, or the crawled sites.

    Like `fetch`, it needs no server, and calls EGRESSGATE_URL if that is set.
    """
    body = {
        "query": " ".join(query),
        "type": kind,
        "numResults": count,
        "includeDomains": site,
        "excludeDomains": not_site,
        "startPublishedDate": after,
        "endPublishedDate": before,
        "contents": {"text": text},
        "provider": provider,
    }
    _say_results(_call(config, client, "search", "/search", body), as_json)


def similar(
    url: Annotated[str, typer.Argument(metavar="URL")],
    count: Count = 10,
    other_sites: Annotated[bool, typer.Option("--other-sites", help="Leave out its own.")] = False,
    text: WithText = False,
    provider: Provider = None,
    client: Client = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Find pages like this one."""
    body = {
        "url": url,
        "numResults": count,
        "excludeSourceDomain": other_sites,
        "contents": {"text": text},
        "provider": provider,
    }
    _say_results(_call(config, client, "similar", "/findSimilar", body), as_json)


def answer(
    question: Annotated[list[str], typer.Argument(metavar="QUESTION")],
    model: Model = None,
    provider: Provider = None,
    client: Client = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Answer a question, with its sources."""
    body = {"query": " ".join(question), "model": model, "provider": provider}
    reply = _call(config, client, "answer", "/answer", body)
    if as_json:
        return say_json(reply)
    say(f"{reply['answer']}\n")
    for number, source in enumerate(reply.get("citations") or (), 1):
        say(f"[{number}] {source.get('title') or ''}  {source['url']}")
    return None


def _call(
    config: Path | None, client: str | None, command: str, path: str, body: dict[str, Any]
) -> Any:
    from gateway.cli.calling import open_api
    from gateway.settings import load_settings

    async def job() -> Any:
        async with open_api(load_settings(config), client, command) as post:
            return await post(path, {name: value for name, value in body.items() if value})

    reply = run(job())
    for warning in reply.get("warnings") or ():
        warn(warning["message"])
    return reply


def _say_results(reply: dict[str, Any], as_json: bool) -> None:
    for number, result in enumerate(reply["results"], 1):
        if as_json:
            say_json(result)
            continue
        date = (result.get("publishedDate") or "")[:10]
        snippet = " ".join((result.get("snippet") or "").split())[:_SNIPPET_CHARACTERS]
        lines = (
            f"{number}. {result.get('title') or ''}",
            f"{result['url']}  {date}".strip(),
            snippet,
        )
        say("\n   ".join(filter(None, lines)) + "\n")
        if result.get("text"):
            say(f"{result['text']}\n")
    if not reply["results"]:
        warn("nothing was found")
