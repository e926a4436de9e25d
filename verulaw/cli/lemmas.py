"""`verulaw lemmas`."""

from typing import Any

import click

from verulaw.cli.exit_codes import EXIT_OPEN
from verulaw.cli.options import verus_options


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--in", "path", metavar="FILE", help="Also search the crate that holds this file.")
@click.option("--limit", type=click.IntRange(min=1), default=10, metavar="N", help="Lemmas to show. Default: 10.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@verus_options
def lemmas(query: tuple[str, ...], path: str | None, limit: int, as_json: bool, **option_values: Any) -> None:
    """List the lemmas that best match QUERY: a formula such as '(a * b) / b == a', or words.

    Exits with 1 if no lemma matches.
    """
    import json
    from dataclasses import asdict

    import anyio

    from verulaw.commands.lemmas import find_lemmas
    from verulaw.report.terminal import print_lemmas
    from verulaw.settings import load_settings

    matches = anyio.run(find_lemmas, " ".join(query), path, limit, load_settings(path or ".", **option_values))
    if as_json:
        click.echo(json.dumps({"lemmas": list(map(asdict, matches))}, indent=2))
    else:
        print_lemmas(matches)
    raise click.exceptions.Exit(0 if matches else EXIT_OPEN)
