"""The SDK's server around our tools. The transport says who is calling."""

import asyncio
from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from gateway import __version__
from gateway.exa.errors import ApiError
from gateway.exa.recording import Call, recorded
from gateway.exa.requests import validated
from gateway.mcp.tools import Tool, toolbox_of

Context = ServerRequestContext[Any, Any]

_READS_THE_WEB = types.ToolAnnotations(read_only_hint=True, open_world_hint=True)
_BY_DESIGN = (402, 403)
_DELIBERATE = " This is deliberate: do not retry it, or try to get round it."


def new_server(call_of: Callable[[Context], Call]) -> Server[Any]:
    async def list_tools(context: Context, page: object) -> types.ListToolsResult:
        inquiry = call_of(context).inquiry
        tools = (await toolbox_of(inquiry)).listed(inquiry)
        return types.ListToolsResult(tools=[*map(_described, tools)])

    async def call_tool(
        context: Context, asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = call_of(context)
        if not (tool := (await toolbox_of(call.inquiry)).named(asked.name)):
            return _result("There is no such tool here.", failed=True)
        try:
            async with asyncio.timeout(None) as patience:
                call.abandon = lambda: patience.reschedule(0)
                with recorded(call, f"mcp {tool.name}", tool.scope):
                    given = validated(tool.takes, asked.arguments or {})
                    return _result(await tool.job(call.inquiry, given, tool.fixed))
        except TimeoutError:
            return _result("The client has left.", failed=True)
        except ApiError as error:
            unsaid = error.status in _BY_DESIGN and "deliberate" not in str(error)
            return _result(f"{error.tag}: {error}{_DELIBERATE * unsaid}", failed=True)
        finally:
            call.abandon = lambda: None
            await asyncio.sleep(0)  # the journal is written first, at the end of this turn

    return Server(
        "egressgate", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool
    )


def _described(tool: Tool) -> types.Tool:
    schema = tool.takes.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        del part["title"]  # it only repeats the name, in every prompt
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=schema,
        annotations=_READS_THE_WEB,
    )


def _result(text: str, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
