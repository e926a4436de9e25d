"""Select where commands run, on the host or in containers, and keep the shells there."""

import logging
from functools import partial

import anyio

from verus_runner.container import NO_MOUNTS, Engine, Mounts, find_engines
from verus_runner.installation import Installation
from verus_runner.model import Choice, Unavailable
from verus_runner.shell import Command, Shell

NO_ENGINE_REMEDY = "Install Podman or start Docker (on Linux), or use --runner local."

_logger = logging.getLogger("verus_runner")


class Backend:
    """One shell on the host, or one container for each requested set of mounts."""

    def __init__(self, choice: Choice, installation: Installation | None = None) -> None:
        """`installation` is the host's Verus, which is mounted into each container."""
        self.engine: Engine | None = None
        self.problems: list[str] = []  # the error of each engine that is installed but not used
        self._choice = choice
        self._installation = installation
        self._shells: dict[Mounts, Shell] = {}
        self._is_selected = False
        self._selection_lock = anyio.Lock(fast_acquire=True)

    @property
    def name(self) -> str:
        return self.engine.name if self.engine else "local"

    async def open(self) -> None:
        """Start the first shell. An engine that worked last time starts in the background."""
        self.engine = next((engine for engine in self._find_candidates() if engine.read_status()[0]), None)
        if self.engine:
            self._start_shell(NO_MOUNTS)
        else:
            await self._select_engine()

    def close(self) -> None:
        while self._shells:
            self._shells.popitem()[1].close()

    async def get_shell(self, mounts: Mounts = NO_MOUNTS) -> Shell:
        """Return a running shell that can access `mounts` and Verus."""
        async with self._selection_lock:
            if not self._is_selected:
                try:
                    await self._start_shell(NO_MOUNTS).wait_until_ready()
                    self._is_selected = True
                except Unavailable:
                    await self._select_engine()
        shell = self._start_shell(mounts if self.engine else NO_MOUNTS)
        await shell.wait_until_ready()
        return shell

    def _find_candidates(self) -> list[Engine]:
        if self._choice == "local":
            return []
        verus = self._installation
        return find_engines((verus.root, verus.sysroot, verus.z3) if verus else ())

    async def _select_engine(self) -> None:
        self.problems.clear()
        for engine in self._find_candidates():
            _, recent_error = engine.read_status()
            error = recent_error if recent_error and self._choice == "auto" else await self._try_engine(engine)
            if error is None:
                break
            self.problems.append(f"{engine.name}: {error}")
        else:
            if self._choice == "container":
                raise Unavailable("\n".join(["No container engine works.", *self.problems, NO_ENGINE_REMEDY]))
            if self.problems:
                _logger.warning(
                    "warning: no container engine works, so Verus and the project's code run unconfined "
                    "(`--runner local` selects this, and `--runner container` forbids it).\n%s",
                    "\n".join(self.problems),
                )
            self.close()
            self.engine = None
            self._start_shell(NO_MOUNTS)
        self._is_selected = True

    async def _try_engine(self, engine: Engine) -> str | None:
        """Switch to `engine`, and return its error if it cannot run Verus."""
        self.close()
        self.engine = engine
        message = None
        try:
            await engine.prepare_image()
            await self._check_programs(self._start_shell(NO_MOUNTS))
        except Unavailable as error:
            message = str(error) or "it failed without a message"
        engine.write_status(message)
        return message

    async def _check_programs(self, shell: Shell) -> None:
        """A container may start and still lack a library that Verus needs, or the permission to read it."""
        await shell.wait_until_ready()
        if not self._installation:
            return
        for program in (self._installation.root / "verus", self._installation.z3):
            with shell.create_task() as task:
                command = Command([str(program), "--version"], self._installation.environment, task.outputs)
                if await shell.run_command(task, command):
                    raise Unavailable(f"{program} does not run in a container: {task.read_output('stderr').strip()}")

    def _start_shell(self, mounts: Mounts) -> Shell:
        """Return the shell for `mounts`, starting it if there is none."""
        if mounts not in self._shells:
            self._shells[mounts] = Shell(partial(self.engine.build_command, mounts) if self.engine else None)
        return self._shells[mounts]
