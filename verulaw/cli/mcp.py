"""`verulaw mcp`: the prover and the guard as tools for a coding agent."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

import click
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from verulaw import api
from verulaw.cli.exit_codes import classify_error
from verulaw.cli.options import VerusFlagsCommand, cargo_options, search_options
from verulaw.report.json_output import Json, serialise_findings

INSTRUCTIONS = """\
Tools for Verus proofs. Paths are absolute, or relative to where the server was started. Call `prove` before writing a \
proof by hand: it closes routine obligations in seconds, and otherwise says what stays open and what it established. \
Call `check` on a proof of your own: Verus passing does not show that the code and contracts were left alone."""

Targets = Annotated[
    list[str],
    Field(min_length=1, description="Each is FILE::function, FILE::Type::method, FILE:LINE, FILE or DIRECTORY."),
]
Write = Annotated[bool, Field(description="Write the proofs to the files.")]
Timeout = Annotated[float | None, Field(description="Seconds for each function.")]
_READ_ONLY = ToolAnnotations(read_only_hint=True)


@contextmanager
def _convert_errors() -> Iterator[None]:
    """Convert the errors that the agent can act on to ToolError."""
    try:
        yield
    except Exception as error:
        if classification := classify_error(error):
            raise ToolError(classification[1].removeprefix("error: ")) from error
        raise


def create_server(**option_values: Any) -> MCPServer:
    server = MCPServer("verulaw", instructions=INSTRUCTIONS, version=version("verulaw"), log_level="WARNING")

    async def build_patch(
        operation: Callable[..., Awaitable[api.Proofs]], targets: list[str], write: bool, timeout: float | None
    ) -> Json:
        with _convert_errors():
            settings: Json = option_values if timeout is None else option_values | {"timeout": timeout}
            proofs = await operation(*targets, **settings)
        try:
            if write:
                proofs.write()
        except (api.BadInput, api.Unavailable) as error:
            proofs.findings.termination = classify_error(error)  # the agent still gets the patch
        return serialise_findings(proofs.findings)

    @server.tool()
    async def prove(targets: Targets, write: Write = False, timeout: Timeout = None) -> Json:
        """Search for invariants, lemmas and asserts that make functions verify, without changing their code.

        Returns a patch that Verus accepted and, for each function that stays open, its failing obligations, the
        invariants that were established, and a counterexample if the code is wrong.
        """
        return await build_patch(api.prove_async, targets, write, timeout)

    @server.tool()
    async def simplify(targets: Targets, write: Write = False, timeout: Timeout = None) -> Json:
        """Remove the assertions, lemma calls, invariants and private lemmas that verified functions do not need.

        Returns a patch that Verus accepted. Code, contracts and comments are not changed.
        """
        return await build_patch(api.simplify_async, targets, write, timeout)

    @server.tool()
    async def stabilize(
        targets: Targets,
        write: Write = False,
        timeout: Timeout = None,
        check: Annotated[bool, Field(description="Only report; repair nothing.")] = False,
    ) -> Json:
        """Measure functions under ten Z3 seeds, and repair those that are flaky or near their rlimit.

        Use it for "Resource limit (rlimit) exceeded". Returns a patch that Verus accepted, which raises no limit.
        """
        return await build_patch(partial(api.stabilize_async, check=check), targets, write, timeout)

    @server.tool(annotations=_READ_ONLY)
    async def check(
        original: Annotated[str, Field(description="The path of the file as it was, within its crate.")],
        candidate: Annotated[str, Field(description="The whole text of that file with the proof in it.")],
    ) -> Json:
        """Check that a candidate only adds proof to a file, assumes nothing new, and is verified by Verus."""
        with _convert_errors():
            result = await api.check_async(original, candidate, **option_values)
        summary = {"accepted": result.accepted, "honest": result.honest, "verdict": result.verdict}
        complaints, new_clauses = list(map(asdict, result.complaints)), list(map(asdict, result.new_clauses))
        return {**summary, "complaints": complaints, "assumptions": result.assumptions, "new_clauses": new_clauses}

    @server.tool(annotations=_READ_ONLY)
    async def list_obligations(targets: Targets) -> Json:
        """Run Verus, and list the failing obligations of each function, even where a `decreases` is missing."""
        with _convert_errors():
            failing = await api.obligations_async(*targets, **option_values)
        return {
            "obligations": [{"target": name, **asdict(obligation)} for name in failing for obligation in failing[name]]
        }

    @server.tool(annotations=_READ_ONLY)
    async def search_lemmas(
        query: Annotated[str, Field(description="A formula, such as `(a + b) % m == (a % m + b % m) % m`, or words.")],
        path: Annotated[str | None, Field(description="A source file, to search its crate too.")] = None,
        limit: Annotated[int, Field(ge=1, le=100)] = 10,
    ) -> Json:
        """Find lemmas in the installed vstd, with their contracts, best match first."""
        with _convert_errors():
            return {"lemmas": list(map(asdict, await api.search_lemmas_async(query, path, limit, **option_values)))}

    return server


@click.command(cls=VerusFlagsCommand)
@search_options
@cargo_options
def mcp(**option_values: Any) -> None:
    """Serve prove, simplify, stabilize, check, list_obligations and search_lemmas over MCP, on stdin and stdout."""
    create_server(**option_values).run()
