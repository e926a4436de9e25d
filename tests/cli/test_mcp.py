import os
import re
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from verulaw import api


@pytest.mark.verus
@pytest.mark.anyio
async def test_an_agent_can_use_every_tool(project):
    arguments = ["-m", "verulaw", "mcp", "--runner=local", "--no-model"]
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=project.directory, env=dict(os.environ))
    async with Client(server) as client:

        async def call_tool(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        listed = await call_tool("list_obligations", targets=["src"])
        assert {entry["kind"] for entry in listed["obligations"]} >= {"postcondition"}
        cheat = project.count.replace("    i\n", "    assume(i == n);\n    i\n")
        refused = await call_tool("check", original="src/lib.rs", candidate=cheat)
        assert (refused["accepted"], refused["complaints"][0]["line"]) == (False, 11)
        matches = await call_tool("search_lemmas", query="(a + b) % m == (a % m + b % m) % m", limit=3)
        assert "vstd::arithmetic::div_mod::lemma_add_mod_noop" in [lemma["path"] for lemma in matches["lemmas"]]
        unknown = await client.call_tool("prove", {"targets": ["src/lib.rs::missing"]})
        assert unknown.is_error
        assert "src/lib.rs::count" in unknown.content[0].text
        proved = await call_tool("prove", targets=["src/lib.rs::count"], write=True)
        assert proved["ok"]
        simplified = await call_tool("simplify", targets=["src/lib.rs:3"])
        assert ([target["status"] for target in simplified["targets"]], simplified["patch"]) == (["verified"], "")
        [stable] = (await call_tool("stabilize", targets=["src/lib.rs:3"], check=True))["targets"]
        assert (stable["status"], stable["notes"][0][:25]) == ("verified", "it passes with 3 Z3 seeds")
    text = project.file.read_text()
    project.file.write_text(project.count)
    assert (await api.check_async(project.file, text, runner="local")).accepted


@pytest.mark.verus
def test_the_blocking_api_raises_plain_errors(project):
    project.file.write_text(project.count.replace("i += 1", "j += 1"))
    with pytest.raises(api.BadInput, match="cannot find value `j`"):
        api.prove(project.file, runner="local", no_model=True)


@pytest.mark.verus
def test_the_documented_api_example_writes_a_proof(project, monkeypatch):
    [example] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text(), re.DOTALL)
    project.file.write_text(project.count.replace("count", "largest"))
    monkeypatch.chdir(project.directory)
    exec(example)
    assert "decreases" in project.file.read_text()
