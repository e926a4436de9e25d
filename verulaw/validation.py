"""Validate TOML tables and keyword arguments against a dataclass.

pydantic is imported on first use, because the import takes about a sixth of a Verus run.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from verulaw.errors import BadInput

T = TypeVar("T")


def read_toml(file: Path, schema: type[T]) -> tuple[T, dict[str, Any]]:
    """Return `file` as an instance of the dataclass `schema`, and as the raw table. Raises BadInput."""
    import tomllib

    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return validate_table(table, schema), table
    except (OSError, ValueError, RecursionError, BadInput) as error:
        raise BadInput(f"{os.path.relpath(file)}: {error}") from error


def validate_table(table: Mapping[str, Any], schema: type[T]) -> T:
    """Return `table` as an instance of the dataclass `schema`. Raises BadInput, which names each invalid key."""
    import json

    from pydantic import TypeAdapter, ValidationError

    try:
        # In strict mode only JSON input may give a list for a tuple, a string for a path and a dict for a dataclass.
        return TypeAdapter(schema).validate_json(json.dumps(table, default=_encode_value), strict=True)
    except ValidationError as error:
        messages = [
            f"`{'.'.join(map(str, detail['loc']))}`: "
            + ("there is no such setting" if detail["type"] == "unexpected_keyword_argument" else detail["msg"].lower())
            for detail in error.errors()
        ]
        raise BadInput("; ".join(messages)) from error


def _encode_value(value: object) -> object:
    """Encode a path as a string, and any other non-JSON `value` as an object that is valid for no setting."""
    return os.fsdecode(value) if isinstance(value, os.PathLike) else {type(value).__name__: None}
