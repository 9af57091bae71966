"""A backend that knows nothing of dryworld, on the official SDK. With a port, it serves HTTP."""

import json
import sys

from mcp.server import MCPServer

server = MCPServer("credits")
credits = []


@server.tool()
def credit(guest: str, cents: int) -> str:
    credits.append({"guest": guest, "cents": cents})
    return "Credited."


@server.tool()
def dump() -> str:
    return json.dumps({"credits": credits})


@server.tool()
def wipe() -> None:
    credits.clear()


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
