"""The review form: a candidate in canonical form, grouped by obligation."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter

from verulaw.project.crate import Crate
from verulaw.proof.annotation import ELSE, STEP_KINDS, Annotation, AnnotationKind, include_ancestors
from verulaw.proof.compare import ReviewLine
from verulaw.proof.equivalence import normalise_syntax
from verulaw.proof.ghost import ASSERTS, get_assert_body, get_asserted_formula, is_claim
from verulaw.syntax import Function, Loop, Node, ParseError, format_node, parse_statements
from verulaw.syntax.function import get_clause_expressions
from verulaw.syntax.terms import number_bound_variables
from verulaw.syntax.views import Binary
from verus_runner.model import Failure

PRECONDITION, POSTCONDITION, TERMINATION = "precondition", "postcondition", "termination"
CALLS, ARITHMETIC, ASSERTIONS = "preconditions of calls", "arithmetic", "assertions"
STEPS_LINE, LEMMAS, OTHERS = "proof steps", "new definitions", "other functions"
_MIRRORED_OPERATORS = {">": "<", ">=": "<="}
_ARITHMETIC = ("+", "-", "*", "/", "%", "<<", ">>")
_LOOP_PARTS = {
    Failure.LOOP_ENTRY: "entry",
    Failure.LOOP_STEP: "preservation",
    Failure.LOOP_EXIT: "exit",
    Failure.TERMINATION: TERMINATION,
    Failure.NO_DECREASES: TERMINATION,
}
_FUNCTION_PARTS = {
    Failure.POSTCONDITION: POSTCONDITION,
    Failure.PRECONDITION: CALLS,
    Failure.ARITHMETIC: ARITHMETIC,
    Failure.ASSERTION: ASSERTIONS,
    Failure.TERMINATION: TERMINATION,
    Failure.NO_DECREASES: TERMINATION,
}


def build_review_form(crate: Crate, function: Function, annotations: Iterable[Annotation]) -> tuple[ReviewLine, ...]:
    """Return the contract of `function`, then each obligation with the clauses that should prove it."""
    return tuple(_ReviewBuilder(crate, function, include_ancestors(annotations)).build_lines())


def hash_review_form(form: Iterable[ReviewLine]) -> str:
    """Return a hash that ignores layout, the order of clauses and the names of bound variables."""
    return hashlib.sha256(repr([(line.obligation, line.clauses) for line in form]).encode()).hexdigest()[:16]


def format_review_form(form: Iterable[ReviewLine]) -> str:
    rows, previous = [], None
    for line in form:
        rows.append(line.obligation + {None: "", True: " (holds)", False: " (fails)"}[line.holds] + ":")
        is_repeated = len(line.clauses) > 1 and line.clauses == previous
        rows += ["    the same clauses"] if is_repeated else [f"    {clause}" for clause in line.clauses or ["nothing"]]
        previous = line.clauses
    return "\n".join(rows)


def mark_verdicts(
    form: Sequence[ReviewLine], function: Function, failures: Iterable[tuple[Failure, int]]
) -> tuple[ReviewLine, ...]:
    """Return `form` with `holds` set from `failures`, each with its offset in the original file of `function`.

    After a compile error, a missing `decreases` or an exhausted rlimit, the other lines stay unknown.
    """
    loops, failed, is_complete = function.body.find("loop"), set(), True
    for failure, offset in failures:
        is_complete &= failure not in (Failure.COMPILE, Failure.NO_DECREASES, Failure.RESOURCES)
        loop_numbers = [number for number, loop in enumerate(loops, 1) if loop.contains_offset(offset)]
        if not function.node.contains_offset(offset):
            failed |= {LEMMAS, OTHERS} if failure in _FUNCTION_PARTS else set()
        elif loop_numbers and failure in _LOOP_PARTS:
            failed.add(_format_loop_title(loop_numbers[-1], _LOOP_PARTS[failure]))
        else:
            failed.add(_FUNCTION_PARTS.get(failure, ""))
    if failed & {ASSERTIONS, CALLS}:
        failed |= {STEPS_LINE} if not any(line.obligation in failed & {ASSERTIONS, CALLS} for line in form) else set()
    passed = True if is_complete else None
    return tuple(replace(line, holds=False if line.obligation in failed else passed) for line in form)


def _format_loop_title(number: int, part: str) -> str:
    return f"loop {number} {part}"


class _ReviewBuilder:
    def __init__(self, crate: Crate, function: Function, annotations: Sequence[Annotation]) -> None:
        self.crate = crate
        self.function = function
        self.children: dict[Annotation | None, list[Annotation]] = defaultdict(list)
        self.added: dict[tuple[int, str], list[Annotation]] = defaultdict(list)  # by anchor offset and kind
        self.local: list[Annotation] = []  # inside the function
        self.external: list[Annotation] = []
        for annotation in sorted(annotations, key=attrgetter("file", "start", "kind", "order")):
            self.children[annotation.parent].append(annotation)
        for annotation in self.children[None]:
            is_inside = annotation.file == function.file and function.node.contains_offset(annotation.start)
            if is_inside and annotation.kind is not AnnotationKind.ITEM:
                self.local.append(annotation)
                self.added[annotation.start, annotation.kind].append(annotation)
            else:
                self.external.append(annotation)

    def build_lines(self) -> Iterator[ReviewLine]:
        function = self.function.verbatim
        node = function.node
        if requires := self._get_conditions(node, function.clauses, "requires"):
            yield ReviewLine(PRECONDITION, requires)
        yield ReviewLine(POSTCONDITION, self._get_conditions(node, function.clauses, "ensures", "returns"))
        if measures := self._get_measures(node, function.clauses):
            yield ReviewLine(TERMINATION, measures)
        loops = function.body.find("loop")
        for number, loop in enumerate(loops, 1):
            yield from self._build_loop_lines(number, Loop(loop))
        yield from _list_body_obligations(function.node)
        owner_offsets = {node.start, *(loop.start for loop in loops)}
        steps = [self._describe_annotation(step) for step in self.local if self._is_step(step, owner_offsets)]
        items = sorted(self._print_block(item) for item in self.external if item.kind is AnnotationKind.ITEM)
        others = sorted(
            self._describe_annotation(other) for other in self.external if other.kind is not AnnotationKind.ITEM
        )
        for title, clauses in ((STEPS_LINE, steps), (LEMMAS, items), (OTHERS, others)):
            if clauses:
                yield ReviewLine(title, tuple(dict.fromkeys(clauses)))

    def _is_step(self, annotation: Annotation, owner_offsets: set[int]) -> bool:
        """Return whether `annotation` appears in no line for a loop or the contract."""
        if annotation.kind is AnnotationKind.REMOVE:
            return not any(clause.contains_offset(annotation.start) for clause in self.function.node.find("clause"))
        step_kinds = (
            *STEP_KINDS,
            AnnotationKind.ATTRIBUTE,
            AnnotationKind.ITERATOR,
            AnnotationKind.RESULT,
            AnnotationKind.TAIL,
        )
        return annotation.kind in step_kinds or annotation.start not in owner_offsets

    def _build_loop_lines(self, number: int, loop: Loop) -> Iterator[ReviewLine]:
        node, clauses = loop.node, loop.clauses
        invariants = self._get_conditions(node, clauses, "invariant", "invariant_except_break", "invariant_ensures")
        yield ReviewLine(_format_loop_title(number, "entry"), invariants)
        yield ReviewLine(_format_loop_title(number, "preservation"), invariants)
        if self._get_conditions(node, clauses, "ensures") or any(j.text != "return" for j in loop.body.find("jump")):
            exit_conditions = self._get_conditions(node, clauses, "invariant", "invariant_ensures", "ensures")
            yield ReviewLine(_format_loop_title(number, "exit"), exit_conditions)
        if (measures := self._get_measures(node, clauses)) or loop.keyword != "for":
            yield ReviewLine(_format_loop_title(number, TERMINATION), measures)

    def _get_user_clauses(self, clauses: Node, *keywords: str) -> list[Node]:
        parts = get_clause_expressions(clauses, *keywords)
        return [part for part in parts if (part.start, AnnotationKind.REMOVE) not in self.added]

    def _get_conditions(self, owner: Node, clauses: Node, *keywords: str) -> tuple[str, ...]:
        added = (clause for keyword in keywords for clause in self.added.get((owner.start, keyword), ()))
        terms = [*map(_get_term_or_text, added), *self._get_user_clauses(clauses, *keywords)]
        return tuple(sorted({conjunct for term in terms for conjunct in _split_conjuncts(term)}))

    def _get_measures(self, owner: Node, clauses: Node) -> tuple[str, ...]:
        added = map(_get_term_or_text, self.added.get((owner.start, AnnotationKind.DECREASES), ()))
        measures = [term.children or [term] for term in added] or [self._get_user_clauses(clauses, "decreases")]
        return tuple(sorted({", ".join(map(print_canonical, parts)) for parts in measures if parts}))

    def _describe_annotation(self, annotation: Annotation) -> str:
        file, kind = annotation.file, annotation.kind
        line, _ = self.crate.get_position(
            file, annotation.end - 1 if kind is AnnotationKind.AFTER else annotation.start
        )
        location = f"line {line}" if file == self.function.file else f"{file}:{line}"
        removed = (
            self.crate.files[file][annotation.start : annotation.end].decode() if kind is AnnotationKind.REMOVE else ""
        )
        return f"{kind} {location}: {' '.join(removed.split()) or self._print_block(annotation)}"

    def _print_block(self, annotation: Annotation) -> str:
        text = (
            _canonicalise_step(annotation.text) if annotation.kind in STEP_KINDS else " ".join(annotation.text.split())
        )
        text = f"{text} {{" if annotation.kind is AnnotationKind.TAIL else text
        children = sorted(self.children[annotation], key=lambda child: (child.text == ELSE, child.order))
        return " ".join([text, *map(self._print_block, children), "}"]) if annotation.opens_block else text


@lru_cache(maxsize=256)
def _list_body_obligations(function_node: Node) -> tuple[ReviewLine, ...]:
    """Return the obligations that the function's own code raises."""
    function = Function(function_node)
    calls, operations, claims, stack = [], [], [], [function.body]
    while stack:
        node = stack.pop()
        if is_claim(node):
            claims.append(print_canonical(get_asserted_formula(node) if node.kind in ASSERTS else node))
        elif node.kind in ("call", "method", "index"):
            calls.append(format_node(node))
        elif function.mode == "exec" and node.kind in ("binary", "assign") and node.text.rstrip("=") in _ARITHMETIC:
            operations.append(format_node(node))
        if node.kind != "clause":
            stack += [get_assert_body(node)] if node.kind in ASSERTS else reversed(node.children)
    sections = ((CALLS, calls), (ARITHMETIC, operations), (ASSERTIONS, claims))
    return tuple(ReviewLine(title, tuple(dict.fromkeys(clauses))) for title, clauses in sections if clauses)


