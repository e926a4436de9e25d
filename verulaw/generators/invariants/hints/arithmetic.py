"""Hints for the products and remainders in loop invariants."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, permutations, product
from math import isqrt

from verulaw.analysis.call_contracts import erase_expression
from verulaw.analysis.forward_analysis import compute_entry_facts
from verulaw.analysis.program_facts import find_enclosing_statement
from verulaw.analysis.write_sets import get_root_name
from verulaw.generators.arithmetic.congruences import format_division_call, format_reduction_calls, remove_reductions
from verulaw.generators.arithmetic.sites import iter_operations
from verulaw.generators.induction.schemes import match_pattern
from verulaw.generators.invariants.goals import compute_goals, erase_clauses, unfold_recursive_call
from verulaw.generators.invariants.hints.placement import (
    insert_after_loop,
    insert_at_head,
    insert_before_loop,
    instantiate_candidate,
)
from verulaw.generators.invariants.intervals import Intervals, compute_root_bound, find_bounded_squares
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.loop_growth import analyse_iteration
from verulaw.generators.invariants.recursive_specs import Elaborate, find_recursive_applications, format_assertions
from verulaw.generators.invariants.state_samples import StateSamples
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic import products
from verulaw.logic.algebra import get_integer_value, simplify_sums
from verulaw.logic.formulas import GuardedQuantifier, build_conjunction, negate_formula
from verulaw.logic.terms import is_binary
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.semantics import types
from verulaw.syntax import NONE, Node, format_node
from verulaw.syntax.terms import build_term, get_free_names, make_name, make_number, replace_terms, substitute_names
from verulaw.syntax.views import Assignment, Binary


def substitute_constant_operands(loop: LoopContext) -> Iterator[Annotation]:
    """A product or remainder by a variable that holds a constant is linear once the constant is substituted."""
    equations = (Binary(term) for term in loop.candidates if is_binary(term, "==") and not loop.is_modified(term))
    constants = {equation.left: equation.right for equation in equations if equation.right.kind == "lit"}
    operations = (node for term in loop.computed_terms for node in term.find("binary") if products.is_nonlinear(node))
    claims = (
        build_term("$0 == $1", operation, replace_terms(operation, constants))
        for operation in operations
        if not constants.keys().isdisjoint(operation.children)
    )
    for text in format_assertions(claims, loop.elaborate_term):
        yield from insert_at_head(loop, text)


def call_modular_lemmas(loop: LoopContext) -> Iterator[Annotation]:
    """Show that an accumulator which is reduced in each iteration equals the whole sum or product, reduced once."""
    residues, head_texts, entry_texts = _find_residues(loop), list[str](), list[str]()
    for variable, residue in residues:
        modulus = Binary(residue).right
        for value in (value for value in dict.fromkeys(loop.get_next_values(variable)) if is_binary(value, "%")):
            substitution = {**dict(reversed(residues)), variable: residue, Binary(value).right: modulus}
            reduced = replace_terms(value, substitution)
            plain_products = products.find_nonlinear_terms(remove_reductions(reduced, modulus))
            if plain_products or not 0 < (get_integer_value(modulus) or 0) <= LIMITS.max_linear_modulus:
                head_texts += format_reduction_calls(reduced, loop.elaborate_term)
            commutations = (fact for term in plain_products for fact in products.derive_commutation(term))
            head_texts += _format_facts(commutations, loop.continuing_states, loop.elaborate_term)
        arguments = [loop.elaborate_term(term or NONE, types.NAT) for term in (loop.get_entry_value(variable), modulus)]
        if modulus.kind != "lit":
            entry_texts += format_division_call("lemma_small_mod", arguments)
    yield from (insert_before_loop(loop, text) for text in dict.fromkeys(entry_texts))
    yield from (step for text in dict.fromkeys(head_texts) for step in insert_at_head(loop, text))


def _find_residues(loop: LoopContext) -> list[tuple[Node, Node]]:
    """Return each modified variable that a candidate equates with a remainder, and that remainder."""
    equations = (Binary(term) for term in loop.candidates if is_binary(term, "=="))
    return [(eq.left, eq.right) for eq in equations if eq.left in loop.write_set and is_binary(eq.right, "%")]


def describe_products(loop: LoopContext) -> Iterator[Annotation]:
    """Yield `nonlinear_arith` facts for the entry, the preservation and the exit of the candidates."""
    claims = _list_claims(loop)
    terms = _find_nonlinear_terms([*loop.computed_terms, loop.guard, *claims])
    next_terms = _find_nonlinear_terms(value for claim in claims for value in loop.get_next_values(claim))
    unfolded = (term.rewrite(partial(unfold_recursive_call, loop)) for term in terms if term.find("call"))
    unfolded_terms = [term for term in unfolded if not term.find("if")]
    yield from _equate_entry_values(loop, terms)
    step_facts = chain(
        (fact for term in unfolded_terms for fact in products.derive_commutation(term)),
        _derive_step_facts(loop, terms, next_terms + unfolded_terms),
    )
    for text in _format_facts(step_facts, loop.continuing_states, loop.elaborate_term):
        yield from insert_at_head(loop, text, order=1)
    for text in _format_facts(_derive_exit_facts(loop), loop.final_states, loop.elaborate_after_loop):
        yield insert_after_loop(loop, text)


def assert_entry_products(loop: LoopContext) -> Iterator[Annotation]:
    """Equate each product with its value on entry, where a factor is often a literal."""
    return _equate_entry_values(loop, _find_nonlinear_terms([*loop.computed_terms, loop.guard, *_list_claims(loop)]))


def _equate_entry_values(loop: LoopContext, terms: Iterable[Node]) -> Iterator[Annotation]:
    entry_equations = (
        build_term("$0 == $1", term, start)
        for term in terms
        if term.text == "*"
        and term.size < LIMITS.max_product_size
        and loop.is_modified(term)
        and (start := loop.get_entry_value(term))
    )
    for text in () if loop.iterator_name else format_assertions(entry_equations, loop.elaborate_term):
        yield insert_before_loop(loop, text)


def _list_claims(loop: LoopContext) -> list[Node]:
    candidates = (term for term in loop.candidates if loop.is_modified(term) or term.kind == "quant")
    candidates = (term for term in candidates if not loop.clauses[term].template.states_power_product)
    return [instance for candidate in candidates for instance in instantiate_candidate(loop, candidate)]


def order_quantified_products(loop: LoopContext) -> Iterator[Annotation]:
    """A search by `mid * mid` rules out all `k` on one side of `mid`, so order a goal's `k * k` against that value."""
    goals = (GuardedQuantifier.from_forall(c, 1) for c in loop.candidates if loop.clauses[c].template.weakens_goal)
    variable, patterns = make_name(loop.choose_bound_variable()), dict[Node, None]()
    for goal in filter(None, goals):
        terms = products.find_nonlinear_terms(substitute_names(goal.claim, {goal.variables[0]: variable}))
        patterns |= {term: None for term in terms if get_free_names(term) == {variable.text}}
    computed = [node for term in loop.computed_terms for node in term.find("binary")]
    elaborate = partial(loop.elaborate_term, scope={variable.text: types.INT})
    for pattern in patterns:
        matches = filter(None, (match_pattern(pattern, term, {variable.text: types.INT}) for term in computed))
        probes = [match[variable.text] for match in islice(matches, 1)]
        probes += filter(None, map(loop.get_entry_value, loop.modified_integers if probes else ()))
        for probe, is_below in product(probes, (True, False)):
            low, high = (variable, probe) if is_below else (probe, variable)
            claim = build_term("$0 <= $1", *(substitute_names(pattern, {variable.text: end}) for end in (low, high)))
            fact = products.NonlinearFact(claim, (build_term("0 <= $0 <= $1", low, high),))
            parts = [elaborate(pattern, NONE), elaborate(*fact.premises), elaborate(claim)]
            if (proof := fact.format_assertion(elaborate)) and all(parts):
                trigger, premise, conclusion = map(format_node, filter(None, parts))
                header = (
                    f"assert forall|{variable.text}: int| #![trigger {trigger}] {premise} implies {conclusion} by {{"
                )
                blocks = insert_at_head(loop, header) if loop.is_modified(probe) else [insert_before_loop(loop, header)]
                yield from (step for block in blocks for step in (block, replace(block, text=proof, parent=block)))


