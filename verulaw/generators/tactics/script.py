"""Proof steps as trees of templates and terms, and their conversion to annotations.

A tactic that needs a name for a term gets a placeholder from `ScriptWriter.define_placeholder`. The `let` is inserted,
with a fresh name, directly before the first step that uses it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import count

from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.logic.terms import BITWISE, Inexpressible, get_binder_names, is_binary, iter_subterms
from verulaw.logic.triggers import add_explicit_triggers, inline_trigger_marks, may_be_trigger
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.syntax import Node, format_node
from verulaw.syntax.printer import format_condition
from verulaw.syntax.terms import get_free_names, make_fresh_name, make_name, replace_terms, substitute_names
from verulaw.syntax.views import Quantifier

_RESERVED_NAMES = ("self", "old", "int", "nat", "ghost", "tracked")
_PLACEHOLDER_MARK = "§"  # between a placeholder's suggested name and its number; in no Rust identifier


def is_placeholder(variable: str) -> bool:
    return _PLACEHOLDER_MARK in variable


@lru_cache(maxsize=16384)
def find_placeholders(term: Node) -> tuple[str, ...]:
    """Return the placeholders in `term`, in source order."""
    return tuple(dict.fromkeys(node.text for node in term.find("name") if is_placeholder(node.text)))


@dataclass(frozen=True)
class Snippet:
    """A statement or the opening of a block: a `str.format` template, and a term for each of its fields."""

    template: str
    terms: tuple[Node, ...] = ()

    @property
    def opens_block(self) -> bool:
        return self.template.endswith("{")

    @property
    def free_names(self) -> frozenset[str]:
        return frozenset().union(*map(get_free_names, self.terms))

    @cached_property
    def placeholders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(placeholder for term in self.terms for placeholder in find_placeholders(term)))

    def format_text(self, names: Mapping[str, str]) -> str:
        """Return the source text, with `names` substituted for the placeholders."""
        values = {placeholder: make_name(names[placeholder]) for placeholder in self.placeholders}
        format_term = format_condition if self.opens_block else format_node
        return self.template.format(*(format_term(substitute_names(term, values)) for term in self.terms))


@dataclass(eq=False)
class Step:
    snippet: Snippet
    origin: str
    children: list[Step] = field(default_factory=list)
    is_probe: bool = False  # it asserts a goal's claim, so it is written even if an equal step precedes it
    is_supporting: bool = False  # it only serves a goal's probe
    is_isolated: bool = False  # it is checked by a separate prover
    lemma_name: str = ""  # set on a new lemma, which is written after the target wherever it is in the tree
    annotation: Annotation | None = None  # what represented it in the last pool


def iter_steps(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from iter_steps(step.children)


class ScriptWriter:
    def __init__(self, file: str, can_write_term: Callable[[Node], bool] = bool) -> None:
        self.file, self._can_write_term = file, can_write_term
        self.definitions: dict[str, Node] = {}  # by placeholder
        self.banned: set[Snippet | str] = set()  # the snippets and placeholders that did not compile
        self.sources: dict[Annotation, Snippet | str] = {}
        self._placeholders: dict[Node, str] = {}

    def define_placeholder(self, term: Node, suggested_name: str) -> Node:
        if term not in self._placeholders:
            stem = suggested_name.partition(_PLACEHOLDER_MARK)[0]
            placeholder = self._placeholders[term] = f"{stem}{_PLACEHOLDER_MARK}{len(self._placeholders)}"
            self.definitions[placeholder] = term
        return make_name(self._placeholders[term])

    def ban_annotation(self, annotation: Annotation) -> None:
        if annotation in self.sources:
            self.banned.add(self.sources[annotation])

    def build_snippet(self, template: str, *terms: Node) -> Snippet:
        """Return a snippet of `terms` with explicit triggers. Raise Inexpressible if a quantifier can have none."""
        if not all(map(self._can_write_term, terms)):
            raise Inexpressible
        return Snippet(template, tuple(map(self.add_triggers, terms)))

    def build_guard(self, condition: Node) -> Snippet:
        return self.build_snippet("if {} {{", condition)

    def add_triggers(self, term: Node, bound: frozenset[str] = frozenset()) -> Node:
        """Return `term` as it is printed: with explicit triggers, and parentheses under bitwise operators."""
        if term.kind == "quant":
            return self._add_quantifier_triggers(term, bound.union(get_binder_names(term)))
        if term.kind == "closure":
            bound = bound.union(get_binder_names(term))
        children = [self.add_triggers(child, bound) for child in term.children]
        if is_binary(term, *BITWISE):  # few readers know the precedence of `&` and `<<`
            children = [Node("paren", "", (c,)) if c.kind == "binary" and c.text != term.text else c for c in children]
        return term.with_children(children) if children else term

    def _add_quantifier_triggers(self, term: Node, bound: frozenset[str]) -> Node:
        """A trigger may contain no closure, `if` or macro, so those are replaced by placeholders."""
        unnamed = [
            subterm
            for subterm in iter_subterms(term, bound)
            if subterm.kind == "closure" or (subterm.kind in ("if", "macro") and _is_needed_in_trigger(subterm, term))
        ]
        if unnamed:
            term = replace_terms(
                term, {t: self.define_placeholder(t, "f" if t.kind == "closure" else "it") for t in unnamed}
            )
        parameters, trigger_list, body = term.children
        variables = set(get_binder_names(term))
        groups = tuple(
            group
            for group in trigger_list.children
            if all(map(may_be_trigger, group.children)) and variables <= get_free_names(group)
        )
        term = term.with_children((parameters, Node("list", "", groups), self.add_triggers(body, bound)))
        triggered = add_explicit_triggers(term, nested=False)
        if not triggered:
            raise Inexpressible
        return inline_trigger_marks(triggered)

    def write_lemma(self, step: Step, point: InsertionPoint, taken_names: set[str], order: int) -> list[Annotation]:
        step.annotation = None
        if step.snippet in self.banned:
            return []
        header = step.snippet.format_text({})
        step.annotation = point.build_annotation(self.file, header, step.origin, order=order)
        self.sources[step.annotation] = step.snippet
        body_point = InsertionPoint(AnnotationKind.INSIDE, point.start, point.end)
        return [step.annotation, *self.write_steps(step.children, body_point, taken_names, 0, step.annotation)]

    def write_steps(
        self,
        steps: Sequence[Step],
        point: InsertionPoint,
        taken_names: set[str],
        first_order: int,
        parent: Annotation | None = None,
    ) -> list[Annotation]:
        """Return the annotations for `steps`. No `let` uses one of `taken_names`, which gains the new names."""
        if point.kind is AnnotationKind.TAIL:
            tail = point.build_annotation(self.file, point.binding, "tail")
            inside = InsertionPoint(AnnotationKind.INSIDE, point.start, point.end)
            children = self.write_steps(steps, inside, taken_names, first_order, tail)
            return [tail, *children] if children else []
        used_names = {node.text for step in iter_steps(steps) for term in step.snippet.terms for node in term.walk()}
        return list(_BlockWriter(self, point, used_names, first_order).write_block(steps, parent, {}, taken_names))


def _is_needed_in_trigger(subterm: Node, quantifier: Node) -> bool:
    trigger_list = Quantifier(quantifier).trigger_list
    return (
        subterm in trigger_list.walk() if trigger_list.children else not add_explicit_triggers(quantifier, nested=False)
    )


class _BlockWriter:
    def __init__(self, writer: ScriptWriter, point: InsertionPoint, used_names: set[str], first_order: int) -> None:
        self._writer, self._point, self._orders = writer, point, count(first_order)
        self._used_names = used_names.union(_RESERVED_NAMES)

    def write_block(
        self, steps: Sequence[Step], parent: Annotation | None, names: dict[str, str], taken_names: set[str]
    ) -> Iterator[Annotation]:
        """Yield the annotations of one block. `names` maps the placeholders that are in scope to their variables."""
        names, nested_names, written = dict(names), set[str](), set[Snippet]()
        for step in (step for step in steps if not step.lemma_name):
            snippet, step.annotation = step.snippet, None
            if snippet in self._writer.banned or (snippet in written and not (step.is_probe or snippet.opens_block)):
                continue
            try:
                definitions = self._collect_definitions(snippet, names)
            except Inexpressible:
                continue
            written.add(snippet)
            for placeholder, definition in definitions.items():
                stem = placeholder.partition(_PLACEHOLDER_MARK)[0]
                names[placeholder] = make_fresh_name(stem, {*taken_names, *nested_names, *self._used_names})
                taken_names.add(names[placeholder])
                yield self._write_annotation(definition.format_text(names), placeholder, step.origin, parent)
            step.annotation = self._write_annotation(
                snippet.format_text(names), snippet, step.origin, parent, step.is_supporting
            )
            yield step.annotation
            if step.children:
                inner_names = set(taken_names)
                yield from self.write_block(step.children, step.annotation, names, inner_names)
                nested_names |= inner_names
        taken_names |= nested_names

    def _collect_definitions(self, snippet: Snippet, defined: Collection[str]) -> dict[str, Snippet]:
        """Return the `let`s that `snippet` depends on and `defined` lacks, in dependency order."""
        definitions: dict[str, Snippet] = {}
        for placeholder in snippet.placeholders:
            if placeholder in defined or placeholder in definitions:
                continue
            if placeholder in self._writer.banned:
                raise Inexpressible
            let = self._writer.build_snippet(
                "let {} = {};", make_name(placeholder), self._writer.definitions[placeholder]
            )
            definitions |= self._collect_definitions(let, {*defined, *definitions, placeholder}) | {placeholder: let}
        return definitions

    def _write_annotation(
        self, text: str, source: Snippet | str, origin: str, parent: Annotation | None, is_supporting: bool = False
    ) -> Annotation:
        point, order = self._point, next(self._orders)
        is_supporting |= bool(parent and parent.is_supporting)
        anchor = point.kind, self._writer.file, point.start, point.end
        annotation = Annotation(*anchor, text, parent, order, origin, is_supporting=is_supporting)
        self._writer.sources[annotation] = source
        return annotation
