"""A mock script replaces the `vllm` command, which needs a GPU."""

import os
import socket
import subprocess
import sys
import time
from contextlib import aclosing
from urllib.parse import urlsplit

import pytest

from verulaw.generators.llm.transport import Transport
from verulaw.generators.llm.vllm_server import open_vllm_server, select_tool_parser
from verus_runner import Unavailable

MOCK_VLLM = """
import os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer
_, serve, model, _, host, _, port, *options = sys.argv
assert options == (["--enable-auto-tool-choice", "--tool-call-parser", "hermes"] if "Qwen" in model else [])
if model == "owner/huge" or "OPENAI_API_KEY" in os.environ:
    sys.exit("CUDA out of memory")
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        known = self.headers["authorization"] == "Bearer " + os.environ["VLLM_API_KEY"]
        self.send_response(200 if known or self.path == "/health" else 401)
        self.end_headers()
        self.wfile.write(b'{"data": []}')
HTTPServer((host, int(port)), Handler).serve_forever()
"""
PARENT_SCRIPT = """
import anyio
from verulaw.generators.llm.vllm_server import open_vllm_server
async def main():
    async with open_vllm_server("owner/small") as endpoint:
        print(endpoint, flush=True)
        await anyio.sleep(60)
anyio.run(main)
"""


@pytest.fixture(autouse=True)
def _install_mock_vllm(tmp_path, monkeypatch):
    (tmp_path / "vllm").write_text(f"#!{sys.executable}{MOCK_VLLM}")
    (tmp_path / "vllm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


@pytest.mark.anyio
async def test_server_uses_its_own_key_and_is_stopped(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-own-key")
    async with open_vllm_server("Qwen/Qwen2.5-7B") as endpoint, aclosing(Transport(endpoint)) as transport:
        assert (await transport.list_models()).status == 200
    assert not is_listening(endpoint.url)


@pytest.mark.anyio
async def test_a_failed_start_shows_the_log():
    with pytest.raises(Unavailable, match="CUDA out of memory"):
        async with open_vllm_server("owner/huge"):
            pass


def test_tool_parser_follows_model_family(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "qwen2"}')
    models = [str(tmp_path), "meta-llama/Llama-3.1-8B-Instruct", "Qwen/Qwen3-Coder-30B", "qwen2/unknown"]
    assert list(map(select_tool_parser, models)) == ["hermes", "llama3_json", "qwen3_coder", None]
    assert list(map(select_tool_parser, ["Qwen/Qwen2.5-Coder-7B", "Qwen/Qwen3.6-35B-A3B"])) == [None, "qwen3_coder"]


def test_server_exits_when_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT_SCRIPT], stdout=subprocess.PIPE, text=True) as parent:
        url = parent.stdout.readline().strip()
        assert is_listening(url)
        parent.kill()
    deadline = time.monotonic() + 10
    while is_listening(url):
        assert time.monotonic() < deadline
        time.sleep(0.02)
