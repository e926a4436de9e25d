"""Lemmas as quantified facts, so that the solver finds their instances as it does for `broadcast` lemmas."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, permutations

from verulaw.analysis.symbolic_execution import is_known
from verulaw.generators.induction.lemma_writer import LemmaWriter
from verulaw.generators.induction.schemes import match_pattern
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.lemma_calls import build_lemma_call, get_uninferable_generics
from verulaw.limits import LIMITS
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.coercion import coerce_term
from verulaw.logic.formulas import build_conjunction, build_implication, split_clauses
from verulaw.logic.terms import APPLICATIONS, build_parameter_list, get_arguments, is_binary, is_first_order
from verulaw.logic.triggers import inline_trigger_marks, may_be_trigger
from verulaw.semantics import types
from verulaw.semantics.declared_types import Signature
from verulaw.semantics.premise_selection import collect_goal_symbols, rank_lemmas
from verulaw.semantics.symbol_table import get_parameter_names, is_method
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Function, Node, format_node
from verulaw.syntax.bounds import find_bound_paths
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import get_free_names, make_fresh_name, make_name, substitute_names

QuantifiedCall = tuple[str, str]  # the opening of an `assert forall` block, and the call inside it
AppliedLemma = tuple[LemmaWriter, QuantifiedCall]


def quantify_lemmas(shared: TacticContext) -> Iterator[QuantifiedCall]:
    """Yield an `assert forall` for each of the crate's most relevant lemmas that has a safe trigger."""
    symbol_table, target = shared.symbol_table, shared.function
    lemmas = [lemma for lemma in shared.lemmas if "broadcast" not in lemma.qualifiers and not lemma.result]
    lemmas = [lemma for lemma in lemmas if shared.can_write_term(lemma.clauses)]
    ranked = rank_lemmas(symbol_table, lemmas, collect_goal_symbols(symbol_table, target), target) if lemmas else []
    blocks = (
        _quantify_lemma(shared, lemma, fixed, self_type)
        for lemma in ranked
        if not get_uninferable_generics(lemma)
        for self_type in _find_bounded_parameters(target, lemma) or [NONE]
        for fixed in ([()] if self_type and _has_several_selves(lemma) else _find_receivers(shared.context, lemma))
    )
    return islice(filter(None, blocks), LIMITS.quantified_lemma_count)


def quantify_loop_calls(loop: LoopContext, lemma: LemmaWriter, pattern: Node) -> Iterator[QuantifiedCall]:
    """State `lemma` for the matches of `pattern` in the candidates that have bound variables as arguments."""
    context, statement, stated = loop.context, lemma.conjecture.statement, set[Node]()
    calls = filter(loop.is_modified, find_recursive_applications(context, loop.candidates, loop.scope))
    steps = ((term, value) for term in calls for value in dict.fromkeys(loop.get_next_values(term)) if is_known(value))
    for call, other in (pair for step in steps for pair in permutations(step)):
        match = match_pattern(pattern, call, statement.parameters) or {}
        bound = [v for v, term in match.items() if term.kind == "name" and not loop.elaborate_term(term, NONE)]
        variables = {make_fresh_name(v, loop.scope): statement.parameters[v] for v in bound}
        renaming = {match[v].text: make_name(fresh) for v, fresh in zip(bound, variables, strict=True)}
        arguments = {v: substitute_names(term, renaming) for v, term in match.items()}
        claim = lemma.instantiate_claim(arguments)
        if not bound or claim in stated or simplify_sums(substitute_names(other, renaming)) not in claim.walk():
            continue
        stated.add(claim)
        applications = find_recursive_applications(context, [claim], {**loop.scope, **variables})
        triggers = [term for term in applications if variables.keys() <= get_free_names(term)]
        operands = (argument for term in triggers for argument in get_arguments(term))
        if any(term.children and not get_free_names(term).isdisjoint(variables) for term in operands):
            continue  # each instance would match again
        guards = (simplify_sums(substitute_names(part, arguments)) for part in split_clauses(statement.requires))
        premise = build_conjunction(guard for guard in guards if not guard.find("quant"))
        elaborate = partial(loop.elaborate_term, scope=variables)
        terms = [*(elaborate(term, NONE) for term in triggers), elaborate(premise), elaborate(claim)]
        if triggers and all(terms) and (call_text := lemma.format_call(arguments, elaborate)):
            *patterns, premise, claim = filter(None, terms)
            groups = Node("list", "", tuple(Node("triggers", "trigger", (term,)) for term in patterns))
            parts = build_parameter_list(variables), groups, build_implication([premise], claim)
            yield format_forall_header(Node("quant", "forall", parts)), call_text


def format_forall_header(quantifier: Node) -> str:
    """Return the opening of the `assert forall` block that proves `quantifier`."""
    binders, triggers, body = quantifier.children
    if not is_binary(body, "==>"):
        return f"assert {format_node(quantifier)} by {{"
    premise, conclusion = body.children
    guarded = quantifier.with_children((binders, triggers, premise))
    return f"assert {format_node(guarded)} implies {format_node(conclusion)} by {{"


