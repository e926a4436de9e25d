"""Move the proof of an assertion, or of the preservation of an invariant, into a lemma with its own query."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from textwrap import indent

from verulaw.analysis.program_facts import Execution, collect_facts
from verulaw.generators.repairs.context import RewriteContext, make_shared_type
from verulaw.generators.repairs.premises import Premises, get_loop_counter
from verulaw.limits import LIMITS
from verulaw.logic.terms import build_cast
from verulaw.logic.unfolding import get_type_parameters
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.elements import ProofElement
from verulaw.proof.equivalence import normalise_syntax
from verulaw.proof.ghost import (
    WORD,
    get_assert_body,
    get_callee_identifier,
    get_mentioned_names,
    get_proved_formula,
    unwrap_statement,
)
from verulaw.proof.rewrite import Option, Rewrite, RewriteTemplate, build_replacement, read_dedented_text
from verulaw.semantics import types
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.imports import is_import
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, replace_terms
from verulaw.syntax.views import Assert

_ORIGIN = "extracted lemma"
_OLD_CALL = re.compile(r"\bold\(\s*(\w+)\s*\)")


@dataclass(frozen=True)
class _Goal:
    node: Node  # the assertion, or the claim if there is none
    claim: Node
    proof: str  # a statement that establishes `claim`
    anchor: Node  # the assertion that the call replaces, or the statement that it follows
    assertion: ProofElement | None = None


def propose_lemma(context: RewriteContext, element: ProofElement, trivial_assumption: str) -> RewriteTemplate | None:
    """Return the extraction of `element`, an assertion for the ordinary solver or a loop clause, if it has one.

    `trivial_assumption` is a step that Verus reads as `assume(false)`, and the incremental solver ignores.
    """
    function = context.function
    if function.trait or function.owner.kind == "trait" or (function.owner and not function.in_verus):
        return None
    goal = _build_invariant_goal(context, element.node) if element.is_clause else _build_goal(context, element)
    if not goal or {function.name, "final"} & set(WORD.findall(goal.proof)):
        return None
    builder = _LemmaBuilder(context, goal)
    return builder.build_template(trivial_assumption) if builder.has_known_types(goal.node) else None


def _build_goal(context: RewriteContext, assertion: ProofElement) -> _Goal | None:
    node = unwrap_statement(assertion.node)
    claim = get_proved_formula(node) if node.kind == "assert_all" else Assert(node).condition
    return None if node.text else _Goal(node, claim, context.read_statement(assertion.node), assertion.node, assertion)


def _build_invariant_goal(context: RewriteContext, clause: Node) -> _Goal | None:
    """Return the claim that `clause` holds for the next iteration, at the end of its loop's body."""
    loop = context.find_loop(clause)
    is_exit_clause, counter = clause in loop.get_clauses("ensures"), get_loop_counter(loop)
    if is_exit_clause or not loop.body.children or (loop.keyword == "for" and not counter):
        return None
    last = loop.body.last_child
    if counter:
        type_ = context.scopes.get_scope_at(last.start)[counter.text]
        clause = replace_terms(clause, {counter: build_cast(build_term("$0 + 1", counter), type_)})
    return _Goal(clause, clause, f"assert({format_node(clause)});", last)


