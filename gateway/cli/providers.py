"""`egressgate providers`."""

from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import AsJson, Client, Config, run, say_json, say_table

if TYPE_CHECKING:
    from gateway.search.status import Standing


def providers(
    trial: Annotated[
        bool, typer.Option("--try", help="Call each once for each of its roles. It may bill you.")
    ] = False,
    client: Client = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show each provider as ready, needs key, failing or off.

    With --try, exits 1 if one is failing or needs a key.
    """
    from gateway.core import open_core
    from gateway.search.inquiry import Inquiry
    from gateway.search.status import standings, tried
    from gateway.settings import load_settings
    from gateway.tasks import side_by_side
    from policy.net.identity import Caller, new_request_id

    async def job() -> list[Standing]:
        async with open_core(load_settings(config)) as core:
            caller = Caller(core.admissions.follow(client), new_request_id(), "cli")
            found = await standings(core.desk, caller.identity.org)
            inquiry = Inquiry(core.desk, caller)
            return await side_by_side(tried(inquiry, each) for each in found) if trial else found

    found = run(job())
    if as_json:
        for standing in found:
            say_json(standing._asdict())
    else:
        rows = ((*each[:3], ",".join(each.roles) or None, each.detail) for each in found)
        say_table(("NAME", "KIND", "STATUS", "ROLES", "DETAIL"), rows)
    raise typer.Exit(int(trial and any(each.status in ("failing", "needs key") for each in found)))