def _find_bounded_parameters(target: Function, lemma: Function) -> list[Node]:
    """Return the type parameters of `target` that have the trait which declares `lemma` as a bound."""
    parameters = map(types.make_type, target.generic_names if lemma.owner.kind == "trait" else ())
    return [type_ for type_ in parameters if lemma.owner.text in map(get_last_segment, find_bound_paths(target, type_))]


def _has_several_selves(lemma: Function) -> bool:
    """Return whether `lemma` relates values of its trait's type, so that its receiver is quantified like the others."""
    return any(node.text == "Self" for parameter in lemma.parameters for node in parameter.find("type"))


def _find_receivers(context: RuleContext, lemma: Function) -> list[tuple[Node, ...]]:
    """Return the fixed arguments: none for a function, and for a method each parameter of the target that has it."""
    if not is_method(lemma):
        return [()]
    scope, symbol_table = context.scopes.parameters, context.symbol_table
    arguments = [NONE] * (len(lemma.parameters) - 1)
    callees = {
        v: context.elaborator.resolve_callee(Node("method", lemma.name, (make_name(v), *arguments)), scope)
        for v in scope
    }
    return [(make_name(v),) for v, f in callees.items() if f and lemma in (f, symbol_table.get_trait_declaration(f))]


def _quantify_lemma(
    shared: TacticContext, lemma: Function, fixed: tuple[Node, ...], self_type: Node
) -> QuantifiedCall | None:
    elaborator, outer = shared.elaborator, shared.context.scopes.parameters
    taken = {*outer, *(binding.text for binding in shared.function.body.find("bind"))}
    names = [make_fresh_name(variable, taken | {"self"}) for variable in get_parameter_names(lemma)[len(fixed) :]]
    arguments = [*fixed, *map(make_name, names)]
    if self_type and not fixed:
        declared = elaborator.get_parameter_types(lemma)
        signature: Signature | None = elaborator.instantiate_signature(
            lemma, [types.instantiate_type(type_, {"Self": self_type}) for type_ in declared]
        )
    else:
        signature = elaborator.infer_signature(build_lemma_call(shared, lemma, arguments), outer)
    if not signature or not names or not all(map(types.is_known, signature.parameters)):
        return None
    parameter_types = signature.parameters[len(fixed) :]
    if not all(_can_name_type(shared, part) for type_ in parameter_types for part in type_.find("type")):
        return None
    variables = {
        v: t if types.is_sequence(t) else types.strip_references(t) for v, t in zip(names, parameter_types, strict=True)
    }
    scope, contract = {**outer, **variables}, shared.symbol_table.get_contract(lemma)
    requires, ensures = (
        [elaborator.instantiate_clause(lemma, clause, arguments, scope) or NONE for clause in clauses]
        for clauses in (contract.requires, contract.ensures)
    )
    if not all((*requires, *ensures)) or not all(map(is_first_order, (*requires, *ensures))):
        return None
    trigger = _select_trigger(shared, requires, ensures, variables, scope)
    if not trigger or not shared.visible_functions.issuperset(elaborator.resolve_callee(c, scope) for c in trigger):
        return None
    body = build_implication(split_clauses(requires), build_conjunction(ensures))
    groups = Node("list", "", (Node("triggers", "trigger", trigger),))
    quantifier = inline_trigger_marks(Node("quant", "forall", (build_parameter_list(variables), groups, body)))
    values = [coerce_term(elaborator, term, t, scope) for term, t in zip(arguments, signature.parameters, strict=True)]
    return format_forall_header(
        quantifier
    ), f"{format_node(build_lemma_call(shared, lemma, values, self_type=self_type))};"


def _can_name_type(shared: TacticContext, type_: Node) -> bool:
    """Return False for a type that has no known path, such as one that a macro declares, unless the file names it."""
    source = shared.symbol_table.crate.files[shared.function.file]
    return (
        not type_.text[:1].isupper() or type_.text.encode() in source or bool(shared.symbol_table.find_type(type_.text))
    )


def _select_trigger(
    shared: TacticContext, requires: Sequence[Node], ensures: Sequence[Node], variables: Scope, scope: Scope
) -> tuple[Node, ...]:
    """Return calls of the crate's functions that cover `variables`, from the preconditions if those suffice.

    There are none if an instance would apply one of those functions to a new term, which is a matching loop.
    """

    def find_calls(clauses: Sequence[Node]) -> list[Node]:
        calls = dict.fromkeys(call for clause in clauses for call in clause.find(*APPLICATIONS))
        callees = {call: shared.elaborator.resolve_callee(call, scope) for call in calls}
        own = [call for call, function in callees.items() if function and not function.in_vstd]
        return sorted(own, key=lambda call: -call.size)

    all_calls = find_calls([*requires, *ensures])
    for calls in (find_calls(requires), find_calls(ensures), all_calls):
        trigger, uncovered = list[Node](), set(variables)
        for call in filter(may_be_trigger, calls):
            if uncovered & get_free_names(call) and not call.find("binary"):
                trigger.append(call)
                uncovered -= get_free_names(call)
        matched = {node for call in trigger for node in call.walk()}
        arguments = (argument for call in all_calls for argument in get_arguments(call))
        if not uncovered and all(a in matched or get_free_names(a).isdisjoint(variables) for a in arguments):
            return tuple(trigger)
    return ()
