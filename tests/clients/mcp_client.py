"""Uses `council mcp` with the official client. tests/cli/mcp.rs makes the files, and gives the server's command."""

import os
import sys
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

SERVER = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
# It is in every file and matter that is not shared.
PRIVATE = "zinnia"


async def call(client: Client, tool: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    assert PRIVATE not in str(result).lower(), result
    return dict(result.structured_content)


async def refusal(client: Client, tool: str, **arguments: object) -> str:
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result
    assert isinstance(result.content[0], TextContent)
    return result.content[0].text


async def list_the_tools(client: Client) -> None:
    tools = (await client.list_tools()).tools
    assert [(tool.name, tool.input_schema["required"]) for tool in tools] == [
        ("ask", ["question"]),
        ("check", ["text"]),
        ("search", ["query"]),
    ]
    assert all("`Bakery`, `Clinic`" in (tool.description or "") for tool in tools)
    assert "Florist" not in str(tools)


async def search(client: Client) -> None:
    found = await call(client, "search", query="deposit", limit=50)
    assert found["passages"][0]["place"] == "lease.txt, line 1", found
    assert "$9,000" in found["passages"][0]["text"]
    assert [warning.split(": ")[0] for warning in found["warnings"][:2]] == [
        "cannot read linked",
        "cannot read linked.txt",
    ]
    found = await call(client, "search", query="oven", matter="bakery")
    assert [passage["text"] for passage in found["passages"]] == ["The oven is leased."]


async def check(client: Client) -> None:
    found = await call(client, "check", text="The deposit is $9,000. Rent is 12 x $400 = $5,800.", files=["lease.txt"])
    assert ["4,800" in finding["message"] for finding in found["findings"] if finding["is_error"]] == [True]
    assert any(one["kind"] == "traced_figure" and "lease.txt" in one["message"] for one in found["findings"]), found


async def stay_in_scope(client: Client) -> None:
    outside = str(Path("private/notes.txt").absolute())
    for tool, arguments in {"ask": "question", "check": "text", "search": "query"}.items():
        asked = {arguments: "What is there?"}
        for path in [outside, "../private/notes.txt", "linked.txt", "linked/notes.txt", "linked", "-", "absent.txt"]:
            assert f"no file `{path}` is shared" in await refusal(client, tool, **asked, files=[path])
        for matter in ["Florist", "Absent"]:
            assert f"no matter `{matter}` is shared" in await refusal(client, tool, **asked, matter=matter)
    for run in ["last", *(record.stem for record in Path("runs").glob("*.json"))]:
        assert "that this server gave" in await refusal(client, "ask", question="And?", follow_up=run)
    assert "unknown field `cabinet`" in await refusal(client, "ask", question="Why?", cabinet="small")


async def ask_and_follow_up(client: Client) -> None:
    first = await call(client, "ask", question="Who owns the oven?", matter="Bakery", files=["."], mode="single")
    assert "It is called Marigold." in first["answer"], first
    assert any("cannot read linked.txt" in warning for warning in first["warnings"]), first
    further = await call(client, "ask", question="Why?", follow_up=first["run"], mode="single")
    assert further["run"] != first["run"]
    crossed = await refusal(client, "ask", question="Why?", follow_up=first["run"], matter="Clinic")
    assert "is in the matter `Bakery`" in crossed, crossed


async def watch_and_cancel(client: Client) -> None:
    """The model never finishes this answer, so the next can come only if it is stopped."""
    with anyio.CancelScope() as scope:

        async def watch(progress: float, total: float | None, message: str | None) -> None:
            if "writing" in (message or ""):
                assert (await call(client, "check", text="2 + 2 = 4"))["warnings"] == []
                scope.cancel()

        await client.call_tool("ask", {"question": "Lease or buy?", "mode": "single"}, progress_callback=watch)
    assert scope.cancelled_caught


async def main() -> None:
    # It only keeps a broken test from hanging.
    with anyio.fail_after(300):
        async with Client(SERVER) as client:
            for step in (list_the_tools, search, check, stay_in_scope, watch_and_cancel, ask_and_follow_up):
                await step(client)


if __name__ == "__main__":
    anyio.run(main)