class _LemmaBuilder:
    def __init__(self, context: RewriteContext, goal: _Goal) -> None:
        self._context, self._goal, self._function = context, goal, context.function
        self._premises = Premises(context, goal.anchor, is_after=not goal.assertion)
        self._scope = self._premises.scope
        self._name = context.reserve_item_name(f"lemma_{context.function.name.removeprefix('lemma_')}_step")
        self._claim = format_node(goal.claim)
        self._directives = [
            context.read_statement(statement)
            for fact in collect_facts(context, goal.anchor.start, goal.anchor.end)
            if isinstance(fact, Execution)
            for statement in _list_executed_statements(fact.statement)
            if is_import(statement) or get_callee_identifier(unwrap_statement(statement)).startswith("reveal")
        ]

    def has_known_types(self, node: Node) -> bool:
        return all(types.is_known(self._scope[name]) for name in get_mentioned_names(node) if name in self._scope)

    def build_template(self, trivial_assumption: str) -> RewriteTemplate:
        """In the compiled form each premise is assumed in the lemma and asserted before its call, under one option."""
        premises, variables = self._select_premises()
        header, call = self._format_header(variables, premises, [], [])
        lemma = self._build_item(f"{header} {{")
        site = self._build_site(f"assert({self._claim}) by {{")

        def build_step(parent: Annotation, text: str, order: int) -> Annotation:
            text = _rename_old_values(text) if parent is lemma else text
            return replace(parent, kind=AnnotationKind.INSIDE, text=text, parent=parent, order=order)

        last = len(premises) + 1
        options: dict[Option, str] = {
            (build_step(lemma, f"assume({text});", order), build_step(site, f"assert({text});", order)): text
            for order, text in enumerate(premises, 1)
        }
        goal = build_step(lemma, self._goal.proof, last)
        fixed = [lemma, site, goal, build_step(site, call, last), build_step(site, "assume(false);", last + 1)]
        fixed += [build_step(lemma, text, 0) for text in (trivial_assumption, *self._directives)]
        fixed += self._list_snapshots(variables, premises)
        base = Rewrite("extracted lemma", (), self._goal.assertion, compiled_form=tuple(fixed))

        def build_rewrite(selected: Sequence[Option]) -> Rewrite:
            compiled_form = (*fixed, *(member for option in selected for member in option))
            requires = [text for option, text in options.items() if option in selected]
            return replace(self._build_rewrite(base, variables, requires), compiled_form=compiled_form)

        return RewriteTemplate(base, goal, tuple(options), build_rewrite)

    def _select_premises(self) -> tuple[list[str], dict[str, frozenset[str]]]:
        """Return the nearest premises by shared variables, and their variables; under "", those of the goal.

        Quantified premises are last, so that the selection prefers a fact to a quantifier that may be instantiated.
        """
        candidates = [*self._premises.formulas, *_list_inner_claims(self._goal.node)]
        premises = {format_node(p): p for p in candidates if self.has_known_types(p) and not self._is_claim(p)}
        remaining = {text: get_mentioned_names(premise) for text, premise in premises.items()}
        variables = {"": get_mentioned_names(self._goal.node).intersection(self._scope)}
        reached = set(variables[""])
        while related := [text for text, names in remaining.items() if names & reached]:
            for text in sorted(related, key=lambda text: len(remaining[text].intersection(self._scope) - reached)):
                variables[text] = remaining.pop(text).intersection(self._scope)
            reached.update(*variables.values())
        variables |= {text: names.intersection(self._scope) for text, names in remaining.items()}
        nearest = [text for text in variables if text][: LIMITS.lemma_premise_count]
        return sorted(
            nearest, key=lambda text: any(q.text != "choose" for q in premises[text].find("quant"))
        ), variables

    def _is_claim(self, premise: Node) -> bool:
        return normalise_syntax(premise) == normalise_syntax(self._goal.claim)

    def _list_snapshots(self, variables: dict[str, frozenset[str]], premises: Sequence[str]) -> list[Annotation]:
        used = frozenset[str]().union(*map(variables.__getitem__, premises))
        return [step for name, step in self._premises.snapshots.items() if name in used]

    def _build_rewrite(self, base: Rewrite, variables: dict[str, frozenset[str]], requires: Sequence[str]) -> Rewrite:
        header, call = self._format_header(variables, requires, requires, [self._claim])
        node, element = self._goal.node, self._goal.assertion
        body = get_assert_body(node) if element else NONE
        if element and (node.kind == "assert_all" or self._context.has_comments(element.node)):
            steps = [self._goal.proof]
        else:
            steps = [read_dedented_text(self._context.layout, statement) for statement in body.children]
        statements = "".join(indent(f"{step}\n", "    ") for step in (*dict.fromkeys(self._directives), *steps))
        lemma = self._build_item(f"{header}\n{{\n{_rename_old_values(statements)}}}")
        step, others = self._build_site(call), (lemma, *self._list_snapshots(variables, requires))
        added = replace(step, kind=AnnotationKind.INSIDE, start=node.start, end=node.end) if element else step
        is_additive = node.kind != "assert_all" and not body.children
        return replace(base, annotations=(step, *others), additive_form=(added, *others) * is_additive)

    def _build_site(self, text: str) -> Annotation:
        if self._goal.assertion:
            return build_replacement(self._function, self._goal.assertion, text, _ORIGIN)
        return self._context.build_annotation(AnnotationKind.AFTER, self._goal.anchor, text, _ORIGIN)

    def _format_header(
        self,
        variables: dict[str, frozenset[str]],
        premises: Sequence[str],
        requires: Sequence[str],
        ensures: Sequence[str],
    ) -> tuple[str, str]:
        """Return the lemma's header and its call, over the variables of the goal and of `premises`."""
        function, used = self._function, variables[""].union(*map(variables.__getitem__, premises))
        text = " ".join([self._goal.proof, *premises])
        arguments: dict[str, str] = {}  # by parameter
        for name, type_ in ((name, type_) for name, type_ in self._scope.items() if name in used):
            shared_type = format_node(make_shared_type(type_))
            if name in _OLD_CALL.findall(text):
                arguments[f"old_{name}: {shared_type}"] = f"&*old({name})"
            if name == "self":
                arguments = {"&self" if types.is_reference(type_) else "self": "", **arguments}
            elif name not in function.generic_names:
                arguments[f"{name}: {shared_type}"] = f"&*{name}" if types.is_mutable(type_) else name
        type_names = get_type_parameters(function)
        qualifier = "self." if "self" in used else "Self::" if function.owner else ""
        turbofish = f"::<{', '.join(type_names)}>" if type_names else ""
        call = f"{qualifier}{self._name}{turbofish}({', '.join(filter(None, arguments.values()))});"
        lines = [f"#[verifier::rlimit({limit.arguments})]" for limit in [function.find_attribute("rlimit")] if limit]
        lines.append(f"proof fn {self._name}{function.generics.text}({', '.join(arguments)})")
        lines += [f"    {function.bounds.text}"] * function.bounds.text.startswith("where")
        for keyword, clauses in (("requires", requires), ("ensures", ensures)):
            lines += [f"    {keyword}"] * bool(clauses)
            texts = (f"({clause})" if "{" in clause else clause for clause in clauses)  # or it opens the body
            lines += [indent(f"{_rename_old_values(text)},", " " * 8) for text in texts]
        return "\n".join(lines), call

    def _build_item(self, text: str) -> Annotation:
        return self._context.build_annotation(AnnotationKind.ITEM, self._function.node, text, _ORIGIN)


def _list_executed_statements(statement: Node) -> list[Node]:
    """Return `statement`, or the statements of the `proof` block that it is."""
    node = unwrap_statement(statement)
    return list(node.children) if (node.kind, node.text) == ("block", "proof") else [statement]


def _list_inner_claims(node: Node) -> list[Node]:
    """Return the claims in the proof of an assertion that use none of its variables. Its caller may prove them."""
    local_names = {name for binder in node.find("bind") for name in get_bound_names(binder)}
    claims = (Assert(inner).condition for inner in node.find("assert") if inner is not node)
    return [claim for claim in claims if local_names.isdisjoint(get_free_names(claim)) and not claim.find("quant")]


def _rename_old_values(text: str) -> str:
    return _OLD_CALL.sub(r"old_\1", text)
