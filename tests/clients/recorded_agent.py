"""Uses all of recorded_server.py, and writes what it saw to `seen.json`.

Its first argument is the client's mode. The rest, if any, is a server's command, which it uses
in place of DRYWORLD_MCP_URL.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

seen: list[Any] = []


async def on_question(context: Any, params: Any) -> ElicitResult:
    seen.append(params.message)
    return ElicitResult(action="accept", content={"sure": True})


async def on_progress(progress: float, total: float | None, message: str | None) -> None:
    seen.append([progress, total, message])


def see(result: Any) -> None:
    seen.append(result.model_dump(mode="json", by_alias=True, exclude_none=True))


async def main() -> None:
    mode, *command = sys.argv[1:]
    server = (
        StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
        if command
        else os.environ["DRYWORLD_MCP_URL"]
    )
    async with Client(server, mode=mode, elicitation_callback=on_question) as client:
        seen.extend([client.protocol_version, client.instructions])
        see(await client.list_tools())
        user = {"zone": "north", "email": "marit@lindqvist.example"}
        see(await client.call_tool("user.get", user, progress_callback=on_progress))
        see(await client.call_tool("close", {"account": "A-17"}))
        see(await client.list_resources())
        see(await client.read_resource("shop://policy"))
        see(await client.get_prompt("greet"))
    Path("seen.json").write_text(json.dumps(seen))


asyncio.run(main())
