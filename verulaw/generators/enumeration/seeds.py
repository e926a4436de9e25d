"""The subterms of a loop's specifications and code, restated about the bound variables of an enumerated clause."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

from verulaw.analysis.symbolic_execution import SymbolicState
from verulaw.generators.invariants.goals import compute_goals, erase_clauses, expand_definitions
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.logic.formulas import is_bound_on
from verulaw.logic.terms import get_bound_types, is_binary, is_first_order, is_method_call, iter_subterms
from verulaw.semantics import types
from verulaw.syntax import Node
from verulaw.syntax.terms import make_name, replace_terms, substitute_names
from verulaw.syntax.views import Quantifier


def instantiate_specifications(loop: LoopContext, variables: Mapping[str, Node]) -> Iterator[Node]:
    """Yield the atoms and terms in the quantifiers of the goals and preconditions, for each choice of `variables`."""
    preconditions = erase_clauses(loop.context, loop.context.contract.requires)
    for formula in (*compute_goals(loop), *expand_definitions(loop.context, preconditions, loop.scope)):
        for quantifier in formula.find("quant"):
            bound = get_bound_types(quantifier)
            names = [name for name, type_ in bound.items() if (type_ or types.INT) in variables.values()]
            for selected in permutations(names, len(variables)):
                renaming = dict(zip(selected, map(make_name, variables), strict=True))
                terms = iter_subterms(Quantifier(quantifier).body, frozenset(bound).difference(selected))
                yield from (substitute_names(term, renaming) for term in terms if _is_atomic(term, selected))


def generalise_iterations(loop: LoopContext, counters: Sequence[Node], indices: Sequence[Node]) -> Iterator[Node]:
    """Yield what an iteration of `loop` or of an inner loop computes, with `indices` in place of their counters."""
    for source in (loop, *loop.inner_loops):
        constants = {place: value for place, value in source.entry_values.items() if not source.is_modified(place)}
        entry = SymbolicState({} if source is loop else constants)  # an inner loop's constants are out of scope
        computed = (entry.evaluate_term(term) for term in (source.guard, *source.computed_terms) if term)
        values = dict.fromkeys(value for term in computed for value in _find_stored_values(term))
        terms = [term for value in values for term in iter_subterms(value) if term is value or _is_atomic(term, ())]
        for selected in permutations(dict.fromkeys([*counters, *source.index_terms]), len(indices)):
            yield from (replace_terms(term, dict(zip(selected, indices, strict=True))) for term in terms)


def _is_atomic(term: Node, variables: Sequence[str]) -> bool:
    """Return whether `term` is no connective, no quantifier and no bound on one of `variables`."""
    is_connective = term.kind == "chain" or is_binary(term, "&&", "||", "==>", "<==>") or term.text == "!"
    return not is_connective and is_first_order(term) and not is_bound_on(term, variables)


def _find_stored_values(term: Node) -> Iterator[Node]:
    """Yield `term`, or if it updates a collection, the operands of the updates and the updated elements."""
    if is_method_call(term, "push", "update", "insert", "remove"):
        yield from (value for child in term.children for value in _find_stored_values(child))
        if term.text == "update":
            yield Node("index", "", term.children[:-1])
    else:
        yield term
