"""Calls of existing lemmas in the position of a block of steps, or of a `nonlinear_arith` assertion."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from verulaw.generators.repairs.context import RewriteContext
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.generators.tactics.matching import Matcher, TermCanonicaliser, get_variables
from verulaw.limits import LIMITS
from verulaw.logic.coercion import coerce_term
from verulaw.logic.formulas import split_clauses, split_implication
from verulaw.logic.products import is_nonlinear
from verulaw.logic.suffix_functions import SuffixFunctions
from verulaw.logic.terms import iter_subterms
from verulaw.proof.elements import ProofElement
from verulaw.proof.equivalence import normalise_syntax
from verulaw.proof.ghost import get_assert_body, unwrap_statement
from verulaw.proof.guard.forms import takes_mutable_reference
from verulaw.proof.rewrite import Option, Rewrite, RewriteTemplate, build_replacement, read_dedented_text
from verulaw.semantics import types
from verulaw.semantics.premise_selection import select_lemmas
from verulaw.semantics.symbol_table import get_parameter_names, is_method
from verulaw.semantics.type_inference import Scope
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Function, Node, format_node
from verulaw.syntax.function import get_clause_expressions
from verulaw.syntax.ranges import desugar_ranges
from verulaw.syntax.terms import make_name, strip_grouping, substitute_names
from verulaw.syntax.views import Assert, AssertForall, Parameter, Quantifier

LEMMA_CALL_ORIGIN = "lemma call"


def propose_block_calls(context: RewriteContext) -> Iterator[Rewrite]:
    """Replace a `by` block, or the body of a lemma, with the call of a lemma that states what the block proves."""
    function = context.function
    blocks = [(function.verbatim.body, context.contract.ensures)] if function.mode == "proof" else []
    for assertion in map(unwrap_statement, (element.node for element in context.list_assertions())):
        blocks.append((get_assert_body(assertion), (_get_claim(assertion),)))
    for block, claims in blocks:
        steps = list(filter(None, map(context.get_element, block.children)))
        if not steps or context.has_comments(steps[0].node):
            continue
        if context.layout.is_same_line(steps[0].node.start, steps[-1].node.end):
            continue
        scope = context.scopes.get_scope_at(InsertionPoint.at_start(block).start)
        calls = _find_calls(context, _list_conjuncts(claims), scope, lambda conjuncts: conjuncts)
        for call in calls[: LIMITS.calls_per_block]:
            replacement = build_replacement(function, steps[0], call, LEMMA_CALL_ORIGIN)
            yield Rewrite("block replaced with a lemma call", tuple(steps[1:]), steps[0], (replacement,))


def propose_arithmetic_calls(context: RewriteContext, assertion: ProofElement) -> Iterator[RewriteTemplate]:
    """Prove the claim of a `nonlinear_arith` assertion with the lemmas that match it or its nonlinear terms."""
    view = Assert(unwrap_statement(assertion.node))
    if context.has_comments(assertion.node):
        return

    def list_terms(conjuncts: Sequence[Node]) -> list[Node]:
        return [*conjuncts, *(term for part in conjuncts for term in iter_subterms(part) if is_nonlinear(term))]

    def build_rewrite(options: Sequence[Option]) -> Rewrite:
        steps = "".join(f"    {call.text}\n" for (call,) in options)
        replacement = replace(goal, text=f"{goal.text}\n{steps}}}" if steps else f"{claim};")
        return replace(base, annotations=(replacement,), compiled_form=(goal, *(call for (call,) in options)))

    terms = list_terms(_list_conjuncts([view.condition, *get_clause_expressions(view.clause_list, "requires")]))
    calls = _find_calls(context, terms, context.scopes.get_scope_at(assertion.node.start), list_terms)
    claim = f"assert({read_dedented_text(context.layout, view.condition)})"
    goal = build_replacement(context.function, assertion, f"{claim} by {{", LEMMA_CALL_ORIGIN)
    base = Rewrite("`nonlinear_arith` replaced with lemma calls", (), assertion, compiled_form=(goal,))
    steps = (replace(goal, text=call, parent=goal) for call in calls[: LIMITS.arithmetic_call_count])
    yield RewriteTemplate(base, goal, tuple((step,) for step in steps), build_rewrite)


def _get_claim(assertion: Node) -> Node:
    if assertion.kind == "assert":
        return Assert(assertion).condition
    return AssertForall(assertion).conclusion or Quantifier(AssertForall(assertion).quantifier).body


def _list_conjuncts(formulas: Iterable[Node]) -> list[Node]:
    """Return the conjuncts of the conclusions of `formulas`, with no grouping, trigger or range syntax."""
    plain = (strip_grouping(normalise_syntax(desugar_ranges(formula, is_ghost=True))) for formula in formulas)
    return list(dict.fromkeys(split_clauses(split_implication(conjunct)[1] for conjunct in split_clauses(plain))))


def _find_calls(
    context: RewriteContext,
    terms: Sequence[Node],
    scope: Scope,
    list_patterns: Callable[[Sequence[Node]], Sequence[Node]],
) -> list[str]:
    """Return the calls in which a pattern of a lemma's conclusions matches one of `terms`, the most specific first."""
    table, sizes = context.symbol_table, dict[str, int]()
    canonicaliser = TermCanonicaliser(SuffixFunctions(table, ()))
    matcher, keys = Matcher(canonicaliser, {}, False), list(map(canonicaliser.get_key, terms))
    symbols = frozenset().union(*map(collect_symbols, terms))
    for lemma in select_lemmas(table, symbols, context.function)[: LIMITS.matched_lemma_count] if symbols else ():
        if lemma in context.excluded_lemmas or lemma.result or takes_mutable_reference(lemma):
            continue
        variables = {name: make_name(f"?{name}") for name in get_parameter_names(lemma)}
        for term in list_patterns(_list_conjuncts(table.get_contract(lemma).ensures)):
            pattern = canonicaliser.get_key(substitute_names(term, variables))
            if not collect_symbols(term) or len(get_variables(pattern)) < len(variables):
                continue
            for binding in (binding for key in keys for binding in matcher.match_pattern(pattern, key, {})):
                arguments = [canonicaliser.get_term(binding[variable.text]) for variable in variables.values()]
                if call := _format_call(context, lemma, arguments, scope):
                    sizes[call] = max(sizes.get(call, 0), term.size)
    return sorted(sizes, key=lambda call: -sizes[call])


