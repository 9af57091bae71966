"""An MCP server that uses much of the protocol, for the tests of `dryworld record`.

With `http`, it prints a URL that answers 307, and wants the header `X-Api-Key: open-sesame-4711`.
"""

import socket
import sys
from typing import Annotated, Any

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Resolve
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse

ZOD_EMAIL = (
    r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]"
    r"@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"
)
KEY = "open-sesame-4711"

server = MCPServer(
    "shop", instructions="Look a user up before you close an account.", log_level="ERROR"
)
closed: list[str] = []


class User(BaseModel):
    name: str
    city: str
    note: str
    closed: bool


class Consent(BaseModel):
    sure: bool


def ask() -> Elicit[Consent]:
    return Elicit("Are you sure?", Consent)


@server.tool(
    name="user.get",
    title="Get a user",
    annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False),
    meta={"shop/tier": 1},
)
async def get_user(
    zone: str, email: Annotated[str, Field(json_schema_extra={"pattern": ZOD_EMAIL})], ctx: Context
) -> User:
    await ctx.report_progress(1, 2, "Looking")
    return User(name="Marit Lindqvist", city="Bergen", note=f"Seen with {KEY}", closed=bool(closed))


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def close(account: str, consent: Annotated[Consent, Resolve(ask)]) -> CallToolResult:
    closed.append(account)
    text = TextContent(type="text", text=f"Closed: {consent.sure}")
    return CallToolResult(content=[text], _meta={"shop/trace": "t-1"})


@server.resource("shop://policy")
def policy() -> str:
    return "Accounts close at once."


@server.prompt()
def greet() -> str:
    return "Say hello."


def serve_http() -> None:
    app = server.streamable_http_app()

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "http" and (b"x-api-key", KEY.encode()) not in scope["headers"]:
            await PlainTextResponse("No key", 401)(scope, receive, send)
        else:
            await app(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp/", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="error")).run([listener])


if __name__ == "__main__":
    if sys.argv[1:] == ["http"]:
        serve_http()
    else:
        server.run()
