"""The formulas that must hold when a loop ends, in terms of the state there."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from verulaw.analysis.accessors import inline_accessors
from verulaw.analysis.call_contracts import erase_expression
from verulaw.analysis.partial_evaluation import reduce_reads
from verulaw.analysis.symbolic_execution import SymbolicState, is_known
from verulaw.analysis.weakest_preconditions import compute_continuations, propagate_postcondition
from verulaw.generators.invariants.goal_instances import (
    compare_mapped_elements,
    equate_flags,
    instantiate_at_exit,
    instantiate_at_later_write,
)
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums
from verulaw.logic.coercion import needs_view
from verulaw.logic.collection_axioms import EXTENSIONAL_FAMILIES, get_family
from verulaw.logic.elaboration import inline_lets
from verulaw.logic.formulas import (
    FALSE,
    TRUE,
    GuardedQuantifier,
    build_conjunction,
    build_implication,
    get_conjuncts,
    get_disjuncts,
    is_bound_on,
    negate_formula,
    split_implication,
)
from verulaw.logic.terms import (
    APPLICATIONS,
    get_arguments,
    get_branches,
    get_callee_path,
    is_binary,
    is_method_call,
    project_field,
)
from verulaw.proof.annotation import LOOP_CLAUSE_KINDS
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.terms import (
    build_term,
    get_bound_names,
    get_free_names,
    make_name,
    rename_binders,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Assert, FieldInit, If, Index, MethodCall, Parameter, Quantifier, Wrapper

_OPPOSITE_VARIANTS = {"is Some": "is None", "is None": "is Some", "is Ok": "is Err", "is Err": "is Ok"}


@lru_cache(maxsize=64)
def compute_goals(loop: LoopContext) -> list[Node]:
    """Return the formulas that must hold when `loop` ends, and the instances and element claims that imply them."""
    goals, instances = _propagate_goals(loop), compute_witnessed_goals(loop.last_loop)
    if instances and loop.last_loop is not loop:
        paths = compute_continuations(loop.context, loop.node).to_function_exit
        instances = [path.evaluate_term(instance) for path in paths for instance in instances]
    if instances and not loop.node.find("jump", "try"):
        goals = [goal for goal in goals if split_implication(goal)[1].text != "exists"]
    derived = [*instances, *(claim for goal in (*goals, *instances) for claim in compare_mapped_elements(loop, goal))]
    if flag_goals := list(equate_flags(loop, goals)):  # they replace the goals that combine their quantifiers
        equated = {goal.last_child for goal in flag_goals}
        goals = [
            *(goal for goal in goals if not (goal.find("quant") and equated >= {*goal.find("quant")})),
            *flag_goals,
        ]
    return list(dict.fromkeys([*goals, *expand_definitions(loop.context, derived, loop.scope)]))


@lru_cache(maxsize=64)
def compute_witnessed_goals(loop: LoopContext) -> list[Node]:
    """For the last loop of a function, return the instances of its existential goals that hold when it ends."""
    is_last = loop.last_loop is loop and not loop.outer_loops
    return list(instantiate_at_exit(loop, _propagate_goals(loop))) if is_last else []


@lru_cache(maxsize=64)
def _propagate_goals(loop: LoopContext) -> list[Node]:
    """Return the outer loop's candidates, the postconditions and the callees' preconditions, carried back to `loop`.

    Later assertions, the user's own clauses on the loop, and negated existential preconditions are added as they are.
    """
    context, goals = loop.context, list[Node]()
    continuations = compute_continuations(context, loop.node)
    for outer in loop.outer_loops[-1:]:
        for path in continuations.to_loop_head:
            goals += [goal for candidate in outer.candidates for goal in _derive_step_goals(outer, candidate, path)]
    postconditions = erase_clauses(context, context.contract.ensures)
    is_local = loop.outer_loops and not loop.node.find("jump", "try")  # it serves only the enclosing iteration
    never_ends = loop.syntax.keyword == "loop" and not loop.has_break
    for path in [
        *(() if never_ends else continuations.to_function_exit),
        *(path for path in loop.paths if path.jump == "return"),
    ]:
        writes_field = any(place.kind == "field" for place in path.store)  # which a call on the whole struct hides
        for postcondition in (
            expand_definitions(context, postconditions, loop.scope) if writes_field else postconditions
        ):
            goal = propagate_postcondition(context, postcondition, path)
            if is_local and not path.jump and not loop.is_modified(goal):
                continue
            goals += get_conjuncts(goal, chains=False)
            if goal != TRUE and path.known_conditions and path in continuations.to_function_exit:
                goals.append(build_implication(path.known_conditions, goal))
    later_paths = (*continuations.to_function_exit, *continuations.to_loop_head, *loop.paths)
    goals += [goal for path in later_paths for goal in path.obligations if is_known(goal) and loop.is_modified(goal)]
    goals += [
        negate_formula(clause)
        for clause in erase_clauses(context, context.contract.requires)
        if clause.text == "exists"
    ]
    for assertion in context.function.body.find("assert"):
        if assertion.start > loop.node.end:
            goals += get_conjuncts(erase_expression(context, Assert(assertion).condition), chains=False)
    user_clauses = loop.syntax.get_clauses(*LOOP_CLAUSE_KINDS)
    goals += [erase_expression(context, clause) for clause in user_clauses]
    goals += [instance for goal in goals for instance in instantiate_at_later_write(loop, goal)]
    usable_goals = (goal for goal in goals if goal != FALSE and not any(map(_reads_updated_sequence, goal.walk())))
    return expand_definitions(
        context, (part for goal in usable_goals for part in _read_through_updates(goal)), loop.scope
    )


def erase_clauses(context: RuleContext, clauses: Iterable[Node]) -> list[Node]:
    """Return the erased conjuncts of contract clauses. A reassigned or shadowed parameter becomes its ghost copy."""
    result_type = context.elaborator.get_result_type()
    scope = {**context.scopes.parameters, **context.elaborator.bind_pattern(context.contract.result, result_type)}
    erased = (context.elaborator.erase_coercions(_remove_patterns(context, clause, scope), scope) for clause in clauses)
    return [
        substitute_names(inline_accessors(context, part, scope), context.parameter_copies)
        for clause in erased
        for part in get_conjuncts(clause, chains=False)
    ]


def expand_definitions(context: RuleContext, formulas: Iterable[Node], scope: Scope) -> list[Node]:
    """Return `formulas`, then their conjuncts after each level of unfolding of non-recursive spec functions."""
    cases = (case for formula in formulas for case in split_cases(context, formula, scope))
    expanded = list(dict.fromkeys(part for case in cases for part in _split_guards(case)))
    level = expanded
    for _ in range(LIMITS.goal_unfolding_depth):
        unfolded = (reduce_reads(_unfold_calls(context, formula, scope)) for formula in level)
        small = (formula for formula in unfolded if formula.size <= LIMITS.max_unfolded_goal_size)
        conjuncts = (conjunct for formula in small for conjunct in get_conjuncts(formula, chains=False))
        parts = dict.fromkeys(case for conjunct in conjuncts for case in split_cases(context, conjunct, scope))
        level = [part for part in parts if part not in expanded]
        expanded = expanded + level
    return expanded[: LIMITS.max_loop_goals]


def rename_shadowing_variables(loop: LoopContext, goal: Node) -> Node:
    """Rename the variables that `goal` binds, in quantifiers or in patterns, if they are in scope at the loop."""
    goal = goal.rewrite(lambda node: rename_binders(node, loop.scope) if node.kind == "quant" else node)
    for variable in sorted({*get_bound_names(goal)} & loop.scope.keys() - get_free_names(goal)):
        goal = goal.rewrite(partial(_rename_variable, variable, loop.choose_bound_variable(goal)))
    return goal


def _rename_variable(old_name: str, new_name: str, node: Node) -> Node:
    return Node(node.kind, new_name) if node.kind in ("name", "bind") and node.text == old_name else node


def is_elementwise_predicate(context: RuleContext, call: Node, scope: Scope) -> bool:
    """Return whether `call` unfolds to `forall`s and applies no other function of the crate."""
    function = context.elaborator.find_definition(call, scope)
    is_visible = function and not function.in_vstd and not function.has_attribute("opaque")
    return bool(function and is_visible and {node.text for node in function.body.find("quant", "call")} == {"forall"})


def has_non_integer_binder(quantifier: Node) -> bool:
    """Return whether a variable of `quantifier` has a compound type, such as `Seq<T>`."""
    parameters = Quantifier(quantifier).parameter_list.children
    return any(Parameter(parameter).type_.children for parameter in parameters)


def ranges_over_members(quantifier: Node) -> bool:
    """Return whether every variable of `quantifier` stands for a member of a collection rather than for an index."""
    members = {call.last_child for call in quantifier.find("method") if call.text in ("contains", "contains_key")}
    guarded = GuardedQuantifier.from_formula(quantifier)
    return guarded is not None and all(
        make_name(variable) in members and not any(is_bound_on(guard, [variable]) for guard in guarded.guards)
        for variable in guarded.variables
    )


def _remove_patterns(context: RuleContext, clause: Node, scope: Scope) -> Node:
    """Return `clause` with `let` statements inlined, and with variant tests and projections instead of patterns."""
    has_patterns = clause.find("match", "matches", "iflet")
    return (context.elaborator.normalise_term(clause, scope) if has_patterns else None) or inline_lets(clause)


def split_cases(context: RuleContext, formula: Node, scope: Scope) -> list[Node]:
    """Return an implication for each conjunct in each branch of an `if`, without accessors."""

    def split_branches(premises: list[Node], claim: Node) -> Iterator[Node]:
        for conjunct in get_conjuncts(claim, chains=False):
            guards, conclusion = split_implication(conjunct)
            if conclusion.kind == "if":
                test, then_claim, else_claim = get_branches(conclusion)
                yield from split_branches([*premises, *guards, test], then_claim)
                yield from split_branches([*premises, *guards, _negate_test(test)], else_claim)
            elif fields := _equate_fields(context, conclusion, scope):
                yield from split_branches([*premises, *guards], build_conjunction(fields))
            elif conclusion != TRUE:
                yield build_implication([*premises, *guards], conclusion) if premises else conjunct

    return list(split_branches([], inline_accessors(context, formula, scope)))


def _equate_fields(context: RuleContext, formula: Node, scope: Scope) -> list[Node]:
    """If `formula` equates a struct literal with another term, return the equation of each field.

    The same holds for a tuple, `Some` or `Ok` with a collection in it, to which `==` applies no extensionality.
    """
    for value, other in (formula.children, formula.children[::-1]) if is_binary(formula, "==") else ():
        if other.kind in APPLICATIONS and _wraps_collection(context, value, scope):
            if value.kind == "tuple":
                return [
                    build_term("$0 == $1", Node("field", str(i), (other,)), v) for i, v in enumerate(value.children)
                ]
            payload = Node("arrow", f"{get_callee_path(value)}_0", (other,))
            test = Node("is", f"is {get_callee_path(value)}", (other,))
            return [test, build_term("$0 == $1", payload, value.last_child)]
        if value.kind == "struct" and context.symbol_table.find_definition("datatype", value.text):
            fields = list(map(FieldInit, value.children))
            if all(field.name != ".." for field in fields):
                return [build_term("$0 == $1", f.value, project_field(Node("field", f.name, (other,)))) for f in fields]
    return []


def _wraps_collection(context: RuleContext, value: Node, scope: Scope) -> bool:
    parts = value.children if value.kind == "tuple" else ()
    for part in get_arguments(value) if get_callee_path(value) in ("Some", "Ok") else parts:
        type_ = context.elaborator.infer_type(part, scope)
        if needs_view(type_) or get_family(type_) in EXTENSIONAL_FAMILIES or _wraps_collection(context, part, scope):
            return True
    return False


def _negate_test(test: Node) -> Node:
    opposite = _OPPOSITE_VARIANTS.get(test.text) if test.kind == "is" else None
    return Node("is", opposite, test.children) if opposite else negate_formula(test)


def _split_guards(formula: Node) -> list[Node]:
    """Split a `forall` with a disjunctive guard into one for each disjunct.

    For a `forall` with several guards, add a stronger one without the calls that mention no bound variable.
    """
    if not (forall := GuardedQuantifier.from_forall(formula)):
        return [formula]
    if len(forall.guards) == 1:
        return [
            replace(forall, guards=tuple(get_conjuncts(case))).to_formula() for case in get_disjuncts(forall.guards[0])
        ]
    relevant = tuple(
        guard
        for guard in forall.guards
        if not guard.find("call") or not get_free_names(guard).isdisjoint(forall.variables)
    )
    return [formula] if relevant == forall.guards else [replace(forall, guards=relevant).to_formula(), formula]


def unfold_definitions(context: RuleContext, formula: Node, scope: Scope) -> Node:
    """Return the last level of unfolding of `formula` that `expand_definitions` would reach."""
    for _ in range(LIMITS.goal_unfolding_depth):
        unfolded = reduce_reads(_unfold_calls(context, formula, scope))
        if unfolded == formula or unfolded.size > LIMITS.max_unfolded_goal_size:
            break
        formula = unfolded
    return inline_accessors(context, formula, scope)


def _unfold_calls(context: RuleContext, term: Node, scope: Scope) -> Node:
    if term.kind == "view" and Wrapper(term).operand.kind == "struct":
        term = Node("method", "view", term.children)
    if term.kind == "closure":
        return term  # no type would restore the cast of an unfolded result
    if not term.children or (term.kind == "quant" and has_non_integer_binder(term)):
        return term  # a call is the only possible trigger of such a quantifier
    function = context.elaborator.resolve_callee(term, scope) if term.kind in ("call", "method") else None
    if function and not function.get_clauses("decreases") and not function.has_attribute("opaque"):
        is_quantified_predicate = function.body.find("quant") and function.name != "contains"
        if not function.in_vstd or is_quantified_predicate:
            return context.elaborator.unfold_erased(term, scope) or term
    children = context.elaborator.get_scoped_children(term, scope)
    return term.with_children(_unfold_calls(context, child, child_scope) for child, child_scope in children)


def _reads_updated_sequence(node: Node) -> bool:
    """A goal about a sequence that later code updates is rarely inductive."""
    match node:
        case Node("index" | "method", _, (Node("method", "update"), *_)):
            return True
    return False


def _read_through_updates(goal: Node) -> Iterator[Node]:
    """Yield `goal` about the elements that precede a later `truncate` or `push`, then about a pushed one too."""
    goal = goal.rewrite(_read_through_prefix)
    reads = (read for node in goal.find("quant") for read in map(Index, node.find("index")))
    pushed = {read.operand: MethodCall(read.operand).receiver for read in reads if is_method_call(read.operand, "push")}
    lengths = {add_constant(length := build_term("$0.len()", sequence), 1): length for sequence in pushed.values()}
    yield replace_terms(goal, pushed | lengths)
    if not lengths.keys().isdisjoint(goal.walk()):
        yield goal


def _read_through_prefix(node: Node) -> Node:
    match node:
        case Node("index", _, (Node("method", "take", (sequence, _)), index)):
            return node.with_children((sequence, index))
        case Node("method", "len", (Node("method", "take", (_, length)),)):
            return length
    return node


def _derive_step_goals(outer: LoopContext, invariant: Node, path: SymbolicState) -> Iterator[Node]:
    """Yield what preserving `invariant` of `outer` along `path` requires; for a `forall`, only the new instance."""
    is_between_calls = is_binary(invariant, "==") and all(side.kind == "call" for side in invariant.children)
    if not outer.is_modified(invariant) or (is_between_calls and not outer.clauses[invariant].template.weakens_goal):
        return
    next_state = outer.advance_index(path)
    if forall := GuardedQuantifier.from_forall(invariant, 1):
        guards = [guard for guard in forall.guards if not is_bound_on(guard, forall.variables)]
        claim = next_state.evaluate_term(build_implication(guards, forall.claim)).rewrite(_select_pushed_element)
        for counter in outer.counters[:1]:
            yield reduce_reads(substitute_names(claim, {forall.variables[0]: counter.term}))
    elif invariant.find("quant", "call"):
        goal = next_state.evaluate_term(invariant)
        yield goal
        yield goal.rewrite(lambda node: unfold_recursive_call(outer, node))


def unfold_recursive_call(loop: LoopContext, node: Node) -> Node:
    """If `node` calls a recursive function, unfold it once along the branch that it takes while `loop` continues."""
    terms, states = loop.context.elaborator, loop.continuing_states
    function = terms.resolve_callee(node, loop.scope) if node.kind == "call" else None
    body = terms.unfold_erased(node, loop.scope) if function and function.get_clauses("decreases") else None
    while body and body.kind == "if":
        branch = If(reduce_reads(body))
        is_true = states.satisfies_formula(branch.condition)
        if is_true == states.satisfies_formula(negate_formula(branch.condition)):
            break
        body = inline_lets(branch.then_branch if is_true else branch.else_branch)
    return simplify_sums(body) if body else node


def _select_pushed_element(node: Node) -> Node:
    match node:
        case Node("index", _, (Node("method", "push", (_, element)), _)):
            return element
    return node
