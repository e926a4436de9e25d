"""Invariants that the user wrote: this loop's false ones, corrected, and those of similar functions, renamed."""

from collections.abc import Iterator
from itertools import islice, product

from verulaw.analysis.call_contracts import erase_expression
from verulaw.analysis.function_context import FunctionContext
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.loop_model import get_spec_type
from verulaw.generators.invariants.template import Template
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant
from verulaw.semantics import types
from verulaw.syntax import Function, Loop, Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    make_name,
    rename_binders,
    replace_terms,
    substitute_names,
)

TEMPLATE = Template("adapted", needs_tactics=True)
_ALTERNATIVE_OPERATORS = {
    "<": ("<=",),
    "<=": ("<",),
    ">": (">=",),
    ">=": (">",),
    "==": ("<=", ">="),
    "+": ("-",),
    "-": ("+",),
}


def generate_candidates(loop: LoopContext) -> Iterator[Node]:
    samples = loop.head_states
    if not samples:
        return
    for clause in loop.syntax.get_clauses("invariant", "invariant_except_break"):
        if not samples.is_consistent_with(claim := erase_expression(loop.context, clause)):
            corrections = islice(_mutate_term(loop, claim), LIMITS.max_adapted_variants)
            yield from islice(filter(samples.satisfies_formula, corrections), LIMITS.max_adapted_candidates)
    renamed = (claim for function in _find_similar_functions(loop) for claim in _rename_invariants(loop, function))
    modified = filter(loop.is_modified, islice(renamed, LIMITS.max_adapted_variants))
    yield from islice(filter(samples.satisfies_formula, modified), LIMITS.max_adapted_candidates)


def _mutate_term(loop: LoopContext, term: Node) -> Iterator[Node]:
    """Yield the terms that differ from `term` in one literal, one operator or one offset, rightmost change first."""
    if term.kind == "lit" and term.text[0].isdigit():
        literals = (node for node in loop.context.function.node.find("lit") if node.text[0].isdigit())
        yield from dict.fromkeys([*literals, add_constant(term, 1), add_constant(term, -1)])
    elif term.kind in ("binary", "chain"):
        operators = term.text.split()
        for index, operator in enumerate(operators):
            for alternative in _ALTERNATIVE_OPERATORS.get(operator, ()):
                yield Node(
                    term.kind, " ".join([*operators[:index], alternative, *operators[index + 1 :]]), term.children
                )
    for index, child in reversed(list(enumerate(term.children))):
        for mutated in _mutate_term(loop, child):
            yield term.with_children((*term.children[:index], mutated, *term.children[index + 1 :]))
    if term in loop.all_integer_terms:
        yield from (add_constant(term, 1), add_constant(term, -1))


def _find_similar_functions(loop: LoopContext) -> list[Function]:
    """Return the functions with loop invariants that share the largest part of their identifiers with the target."""

    def get_identifiers(function: Function) -> set[str]:
        return {node.text for node in function.node.find("name", "method", "field")}

    def measure_similarity(function: Function) -> float:
        identifiers = get_identifiers(function)
        return len(identifiers & own_identifiers) / len(identifiers | own_identifiers)

    target = loop.context.function
    own_identifiers = get_identifiers(target)
    annotated = [
        function
        for function in loop.context.problem.crate.functions
        if function.file == target.file and function.node.start != target.node.start and function.mode == "exec"
        if any(Loop(node).get_clauses("invariant") for node in function.body.find("loop"))
    ]
    return sorted(annotated, key=measure_similarity, reverse=True)[: LIMITS.max_similar_functions]


def _rename_invariants(loop: LoopContext, function: Function) -> Iterator[Node]:
    """Yield each invariant of `function` with its variables replaced by distinct ones of `loop` of the same type."""
    origin = FunctionContext(loop.context.symbol_table, function)
    own_types = {
        variable: get_spec_type(type_) for variable, type_ in loop.scope.items() if variable not in loop.snapshots
    }
    for other in map(Loop, function.body.find("loop")):
        iteration_count = {build_term("$0.index()", other.iterator.text): make_name("_iteration")}
        scope = {**origin.scopes.get_scope_at(other.body.start), "_iteration": types.INT}
        for clause in other.get_clauses("invariant"):
            erased = origin.elaborator.erase_coercions(replace_terms(clause, iteration_count), scope)
            claim = loop.context.elaborator.import_term(function, erased)
            claim = claim.rewrite(lambda node: rename_binders(node, loop.scope) if node.kind == "quant" else node)
            variables = sorted(get_free_names(claim) & scope.keys())
            choices = [
                sorted(
                    (name for name, type_ in own_types.items() if type_ == get_spec_type(scope[variable])),
                    key=variable.__ne__,
                )
                for variable in variables
            ]
            for names in islice(product(*choices), LIMITS.max_clause_renamings):
                if len(set(names)) == len(names) and claim.find("quant", "call", "view"):
                    yield substitute_names(claim, dict(zip(variables, map(make_name, names), strict=True)))
