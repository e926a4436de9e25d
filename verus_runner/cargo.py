"""Have `cargo verus` build a crate's dependencies, and record the Verus command that it would run on the crate.

Jobs replay that command, so each costs one Verus run, and none can get a stale result from cargo's cache.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import anyio

from verus_runner import cache, compatibility, flags
from verus_runner.backend import Backend
from verus_runner.cargo_config import build_host_flags, find_config_files
from verus_runner.container import Mounts
from verus_runner.diagnostics import PANIC
from verus_runner.installation import LIBRARY_PATH_VARIABLE, SINGLE_HEAP_TUNABLES, Installation
from verus_runner.model import CargoError, CargoRequest, CargoTarget, Unavailable
from verus_runner.shell import Command, Task, make_directory, write_file

Json = dict[str, Any]

# The user's variables that affect a build. Tokens are excluded, because build scripts can read them.
BUILD_VARIABLES = re.compile(r"(?!.*TOKEN)(CARGO_.*|RUSTFLAGS|PKG_CONFIG.*|CC|CXX|CFLAGS|CXXFLAGS)")
# Our own and the shell's variables, and those with which a project's `[env]` could replace a solver or a library.
UNREPLAYED_VARIABLES = re.compile(
    r"CAPTURE_.*|GLIBC_TUNABLES|CARGO_MAKEFLAGS|RUSTC_WRAPPER|PWD|OLDPWD|SHLVL|_|VERUS_\w+_PATH|VERUS_ROOT|(DY)?LD_.*"
)
LIBRARY_SUFFIXES = {".rmeta", ".rlib", ".so", ".dylib", ".vir"}
VERUS_MACRO_PACKAGES = ("verus_builtin_macros", "verus_state_machines_macros")


async def capture_target(installation: Installation, backend: Backend, request: CargoRequest) -> CargoTarget:
    manifest, root = request.manifest.resolve(), request.root and request.root.resolve()
    feature_flags = [f"--features={feature}" for feature in request.features]
    feature_flags += [] if request.default_features else ["--no-default-features"]
    if not manifest.is_file():
        raise CargoError(f"{manifest} does not exist")
    # Before any download. It is checked again below, for a project without a lock file.
    compatibility.check_vstd_compatibility(compatibility.read_vstd_dependencies(manifest.parent), installation.version)
    workspace = Path((await _query_cargo(installation, manifest, "locate-project", "--workspace"))["root"]).parent
    build_directory = cache.get_directory() / "cargo" / cache.compute_key(workspace, installation.version)
    target_directory = build_directory / "target"
    async with cache.lock_path(build_directory):
        make_directory(build_directory, 0o700)
        make_directory(target_directory, 0o777)
        with _preserve_lock_file(workspace / "Cargo.lock") as lock_flags:
            query = ["metadata", "--format-version=1", *lock_flags, *feature_flags]
            metadata = await _query_cargo(installation, manifest, *query)
            vstd_packages = compatibility.select_vstd_packages(metadata["packages"])
            compatibility.check_vstd_compatibility(vstd_packages, installation.version)
            package = _find_package(metadata, manifest)
            source, target_flags = _select_target(package, root)
            script_directory = _install_scripts(build_directory / "scripts")
            inputs = frozenset([*_collect_build_inputs(metadata), script_directory])
            shell = await backend.get_shell(Mounts(inputs, frozenset([target_directory])))
            with shell.create_task() as task:
                arguments = [*feature_flags, "--offline", "--locked", "--target-dir", str(target_directory)]
                command = _build_focus_command(
                    installation, task, manifest, source, [*arguments, *target_flags], script_directory
                )
                await shell.run_command(task, command)
                if not task.read_output("flags"):
                    stderr = task.read_output("stderr").strip() or f"cargo verus did not check {source}"
                    _raise_build_error(stderr, vstd_packages, installation.version)
                arguments, variables = (task.read_output(name).split("\0")[:-1] for name in ("flags", "environment"))
        library_directory = Path(tempfile.mkdtemp(dir=(await backend.get_shell()).scratch))
        arguments = flags.remove_options(arguments, "--error-format", "--json", "--out-dir", "--diagnostic-width")
        digest = None if _has_foreign_macros(metadata) else _hash_libraries(arguments, target_directory)
        arguments = _copy_libraries(arguments, target_directory, library_directory)
    assignments = [variable.partition("=") for variable in variables]
    environment = {name: value for name, _, value in assignments if not UNREPLAYED_VARIABLES.fullmatch(name)}
    _check_recorded_flags(arguments, environment, package)
    directories = library_directory, manifest.parent, target_directory
    libraries = _find_verified_libraries(metadata, package, source)
    command_text = repr((arguments, sorted(environment.items()))).replace(str(library_directory), "")
    digest = digest and hashlib.sha256((digest + command_text).encode()).hexdigest()
    return CargoTarget(tuple(arguments), tuple(environment.items()), directories, request, libraries, digest)


def _has_foreign_macros(metadata: Json) -> bool:
    """Return whether the build has a procedural macro other than Verus's, whose output can depend on anything."""
    return any(
        "proc-macro" in target["kind"] and package["name"] not in VERUS_MACRO_PACKAGES
        for package in metadata["packages"]
        for target in package["targets"]
    )


