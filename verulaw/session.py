"""Build a Session from settings. Every command, the MCP server and the Python API start here."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from verulaw.errors import BadInput
from verulaw.events import Event, Listener, RunStarted
from verulaw.generators.defaults import get_default_generators
from verulaw.generators.protocol import Generator
from verulaw.project.crate import Crate
from verulaw.project.load import ModuleTree
from verulaw.search.session import Session
from verulaw.settings import Settings
from verulaw.store import get_cached_proof
from verus_runner import CargoRequest, Progress, Runner, open_runner


def combine_listeners(*listeners: Listener) -> Listener:
    """Return a listener that forwards every event to `listeners`."""

    def forward_event(event: Event) -> None:
        for listener in listeners:
            listener(event)

    return forward_event


def find_manifest(trees: Iterable[ModuleTree]) -> Path | None:
    """Return the manifest of the first cargo package among `trees`. Its Cargo.lock selects the Verus release."""
    return next((tree.package.manifest for tree in trees if tree.package), None)


def open_configured_runner(
    settings: Settings, manifest: Path | None = None, download: Progress | None = None
) -> AbstractAsyncContextManager[Runner]:
    return open_runner(
        settings.runner, jobs=settings.jobs, progress=download, verus_version=settings.verus_version, project=manifest
    )


async def build_cargo_crate(tree: ModuleTree, settings: Settings, runner: Runner) -> Crate:
    """Build the dependencies of the cargo package of `tree`, and return its crate."""
    assert tree.package
    request = CargoRequest(tree.package.manifest, tree.root, settings.features, settings.default_features)
    return tree.build_cargo_crate(settings.verus_flags, await runner.cargo(request))


@asynccontextmanager
async def open_session(
    settings: Settings,
    command: str,
    label: str,
    listen: Listener,
    download: Progress | None = None,
    manifest: Path | None = None,
) -> AsyncIterator[Session]:
    """Start the runner and the model, and emit `RunStarted` to `listen`."""
    async with AsyncExitStack() as stack:
        model_name = None if settings.no_model else settings.model.name
        generators: list[Callable[[], Generator]] | None = None
        ranker = None
        if model_name:
            from verulaw.generators.llm.connect import open_model
            from verulaw.search.completion import complete_proof

            prover, ranker = await stack.enter_async_context(open_model(settings.model, settings.exhaustive))
            generators = (
                [*get_default_generators(), partial(prover, complete=complete_proof)]
                if settings.rules
                else [partial(prover, head_start=0)]
            )
        elif not settings.rules:
            raise BadInput("--no-rules needs a model")
        runner = await stack.enter_async_context(open_configured_runner(settings, manifest, download))
        listen(RunStarted(command, label, runner.version, runner.name, model_name))
        yield Session(
            runner,
            listen,
            timeout=settings.timeout,
            jobs=settings.jobs,
            get_cached_proof=partial(get_cached_proof, settings.db),
            generators=generators,
            ranker=ranker,
            contracts=settings.contracts,
            exhaustive=settings.exhaustive,
            caches_verdicts=command != "ci",
        )
