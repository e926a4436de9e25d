"""The crate roots that a Cargo.toml declares, and whether `cargo verus` verifies them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from verulaw.errors import BadInput


@dataclass(frozen=True)
class Package:
    manifest: Path
    workspace: Path  # the workspace root directory
    verified: bool  # marked for `cargo verus`
    roots: tuple[Path, ...]  # of the library and the binaries, which `cargo verus verify` checks
    extra_roots: tuple[Path, ...]  # the roots of examples, tests and benchmarks


def find_package(directory: Path) -> Package | None:
    """Return the cargo package that contains `directory`, if any."""
    manifests = [path for parent in (directory, *directory.parents) if (path := parent / "Cargo.toml").is_file()]
    if not manifests or "package" not in (table := _read_manifest(manifests[0])):
        return None
    package_directory = manifests[0].parent
    workspace = next(
        (manifest.parent for manifest in manifests if "workspace" in _read_manifest(manifest)), package_directory
    )
    try:
        verified = table["package"].get("metadata", {}).get("verus", {}).get("verify") is True
        library_root = package_directory / table.get("lib", {}).get("path", "src/lib.rs")
        roots = [
            library_root,
            package_directory / "src/main.rs",
            *_list_target_roots(table, package_directory, "bin", "src/bin"),
        ]
        kinds = {"example": "examples", "test": "tests", "bench": "benches"}
        extras = [
            root
            for kind, subdirectory in kinds.items()
            for root in _list_target_roots(table, package_directory, kind, subdirectory)
        ]
    except (AttributeError, TypeError) as error:
        raise BadInput(f"{os.path.relpath(manifests[0])} is not a cargo manifest: {error}") from error
    return Package(manifests[0], workspace, verified, _filter_existing_files(roots), _filter_existing_files(extras))


def _list_target_roots(table: dict[str, Any], package_directory: Path, kind: str, subdirectory: str) -> list[Path]:
    declared = [package_directory / target["path"] for target in table.get(kind, ()) if "path" in target]
    return [
        *declared,
        *sorted(package_directory.glob(f"{subdirectory}/*.rs")),
        *sorted(package_directory.glob(f"{subdirectory}/*/main.rs")),
    ]


def _filter_existing_files(paths: list[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(os.path.normpath(path)) for path in paths if path.is_file()))


def _read_manifest(manifest: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(manifest.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInput(f"{os.path.relpath(manifest)}: {error}") from error
