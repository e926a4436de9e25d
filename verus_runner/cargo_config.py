"""Filter a project's `.cargo/config.toml` for the cargo commands that run on the host, outside any container.

Such a file can name programs (`build.rustc`, credential providers, rustflags) and a proxy. The host's cargo therefore
runs in the root directory, where it finds no project configuration, and gets only the keys that locate dependencies.
"""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from verus_runner import cache
from verus_runner.model import CargoError

# Each table that locates dependencies, and the allowed last parts of its keys.
_ALLOWED_KEYS = {
    "source": {"replace-with", "directory", "local-registry", "registry", "git", "branch", "tag", "rev"},
    "patch": {"path", "git", "branch", "tag", "rev", "version", "package", "registry"},
    "registries": {"index", "protocol"},
    "resolver": {"incompatible-rust-versions"},
    "net": {"offline", "retry"},
    "paths": {"paths"},
}
_PATH_KEYS = {"directory", "local-registry", "path", "paths"}


def find_config_files(directory: Path) -> list[Path]:
    """Return the configuration files that cargo reads in `directory`, outermost first, except the user's own."""
    cargo_home = cache.get_cargo_home().resolve()
    files = []
    for parent in reversed([directory, *directory.parents]):
        existing = [path for name in ("config", "config.toml") if (path := parent / ".cargo" / name).is_file()]
        if existing and parent / ".cargo" != cargo_home:
            files.append(existing[0])
    return files


def build_host_flags(directory: Path) -> list[str]:
    """Return cargo flags with the dependency locations that are configured for `directory`.

    If the project defines a registry, they include `--offline`: it could name one for which the user has a token, and
    give it another URL.
    """
    flags = []
    defines_registry = False
    for file in find_config_files(directory):
        try:
            table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise CargoError(f"{file}: {error}") from error
        for key, value in _flatten_table(table):
            if key[-1] in _ALLOWED_KEYS.get(key[0], ()):
                defines_registry |= key[0] == "registries" and key[-1] == "index"
                setting = _resolve_paths(value, file.parent.parent) if key[-1] in _PATH_KEYS else value
                flags += ["--config", f"{'.'.join(map(_format_value, key))}={_format_value(setting)}"]
    return [*flags, "--offline"] if defines_registry else flags


def _flatten_table(table: dict[str, Any], prefix: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten_table(value, (*prefix, name))
        else:
            yield (*prefix, name), value


def _resolve_paths(value: Any, base: Path) -> str | list[str]:
    return [str(base / str(path)) for path in value] if isinstance(value, list) else str(base / str(value))


def _format_value(value: object) -> str:
    """Format a string, number, boolean or array as TOML, which writes them as JSON does."""
    return json.dumps(value, ensure_ascii=False, default=str)
