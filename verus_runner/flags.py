"""Read and rewrite Verus's command-line flags."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

# The value of these options is a path, after `NAME=` if there is one.
PATH_OPTIONS = ("--extern", "--import", "-L")
# The suffixes of libraries that run no code in the compiler, unlike a procedural macro.
INERT_SUFFIXES = (".rlib", ".rmeta", ".vir")

# With one of these Verus can exit 0 without having checked everything. From the list that Verus refuses together with
# `--no-cheating`, plus the flags that end a run before verification.
_CHECK_SKIPPING_FLAGS = frozenset({
    "--no-verify", "--verify-root", "--verify-module", "--verify-only-module", "--verify-function", "--no-lifetime",
    "--no-erasure-check", "--no-trait-conflicts", "--no-check-drops", "--is-vstd", "--is-core",
    "--is-stdlib-outside-of-core", "--internal-test-mode", "--version", "--help", "-h", "-vV", "--print", "--explain",
})  # fmt: skip
_CHECK_SKIPPING_VALUES = {
    "-V": {"allow-inline-air", "ignore-unexpected-smt"},
    "-Z": {"unpretty", "no-analysis", "parse-crate-root-only", "ls", "help"},
}

# The allow-list for flags that come from a repository: none of these runs a program or writes a file.
_SAFE_FLAGS = frozenset({
    "--no-cheating", "--no-vstd", "--no-external-by-default", "--no-auto-recommends-check", "--no-report-long-running",
    "--expand-errors", "--triggers", "--time", "--time-expanded", "--output-json", "--trace", "--test", "-O", "-g",
})  # fmt: skip
_NAME = r"[\w-]+"
_FLAG_VALUE = r"(=\w+)?"
# Each option, and the pattern of its value.
_SAFE_OPTIONS = {
    **dict.fromkeys(["--crate-name", "--edition", "--triggers-mode", "--cap-lints", "--target"], _NAME),
    **dict.fromkeys(["--rlimit", "--multiple-errors", "--num-threads"], r"[\w.+]+"),
    **dict.fromkeys(["-A", "-W", "-D", "-F", "--allow", "--warn", "--deny", "--forbid"], r"[\w:-]+"),
    **dict.fromkeys(["--cfg", "--check-cfg", *PATH_OPTIONS], r"[^@-].*"),
    "--crate-type": r"[\w,-]+",
    "-V": r"spinoff-all|cvc5(-smtlib)?|use-crate-name|axiom-usage-info|check-api-safety|no-bv-simplify"
    r"|no-solver-version-check",
    "-C": r"(opt-level|debuginfo|debug-assertions|overflow-checks|panic|codegen-units)" + _FLAG_VALUE,
    # Z3 also has options that name a log file or dump benchmarks.
    "--smt-option": r"(?!.*(file|log|dump|trace|drat|proof|export))[\w.]+=(true|false|[\d.]+)",
}


def parse_options(flags: Sequence[str], names: Collection[str]) -> Iterator[tuple[str, str | None]]:
    """Yield each option in `names` with its value, in any spelling, and every other argument with None."""
    arguments = iter(flags)
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if argument in names:
            yield argument, next(arguments, "")
        elif equals and name in names and name.startswith("--"):
            yield name, value
        elif argument[:2] in names:
            yield argument[:2], argument[2:]
        else:
            yield argument, None


def remove_options(flags: Sequence[str], *names: str) -> list[str]:
    """Return `flags` without the options in `names` and their values."""
    return [argument for argument, value in parse_options(flags, names) if value is None]


def resolve_paths(flags: Sequence[str]) -> tuple[list[str], set[Path]]:
    """Return `flags` with absolute paths, since Verus runs in another directory, and those paths that exist."""
    arguments: list[str] = []
    paths: set[Path] = set()
    for name, value in parse_options(flags, PATH_OPTIONS):
        if value is None:
            arguments.append(name)
        elif parts := _split_path(name, value):
            path = Path(parts[1]).resolve()
            arguments += [name, f"{parts[0]}{path}"]
            paths.add(path)
        else:
            arguments += [name, value]
    return arguments, {path for path in paths if path.exists()}


def find_check_skipping_flag(flags: Sequence[str]) -> str | None:
    """Return the first of `flags` with which Verus would skip a check, or None."""
    for name, value in parse_options(flags, _CHECK_SKIPPING_VALUES):
        if value is None:
            # `@file` makes rustc read more flags, which cannot be checked here.
            if name.partition("=")[0] in _CHECK_SKIPPING_FLAGS or name.startswith("@"):
                return name
        elif value.lstrip("=").partition("=")[0].strip().replace("_", "-") in _CHECK_SKIPPING_VALUES[name]:
            return f"{name} {value}"
    return None


def find_untrusted_flag(flags: Sequence[str], directory: Path = Path()) -> str | None:
    """Return the first of `flags` that the repository settings in `directory` may not pass to Verus, or None.

    Linkers, code generation back ends, log and output paths and all unknown flags are refused.
    """
    for name, value in parse_options(flags, _SAFE_OPTIONS):
        if value is None:
            if name not in _SAFE_FLAGS:
                return name
        elif not re.fullmatch(_SAFE_OPTIONS[name], value) or not _is_trusted_path(name, value, directory):
            return f"{name} {value}"
    return None


def _split_path(name: str, value: str) -> tuple[str, str] | None:
    """Split the `value` of the path option `name` into its `NAME=` prefix and its path. None if it has no path."""
    prefix, equals, path = value.partition("=")
    if equals:
        return prefix + equals, path
    return ("", value) if name == "-L" else None


def _is_trusted_path(name: str, value: str, directory: Path) -> bool:
    """Whether the option exposes no shared library (a procedural macro) and no directory outside the repository."""
    parts = _split_path(name, value) if name in PATH_OPTIONS else None
    if not parts:
        return True
    directory = directory.resolve()
    path = (directory / parts[1]).resolve()
    if name != "-L":
        return path.suffix in INERT_SUFFIXES and (path.is_file() or not path.exists())
    repository = next((parent for parent in (directory, *directory.parents) if (parent / ".git").exists()), directory)
    return path.is_relative_to(repository) and not any(entry.suffix in (".so", ".dylib") for entry in path.glob("*"))
