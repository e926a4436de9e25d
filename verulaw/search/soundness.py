"""Independent confirmation of new proof text that uses a construct for which the Verus release in use is unsound."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from verulaw.project.crate import Crate, apply_changes
from verulaw.project.edits import Edit, EditedFiles
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.annotation_traits import get_identifiers
from verulaw.proof.ghost import get_mentioned_names
from verulaw.proof.guard import literal_types
from verulaw.proof.guard.forms import analyse_form
from verulaw.proof.guard.reachability import ItemContext, get_crate_index
from verulaw.proof.guard.soundness_bugs import (
    COMPUTE,
    GHOST_TYPE_INFERENCE,
    BugUse,
    SoundnessBug,
    find_new_uses,
    find_uses,
)
from verulaw.proof.outline import find_changed_items
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function, Node
from verulaw.syntax.imports import flatten_imports, is_import
from verulaw.syntax.ranges import desugar_ranges
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Assert, Closure, Let
from verus_runner.model import Runner, Verdict
from verus_runner.releases import Release, parse_release

_COMPUTE_PROVER = re.compile(rb"\s*\bby\s*\(\s*compute(?:_only)?\s*\)")
_UNCONFIRMED = ", and the claim is not confirmed independently"


@dataclass(frozen=True)
class UnsoundUse:
    file: str
    offset: int  # in the changed text
    reason: str


async def find_unsound_uses(before: Crate, after: Crate, runner: Runner, timeout: float) -> list[UnsoundUse]:
    """Return the unconfirmed uses of soundness bugs that `after` adds to `before`."""
    release = parse_release(runner.version)
    uses = list(find_new_uses(before, after, release))
    if certain := [use for use in uses if use.bug is not COMPUTE]:
        return [UnsoundUse(use.file, use.node.start, use.bug.describe_rejection(release)) for use in certain]
    symbol_table = SymbolTable(after, runner.vstd)
    claims = [
        use
        for use in uses
        if not _evaluates_to_true(symbol_table, after.find_function_at(use.file, use.node.start), use.node)
    ]
    if claims and not await _is_proved_by_solver(before, after, claims, runner, timeout):
        return [
            UnsoundUse(use.file, use.node.start, COMPUTE.describe_rejection(release, _UNCONFIRMED)) for use in claims
        ]
    if release >= GHOST_TYPE_INFERENCE.fixed_in:
        return []
    return [
        UnsoundUse(new.file, change[0], GHOST_TYPE_INFERENCE.describe_rejection(release, f": {change[1]}"))
        for old, new in _find_changed_executable_functions(before, after)
        if (change := await _find_type_change(before, after, old, new, runner, timeout))
    ]


def screen_annotations(
    symbol_table: SymbolTable, function: Function, annotations: Collection[Annotation], release: Release
) -> dict[Annotation, str]:
    """Return the reason for each of `annotations` that `find_unsound_uses` would reject, as far as its text shows.

    This lets the search look for another proof; acceptance does not rely on it.
    """
    items = [
        analyse_form("item", annotation.text) for annotation in annotations if annotation.kind is AnnotationKind.ITEM
    ]
    new_names = {node.text for form in items for node in (*form.items, *form.methods)}
    return {
        annotation: bug.describe_rejection(release, _UNCONFIRMED if bug is COMPUTE else "")
        for annotation in annotations
        for bug, node in _find_unconfirmed_uses(symbol_table, function, annotation, release)
        if bug is not COMPUTE or new_names.isdisjoint(get_identifiers(annotation)) or node.kind != "assert"
    }


@lru_cache(maxsize=16384)
def _find_unconfirmed_uses(
    symbol_table: SymbolTable, function: Function, annotation: Annotation, release: Release
) -> list[tuple[SoundnessBug, Node]]:
    if annotation.kind is AnnotationKind.ITEM and not annotation.parent:
        return []
    root = Node("attr", annotation.text) if annotation.kind is AnnotationKind.ATTRIBUTE else annotation.get_term()
    uses = find_uses(root, _get_context(symbol_table.crate, function), release)
    return [
        (bug, node) for bug, node in uses if bug is not COMPUTE or not _evaluates_to_true(symbol_table, function, node)
    ]


@lru_cache(maxsize=16)
def _get_context(crate: Crate, function: Function) -> ItemContext:
    return ItemContext(get_crate_index(crate), function.node, function.owner)


def _evaluates_to_true(symbol_table: SymbolTable, function: Function | None, assertion: Node) -> bool:
    """The interpreter resolves names at module level, so a claim that may name a local definition is not evaluated."""
    from verulaw.interpreter.exact_evaluation import evaluate_claim

    if not function or assertion.kind != "assert":
        return False
    claim, body = Assert(assertion).condition, function.body
    local_names = {*get_bound_names(function.node), *function.generic_names, *(node.text for node in body.find("fn"))}
    local_names |= {
        import_.name
        for item in filter(is_import, body.find("item"))
        for import_ in flatten_imports(item)
        if import_.prefix != "broadcast"
    }
    if "*" in local_names or any(path.partition("::")[0] in local_names for path in get_mentioned_names(claim)):
        return False
    return evaluate_claim(symbol_table, function, desugar_ranges(claim)) is True


async def _is_proved_by_solver(
    before: Crate, after: Crate, claims: Sequence[BugUse], runner: Runner, timeout: float
) -> bool:
    """Return whether the items with `claims` still verify when those assertions lose their `by (compute)`."""
    edits = [
        Edit(use.file, match.start(), match.end(), "")
        for use in claims
        for match in _COMPUTE_PROVER.finditer(after.files[use.file], use.node.start, use.node.end)
    ]
    edited, release = EditedFiles(after.files, edits), parse_release(runner.version)
    rewritten = apply_changes(after, edited.files)
    unconfirmed = {use.node for use in claims}
    remaining = (use.node for use in find_new_uses(before, rewritten, release))
    if any(node.kind != "assert" or node in unconfirmed for node in remaining):
        return False
    result = await runner.verify(rewritten.build_job({}, timeout=timeout))
    if result.verdict is not Verdict.FAILED:
        return result.verdict is Verdict.VERIFIED
    functions = {after.find_function_at(use.file, use.node.start) for use in claims}
    for error in result.errors:
        failing = {
            after.find_function_at(span.file, edited.trace_offset(span.file, span.start)[0]) for span in error.spans
        }
        if failing <= {None} or failing & functions:
            return False
    return True


def _find_changed_executable_functions(before: Crate, after: Crate) -> Iterator[tuple[Function, Function]]:
    for file in (file for file in after.modules if after.files[file] != before.files[file]):
        for old, new in find_changed_items(before.get_tree(file), after.get_tree(file)):
            if old and old.node.kind == "fn" and Function(old.node).mode == "exec":
                yield Function(old.node, file), Function(new.node, file)


async def _find_type_change(
    before: Crate, after: Crate, old: Function, new: Function, runner: Runner, timeout: float
) -> tuple[int, str] | None:
    """Return an offset in `new` and a description if an executable type may differ from that in `old`."""
    index = get_crate_index(after)
    variables = literal_types.find_undetermined_variables(new, index)
    for variable in variables:
        if literal_types.has_hidden_default(variable, index):
            return variable.source.start, f"it reads `{variable.name}`, which needs a type annotation"
    old_literals, new_literals = map(literal_types.find_unsuffixed_literals, (old, new))
    if not old_literals or not (variables or _get_type_annotations(old) != _get_type_annotations(new)):
        return None
    old_types = await _infer_literal_types(before, old, old_literals, runner, timeout)
    if old_types and {"i32", "f64"}.isdisjoint(old_types):
        return None
    new_types = old_types and await _infer_literal_types(after, new, new_literals, runner, timeout)
    if not old_types or not new_types or len(old_types) != len(new_types):
        return new.node.start, f"rustc does not report the types of the literals in `{new.name}`"
    for literal, old_type, new_type in zip(new_literals, old_types, new_types, strict=True):
        if old_type != new_type:
            return literal.start, f"`{literal.text}` is verified as `{new_type}` but is `{old_type}` without the proof"
    return None


def _get_type_annotations(function: Function) -> list[Node]:
    """Return the types that a proof can add to executable code: those of closure results and of named tail values."""
    types = [Let(let).type_ for let in function.body.find("let") if not let.text]
    return [*filter(None, types), *(Closure(closure).result for closure in function.body.find("closure"))]


async def _infer_literal_types(
    crate: Crate, function: Function, literals: Sequence[Node], runner: Runner, timeout: float
) -> list[str] | None:
    """Return the type of each of `literals` (empty if a `cfg` excludes it), or None if `function` is ill-typed."""
    edited = EditedFiles(crate.files, literal_types.build_probe_edits(crate, function.file, literals))
    result = await runner.verify(crate.build_job(edited.files, timeout=timeout))
    types = {}
    for error in result.errors:
        for span in error.spans[:1]:
            offset, index = edited.trace_offset(span.file, span.start)
            if index is not None and (match := literal_types.PROBE_ERROR.search(error.message)):
                types[index] = match[1]
            elif span.file == function.file and function.node.contains_offset(offset):
                return None
    return [types.get(index, "") for index in range(len(literals))] if types else None
