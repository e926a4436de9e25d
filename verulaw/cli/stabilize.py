"""`verulaw stabilize`."""

from functools import partial
from typing import Any

import click

from verulaw.cli.options import VerusFlagsCommand, cargo_options, maintenance_options
from verulaw.cli.patch_command import run_patch_command
from verulaw.limits import LIMITS


@click.command(cls=VerusFlagsCommand)
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@click.option("--write", is_flag=True, help="Write the repaired proofs to the files.")
@click.option("--check", is_flag=True, help="Only report the unstable functions, for CI.")
@click.option(
    "--seeds",
    metavar="N",
    type=click.IntRange(min=1),
    default=LIMITS.measured_seed_count,
    show_default=True,
    help="Measure with the Z3 seeds 0 to N-1.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@maintenance_options
@cargo_options
def stabilize(targets: tuple[str, ...], write: bool, check: bool, seeds: int, as_json: bool, **options: Any) -> None:
    """Find the functions that are flaky or near their rlimit, and repair them without raising a limit, as a diff.

    A TARGET is FILE::function, FILE::Type::method, FILE:LINE, or a FILE or DIRECTORY for every function in it. Code,
    contracts and comments stay.

    Exits with 0 if every target is stable with the patch, 1 if some are not, 2 for bad input, and 3 if something is
    missing on this machine.
    """
    from verulaw.commands.simplify import SETTING_OVERRIDES
    from verulaw.commands.stabilize import stabilize_selection

    if check and write:
        raise click.UsageError("--check only reports, so it cannot be combined with --write")
    action, values = partial(stabilize_selection, seed_count=seeds, repairs=not check), options | SETTING_OVERRIDES
    message = "No function is flaky or near its rlimit."
    run_patch_command("stabilize", action, targets, values, write=write, as_json=as_json, empty_message=message)
