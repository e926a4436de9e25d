"""`verulaw diff`: compare two attempts obligation by obligation."""

from pathlib import Path

import click

from verulaw.cli.results import database_option
from verulaw.report.terminal import sanitise_text

VERDICT_LABELS = {True: "holds", False: "fails", None: "unchecked"}


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@database_option
def diff(first: str, second: str, db: Path) -> None:
    """Compare two attempts obligation by obligation.

    A and B are the first characters of their ids, as `browse` and `export` show them.
    """
    from verulaw.proof.compare import compare_review_forms
    from verulaw.store.reader import find_attempt, get_review_form, open_read_session

    with open_read_session(db) as session:
        attempts = find_attempt(session, first), find_attempt(session, second)
    for marker, colour, attempt in zip("-+", ("red", "green"), attempts, strict=True):
        result = f"{attempt.stage} ({attempt.verdict or 'not checked'})"
        _print_line(
            f"{marker * 3} {attempt.id[:8]} {attempt.origin}: {result}{'' if attempt.review else ', no review form'}",
            colour,
        )
    differences = compare_review_forms(*map(get_review_form, attempts))
    changed = [difference for difference in differences if not (difference.same and difference.same_verdict)]
    for difference in changed:
        before, after = (
            VERDICT_LABELS[line.holds] if line else "absent" for line in (difference.first, difference.second)
        )
        _print_line(f"\n{difference.obligation}: {before} -> {after}", "cyan")
        for marker, colour, clauses in (("-", "red", difference.only_first), ("+", "green", difference.only_second)):
            for clause in clauses:
                _print_line(f"  {marker} {clause}", colour)
        if difference.shared:
            _print_line(f"    ({len(difference.shared)} in both)")
    _print_line(f"\n{len(changed)} of {len(differences)} obligations differ")


def _print_line(text: str, colour: str | None = None) -> None:
    click.secho(sanitise_text(text), fg=colour)
