"""`verulaw lsp`."""

from typing import Any

import click

from verulaw.cli.options import VerusFlagsCommand, cargo_options, search_options


@click.command(cls=VerusFlagsCommand)
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some clients always pass it
@search_options
@cargo_options
def lsp(**option_values: Any) -> None:
    """Offer prove, simplify and stabilize as code actions to an editor, over LSP on stdin and stdout."""
    from verulaw.lsp.server import create_server

    create_server(option_values).start_io()
