"""Which functions depend, directly or transitively, on one that fails or that holds `assume` or `admit()`."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from verulaw.graphs import find_reachable
from verulaw.project.crate import Crate
from verulaw.project.targets import is_plain_rust
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.search.baseline import Baseline
from verulaw.search.placeholders import PLACEHOLDER_NAMES
from verulaw.semantics.call_graph import CallGraph, Reference
from verulaw.semantics.macro_items import find_declared_functions
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.views import RawItem

Proofs = Mapping[Function, Collection[Annotation]]
_ASSUMPTION_NAMES = (*PLACEHOLDER_NAMES, "assume_new", "assume_new_fallback")
_ASSUMPTION_TOKEN = re.compile(rf"\b(?:{'|'.join(_ASSUMPTION_NAMES)})\b".encode())


@dataclass(frozen=True)
class Failures:
    functions: frozenset[Function] = frozenset()
    items: frozenset[Node] = frozenset()  # constants and macro invocations

    def __bool__(self) -> bool:
        return bool(self.functions or self.items)


class ItemUse(NamedTuple):
    offset: int
    name: str
    item: Node  # the constant or the macro invocation
    module: tuple[str, ...]  # that of `item`


def get_failures(baseline: Baseline, proved: Collection[Function]) -> Failures:
    """Return what fails in `baseline`, except the `proved` functions."""
    run = baseline.run
    sites = filter(None, map(run.find_site, baseline.failing.get(None, ())))
    locations = [(site.file, run.trace_span(site)[0]) for site in sites]
    items = (
        item.node
        for file, item in (run.crate.items if locations else ())
        if item.node.kind in ("const", "item")
        if any(error_file == file and item.node.contains_offset(offset) for error_file, offset in locations)
    )
    return Failures(frozenset(filter(None, baseline.failing)).difference(proved), frozenset(items))


@dataclass(frozen=True)
class Chain:
    """A shortest chain of references to a function that cannot be trusted."""

    functions: tuple[Function, ...]
    cause: str  # a predicate for the last function, such as "does not verify"

    def __str__(self) -> str:
        names = (f"`{'::'.join(function.path)}`" for function in self.functions)
        return f"{' -> '.join(names)}, which {self.cause}"


class DependencyGraph:
    """The call graph of one crate. A `proofs` parameter gives accepted proofs, whose removals delete references."""

    def __init__(self, symbol_table: SymbolTable) -> None:
        self.symbol_table = symbol_table
        self.call_graph = CallGraph(symbol_table)
        self._references: dict[Function, list[Reference]] = {}
        self._macro_references: dict[str, list[Reference]] = {}  # by the name of a function that macros may define
        self._find_in_tokens = cache(lambda text, user: self.call_graph.find_references(Node("raw", text), user))

    def get_callees(self, function: Function, proofs: Proofs) -> list[Function]:
        return list(dict.fromkeys(filter(None, (ref.function for ref in self.get_references(function, proofs)))))

    def get_references(self, function: Function, proofs: Proofs) -> list[Reference]:
        if function not in self._references:
            is_ignored = not function.file or is_plain_rust(self.symbol_table.crate, function)
            self._references[function] = [] if is_ignored else list(self._find_references(function))
        removals = [annotation for annotation in proofs.get(function, ()) if annotation.kind is AnnotationKind.REMOVE]
        references = self._references[function]
        return [ref for ref in references if not any(removal.start <= ref.offset < removal.end for removal in removals)]

    def find_reachable(self, sources: Iterable[Function], proofs: Proofs) -> list[Function]:
        """Return `sources` and their transitive dependencies."""
        return find_reachable(sources, lambda function: self.get_callees(function, proofs))

    def find_failing_chains(
        self, sources: Iterable[Function], failures: Failures, proofs: Proofs, ambient: Collection[Function] = ()
    ) -> dict[Function, Chain]:
        """Return a chain for each function reachable from `sources` that fails or depends on one of `failures`.

        A module-level `broadcast use` of a function in `ambient` is not followed.
        """

        def get_cause(function: Function) -> str | None:
            if function in failures.functions:
                return "does not verify"
            names = (name for _, name in self.find_failing_item_uses(function, failures))
            return next((f"uses `{name}`, which does not verify" for name in names), None)

        return self._find_chains(sources, get_cause, proofs, ambient) if failures else {}

    def find_assumption_chains(
        self, sources: Iterable[Function], proofs: Proofs, ambient: Collection[Function] = ()
    ) -> dict[Function, Chain]:
        """As `find_failing_chains`, for `assume` and `admit()`. Spec functions and `external_body` are trusted."""

        def get_cause(function: Function) -> str | None:
            return (
                "holds `assume` or `admit()`"
                if any(map(is_assumption, self.get_references(function, proofs)))
                else None
            )

        if not self.may_have_assumptions:
            return {}
        return self._find_chains(sources, get_cause, proofs, ambient, follows_specs=False)

    def find_untrusted_chains(
        self, sources: Collection[Function], failures: Failures, user: Function, proofs: Proofs
    ) -> dict[Function, Chain]:
        """Return the chains that forbid a new reference in `user`, for the functions reachable from `sources`.

        The broadcast lemmas of the module of `user` are already available to it, so they add no assumption.
        """
        references = self.get_references(user, proofs)
        ambient = {ref.function for ref in references if ref.function and is_module_broadcast(ref, user)}
        assumption_chains = self.find_assumption_chains(sources, proofs, ambient)
        return assumption_chains | self.find_failing_chains(sources, failures, proofs, ambient)

    def find_failing_item_uses(self, function: Function, failures: Failures) -> Iterator[tuple[int, str]]:
        """Yield the offset and name of each use in `function` of a failing constant or macro-defined function."""
        uses = self.find_item_uses(function) if failures.items else ()
        return ((use.offset, use.name) for use in uses if use.item in failures.items)

    def find_item_uses(self, function: Function) -> Iterator[ItemUse]:
        """Yield each use in `function` of a constant or of a function that a macro invocation may define."""
        if not function.file:
            return
        for offset, name in self._find_unresolved_calls(function):
            yield from (ItemUse(offset, name, item, context.module) for item, context, _ in self._macro_items[name])
        for path in function.node.find("name"):
            constant = self.symbol_table.resolve_constant(path.text, function, path.start)
            if constant and constant[1].file:
                yield ItemUse(path.start, path.text, constant[0], constant[1].module)

    @cached_property
    def may_have_assumptions(self) -> bool:
        return any(map(_ASSUMPTION_TOKEN.search, self.symbol_table.crate.files.values()))

    def _find_chains(
        self,
        sources: Iterable[Function],
        get_cause: Callable[[Function], str | None],
        proofs: Proofs,
        ambient: Collection[Function],
        follows_specs: bool = True,
    ) -> dict[Function, Chain]:
        def is_followed(function: Function) -> bool:
            return follows_specs or function.mode != "spec"

        def get_callees(caller: Function) -> Iterator[Function]:
            for reference in self.get_references(caller, proofs):
                callee = reference.function
                if (
                    callee
                    and is_followed(callee)
                    and not (callee in ambient and is_module_broadcast(reference, caller))
                ):
                    yield callee

        callers = _find_callers(filter(is_followed, sources), get_callees)
        chains = {function: Chain((function,), cause) for function in callers if (cause := get_cause(function))}
        queue = list(chains)
        for callee in queue:
            for caller in callers[callee]:
                if caller not in chains:
                    chains[caller] = Chain((caller, *chains[callee].functions), chains[callee].cause)
                    queue.append(caller)
        return chains

    def _find_references(self, function: Function) -> Iterator[Reference]:
        """Yield the call graph's references that the verification of `function` can depend on."""
        is_plain_definition = function.mode == "spec" and not function.get_clauses("decreases")
        for reference in (*self.call_graph.get_references(function), *self._find_macro_item_references(function)):
            callee = reference.function
            if callee and callee.mode == "exec" and function.mode != "exec":  # only `when_used_as_spec` applies
                substitutes = (ref for ref in self.call_graph.get_references(callee) if ref.offset == callee.node.start)
                specs = (ref for ref in substitutes if ref.function and ref.function.mode == "spec")
                yield from (spec._replace(offset=reference.offset) for spec in specs)
            elif not (is_plain_definition and is_module_broadcast(reference, function)):
                yield reference

    def _find_macro_item_references(self, function: Function) -> Iterator[Reference]:
        """Yield the references of each macro invocation that may define a function that `function` calls."""
        for offset, name in self._find_unresolved_calls(function):
            if name not in self._macro_references:
                items = (
                    item for n in find_reachable([name], self._list_macro_callees) for item in self._macro_items[n]
                )
                references = (ref for _, context, tokens in items for ref in self._find_in_tokens(tokens, context))
                self._macro_references[name] = list({ref.function or ref.path: ref for ref in references}.values())
            yield from (reference._replace(offset=offset) for reference in self._macro_references[name])

    def _list_macro_callees(self, name: str) -> list[str]:
        """Return the functions of macros that the function `name` of a macro mentions."""
        texts = dict.fromkeys(tokens for _, _, tokens in self._macro_items[name])
        return [word for text in texts for word in re.findall(r"\w+", text) if word in self._macro_items]

    def _find_unresolved_calls(self, function: Function) -> Iterator[tuple[int, str]]:
        """Yield the offset and name of each use in `function` of a name that a macro invocation may define."""
        if self._macro_items:
            references = self.call_graph.get_references(function)
            uses = [
                (ref.offset, ref.path) for ref in references if not ref.function and not ref.path.startswith("vstd::")
            ]
            uses += [(call.start, call.text) for call in function.node.find("method")]
            yield from (
                (offset, name) for offset, path in uses if (name := get_last_segment(path)) in self._macro_items
            )

    @cached_property
    def _macro_items(self) -> dict[str, list[tuple[Node, Function, str]]]:
        """The item-level macro invocations that may define each function, with their contexts and its tokens."""
        items = defaultdict(list)
        for item in self.symbol_table.items:
            if item.node.kind == "item" and item.module[0] == "crate":
                functions = find_declared_functions(RawItem(item.node).tokens.text, self.call_graph.macros)
                context = self.symbol_table.make_context(item.module, item.owner)
                for name, tokens in functions.items():
                    items[name].append((item.node, context, tokens))
        return dict(items)


@lru_cache(maxsize=4)
def get_dependency_graph(crate: Crate, vstd: Path | None) -> DependencyGraph:
    return DependencyGraph(SymbolTable(crate, vstd))


def is_assumption(reference: Reference) -> bool:
    return not reference.function and get_last_segment(reference.path) in _ASSUMPTION_NAMES


def is_module_broadcast(reference: Reference, caller: Function) -> bool:
    """Return whether `reference` comes from a `broadcast use` in the module of `caller`."""
    callee = reference.function
    return callee is not None and reference.offset == caller.node.start and "broadcast" in callee.qualifiers


def _find_callers(
    sources: Iterable[Function], get_callees: Callable[[Function], Iterable[Function]]
) -> dict[Function, list[Function]]:
    """Map each function that is reachable from `sources`, in breadth-first order, to its reachable callers."""
    callers: dict[Function, list[Function]] = {source: [] for source in sources}
    queue = list(callers)
    for caller in queue:
        for callee in get_callees(caller):
            if callee not in callers:
                queue.append(callee)
            callers.setdefault(callee, []).append(caller)
    return callers