def pair_divisors(loop: LoopContext) -> Iterator[Annotation]:
    """After trial division up to a square root, state that each larger divisor has a cofactor below the root."""
    remainders = (Binary(node) for term in loop.computed_terms for node in term.walk() if is_binary(node, "%"))
    for dividend, root in dict.fromkeys((remainder.left, remainder.right) for remainder in remainders):
        tests = build_term("$0 * $0", root), build_term("$0 / $1", dividend, root)
        if loop.is_modified(dividend) or {*tests}.isdisjoint(n for c in loop.continue_conditions for n in c.walk()):
            continue
        variable = loop.choose_bound_variable()
        elaborate = partial(loop.elaborate_term, scope={variable: types.INT})
        premise, cofactor_range, factorisation, is_divisible, trigger, cofactor, exceeds_root = (
            build_term(form, dividend, root, variable)
            for form in (
                "0 < $1 <= $2 < $0 && $0 < $1 * $1",
                "1 < $0 / $2 < $1",
                "$0 == $2 * ($0 / $2)",
                "$0 % ($0 / $2) == 0",
                "$0 % $2",
                "$0 / $2",
                "0 < $1 && $0 / $1 < $1 ==> $0 < $1 * $1",
            )
        )
        terms = [*map(elaborate, (premise, cofactor_range, is_divisible))]
        terms += [elaborate(term, types.INT) for term in (trigger, dividend, cofactor)]
        proof = products.NonlinearFact(cofactor_range, (premise, factorisation)).format_assertion(elaborate)
        if not (proof and all(terms)):
            continue
        texts = [variable, *map(format_node, filter(None, terms))]
        if tests[1] in loop.guard.walk() and (text := products.NonlinearFact(exceeds_root).format_assertion(elaborate)):
            yield insert_after_loop(loop, text)
        header = "assert forall|{0}: int| {1} && #[trigger] ({4}) == 0 implies {2} && {3} by {{"
        yield (block := insert_after_loop(loop, header.format(*texts)))
        fundamental, multiple = (
            f"vstd::arithmetic::div_mod::{call};".format(*texts)
            for call in ("lemma_fundamental_div_mod({5}, {0})", "lemma_mod_multiples_basic({0}, {6})")
        )
        yield from (replace(block, text=step, parent=block) for step in (fundamental, proof, multiple))


