"""Settings, merged from four sources: the user's settings file, `verulaw.toml`, the environment and options.

Later sources override earlier ones. `verulaw.toml` comes with a checkout and is not trusted: it cannot choose where
source is sent, where Verus runs or which files are written, and it cannot raise a spending limit.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar, get_args

from verulaw.errors import BadInput
from verulaw.generators.llm.settings import ModelSettings
from verulaw.limits import LIMITS
from verulaw.store.database import get_default_path
from verulaw.validation import read_toml, validate_table
from verus_runner.flags import PATH_OPTIONS, find_check_skipping_flag, find_untrusted_flag, parse_options
from verus_runner.model import Choice, count_cpus
from verus_runner.releases import parse_release

PROJECT_FILE_NAME = "verulaw.toml"
MAX_SECONDS = 7 * 24 * 3600  # longer timeouts overflow the system's timers

Values = dict[str, Any]  # the values that one source sets, by dotted key: `timeout`, `model.name`

# The keys that `verulaw.toml` cannot set, each with its option and its environment variable.
_USER_ONLY_KEYS = {
    "runner": ("--runner", "VERULAW_RUNNER"),
    "db": ("--db", "VERULAW_DB"),
    "model.name": ("--model", "VERULAW_MODEL"),
    "model.base_url": ("--base-url", "OPENAI_BASE_URL"),
}
# The options that set a key of the `[model]` table.
_MODEL_OPTIONS = {"model": "name", "base_url": "base_url", "max_tokens": "max_tokens", "max_calls": "max_calls"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid"}

    timeout: float = 60  # seconds for each target
    jobs: int = field(default_factory=count_cpus)
    runner: Choice = "auto"
    db: Path = field(default_factory=get_default_path)
    verus_version: str | None = None  # None selects the installed release, else the one that matches Cargo.lock
    verus_flags: tuple[str, ...] = ()
    contracts: bool = False  # whether `requires` and `ensures` may be added
    model: ModelSettings = field(default_factory=ModelSettings)
    no_model: bool = False
    rules: bool = True
    exhaustive: bool = False  # whether every sample of a round is judged and checked, for unbiased metrics
    cargo: bool = True  # whether a package marked for `cargo verus` is built by it
    features: tuple[str, ...] = ()
    default_features: bool = True
    ray: str | None = None  # the address of a cluster

    def __post_init__(self) -> None:
        if not 0 < self.timeout <= MAX_SECONDS:
            raise BadInput(f"the timeout must be above 0 and at most {MAX_SECONDS} seconds, not {self.timeout}")
        if self.jobs < 1:
            raise BadInput(f"jobs must be at least 1, not {self.jobs}")
        if self.runner not in get_args(Choice):
            raise BadInput(f"the runner must be auto, container or local, not {self.runner!r}")
        if flag := find_check_skipping_flag(self.verus_flags):
            raise BadInput(f"with {flag} Verus would not check everything, so no proof could be accepted; remove it")
        try:
            if self.verus_version is not None:
                parse_release(self.verus_version)
        except ValueError as error:
            raise BadInput(f"verus_version: {error}") from error


def load_settings(*targets: str | Path, **option_values: Any) -> Settings:
    """Return the settings for `targets`. `option_values` are already typed, and None means that an option is unset."""
    return _merge_sources(targets, _convert_options(option_values))


def load_api_settings(*targets: str | Path, **keywords: Any) -> Settings:
    """Like `load_settings`, but validate `keywords` as a file's keys are. `model` is a name or a `[model]` table."""
    model_table = keywords.pop("model") if isinstance(keywords.get("model"), dict) else {}
    values = _convert_options({f"model.{key}": value for key, value in model_table.items()} | keywords)
    if values:
        table = _nest_model_values(values)
        values = _extract_values(validate_table(table, Settings), table)
    return _merge_sources(targets, values)


def load_user_settings() -> Settings:
    """Return the settings of the user's file and the environment, without any `verulaw.toml`."""
    return _apply_values(_apply_values(Settings(), _read_user_file()), _read_environment())


def get_user_file_path() -> Path:
    if path := os.environ.get("VERULAW_SETTINGS"):
        return Path(path).expanduser()
    import platformdirs

    return platformdirs.user_config_path("verulaw", appauthor=False) / "settings.toml"


def _merge_sources(targets: tuple[str | Path, ...], option_values: Values) -> Settings:
    files = {_find_project_file(Path(str(target).partition("::")[0])) for target in targets or ["."]}
    if len(files) > 1:
        names = ", ".join(sorted(os.path.relpath(file) if file else "none" for file in files))
        raise BadInput(f"the targets have different settings ({names}); name them in separate commands")
    settings = load_user_settings()
    set_keys = {*_read_user_file(), *option_values}
    if file := files.pop():
        project_values = _clamp_values(_read_project_file(file), _apply_values(settings, option_values))
        settings = _apply_values(settings, project_values)
        set_keys.update(project_values)
    settings = _apply_values(settings, option_values)
    if "model.base_url" in option_values and not settings.model.name:
        raise BadInput("--base-url needs --model NAME")
    if settings.model.name and not settings.no_model and "timeout" not in set_keys:
        settings = replace(settings, timeout=LIMITS.model_timeout_seconds)
    model = settings.model.resolve_directory(is_option="model.name" in option_values)
    return replace(settings, model=model, db=settings.db.expanduser())


