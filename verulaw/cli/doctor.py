"""`verulaw doctor`: report the tools that a run would use, and those that are missing."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from verulaw.cli.exit_codes import EXIT_UNAVAILABLE
from verulaw.cli.options import verus_options


@click.command()
@verus_options
@click.option("--model", metavar="NAME", help="The model to look for.")
@click.option("--base-url", metavar="URL", help="Its server.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def doctor(as_json: bool, **option_values: Any) -> None:
    """Show which Verus, engine and model would be used, and try them on a trivial proof.

    Exits with 3 if something needed is missing. It downloads nothing.
    """
    import anyio

    from verulaw.generators.llm.health import check_model_health
    from verulaw.report.terminal import sanitise_text
    from verulaw.settings import load_settings
    from verus_runner.health import check_health

    settings = load_settings(**option_values)
    model, model_problems = (None, []) if settings.no_model else anyio.run(check_model_health, settings.model)
    components = asdict(anyio.run(check_health, settings.runner, settings.verus_version, Path.cwd()))
    problems, notes = [*components.pop("problems"), *model_problems], components.pop("notes")
    components |= {"model": model, "database": str(settings.db)}
    if as_json:
        click.echo(json.dumps({"ok": not problems, **components, "problems": problems, "notes": notes}, indent=2))
    else:
        for name, value in components.items():
            label = "directory" if name == "folder" else name  # scripts read the JSON key
            click.echo(sanitise_text(f"{label:<10} {value or 'none'}"))
        for label, colour, texts in [("note:", "yellow", notes), ("problem:", "red", problems)]:
            for text in texts:
                click.echo(f"{click.style(label, fg=colour)} {text}")
    if problems:
        raise click.exceptions.Exit(EXIT_UNAVAILABLE)
