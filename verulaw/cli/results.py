"""Helpers for the commands that read the results database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from verulaw.errors import BadInput


def _resolve_database_path(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path:
    from verulaw.settings import load_user_settings

    return path or load_user_settings().db


database_option = click.option(
    "--db",
    type=click.Path(path_type=Path, readable=False),
    callback=_resolve_database_path,
    help="The results database. Default: VERULAW_DB, `db` in your settings file, or the one in your data directory.",
)


@contextmanager
def open_output_file(path: Path, db: Path) -> Iterator[TextIO]:
    if path.exists() and path.samefile(db):
        raise BadInput(f"{path} is the results database itself; name another file to write")
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error
