"""Time each operation through the command line, the Python API, MCP and LSP, beside Verus on the target's module.

python benchmarks/interfaces.py [LINES...]

Each interface has its own results database, so no proof is replayed. A server's start is timed apart.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir, contextmanager
from pathlib import Path

import anyio
from crates import build_module, write_crate
from lsprotocol import types
from mcp import Client, StdioServerParameters
from pygls.lsp.client import LanguageClient

from verulaw import api

VERULAW = (sys.executable, "-m", "verulaw")
FILE, QUERY = "src/part0.rs", "(a + b) % m == (a % m + b % m) % m"
BROKEN, VERIFIED = "raise_1", "filled_1"
TARGETS = {"prove": BROKEN, "simplify": VERIFIED, "stabilize": VERIFIED}
PROVED_TEXT = build_module(0, "crate", set())


class Timings:
    def __init__(self):
        self.seconds = defaultdict(dict)

    @contextmanager
    def measure_block(self, operation, interface):
        start_time = time.perf_counter()
        yield
        self.seconds[operation][interface] = time.perf_counter() - start_time

    def time_process(self, operation, *command, interface="CLI", exit_code=0):
        with self.measure_block(operation, interface):
            process = subprocess.run(command, capture_output=True, text=True, check=False)
        assert process.returncode == exit_code, process.stderr


def time_command_line(timings):
    Path("candidate.txt").write_text(PROVED_TEXT)
    timings.time_process("start", *VERULAW, "--help")
    timings.time_process("verus", "verus", "src/lib.rs", "--crate-type=lib", "--verify-module=part0", exit_code=1)
    for operation, name in TARGETS.items():
        timings.time_process(operation, *VERULAW, operation, f"{FILE}::{name}", "--db=cli.db")
    timings.time_process("check", *VERULAW, "check", FILE, "candidate.txt")
    timings.time_process("lemmas", *VERULAW, "lemmas", QUERY)
    timings.time_process("doctor", *VERULAW, "doctor")
    for operation, *arguments in (("stats",), ("export",), ("report", "--html=report.html")):
        timings.time_process(operation, *VERULAW, operation, *arguments, "--db=cli.db")


async def time_api(timings):
    timings.time_process("start", sys.executable, "-c", "import verulaw.api", interface="API")
    for operation, name in TARGETS.items():
        with timings.measure_block(operation, "API"):
            assert (await getattr(api, f"{operation}_async")(f"{FILE}::{name}", no_model=True, db="api.db")).ok
    with timings.measure_block("check", "API"):
        assert (await api.check_async(FILE, PROVED_TEXT)).accepted
    with timings.measure_block("lemmas", "API"):
        assert await api.search_lemmas_async(QUERY)
    with timings.measure_block("obligations", "API"):
        assert await api.obligations_async(FILE)


async def time_mcp(timings):
    calls = {operation: (operation, {"targets": [f"{FILE}::{name}"]}) for operation, name in TARGETS.items()}
    calls["check"] = "check", {"original": FILE, "candidate": PROVED_TEXT}
    calls["lemmas"] = "search_lemmas", {"query": QUERY}
    calls["obligations"] = "list_obligations", {"targets": [FILE]}
    arguments = [*VERULAW[1:], "mcp", "--no-model", "--db=mcp.db"]
    start_time = time.perf_counter()
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        timings.seconds["start"]["MCP"] = time.perf_counter() - start_time
        for operation, call in calls.items():
            with timings.measure_block(operation, "MCP"):
                result = await client.call_tool(*call)
            assert not result.is_error, result.content


async def time_lsp(timings):
    client, uri, text = LanguageClient("benchmark", "1"), Path(FILE).resolve().as_uri(), Path(FILE).read_text()
    messages = []
    client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: messages.append(params))
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: None)
    client.feature(types.WORKSPACE_APPLY_EDIT)(lambda params: types.ApplyWorkspaceEditResult(applied=True))
    with timings.measure_block("start", "LSP"):
        await client.start_io(*VERULAW, "lsp", "--no-model", "--db=lsp.db")
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "rust", 0, text)))
    for operation, name in TARGETS.items():
        line = text[: text.index(f"fn {name}")].count("\n")
        with timings.measure_block(operation, "LSP"):
            params = types.ExecuteCommandParams(f"verulaw.{operation}", [uri, line])
            await client.workspace_execute_command_async(params)
        assert messages[-1].type == types.MessageType.Info, messages[-1].message
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


def main(sizes):
    for size in sizes:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            numbers, timings = range(max(1, round(size / PROVED_TEXT.count("\n")))), Timings()
            line_count = write_crate(Path(), numbers, {0: {"a precondition does not reach the loop"}})
            time_command_line(timings)
            for time_interface in (time_api, time_mcp, time_lsp):
                anyio.run(time_interface, timings)
        print(f"{line_count} lines")
        for operation, row in timings.seconds.items():
            print(f"  {operation:<12}", *(f"{interface} {seconds:5.2f} " for interface, seconds in row.items()))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [200, 2_000])
