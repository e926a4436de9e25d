"""The Python API, described in docs/api.md.

Each function has an `_async` variant. Keyword arguments are settings, and override the settings files. Invalid
arguments or source raise BadInput, and a missing tool raises Unavailable.
"""

import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial as bind_arguments
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import anyio

from verulaw.commands.check import check_text
from verulaw.commands.lemmas import find_lemmas
from verulaw.commands.obligations import list_obligations
from verulaw.commands.prove import CrateAction, process_targets, prove_selection, prove_selection_partially
from verulaw.commands.simplify import SETTING_OVERRIDES, simplify_selection
from verulaw.commands.stabilize import stabilize_selection
from verulaw.errors import BadInput, get_first_error
from verulaw.events import Listener, Obligation, Outcome, Status
from verulaw.limits import LIMITS
from verulaw.report.findings import Findings
from verulaw.search.check import Checked
from verulaw.semantics.lemma_search import Lemma
from verulaw.settings import load_api_settings
from verus_runner import CargoError, Unavailable

__all__ = [
    "BadInput",
    "Checked",
    "Lemma",
    "Obligation",
    "Outcome",
    "Proofs",
    "Status",
    "Unavailable",
    "check",
    "check_async",
    "obligations",
    "obligations_async",
    "prove",
    "prove_async",
    "search_lemmas",
    "search_lemmas_async",
    "simplify",
    "simplify_async",
    "stabilize",
    "stabilize_async",
]

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Proofs:
    findings: Findings

    @property
    def ok(self) -> bool:
        """Whether every target verifies with the patch."""
        return self.findings.is_complete

    @property
    def outcomes(self) -> list[Outcome]:
        return [
            replace(outcome, name=crate_findings.format_path(outcome.name))
            for crate_findings, outcome in self.findings.iterate_outcomes()
        ]

    @property
    def patch(self) -> str:
        return self.findings.format_patch()

    @property
    def errors(self) -> list[str]:
        """The errors of crates that could not be processed, if others could."""
        return self.findings.list_errors()

    def write(self) -> list[Path]:
        """Write the proofs to the files, unless those were edited since they were read."""
        self.findings.write_files()
        return self.findings.written_paths


@contextmanager
def _unwrap_errors() -> Iterator[None]:
    """Raise BadInput and Unavailable without the exception groups that task groups wrap them in."""
    try:
        yield
    except CargoError as error:
        raise BadInput(str(error)) from error
    except ExceptionGroup as group:
        if not (expected_errors := group.subgroup((BadInput, Unavailable))):
            raise
        raise get_first_error(expected_errors) from None


async def prove_async(
    *targets: str | Path, partial: bool = False, listen: Listener = lambda event: None, **settings: Any
) -> Proofs:
    """Like `verulaw prove`. No file changes until `write` is called on the result."""
    action = prove_selection_partially if partial else prove_selection
    return await _build_patch("prove", action, targets, listen, settings)


async def simplify_async(*targets: str | Path, listen: Listener = lambda event: None, **settings: Any) -> Proofs:
    """Like `verulaw simplify`. No file changes until `write` is called on the result."""
    return await _build_patch("simplify", simplify_selection, targets, listen, settings | SETTING_OVERRIDES)


async def stabilize_async(
    *targets: str | Path,
    check: bool = False,
    seeds: int = LIMITS.measured_seed_count,
    listen: Listener = lambda event: None,
    **settings: Any,
) -> Proofs:
    """Like `verulaw stabilize`. No file changes until `write` is called on the result."""
    if not isinstance(seeds, int) or seeds < 1:
        raise BadInput(f"`seeds` must be a positive integer, not {seeds!r}")
    action = bind_arguments(stabilize_selection, seed_count=seeds, repairs=not check)
    return await _build_patch("stabilize", action, targets, listen, settings | SETTING_OVERRIDES)


async def _build_patch(
    command: str, action: CrateAction, targets: Sequence[str | Path], listen: Listener, keywords: dict[str, Any]
) -> Proofs:
    findings = Findings()
    with _unwrap_errors():
        settings = load_api_settings(*targets, **keywords)
        await process_targets(
            list(map(str, targets)), settings, findings, action=action, command=command, listen=listen
        )
    if all(crate_findings.error for crate_findings in findings.crates):
        raise BadInput("\n".join(findings.list_crate_errors()))
    return Proofs(findings)


async def obligations_async(*targets: str | Path, **settings: Any) -> dict[str, list[Obligation]]:
    """Return the obligations that Verus cannot discharge, by target name. No search is run."""
    with _unwrap_errors():
        return await list_obligations(list(map(str, targets)), load_api_settings(*targets, **settings))


async def check_async(original: str | Path, candidate: str, **settings: Any) -> Checked:
    """Like `verulaw check`, with `candidate` given as text."""
    if not isinstance(candidate, str):
        raise BadInput(f"the candidate must be the text of a file, not a {type(candidate).__name__}")
    with _unwrap_errors():
        source = candidate.encode(errors="surrogatepass")
        crate, result = await check_text(Path(original), source, load_api_settings(original, **settings))
    complaints = [
        replace(complaint, file=os.path.relpath(crate.directory / complaint.file)) for complaint in result.complaints
    ]
    return replace(result, complaints=tuple(complaints))


async def search_lemmas_async(
    query: str, path: str | Path | None = None, limit: int = 10, **settings: Any
) -> list[Lemma]:
    """Return the lemmas of vstd, and of the crate that contains `path`, that best match a formula or keywords."""
    with _unwrap_errors():
        return await find_lemmas(query, path, limit, load_api_settings(path or ".", **settings))


def _make_blocking(function: Callable[Arguments, Awaitable[Value]]) -> Callable[Arguments, Value]:
    @wraps(function)
    def run_function(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        return anyio.run(lambda: function(*arguments, **keywords))

    return run_function


prove = _make_blocking(prove_async)
simplify = _make_blocking(simplify_async)
stabilize = _make_blocking(stabilize_async)
obligations = _make_blocking(obligations_async)
check = _make_blocking(check_async)
search_lemmas = _make_blocking(search_lemmas_async)