def bound_outer_products(context: RuleContext, loops: Sequence[LoopContext]) -> Iterator[Annotation]:
    """Bound the products that the code computes outside all loops, by the intervals that hold there."""
    body = context.function.body
    requires = list(map(context.replace_parameter_copies, erase_clauses(context, context.contract.requires)))
    for operation in iter_operations(body) if context.function.mode == "exec" else ():
        scope = context.scopes.get_scope_at(operation.start)
        terms = _find_nonlinear_terms([erase_expression(context, operation, scope)])
        if not terms or any(loop.node.contains_offset(operation.start) for loop in loops):
            continue
        statement = find_enclosing_statement(context, operation.start, operation.end)
        entry = compute_entry_facts(context, statement)
        assignments = (Assignment(node) for node in body.find("assign") if node.end <= statement.start)
        assigned_names = {get_root_name(assignment.target) for assignment in assignments}
        known = [fact for fact in (*requires, *entry.facts) if assigned_names.isdisjoint(get_free_names(fact))]
        known += [fact for loop in loops if loop.node in entry.completed_loops for fact in loop.proved_candidates]
        known += [build_term("$0 == $1", *pair) for pair in entry.values.items()]
        get_range = partial(_find_constant_bounds, Intervals(context, scope, known))
        operations = (node for term in terms for node in reversed([*term.walk()]) if products.is_nonlinear(node))
        facts = (fact for term in operations for fact in products.derive_product_bounds(term, get_range))
        elaborate = partial(context.elaborator.elaborate_term, scope=scope)
        for text in _format_facts(facts, StateSamples(context.interpreter, []), elaborate):
            yield context.build_annotation(AnnotationKind.BEFORE, statement, text)


def _find_nonlinear_terms(formulas: Iterable[Node]) -> list[Node]:
    return list(dict.fromkeys(term for formula in formulas for term in products.find_nonlinear_terms(formula)))


def _derive_step_facts(
    loop: LoopContext, terms: list[Node], next_terms: list[Node]
) -> Iterator[products.NonlinearFact]:
    """Yield facts about the nonlinear `terms` and about their values after one iteration, the most useful first."""
    intervals = analyse_iteration(loop, [*loop.proved_candidates, loop.guard])
    for square, root, maximum in find_bounded_squares(loop, intervals):
        yield products.NonlinearFact(
            build_term("$0 <= $1", root, isqrt(maximum)), (build_term("$0 <= $1", square, maximum),)
        )
        yield products.NonlinearFact(build_term("$0 < $1", root, square), (build_term("1 < $0", root),))
        bound = compute_root_bound(loop, maximum)
        for value in dict.fromkeys(loop.get_next_values(root)):
            yield products.NonlinearFact(
                build_term("$0 * $0 <= $1", value, bound**2), (build_term("0 <= $0 <= $1", value, bound),)
            )
    for bounded in (Binary(term).left for term in loop.candidates if is_binary(term, "<=")):
        if is_binary(bounded, "*") and all(map(loop.is_modified, bounded.children)):
            signs = tuple(build_term("0 <= $0", term) for term in loop.modified_integers if term in bounded.walk())
            for value in dict.fromkeys(loop.get_next_values(bounded)):
                yield products.NonlinearFact(build_term("$0 <= $1", value, bounded), signs)
            yield from products.derive_monotonicity(bounded)
    yield from (fact for term in dict.fromkeys(next_terms + terms) for fact in products.derive_expansion(term))
    divisions = terms + next_terms
    has_residue = any(residue.find("call") for _, residue in _find_residues(loop))
    if has_residue or _has_power_product(loop):  # the lemmas about residues need no quotients
        divisions = [term for term in divisions if term.text != "%"]
    yield from (fact for term in dict.fromkeys(divisions) for fact in products.derive_division_facts(term))
    yield from (
        fact
        for term in terms
        for value in loop.get_next_values(term)
        for fact in products.derive_rescaling(term, value)
    )
    if find_recursive_applications(loop.context, loop.candidates, loop.scope):  # its operand order may differ
        operations = [*_find_nonlinear_terms(loop.computed_terms), *(term for term in terms if term.find("call"))]
        yield from (fact for term in operations for fact in products.derive_commutation(term))
    bounded_terms = dict.fromkeys([*terms, *(term for term in next_terms if term.size < LIMITS.max_product_size)])
    if _has_power_product(loop):
        bounded_terms |= dict.fromkeys(Binary(term).left for term in terms if term.text == "%")
    derive_bounds = partial(products.derive_product_bounds, get_range=partial(_find_bounds, loop, intervals))
    bounds = [
        fact
        for term in bounded_terms
        for fact in (products.derive_monotonicity if term.find("call") else derive_bounds)(term)
    ]
    yield from sorted(bounds, key=lambda fact: fact.claim.last_child.kind != "lit")


