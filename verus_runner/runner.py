"""The Runner: Verus runs, compiled programs and live solvers, on either back end."""

import hashlib
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import anyio

from verus_runner import cache, flags
from verus_runner.backend import Backend
from verus_runner.container import Mounts, get_configured_image
from verus_runner.diagnostics import find_reported_status, find_unrecognised_errors, parse_result
from verus_runner.image import inspect_image
from verus_runner.installation import SINGLE_HEAP_TUNABLES, Installation
from verus_runner.model import (
    CargoRequest,
    CargoTarget,
    Choice,
    Execution,
    Job,
    Progress,
    Result,
    Solver,
    Unavailable,
    Verdict,
    count_cpus,
)
from verus_runner.selection import is_requested_version, provide_verus
from verus_runner.shell import Command, Shell, Task, write_file
from verus_runner.slow_queries import SlowQueryMonitor
from verus_runner.solver import start_z3
from verus_runner.vstd import fetch_vstd_sources

# The most that a compiled program may print, so that a printing loop cannot fill the disk.
MAX_PROGRAM_OUTPUT_KILOBYTES = 16 << 10

# Above this size start-up matters less, and Verus's threads should not contend for one heap.
SMALL_CRATE_BYTES = 256 << 10

REPORTING_FLAGS = ("--error-format=json", "--output-json", "--time")
# Those of cargo's options that decide what the source means.
_SOURCE_OPTIONS = ("--cfg", "--edition", "--crate-name")
# The interval at which a run's output is read, as a fraction of its duration so far, or of one second.
_POLL_FRACTION = 0.02

_logger = logging.getLogger("verus_runner")


class VerusRunner:
    def __init__(self, installation: Installation, backend: Backend, jobs: int, vstd_error: str = "") -> None:
        """`vstd_error` says why `installation` has no vstd sources, and how to get them."""
        self.installation = installation
        self.backend = backend
        self._slots = anyio.Semaphore(jobs)
        self._vstd_error = vstd_error
        self._reported_messages: set[str] = set()

    @property
    def name(self) -> str:
        return self.backend.name

    @property
    def version(self) -> str:
        return self.installation.version

    @property
    def vstd(self) -> Path:
        if self.installation.vstd is None:
            raise Unavailable(self._vstd_error)
        return self.installation.vstd

    async def verify(self, job: Job) -> Result:
        async with self._run_verus(job) as (result, _, _):
            self._report_unrecognised_errors(job, result)
            return result

    def hash_inputs(self, job: Job) -> str | None:
        arguments, paths = flags.resolve_paths(job.flags)
        if (job.cargo and not job.cargo.digest) or any(path.suffix not in flags.INERT_SUFFIXES for path in paths):
            return None
        installation = self.installation
        try:
            programs = [cache.get_fingerprint(path) for path in (installation.z3, *sorted(installation.root.iterdir()))]
            libraries = [hashlib.sha256(path.read_bytes()).digest() for path in sorted(paths)]
        except OSError:
            return None
        solvers = sorted(item for item in installation.environment.items() if item[0] != "PATH")
        cargo_digest = job.cargo and job.cargo.digest
        inputs = self.version, get_configured_image(), programs, solvers, job.root, arguments, libraries, cargo_digest
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    async def execute(self, job: Job, *, timeout: float = 10, memory: int = 1 << 30) -> Execution:
        async with self._run_verus(job, compile_program=True) as (result, shell, build_task):
            if result.verdict is not Verdict.VERIFIED or not shell or not build_task:
                return Execution(result)
            limits = [f"-v {memory >> 10}", f"-f {MAX_PROGRAM_OUTPUT_KILOBYTES}"]
            with shell.create_task() as task:
                status = None
                with anyio.move_on_after(timeout):
                    command = Command([str(build_task.outputs / "program")], {}, task.outputs, limits)
                    status = await shell.run_command(task, command)
                return Execution(result, status, task.read_output("stdout"), task.read_output("stderr"))

    @asynccontextmanager
    async def solver(self) -> AsyncIterator[Solver]:
        async with start_z3(await self.backend.get_shell(), self.installation.z3) as solver:
            yield solver

    async def cargo(self, request: CargoRequest) -> CargoTarget:
        from verus_runner.cargo import capture_target

        with _translate_disk_errors():
            return await capture_target(self.installation, self.backend, request)

    @asynccontextmanager
    async def _run_verus(
        self, job: Job, compile_program: bool = False
    ) -> AsyncIterator[tuple[Result, Shell | None, Task | None]]:
        """Run Verus on `job`, and keep its output files until the block exits."""
        start_time = time.monotonic()
        arguments, paths = flags.resolve_paths([flag for flag in job.flags if flag not in REPORTING_FLAGS])
        mounts = Mounts(frozenset([*paths, *(job.cargo.directories if job.cargo else ())]))
        shell = task = status = monitor = None
        with ExitStack() as stack:
            with anyio.move_on_after(job.timeout), _translate_disk_errors():
                shell = await self.backend.get_shell(mounts)
                async with self._slots:
                    start_time = time.monotonic()
                    task = stack.enter_context(shell.create_task())
                    _write_crate(job, task.inputs / "crate")
                    command = self._build_command(job, arguments, task, compile_program)
                    run_verus = partial(_run_until_report, shell, task, command)
                    if job.query_timeout is None:
                        status = await run_verus()
                    else:
                        monitor = SlowQueryMonitor(partial(task.read_output, "stderr"))
                        status = await monitor.run_with_timeout(run_verus, job.query_timeout)
            stdout, stderr = (task.read_output("stdout"), task.read_output("stderr")) if task else ("", "")
            result = parse_result(status, stdout, stderr, time.monotonic() - start_time)
            if monitor and status is None:
                result = replace(result, slow_queries=monitor.find_slowest_queries())
            yield replace(result, smt_logs=_read_smt_logs(task) if task else {}, runner=self.name), shell, task

    def _build_command(self, job: Job, arguments: list[str], task: Task, compile_program: bool) -> Command:
        environment = {**self.installation.environment, "TMPDIR": str(task.outputs)}
        if sum(map(len, job.files.values())) < SMALL_CRATE_BYTES:
            environment["GLIBC_TUNABLES"] = SINGLE_HEAP_TUNABLES
        cargo_arguments: list[str] = []
        if job.cargo:
            arguments = flags.remove_options(arguments, "--crate-type", "--crate-name", "--edition")
            variables = dict(job.cargo.environment)
            if compile_program:  # cargo only checked the dependencies, so only Verus's own vstd can be linked
                options = flags.parse_options(job.cargo.flags, _SOURCE_OPTIONS)
                cargo_arguments = [f"{name}={value}" for name, value in options if value is not None]
                variables = {name: value for name, value in variables.items() if not name.startswith("__VERUS_")}
            else:
                cargo_arguments = ["rustc", *job.cargo.flags]
            environment = {**variables, **environment}
        if compile_program:
            arguments = [*flags.remove_options(arguments, "--crate-type"), "--crate-type=bin", "--compile"]
            arguments += ["-o", str(task.outputs / "program")]
        else:
            arguments = [*arguments, "--out-dir", str(task.outputs)]
        if job.log_smt:
            arguments += ["--log", "smt", "--log-dir", str(task.outputs / "log")]
        root = f"./{job.root}" if job.root.startswith(("-", "@")) else job.root
        launcher = str(self.installation.root / "verus")
        command_line = [launcher, *cargo_arguments, *REPORTING_FLAGS, root, *arguments]
        return Command(command_line, environment, task.inputs / "crate")

    def _report_unrecognised_errors(self, job: Job, result: Result) -> None:
        """Log each unrecognised message once, unless the job's own source has that text, as with `custom_err`."""
        for error in find_unrecognised_errors(result):
            if error.message not in self._reported_messages:
                self._reported_messages.add(error.message)
                if not any(error.message.encode() in source for source in job.files.values()):
                    _logger.warning(
                        "warning: Verus %s gave an unrecognised error, which is treated as a generic obligation: %r",
                        self.version,
                        error.message,
                    )


