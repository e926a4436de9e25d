"""Find Docker or Podman, and build the command line that starts a shell in a container.

The default image is empty. The host's system directories, Verus and its toolchain are mounted into it read-only, so it
needs no registry, is never out of date, and has the host's linker.
"""

import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import anyio

from verus_runner import cache
from verus_runner.model import Unavailable

EMPTY_IMAGE = "localhost/verulaw-empty:1"
EMPTY_TAR = bytes(10240)
SYSTEM_PATHS = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/nix/store"]
NOBODY_ID = 65534
ENGINE_RECORD_PREFIX = "engine-"

# The container's share of physical memory: a Z3 that exceeds it is killed before the machine starts to swap.
MEMORY_FRACTION = 0.75
# Threads and processes. A Verus run has a few for each CPU, so this stops only a fork bomb.
MAX_PROCESSES = 4096
# For `image inspect` and `import`.
ENGINE_TIMEOUT_SECONDS = 20
# `auto` skips a failed engine for this long, so that a broken one does not slow every command.
RETRY_DELAY_SECONDS = 600


@dataclass(frozen=True)
class Mounts:
    readable: frozenset[Path] = frozenset()
    writable: frozenset[Path] = frozenset()


NO_MOUNTS = Mounts()


@dataclass(frozen=True)
class Engine:
    name: str
    program: Path
    image: str
    tools: tuple[Path, ...]  # mounted into every container

    def build_command(self, mounts: Mounts, scratch: Path) -> list[str]:
        """Return the arguments that run a command in a new container, which is removed when the command exits."""
        memory = int(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * MEMORY_FRACTION)
        system_paths = [Path(path) for path in SYSTEM_PATHS if self.image == EMPTY_IMAGE and Path(path).exists()]
        arguments = [
            *(str(self.program), "run", "--rm", "--interactive", "--pull=never", f"--name={scratch.name}"),
            *("--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
            *("--security-opt=label=disable", "--log-driver=none", "--tmpfs=/tmp:rw,exec,mode=1777", "--workdir=/"),
            f"--user={os.getuid() or NOBODY_ID}:{os.getgid() or NOBODY_ID}",
            *(f"--memory={memory}", f"--pids-limit={MAX_PROCESSES}"),
            *_build_volume_flags([*system_paths, *self.tools, *mounts.readable, scratch / "in"], "ro"),
            *_build_volume_flags([*mounts.writable, scratch / "out"], "rw"),
        ]
        if self.name == "podman":
            arguments += ["--http-proxy=false", *(["--userns=keep-id"] if os.getuid() else []), *_build_ulimit_flags()]
        return [*arguments, self.image]

    async def prepare_image(self) -> None:
        """Create the empty image if it is missing. Raises Unavailable if the engine or another image is unusable."""
        if self.name == "docker" and not has_local_docker_socket():
            raise Unavailable("there is no Docker daemon socket on this machine")
        if (await self._run_subcommand("image", "inspect", self.image)).returncode == 0:
            return
        if self.image != EMPTY_IMAGE:
            raise Unavailable(f"there is no image {self.image}; build it, or unset VERULAW_IMAGE")
        process = await self._run_subcommand("import", "-", self.image, stdin=EMPTY_TAR)
        if process.returncode:
            raise Unavailable(process.stderr.decode(errors="replace").strip())

    def read_status(self) -> tuple[bool, str | None]:
        """Return whether the engine started last time, and its error if it failed within RETRY_DELAY_SECONDS."""
        record = cache.read_record(self._record_name)
        if not record:
            return False, None
        return record["error"] is None, record["error"] if time.time() - record["time"] <= RETRY_DELAY_SECONDS else None

    def write_status(self, error: str | None) -> None:
        cache.write_record(self._record_name, {"error": error, "time": time.time()})

    @property
    def _record_name(self) -> str:
        docker_state = os.environ.get("DOCKER_HOST"), self.name == "docker" and has_local_docker_socket()
        fingerprint = cache.get_fingerprint(self.program)
        return ENGINE_RECORD_PREFIX + cache.compute_key(fingerprint, self.image, self.tools, docker_state)

    async def _run_subcommand(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        def run_process() -> subprocess.CompletedProcess[bytes]:
            command = [str(self.program), *arguments]
            return subprocess.run(command, input=stdin, capture_output=True, timeout=ENGINE_TIMEOUT_SECONDS)

        try:
            return await anyio.to_thread.run_sync(run_process, abandon_on_cancel=True)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable(str(error)) from error


def get_configured_image() -> str | None:
    """Return the image, holding its own Verus, that VERULAW_IMAGE names."""
    return os.environ.get("VERULAW_IMAGE")


def find_engines(tools: tuple[Path, ...] = ()) -> list[Engine]:
    """Return the installed engines. Mounted programs and named pipes need one that shares this machine's kernel."""
    if sys.platform != "linux":
        return []
    image = get_configured_image() or EMPTY_IMAGE
    return [Engine(name, Path(path), image, tools) for name in ("podman", "docker") if (path := shutil.which(name))]


def has_local_docker_socket() -> bool:
    if host := os.environ.get("DOCKER_HOST"):
        return host.startswith("unix://") and Path(host.removeprefix("unix://")).exists()
    directories = ["/var/run", os.environ.get("XDG_RUNTIME_DIR", "/run")]
    return any(Path(directory, "docker.sock").exists() for directory in directories)


def _build_ulimit_flags() -> list[str]:
    """Podman's default limits may exceed the hard limits of this process, and then no container starts."""
    pid_max = int(Path("/proc/sys/kernel/pid_max").read_text())
    files, processes = (resource.getrlimit(limit)[1] for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC))
    processes = pid_max if processes == resource.RLIM_INFINITY else min(processes, pid_max)
    return [f"--ulimit=nofile={files}:{files}", f"--ulimit=nproc={processes}:{processes}"]


def _build_volume_flags(paths: Iterable[Path], mode: str) -> list[str]:
    """Mount each of `paths` at its host path, so that no flag or diagnostic needs translating."""
    unique_paths = set(paths)
    outermost = sorted(path for path in unique_paths if unique_paths.isdisjoint(path.parents))
    if invalid := [path for path in outermost if ":" in str(path)]:
        raise Unavailable(f"{invalid[0]} cannot be mounted, as its name has a colon; use --runner local")
    return [f"--volume={path}:{path}:{mode}" for path in outermost]