def _find_bounds(loop: LoopContext, intervals: Intervals, term: Node) -> products.Range:
    """Return constant bounds on `term`, then one symbolic upper bound from the guard or from a proved candidate."""
    facts = (
        Binary(fact) for fact in (*loop.continue_conditions, *loop.proved_candidates) if is_binary(fact, "<", "<=")
    )
    stated = (fact.right for fact in facts if fact.left == term)
    symbolic = [
        bound
        for bound in stated
        if bound.kind != "lit" and not loop.is_modified(bound) and bound.size <= LIMITS.factor_bound_size
    ]
    symbolic += [Binary(term).left] if is_binary(term, "%") else []
    lower, upper = _find_constant_bounds(intervals, term)
    return lower, [*upper, *symbolic[:1]]


def _find_constant_bounds(intervals: Intervals, term: Node) -> products.Range:
    low, high = intervals.get_interval(term)
    lower = [make_number(int(low))] if abs(low) < 2**127 else []
    # The maximum of a 64-bit type bounds no product.
    return lower, [make_number(int(high))] if -(2**127) < high < 2**63 else []


def _has_power_product(loop: LoopContext) -> bool:
    return any(loop.clauses[candidate].template.states_power_product for candidate in loop.candidates)


def _derive_exit_facts(loop: LoopContext) -> Iterator[products.NonlinearFact]:
    if _has_power_product(loop):
        return
    goals = compute_goals(loop)
    at_limits = (value for candidate in loop.candidates for value in loop.get_exit_values(candidate))
    for term in _find_nonlinear_terms([*goals, *at_limits]):
        yield from (*products.derive_expansion(term), *products.derive_division_facts(term))
        yield from products.derive_commutation(term) if term.find("call") else ()
    equations = [term for term in loop.candidates if is_binary(term, "==") and products.find_nonlinear_terms(term)]
    for term in (term for term in _find_nonlinear_terms(equations) if term.text == "*"):
        for factor, other in permutations(term.children):
            if len(values := set(loop.final_states.evaluate_integers(factor) or ())) == 1 and factor.find("call"):
                [value] = values
                claim = build_term("$0 == $1", term, simplify_sums(build_term("$0 * $1", value, other)))
                yield products.NonlinearFact(claim, (build_term("$0 == $1", factor, value),))
    constant_bounds = [
        term
        for term in loop.candidates
        if is_binary(term, "<", "<=", ">") and term.size == 3 and term.find("lit") and not loop.is_modified(term)
    ]
    nonlinear_goals = [goal for goal in goals if products.find_nonlinear_terms(goal) and not goal.find("call", "quant")]
    for goal, equation in product(nonlinear_goals[: LIMITS.max_exit_goals], equations[: LIMITS.max_exit_equations]):
        yield products.NonlinearFact(goal, (equation, negate_formula(loop.guard), *constant_bounds))


def _format_facts(facts: Iterable[products.NonlinearFact], samples: StateSamples, elaborate: Elaborate) -> list[str]:
    applicable = (fact for fact in dict.fromkeys(facts) if samples.is_consistent_with(build_conjunction(fact.premises)))
    texts = dict.fromkeys(filter(None, (fact.format_assertion(elaborate) for fact in applicable)))
    return list(texts)[: LIMITS.max_arithmetic_hints]