async def _run_until_report(shell: Shell, task: Task, command: Command) -> int:
    """Return Verus's exit status. After its report it only frees its memory, which takes a quarter of a small run."""
    shell.start_command(task, command)
    start_time = time.monotonic()
    while (status := find_reported_status(task.read_output("stdout"))) is None:
        with anyio.move_on_after(_POLL_FRACTION * max(1, time.monotonic() - start_time)):
            return await shell.wait_for_status(task)
    return status


def _write_crate(job: Job, directory: Path) -> None:
    if job.root not in job.files:
        raise ValueError(f"the crate root {job.root} is not among the job's files")
    for name, data in job.files.items():
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"{name} is outside the job's directory")
        write_file(directory / path, data)


def _read_smt_logs(task: Task) -> dict[str, str]:
    return {path.name: task.read_output(f"log/{path.name}") for path in sorted(task.outputs.glob("log/*.smt2"))}


@contextmanager
def _translate_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"Cannot write Verus's working files: {error}. Free some space, or set TMPDIR.") from error


@asynccontextmanager
async def start_runner(
    choice: Choice,
    jobs: int | None,
    progress: Progress | None,
    verus_version: str | None,
    project: Path | None,
    download_vstd: bool = True,
) -> AsyncIterator[VerusRunner]:
    if choice != "local" and get_configured_image():
        host_installation, backend = None, Backend("container")
    else:
        host_installation = await provide_verus(verus_version, project, progress)
        backend = Backend(choice, host_installation)
    try:
        with _translate_disk_errors():
            await backend.open()
            installation = host_installation or await inspect_image(await backend.get_shell())
        if not host_installation and not is_requested_version(installation.version, verus_version):
            raise Unavailable(
                f"`verus_version` is {verus_version}, but VERULAW_IMAGE holds Verus {installation.version}. "
                "Build the image for that release, or unset VERULAW_IMAGE."
            )
        vstd_error = ""
        if installation.vstd is None and download_vstd:
            try:
                installation = replace(installation, vstd=await fetch_vstd_sources(installation.vstd_version, progress))
            except Unavailable as error:  # raised again by `vstd`, since verification alone needs no sources
                vstd_error = str(error)
        yield VerusRunner(installation, backend, jobs or count_cpus(), vstd_error)
    finally:
        backend.close()
