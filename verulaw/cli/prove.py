"""`verulaw prove`."""

from typing import Any

import click

from verulaw.cli.options import VerusFlagsCommand, cargo_options, search_options
from verulaw.cli.patch_command import run_patch_command


@click.command(cls=VerusFlagsCommand)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@click.option("--write", is_flag=True, help="Write the proofs to the files.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--partial", is_flag=True, help="Also add the clauses that hold to the targets that stay open.")
@search_options
@cargo_options
def prove(targets: tuple[str, ...], write: bool, as_json: bool, partial: bool, **option_values: Any) -> None:
    """Find proofs that Verus accepts, and show them as a diff.

    A TARGET is FILE::function, FILE::Type::method, FILE:LINE, or a FILE or DIRECTORY for all that fails in it.

    Exits with 0 if every target verifies with the patch, 1 if some remain open, 2 for bad input, and 3 if something
    is missing on this machine.
    """
    from verulaw.commands.prove import prove_selection, prove_selection_partially

    action = prove_selection_partially if partial else prove_selection
    message = "Everything verifies already."
    run_patch_command("prove", action, targets, option_values, write=write, as_json=as_json, empty_message=message)
