"""An OpenAI-compatible server on loopback that answers from a function, and a search that talks to it."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from verulaw.generators.llm.connect import open_model
from verulaw.generators.llm.settings import ModelSettings
from verulaw.generators.rule_generator import RuleGenerator
from verulaw.search.completion import complete_proof
from verulaw.search.crate_prover import prove_modularly


def build_completion(*choices, **fields):
    """Each of `choices` is a reply's text or a complete choice object."""
    full_choices = [
        {"message": {"role": "assistant", "content": choice}} if isinstance(choice, str) else choice
        for choice in choices
    ]
    return {"choices": [{"finish_reason": "stop", **choice} for choice in full_choices], **fields}


def wrap_in_code_block(code):
    return f"Here is the proof.\n\n```rust\n{code}\n```\n"


@contextmanager
def serve_completions(answer):
    """`answer(body)` gives a completion, or `(status, body, headers)`. The server keeps `requests` and `headers`."""
    server_log = SimpleNamespace(requests=[], headers=[], url="")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            server_log.requests.append(body)
            server_log.headers.append({name.lower(): value for name, value in self.headers.items()})
            response = answer(body)
            status, content, headers = response if isinstance(response, tuple) else (200, response, {})
            text = (content if isinstance(content, str) else json.dumps(content)).encode()
            with suppress(ConnectionError):  # the request was cancelled
                self.send_response(status)
                for name, value in {"content-type": "application/json", "content-length": len(text), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        server_log.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server_log
        finally:
            server.shutdown()


async def prove_by_model(selection, session, url, measures=True, uses_rules=False, **settings):
    """Search with the server's replies, the rules giving only `decreases`, or nothing. `uses_rules` completes them."""
    async with open_model(ModelSettings(name="loopback", base_url=url, **settings), session.exhaustive) as (
        prover,
        ranker,
    ):
        prover = partial(prover, complete=complete_proof if uses_rules else None)
        generators = (
            [partial(RuleGenerator, rule_ids={"measures"}), prover] if measures else [partial(prover, head_start=0)]
        )
        session = replace(session, generators=generators, ranker=ranker)
        return await prove_modularly(selection.crate, selection.named, selection.files, session)
