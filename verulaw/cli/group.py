"""The `verulaw` command. Subcommand NAME is the click command `NAME` in verulaw/cli/NAME.py, imported on use."""

import signal
import threading
from importlib import import_module
from typing import Any

import click

from verulaw.cli.exit_codes import classify_error, report_internal_error
from verulaw.garbage_collection import reduce_collection_frequency

COMMANDS = {
    "prove": "Prove functions, or everything that fails in files and directories.",
    "simplify": "Remove what the proofs of verified functions do not need.",
    "stabilize": "Find the proofs that are flaky or near their rlimit, and repair them.",
    "check": "Check that a file only adds proof to another, and verifies.",
    "ci": "Verify a tree, repair what fails, and report for a CI system.",
    "lemmas": "Search the lemmas of vstd and of your crate, by a formula or by words.",
    "mcp": "Serve the prover to a coding agent, over MCP.",
    "lsp": "Serve the prover to an editor, over LSP.",
    "bench": "Measure the prover on a suite of tasks.",
    "train": "Train a model to prove, and to judge its own proofs.",
    "doctor": "Show which Verus, engine and model would be used.",
    "browse": "Browse recorded runs in a web browser.",
    "stats": "Show Pass@k, selection accuracy and what each rule proves.",
    "diff": "Compare two recorded attempts.",
    "report": "Write a run as one HTML file.",
    "export": "Export recorded attempts.",
    "prune": "Delete old attempts from the database.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__package__}.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        reduce_collection_frequency()
        if threading.current_thread() is threading.main_thread():
            previous_handler = signal.signal(signal.SIGTERM, _handle_sigterm)
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, previous_handler))
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
            exit_code, message = classify_error(error) or report_internal_error(error)
            click.echo(message, err=True)
            raise click.exceptions.Exit(exit_code) from None


def _handle_sigterm(_signal_number: int, _frame: object) -> None:
    """Call the current SIGINT handler. An event loop installs its own, which cancels its tasks."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="verulaw", prog_name="verulaw")
def main() -> None:
    """Write Verus proofs, and accept only what Verus discharges.

    \b
    Exit codes: 0 verified, 1 some obligations remain open, 2 bad input, 3 something is missing on this machine,
    70 a bug in verulaw, 130 interrupted.
    """
