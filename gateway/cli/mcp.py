"""`egressgate mcp`."""

from gateway.cli.common import Client, Config, run


def mcp(client: Client = None, config: Config = None) -> None:
    """Run the MCP server on stdio. It needs no running gateway, and is audited all the same."""
    from mcp.server.stdio import stdio_server

    from gateway.chores import keeping_house, upkeep
    from gateway.core import open_core
    from gateway.exa.recording import Call
    from gateway.mcp.server import new_server
    from gateway.settings import load_settings
    from policy.net.identity import Caller, new_request_id

    async def job() -> None:
        async with open_core(load_settings(config)) as core, keeping_house(core, upkeep(core)):
            identity = core.admissions.follow(client)
            server = new_server(lambda _: Call(core, Caller(identity, new_request_id(), "mcp")))
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

    run(job())