def _hash_libraries(arguments: list[str], target_directory: Path) -> str:
    """Return a hash that changes whenever cargo builds one of the libraries again."""
    directories = _find_library_directories(arguments, target_directory)
    fingerprints = [cache.get_fingerprint(path) for directory in directories for path in _list_libraries(directory)]
    return hashlib.sha256(repr(fingerprints).encode()).hexdigest()


async def _query_cargo(installation: Installation, manifest: Path, *arguments: str) -> Json:
    """Run a cargo command that builds nothing on the host, where it can download, and parse its output."""
    cargo = shutil.which("cargo", path=installation.environment["PATH"])
    if not cargo:
        raise Unavailable("cargo was not found. Install it with rustup.")
    no_wrappers = {"RUSTC": "rustc", "RUSTC_WRAPPER": "", "RUSTC_WORKSPACE_WRAPPER": ""}
    environment = {**os.environ, **installation.environment, **no_wrappers, "CARGO_HOME": str(cache.get_cargo_home())}
    config_flags = build_host_flags(manifest.parent)
    command = [cargo, *config_flags, *arguments, "--manifest-path", str(manifest)]
    # In the root directory, neither the project's cargo configuration nor its rust-toolchain.toml applies.
    process = await anyio.run_process(command, cwd="/", env=environment, check=False)
    if process.returncode:
        message = process.stderr.decode(errors="replace").strip()
        if "--offline" in config_flags:
            message += (
                "\nThe project defines its own registry, so nothing is downloaded for it. Run `cargo fetch` first."
            )
        raise CargoError(message)
    return dict(json.loads(process.stdout))


@contextmanager
def _preserve_lock_file(lock_file: Path) -> Iterator[list[str]]:
    """Yield the flags that keep `lock_file` unchanged. If cargo has to create it, it is removed on exit."""
    if os.path.lexists(lock_file):
        yield ["--locked"]
        return
    try:
        yield []
    finally:
        lock_file.unlink(missing_ok=True)


def _find_package(metadata: Json, manifest: Path) -> Json:
    packages: list[Json] = metadata["packages"]
    package = next((package for package in packages if Path(package["manifest_path"]) == manifest), None)
    if package is None:
        raise CargoError(f"{manifest} has no [package]; name the manifest of one of the workspace's members")
    if not _is_verified(package):
        raise CargoError(f"{manifest} lacks `verify = true` under [package.metadata.verus], so Verus never checks it")
    return package


def _select_target(package: Json, root: Path | None) -> tuple[Path, list[str]]:
    """Return the root file of the crate that `root` names (by default the first), and the flags that select it."""
    for target in package["targets"]:
        source, kind = Path(target["src_path"]).resolve(), target["kind"][0]
        if kind != "custom-build" and root in (None, source):
            is_named = kind in ("bin", "example", "test", "bench")
            return source, ["--package", package["name"], f"--{kind}={target['name']}" if is_named else "--lib"]
    raise CargoError(f"{root} is not the root of a crate of {package['manifest_path']}")


def _is_verified(package: Json) -> bool:
    return bool(((package["metadata"] or {}).get("verus") or {}).get("verify"))


def _find_verified_libraries(metadata: Json, package: Json, source: Path) -> tuple[tuple[str, Path], ...]:
    """Return the name and root of each direct Verus dependency of `package`, and of its library if `source` uses it."""
    packages = {entry["id"]: entry for entry in metadata["packages"]}
    node = next(node for node in metadata["resolve"]["nodes"] if node["id"] == package["id"])
    dependencies = [(dependency["name"], packages[dependency["pkg"]]) for dependency in node["deps"]]
    return tuple(
        (name or target["name"], Path(target["src_path"]))
        for name, dependency in (*dependencies, ("", package))
        if _is_verified(dependency) and not dependency["name"].startswith(("vstd", "verus_"))
        for target in dependency["targets"]
        if {"lib", "rlib"} & {*target["kind"]} and Path(target["src_path"]).resolve() != source
    )


