"""`verulaw simplify`."""

from typing import Any

import click

from verulaw.cli.options import VerusFlagsCommand, cargo_options, maintenance_options
from verulaw.cli.patch_command import run_patch_command


@click.command(cls=VerusFlagsCommand)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@click.option("--write", is_flag=True, help="Write the shorter proofs to the files.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@maintenance_options
@cargo_options
def simplify(targets: tuple[str, ...], write: bool, as_json: bool, **option_values: Any) -> None:
    """Remove the assertions, lemma calls, invariants and private lemmas that no proof needs, as a diff.

    A TARGET is FILE::function, FILE::Type::method, FILE:LINE, or a FILE or DIRECTORY for every proof in it. Code,
    contracts and comments stay.

    Exits with 0 if every target verifies, 1 if some do not, 2 for bad input, and 3 if something is missing on this
    machine.
    """
    from verulaw.commands.simplify import SETTING_OVERRIDES, simplify_selection

    values, message = option_values | SETTING_OVERRIDES, "There is no proof to simplify."
    run_patch_command(
        "simplify", simplify_selection, targets, values, write=write, as_json=as_json, empty_message=message
    )