def _apply_values(settings: Settings, values: Values) -> Settings:
    """Return `settings` with `values` in place of its own. `verus_flags` are appended."""
    table = _nest_model_values(values)
    table["model"] = replace(settings.model, **table["model"])
    table["verus_flags"] = (*settings.verus_flags, *table.get("verus_flags", ()))
    return replace(settings, **table)


def _clamp_values(project_values: Values, user_settings: Settings) -> Values:
    """Let `project_values` lower the user's limits and turn off the model or cargo, but not the reverse."""
    values = dict(project_values)
    model = user_settings.model
    upper_limits = {
        "model.max_tokens": model.token_limit,
        "model.max_calls": model.max_calls,
        "cargo": user_settings.cargo,
    }
    for key, upper_limit in upper_limits.items():
        if key in values and upper_limit is not None:
            values[key] = min(values[key], upper_limit)
    if user_settings.no_model:
        values.pop("no_model", None)
    return values


def _convert_options(option_values: Mapping[str, Any]) -> Values:
    return {
        f"model.{_MODEL_OPTIONS[name]}" if name in _MODEL_OPTIONS else name: value
        for name, value in option_values.items()
        if value is not None
    }


def _nest_model_values(values: Values) -> dict[str, Any]:
    model_table = {key.removeprefix("model."): value for key, value in values.items() if key.startswith("model.")}
    return {key: value for key, value in values.items() if not key.startswith("model.")} | {"model": model_table}


def _extract_values(settings: Settings, table: Mapping[str, Any]) -> Values:
    """Return the values in `settings` of the keys that `table` sets."""
    keys = [*(key for key in table if key != "model"), *(f"model.{key}" for key in table.get("model", ()))]
    return {key: attrgetter(key)(settings) for key in keys}


def _read_environment() -> Values:
    values: Values = {key: os.environ[name] for key, (_, name) in _USER_ONLY_KEYS.items() if os.environ.get(name)}
    if "db" in values:
        values["db"] = get_default_path()
    return values


def _read_user_file() -> Values:
    file = get_user_file_path()
    if not os.path.lexists(file):
        return {}
    values = _read_file(file)
    if "db" in values:
        values["db"] = file.parent / values["db"].expanduser()
    return _anchor_flags(values, file)


def _find_project_file(target: Path) -> Path | None:
    """Return the nearest `verulaw.toml` at or above `target`, within its repository."""
    start = target.resolve()
    for directory in (start, *start.parents):
        if (directory / PROJECT_FILE_NAME).is_file():
            return directory / PROJECT_FILE_NAME
        if (directory / ".git").exists():
            break
    return None


def _read_project_file(file: Path) -> Values:
    values = _read_file(file)
    if keys := [key for key in _USER_ONLY_KEYS if key in values]:
        names = ", ".join(f"`{key}`" for key in keys)
        alternatives = ", ".join(" or ".join(_USER_ONLY_KEYS[key]) for key in keys)
        raise BadInput(
            f"{os.path.relpath(file)}: a repository cannot set {names}. "
            f"Move the setting to your own settings file, {get_user_file_path()}, or remove it and use {alternatives}"
        )
    if flag := find_untrusted_flag(values.get("verus_flags", ()), file.parent):
        raise BadInput(
            f"{os.path.relpath(file)}: a repository cannot pass `{flag}` to Verus, because it may run a program or "
            f"write a file. Move it to `verus_flags` in {get_user_file_path()}, or remove it and pass it after `--`"
        )
    return _anchor_flags(values, file)


def _read_file(file: Path) -> Values:
    values = _extract_values(*read_toml(file, Settings))
    if "ray" in values:
        raise BadInput(f"{os.path.relpath(file)}: a cluster is sent source and trusted, so only --ray can name one")
    return values


def _anchor_flags(values: Values, file: Path) -> Values:
    """Resolve the relative paths in `verus_flags` against the directory of `file`."""

    def iterate_words() -> Iterator[str]:
        for word, value in parse_options(values.get("verus_flags", ()), PATH_OPTIONS):
            yield word
            if value is not None:
                name, equals, path = value.partition("=") if "=" in value else ("", "", value)
                yield f"{name}{equals}{file.parent / path}" if equals or word == "-L" else value

    return values | {"verus_flags": tuple(iterate_words())}
