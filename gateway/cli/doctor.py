"""`egressgate doctor`."""

from typing import Annotated

import typer

from gateway.cli.common import AsJson, Config, parsed, run, say, say_json

_MARKS = {"ok": "ok  ", "note": "note", "fail": "FAIL"}


def doctor(
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="Look this up, not example.com.")
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Check the set-up, and give the fix for each failure.

    It covers the settings, database, DNS and Chrome, and makes one real call to each provider and
    model, which they may bill. Exits 1 on a failure.
    """
    from gateway.doctor.examine import examine
    from policy import Destination

    name = host and parsed("--host", lambda text: Destination.parse(text, 443), host).url_host

    async def job() -> bool:
        failed = False
        async for finding in examine(config, name):
            failed |= finding.status == "fail"
            if as_json:
                say_json(finding._asdict())
                continue
            say(f"{_MARKS[finding.status]}  {finding.check}: {finding.detail}")
            if finding.fix:
                say(f"      {finding.fix}")
        return failed

    raise typer.Exit(int(run(job())))