def _format_call(context: RewriteContext, lemma: Function, terms: Sequence[Node], scope: Scope) -> str | None:
    """Return None unless the call is known to type-check, since a compile error costs a Verus run."""
    elaborator = context.elaborator
    term_types = [elaborator.infer_type(term, scope) for term in terms]
    mentioned_types = {node.text for parameter in lemma.parameters for node in parameter.walk()} | {"Self"}
    has_inferable_generics = mentioned_types.issuperset(word.text for word in lemma.generics.children)
    if not all(term_types) or not has_inferable_generics or any(Parameter(p).mode for p in lemma.parameters):
        return None
    parameter_types = elaborator.instantiate_signature(lemma, term_types).parameters
    for expected, actual in zip(parameter_types, term_types, strict=True):
        are_integers = types.is_integer(expected) and types.is_integer(types.strip_references(actual))
        if not are_integers and not types.unify_types(expected, actual, (), {}):
            return None
    coerce = partial(coerce_term, elaborator, scope=scope, is_inferred=True)
    arguments = [coerce(term, type_) for term, type_ in zip(terms, parameter_types, strict=True)]
    if is_method(lemma):
        return format_node(Node("method", lemma.name, (terms[0], *arguments[1:]))) + ";"
    path = context.symbol_table.get_call_path(lemma, context.function)
    return format_node(Node("call", "", (make_name(path), *arguments))) + ";"
