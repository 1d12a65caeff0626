"""The official Python client, driven like client.mjs."""

import json
import os
import sys

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


def as_json(result):
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


async def tools(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def read(client, uri):
    return as_json(await client.read_resource(uri))


async def prompt(client, name):
    return as_json(await client.get_prompt(name))


async def call(client, name, arguments):
    progress = []

    async def note(step, _total, _message):
        progress.append(int(step))

    result = await client.call_tool(name, arguments, progress_callback=note)
    return as_json(result) | {"progress": progress}


async def cancel(client, name):
    with anyio.CancelScope() as scope:

        async def give_up(*_):
            scope.cancel()

        await client.call_tool(name, {}, progress_callback=give_up)
    return "cancelled"


async def main(revision, command=None, url=None, token=None, root=None):
    async def elicit(*_):
        return types.ElicitResult(action="accept", content={"username": "bo"})

    async def list_roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=f"file://{root}")])

    if url:
        headers = {"Authorization": f"Bearer {os.environ[token]}"}
        http = httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False)
        server = streamable_http_client(url, http_client=http)
    else:
        server = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    async with Client(
        server,
        mode="auto" if revision == "auto" else "legacy",
        elicitation_callback=elicit,
        list_roots_callback=list_roots if root else None,
    ) as client:
        print(json.dumps(client.protocol_version), flush=True)
        requests = {request.__name__: request for request in (tools, read, prompt, call, cancel)}
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            request, *arguments = json.loads(line)
            try:
                outcome = await requests[request](client, *arguments)
            except MCPError as error:
                outcome = {"error": str(error)}
            print(json.dumps(outcome), flush=True)


anyio.run(lambda: main(**json.loads(sys.argv[1])))