def _get_term_or_text(clause: Annotation) -> Node:
    return clause.get_term() or Node("raw", clause.text)


@lru_cache(maxsize=16384)
def _split_conjuncts(clause: Node) -> tuple[str, ...]:
    """Return the conjuncts of `clause`, each in canonical form."""
    stack, conjuncts = [normalise_syntax(clause)], []
    while stack:
        node = stack.pop()
        if node.text in ("&&", "&&&") and not node.find("matches"):
            stack += node.children
        else:
            conjuncts.append(print_canonical(node))
    return tuple(conjuncts)


@lru_cache(maxsize=16384)
def _canonicalise_step(text: str) -> str:
    closing_brace = "}" if text.endswith("{") else ""
    try:
        return " ".join(map(print_canonical, parse_statements(text + closing_brace))).removesuffix(closing_brace)
    except ParseError:
        return " ".join(text.split())


def print_canonical(node: Node) -> str:
    """Print `node` independently of its triggers, parentheses, bound names and direction of comparisons."""
    return format_node(number_bound_variables(normalise_syntax(node).rewrite(_orient_comparison)))


def _orient_comparison(node: Node) -> Node:
    if node.kind == "binary" and node.text in _MIRRORED_OPERATORS:
        return Node("binary", _MIRRORED_OPERATORS[node.text], (Binary(node).right, Binary(node).left))
    return node
