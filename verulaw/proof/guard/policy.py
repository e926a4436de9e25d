"""The guard's policy: only known ghost forms, at known locations, binding fresh names, may be added.

docs/guarantees.md states the consequences.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from verulaw.project.crate import Crate
from verulaw.proof.annotation import ELSE, LOOP_CLAUSE_KINDS, STEP_KINDS, Annotation, AnnotationKind, include_ancestors
from verulaw.proof.equivalence import is_tuning
from verulaw.proof.ghost import (
    get_declared_variables,
    get_mentioned_names,
    get_mode,
    is_ghost_statement,
    is_placeholder,
    is_unit,
    is_value_used,
    strip_semicolon,
    unwrap_statement,
)
from verulaw.proof.guard.erasure_check import find_first_change
from verulaw.proof.guard.forms import DisallowedForm, Form, analyse_form
from verulaw.proof.guard.locations import Location, is_closure_precondition_checked
from verulaw.proof.guard.name_capture import NameCaptureChecker
from verulaw.proof.render import render_annotations
from verulaw.syntax import Function, Loop, Node, ParseError, parse_file, parse_type
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Parameter

_TERMINATION_WAIVERS = (b"exec_allows_no_decreases_clause", b"assume_termination")


@dataclass(frozen=True)
class Violation:
    annotation: Annotation | None  # None if the erasure check reports it
    file: str
    offset: int  # in the original
    reason: str


def filter_annotations(
    crate: Crate, annotations: Iterable[Annotation], *, contracts: bool = False
) -> tuple[list[Annotation], dict[Annotation, str]]:
    """Return the allowed `annotations`, with their enclosing blocks, and the reason for rejecting each other one.

    With `contracts`, a function whose body Verus verifies may gain `requires` and `ensures` clauses.
    """
    pool = include_ancestors(annotations)
    checker = _PoolChecker(_get_crate_facts(crate), pool, contracts)
    rejected: dict[Annotation, str] = {}
    for annotation in pool:
        try:
            if annotation.parent in rejected:
                raise DisallowedForm(f"its enclosing block is rejected: {rejected[annotation.parent]}")
            checker.check_annotation(annotation)
        except DisallowedForm as error:
            rejected[annotation] = str(error)
    return [annotation for annotation in pool if annotation not in rejected], rejected


def find_violation(crate: Crate, annotations: Iterable[Annotation], *, contracts: bool = False) -> Violation | None:
    """Return the first reason why rendering `annotations` would change more than the proofs of `crate`."""
    allowed, rejected = filter_annotations(crate, annotations, contracts=contracts)
    for annotation, reason in rejected.items():
        return Violation(annotation, annotation.file, annotation.start, reason)
    edited = render_annotations(crate, allowed)
    for file, source in edited.files.items():
        try:
            after = parse_file(source)
        except ParseError as error:
            return Violation(
                None, file, edited.trace_offset(file, error.offset)[0], f"the result does not parse: {error}"
            )
        if change := find_first_change(crate.get_tree(file), after, contracts=contracts):
            return Violation(None, file, *change)
    return None


class _CrateFacts:
    """The analyses of one crate, cached across pools."""

    def __init__(self, crate: Crate) -> None:
        self.crate = crate
        self.names = NameCaptureChecker(crate)
        self._locations: dict[tuple[str, int, int], Location] = {}

    def get_location(self, annotation: Annotation) -> Location:
        key = annotation.file, annotation.start, annotation.end
        if key not in self._locations:
            if annotation.file not in self.crate.modules:
                raise DisallowedForm(f"{annotation.file} is not a source file of the crate")
            self._locations[key] = Location(self.crate, *key)
        return self._locations[key]

    @cached_property
    def waives_termination(self) -> bool:
        return any(word in source for source in self.crate.files.values() for word in _TERMINATION_WAIVERS)


_get_crate_facts = lru_cache(maxsize=4)(_CrateFacts)


class _PoolChecker:
    """Checks the annotations of one pool. Each method raises DisallowedForm."""

    def __init__(self, facts: _CrateFacts, pool: tuple[Annotation, ...], allows_contracts: bool) -> None:
        self.facts = facts
        self.names = facts.names
        self.pool = pool
        self.allows_contracts = allows_contracts
        self._tail_bindings: dict[Location, Annotation] = {}

    def check_annotation(self, annotation: Annotation) -> None:
        location, kind = self.facts.get_location(annotation), annotation.kind
        if annotation.parent:
            self._check_nested_step(annotation, annotation.parent)
        elif kind is AnnotationKind.ITEM:
            self._check_item(annotation, location)
        elif kind in STEP_KINDS:
            self._check_step(annotation, location)
        elif kind is AnnotationKind.REMOVE:
            self._check_removal(annotation, location)
        elif kind is AnnotationKind.ATTRIBUTE:
            self._check_attribute(annotation.text, location)
        elif kind is AnnotationKind.TAIL:
            self._check_tail_binding(annotation, location)
        elif kind in (AnnotationKind.ITERATOR, AnnotationKind.RESULT):
            self._check_binding(annotation, location)
        else:
            self._check_clause(annotation, location)

    def _check_form(self, category: str, text: str) -> Form:
        form = analyse_form(category, text)
        if form.rejection:
            raise DisallowedForm(form.rejection)
        if form.macros:
            self.names.check_macros(form)
        if aliases := form.calls & self.names.trusted_aliases:
            raise DisallowedForm(f"`{min(aliases)}` is an alias of a trusted function")
        return form

    def _check_attribute(self, text: str, location: Location) -> None:
        location.get_clause_owner("fn", "loop")
        if not is_tuning(text) or text.startswith("#!"):
            raise DisallowedForm(f"the attribute `{text}` could change what Verus checks")
        if ("bit_vector" in text or "integer_ring" in text) and not location.is_unrestricted:
            raise DisallowedForm(f"with `{text}` Verus would not check the body of `{location.function.name}`")

    def _check_clause(self, annotation: Annotation, location: Location) -> None:
        kind, owner = annotation.kind, location.get_clause_owner("fn", "loop", "closure")
        self._check_form("measure" if kind is AnnotationKind.DECREASES else "condition", annotation.text)
        if owner.kind == "loop":
            if kind not in (*LOOP_CLAUSE_KINDS, AnnotationKind.DECREASES):
                raise DisallowedForm(f"a loop has no `{kind}` clause")
        elif kind is AnnotationKind.DECREASES and owner.kind == "fn":
            return
        elif kind not in (AnnotationKind.REQUIRES, AnnotationKind.ENSURES):
            raise DisallowedForm(f"`{kind}` belongs on a loop")
        elif owner.kind == "closure":
            if kind is AnnotationKind.REQUIRES and not is_closure_precondition_checked(self.facts.crate, location.path):
                raise DisallowedForm("this closure may be called where Verus does not check a new precondition")
        elif not self.allows_contracts:
            raise DisallowedForm(f"it changes the contract of `{owner.text}`")
        elif Function(owner).mode == "spec" or not location.is_verified:
            raise DisallowedForm(f"a new clause on `{owner.text}` would be trusted, not verified")

    def _check_binding(self, annotation: Annotation, location: Location) -> None:
        [name], type_text = self._check_form("binding", annotation.text).declared, annotation.text.partition(":")[2]
        if annotation.kind is AnnotationKind.ITERATOR:
            loop = Loop(location.get_clause_owner("loop"))
            scope, parameters = loop.node, loop.label
            if loop.keyword != "for" or loop.iterator or type_text:
                raise DisallowedForm("only the unnamed iterator of a `for` loop can be named")
        else:
            owner = location.get_clause_owner("fn", "closure")
            if owner.kind == "fn":
                function = Function(owner)
                parameters, result, scope = function.parameter_list, function.result, function.clauses
            else:
                parameters, result, scope, _ = owner.children
            is_valid = not Parameter(result).pattern if result else owner.kind == "closure"
            if not (is_valid and type_text) or (result and Parameter(result).type_ != parse_type(type_text)):
                raise DisallowedForm("only an unnamed result can be named, and its type may not change")
        if name in get_mentioned_names(scope) or name in get_bound_names(parameters):
            raise DisallowedForm(f"the new name `{name}` would shadow one that the user's text reads")

    def _check_tail_binding(self, annotation: Annotation, location: Location) -> None:
        """No text of the user's follows a tail expression in its block, so the name can shadow nothing."""
        [name], type_text = self._check_form("binding", annotation.text).declared, annotation.text.partition(":")[2]
        path = location.get_step_path(AnnotationKind.AFTER)
        tail = path[-1]
        has_value = tail.text != ";" and strip_semicolon(tail).kind not in ("let", "fn", "item", "attr", "attributed")
        if not (has_value and is_value_used(path)) or is_unit(unwrap_statement(tail)) or is_ghost_statement(tail):
            raise DisallowedForm("only the tail expression of a block can be named")
        if get_mode(path[:-1]) != "exec" or not name.islower():
            raise DisallowedForm("a tail value can only be named in executable code, with a lower-case name")
        if type_text and parse_type(type_text) != location.function.result_type:
            raise DisallowedForm(f"`{name}` may only be annotated with the function's result type")
        if self._tail_bindings.setdefault(location, annotation) != annotation:
            raise DisallowedForm("this tail value already has another name")

    def _check_item(self, annotation: Annotation, location: Location) -> None:
        form, container = self._check_form("item", annotation.text), location.get_item_container(annotation.text)
        if form.imports and container.kind == "impl":
            raise DisallowedForm("an import is not allowed in an `impl`")
        for import_ in form.imports:
            self.names.check_import(import_, container, location.file)
        for node in form.items:
            self.names.check_definition(node, is_method=container.kind == "impl")
        for node in form.methods:
            self.names.check_definition(node, is_method=True)

    def _check_nested_step(self, annotation: Annotation, parent: Annotation) -> None:
        if not parent.opens_block or not (annotation.kind in STEP_KINDS or annotation.kind is parent.kind):
            raise DisallowedForm("only a step is allowed in a block")
        if annotation.file != parent.file:
            raise DisallowedForm("a step must be in the file of its block")
        form = self._check_form("step", annotation.text)
        if annotation.text == ELSE and not parent.text.startswith("if "):
            raise DisallowedForm("`else` belongs to an `if`")
        root = annotation.root
        if root.kind is AnnotationKind.TAIL:
            [name] = analyse_form("binding", root.text).declared
            if name in {*form.declared, *form.assigned, *form.mutated} or (parent is root and form.imports):
                raise DisallowedForm(f"it could shadow or modify the tail value `{name}`")
        if root.kind is not AnnotationKind.ITEM:
            self._check_effects(form, self.facts.get_location(root))

    def _check_step(self, annotation: Annotation, location: Location) -> None:
        form, kind = self._check_form("step", annotation.text), annotation.kind
        path = location.get_step_path(kind)
        function, anchor = location.function, path[-1]
        if annotation.text == ELSE:
            raise DisallowedForm("`else` belongs to an `if`")
        if function.mode == "spec" and (form.declared or form.imports or kind is not AnnotationKind.BEFORE):
            raise DisallowedForm(f"it would change the definition of `{function.name}`")
        has_value = (
            not is_unit(unwrap_statement(anchor))
            and unwrap_statement(anchor).kind != "let"
            and not anchor.text.endswith(";")
        )
        if kind is AnnotationKind.AFTER and has_value and is_value_used(path):
            raise DisallowedForm("a step after a tail expression would discard its value")
        if form.is_value and not (location.is_unrestricted and function.result):
            raise DisallowedForm("the text is not exactly one statement")
        if form.declared and not location.is_unrestricted:
            for name in sorted(location.find_shadowed_reads(kind, form.declared)):
                raise DisallowedForm(f"the new variable `{name}` would shadow one that the user's text reads")
        for import_ in form.imports:
            self.names.check_import(import_, function.node, location.file)
        self._check_effects(form, location)

    def _check_effects(self, form: Form, location: Location) -> None:
        """The only side effect that a step may have is a write to a variable that the proof declares."""
        mutators = form.calls & self.names.mutators
        if not (form.has_effect or mutators) or location.is_unrestricted:
            return
        if form.has_return:
            raise DisallowedForm("a `return` here would skip the user's code or assertions")
        if mutators:
            raise DisallowedForm(f"`{min(mutators)}` can modify the user's ghost state")
        if targets := ((form.assigned | form.mutated) & location.variables) | (form.mutated - self._snapshots):
            name = max(targets)
            raise DisallowedForm(f"it modifies {f'`{name}`, a part of ' if name else ''}the user's state")

    @cached_property
    def _snapshots(self) -> set[str]:
        """The pool's variables that can only be spec-mode values, never references to the user's state."""
        forms = [analyse_form("step", annotation.text) for annotation in self.pool if annotation.kind in STEP_KINDS]
        return {name for form in forms for name in form.snapshots} - {name for form in forms for name in form.aliases}

    def _check_removal(self, annotation: Annotation, location: Location) -> None:
        if annotation.text:
            raise DisallowedForm("a removal has no text")
        clause, owner = location.get_enclosing_clause()
        if not clause:
            self._check_statement_removal(location.get_removable_statement(), location)
        elif clause.text == "decreases":
            if self.facts.waives_termination:
                raise DisallowedForm("without its `decreases` clause, termination may go unchecked")
        elif owner.kind != "loop":
            raise DisallowedForm("it removes a part of a contract")

    def _check_statement_removal(self, statement: Node, location: Location) -> None:
        if is_placeholder(unwrap_statement(statement)):
            return
        is_read = location.find_shadowed_reads(AnnotationKind.AFTER, get_declared_variables(statement))
        if not location.is_unrestricted and (is_read or unwrap_statement(statement).text == "tracked"):
            raise DisallowedForm("it removes one of the user's ghost variables")
        form = Form()
        form.analyse_node(statement.rewrite(lambda node: Node("tuple") if is_placeholder(node) else node))
        if form.imports or (form.has_effect and not location.is_unrestricted):
            raise DisallowedForm("it removes a write to the user's ghost state")
        self._check_effects(form, location)
