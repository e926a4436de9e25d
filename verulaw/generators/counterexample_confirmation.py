"""Confirm a failing run with Verus and with the compiled program. The interpreter alone never decides a verdict."""

import re
from codecs import BOM_UTF8
from typing import NamedTuple

import anyio

from verulaw.errors import get_first_error
from verulaw.generators.counterexample_printer import VIOLATION_PREFIX, CounterexamplePrinter
from verulaw.interpreter import FailureKind
from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.project.edits import Edit, EditedFiles
from verulaw.syntax import Function
from verus_runner.model import Runner, Verdict

_MODULE_NAME = "verulaw_counterexample"
_PANIC_PATTERNS = {
    FailureKind.OVERFLOW: "with overflow",
    FailureKind.DIVISION: "by zero|of zero",
    FailureKind.INDEX: "out of bounds|out of range|slice index|with overflow",
    FailureKind.PRECONDITION: "^(?!not (yet )?implemented)",
    FailureKind.POSTCONDITION: VIOLATION_PREFIX,
}


class Confirmation(NamedTuple):
    test: str
    method: str  # completes "confirmed by ..."


def is_confirmable(function: Function, kind: FailureKind) -> bool:
    if function.mode == "proof":
        return kind is FailureKind.POSTCONDITION and not function.trait
    return function.mode == "exec" and kind in _PANIC_PATTERNS


async def confirm_failure(crate: Crate, runner: Runner, printer: CounterexamplePrinter) -> Confirmation | None:
    """Raises Unsupported if a value has no literal."""
    function = printer.function
    if function.mode == "proof":
        disproof = printer.format_disproof()
        is_verified = await _verify_any(crate, runner, function, disproof)
        return Confirmation(disproof, "Verus, which accepts this disproof") if is_verified else None
    body, statements, verdicts = printer.format_verified_call(), printer.format_test_statements(), list[bool]()

    async def verify_call() -> None:
        callers = f"fn linear() {{ {body} }}\n#[verifier::nonlinear] fn nonlinear() {{ {body} }}"
        verdicts.append(await _verify_any(crate, runner, function, callers))

    try:
        async with anyio.create_task_group() as group:
            group.start_soon(verify_call)
            message = await _run_statements(crate, runner, function, statements)
    except ExceptionGroup as errors:
        raise get_first_error(errors) from None
    if message is None or not re.search(_PANIC_PATTERNS[printer.failure.kind], message) or not all(verdicts):
        return None
    outcome = "it gives the outcome in the test" if message.startswith(VIOLATION_PREFIX) else f"it panics: {message}"
    return Confirmation(printer.format_test(), f"Verus and by running the compiled function; {outcome}")


def _append_to_module(crate: Crate, function: Function, text: str) -> Edit:
    module = next((node for node in reversed(crate.get_enclosing_nodes(function)) if node.kind == "mod"), None)
    offset = module.end - 1 if module else len(crate.files[function.file])
    return Edit(function.file, offset, offset, f"\n{text}\n")


async def _verify_any(crate: Crate, runner: Runner, function: Function, items: str) -> bool:
    """Return whether Verus verifies one of the functions in `items`.

    They go in a child module of that of `function`. It sees the same private items, but an error in the parent, such
    as a missing `decreases` clause, does not abort its verification.
    """
    module = (
        f"mod {_MODULE_NAME} {{ use super::*; use ::vstd::view::View as _; ::vstd::prelude::verus! {{\n{items}\n}} }}"
    )
    edited = EditedFiles(crate.files, [_append_to_module(crate, function, module)])
    flags = ("--verify-only-module", "::".join((*function.module, _MODULE_NAME)), "--cap-lints", "allow")
    result = await runner.verify(crate.build_job(edited.files, *flags, timeout=LIMITS.confirmation_seconds))
    if result.verdict is Verdict.VERIFIED:
        return True
    passed = (name for name, is_verified in result.functions.items() if is_verified)
    return (
        result.verdict is Verdict.FAILED and function.mode == "exec" and any(f"{_MODULE_NAME}::" in n for n in passed)
    )


async def _run_statements(crate: Crate, runner: Runner, function: Function, statements: list[str]) -> str | None:
    """Compile `statements` in the module of `function` and run them. Return the panic message, if they panic."""
    entry_point = (
        '#[verifier::external] #[unsafe(export_name = "main")] extern "C" fn verulaw_replay() -> i32 {\n'
        "extern crate std; use std::{prelude::v1::*, vec};\n"
        f"std::panic::catch_unwind(|| {{ {' '.join(statements)} }}).is_err() as i32 }}"
    )
    start = len(BOM_UTF8) if crate.files[crate.root].startswith(BOM_UTF8) else 0
    edits = [Edit(crate.root, start, start, "#![no_main] "), _append_to_module(crate, function, entry_point)]
    flags = ("--no-verify", "-C", "overflow-checks=on", "--cap-lints", "allow")
    execution = await runner.execute(
        crate.build_job(EditedFiles(crate.files, edits).files, *flags, timeout=LIMITS.confirmation_seconds)
    )
    panic = re.search(r"panicked at .*\n(.*)", execution.stderr) if execution.status else None
    return panic[1] if panic else None