def _collect_build_inputs(metadata: Json) -> set[Path]:
    """Return what an offline build reads: the packages, the manifests and configuration above them, and downloads."""
    workspace = Path(metadata["workspace_root"])
    packages = {Path(package["manifest_path"]).parent for package in metadata["packages"]}
    paths = {workspace, *packages, *find_config_files(workspace)}
    paths |= {cache.get_cargo_home() / name for name in ("registry", "git", "config.toml", "config")}
    paths |= {parent / "Cargo.toml" for package in packages for parent in package.parents}
    return {path for path in paths if path.exists()}


def _install_scripts(directory: Path) -> Path:
    """Write cargo.sh under its two names, unless it is there: cargo probes the compiler again if a wrapper changes."""
    script = Path(__file__).with_name("cargo.sh").read_bytes()
    for path in (directory / "cargo", directory / "wrapper"):
        if not os.access(path, os.X_OK) or path.read_bytes() != script:
            write_file(path, script, 0o755)
    return directory


def _build_focus_command(
    installation: Installation, task: Task, manifest: Path, source: Path, arguments: list[str], script_directory: Path
) -> Command:
    environment = {
        **{name: value for name, value in os.environ.items() if BUILD_VARIABLES.fullmatch(name)},
        **installation.environment,
        "CARGO": str(script_directory / "cargo"),
        "CARGO_HOME": str(cache.get_cargo_home()),
        "CARGO_INCREMENTAL": "0",
        "CARGO_TERM_COLOR": "never",
        "CAPTURE_ROOT": str(source),
        "CAPTURE_TUNABLES": SINGLE_HEAP_TUNABLES,
        "CAPTURE_TO": str(task.outputs),
        "CAPTURE_LIBRARY_VARIABLE": LIBRARY_PATH_VARIABLE,
        "CAPTURE_LIBRARY_PATH": installation.environment[LIBRARY_PATH_VARIABLE],
    }
    return Command([str(installation.root / "cargo-verus"), "focus", *arguments], environment, manifest.parent)


def _raise_build_error(stderr: str, vstd_packages: list[compatibility.VstdDependency], verus_version: str) -> NoReturn:
    """Raise Unavailable if Verus cannot compile vstd itself, which a version check can miss; otherwise CargoError."""
    if vstd_packages and "could not compile `vstd`" in stderr and "(signal: " not in stderr:
        cause = PANIC.search(stderr) or re.search(r"^error", stderr, re.MULTILINE)
        excerpt = "\n".join(stderr[cause.start() if cause else 0 :].splitlines()[:5])
        raise Unavailable(f"{compatibility.format_vstd_mismatch(vstd_packages[0], verus_version)}\n{excerpt}")
    raise CargoError(stderr)


def _check_recorded_flags(arguments: list[str], environment: dict[str, str], package: Json) -> None:
    """Raise CargoError if the project's manifest or cargo configuration makes Verus skip a check on `package`."""
    own_prefix = f"__VERUS_DRIVER_ARGS_FOR_{package['name']}-{package['version']}-"
    for name, value in environment.items():
        if name.strip() == "__VERUS_DRIVER_ARGS__" or name.strip().startswith(own_prefix):
            arguments = [*arguments, *value.split("__VERUS_DRIVER_ARGS_SEP__")]
    if flag := flags.find_check_skipping_flag(arguments):
        raise CargoError(
            f"cargo gives Verus {flag} for {package['name']}, so Verus would not check everything; "
            "remove the setting from Cargo.toml or .cargo/config.toml"
        )


def _copy_libraries(arguments: list[str], target_directory: Path, destination: Path) -> list[str]:
    """Copy the built dependencies, which the next cargo run may replace, and point `arguments` at the copies."""
    destination.chmod(0o755)
    for index, directory in enumerate(_find_library_directories(arguments, target_directory)):
        copy = destination / str(index)
        make_directory(copy, 0o755)
        for path in _list_libraries(directory):
            shared_copy = destination.with_name(f"library-{cache.compute_key(cache.get_fingerprint(path))}")
            if not shared_copy.exists():  # the packages of a workspace share 150 MB for vstd alone
                shutil.copyfile(path, shared_copy).chmod(0o755)
            (copy / path.name).hardlink_to(shared_copy)
        arguments = [argument.replace(str(directory), str(copy)) for argument in arguments]
    return arguments


def _find_library_directories(arguments: list[str], target_directory: Path) -> list[Path]:
    prefix = f"dependency={target_directory}"
    return [Path(argument.removeprefix("dependency=")) for argument in arguments if argument.startswith(prefix)]


def _list_libraries(directory: Path) -> list[Path]:
    """Symbolic links are left out: a build script could have linked to a file outside its container."""
    return [path for path in sorted(directory.glob("*")) if path.suffix in LIBRARY_SUFFIXES and path.resolve() == path]
