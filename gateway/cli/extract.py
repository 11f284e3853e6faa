"""`egressgate extract`: local files as Markdown."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.common import AsJson, Config, run
from gateway.cli.pages import HtmlTags, MaxCharacters, VerbosityChoice, VerbosityOption
from gateway.errors import SettingsError


def extract(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="`-` reads one from stdin.")
    ] = None,
    jsonl: Annotated[
        bool,
        typer.Option("--jsonl", help='Turn {"url", "html"} lines into {"url", "title", "text"}.'),
    ] = False,
    url: Annotated[
        str, typer.Option(help="Where the files came from, to make links absolute.")
    ] = "",
    verbosity: VerbosityOption = VerbosityChoice.compact,
    max_characters: MaxCharacters = None,
    html_tags: HtmlTags = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Print local pages and documents as Markdown.

    Exits 1 if a file cannot be read. With --jsonl, a page with nothing to read gets an empty text
    and an "error", and only a line that is not such an object makes it exit 1.
    """
    from gateway.cli.extraction import extract_files, extract_lines
    from gateway.extract.document import Options
    from gateway.settings import load_settings

    if jsonl == bool(files):
        raise SettingsError("give either FILE... or --jsonl")
    settings = load_settings(config)
    options = Options(max_characters, verbosity.value, html_tags=html_tags)
    job = (
        extract_files(settings, files, url, options, as_json)
        if files
        else extract_lines(settings, options)
    )
    raise typer.Exit(0 if run(job) else 1)
