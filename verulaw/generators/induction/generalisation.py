"""Lemmas that generalise one failing claim about a recursive function, so that an induction on its recursion applies.

The claim is the entry or the preservation of a loop's equation, or the closed form that a body without loops computes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, is_known
from verulaw.analysis.weakest_preconditions import propagate_postcondition
from verulaw.generators.induction.discovery import get_constant_facts, select_premises
from verulaw.generators.induction.lemma_writer import Arguments, Conjecture, LemmaWriter, bind_scope
from verulaw.generators.induction.recursion import RecursiveSpec, sample_states
from verulaw.generators.induction.schemes import InductionScheme, LemmaStatement
from verulaw.generators.invariants.candidates import canonicalise_claim
from verulaw.generators.invariants.goals import erase_clauses, expand_definitions
from verulaw.generators.invariants.hints.placement import insert_at_head, insert_at_start, insert_before_loop
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import find_recursive_applications, find_static_parameters
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, simplify_sums, solve_linear, to_polynomial
from verulaw.logic.formulas import TRUE, build_conjunction, build_implication
from verulaw.logic.products import NonlinearFact, find_nonlinear_terms
from verulaw.logic.terms import get_arguments, is_binary, replace_arguments
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import build_term, get_free_names, make_fresh_name, make_name, replace_terms, substitute_names
from verulaw.syntax.views import Binary, Index

Generalisation = tuple[Conjecture, Arguments]  # a lemma, and the arguments for which it gives the claim


def generalise_loop_claims(loop: LoopContext) -> Iterator[Annotation]:
    """Yield lemmas, with their calls, for the entry and the preservation of the unproved candidates of `loop`."""
    context, facts = loop.context, get_constant_facts(loop)
    unproved = [
        candidate
        for candidate in (loop.list_unproved_candidates() if loop.head_states else ())
        if not candidate.find("quant") and loop.clauses[candidate].template.needs_tactics
    ]
    entry_claims = dict.fromkeys(map(simplify_sums, filter(None, map(loop.get_entry_value, unproved))))
    for proof, call in _write_lemmas(context, (_generalise_start(loop, c) for c in entry_claims), loop.elaborate_term):
        yield from (*proof, insert_before_loop(loop, call))
    step_claims = dict.fromkeys(claim for candidate in unproved for claim in _derive_step_claims(loop, candidate))
    lemmas = (_generalise_claim(context, loop.scope, claim, facts, "step") for claim in step_claims)
    for proof, call in _write_lemmas(context, lemmas, loop.elaborate_term):
        yield from (*proof, *insert_at_head(loop, call))


def generalise_postconditions(context: RuleContext) -> Iterator[Annotation]:
    """For a body without loops, yield lemmas that relate the contract's recursive calls to what the code computes."""
    scope = context.scopes.parameters
    requires = list(map(context.replace_parameter_copies, erase_clauses(context, context.contract.requires)))
    claims = map(context.replace_parameter_copies, _derive_result_claims(context, requires))
    lemmas = (_generalise_claim(context, scope, claim, requires, "closed_form") for claim in claims if is_known(claim))
    for proof, call in _write_lemmas(context, lemmas, bind_scope(context, scope)):
        yield from (*proof, insert_at_start(context, call))


def _write_lemmas(
    context: RuleContext, lemmas: Iterable[Generalisation | None], elaborate: Callable[[Node, Node], Node | None]
) -> Iterator[tuple[list[Annotation], str]]:
    """Yield the annotations of the first `lemmas`, each with the text of its call."""
    for conjecture, arguments in islice(filter(None, lemmas), LIMITS.generalised_claim_count):
        writer = LemmaWriter(context, conjecture)
        if (proof := writer.build_annotations()) and (call := writer.format_call(arguments, elaborate)):
            yield proof, call


def _derive_result_claims(context: RuleContext, requires: Sequence[Node]) -> Iterator[Node]:
    """Yield that a call equals a term of the code if samples agree; otherwise the postconditions' preconditions."""
    scope = context.scopes.parameters
    ensures = expand_definitions(context, erase_clauses(context, context.contract.ensures), scope)
    elaborate = bind_scope(context, scope)
    if not (calls := [call for call in find_recursive_applications(context, ensures, scope) if elaborate(call, NONE)]):
        return
    paths = SymbolicExecutor(context).execute_block(context.function.body.children, [SymbolicState()])
    roots = (term for path in paths for term in (path.value, *path.conditions))
    computed = list(filter(is_known, dict.fromkeys(node for root in roots for node in root.find("binary"))))
    all_samples = sample_states(context, scope, requires)
    for call in calls:
        samples = all_samples.filter_defined(call)
        values = samples.evaluate_term(call)
        if samples and (equal := next((term for term in computed if samples.evaluate_term(term) == values), None)):
            yield build_term("$0 == $1", call, equal)
            continue
        for goal in (goal for goal in ensures if call in goal.walk() and not goal.find("quant")):
            yield build_conjunction(
                build_implication(path.conditions, propagate_postcondition(context, goal, path)) for path in paths
            )


def _derive_step_claims(loop: LoopContext, equation: Node) -> Iterator[Node]:
    """Solve `equation` for an accumulator, and yield that each path changes the solution as it changes the variable."""
    if not is_binary(equation, "==") or not types.is_integer(loop.infer_type(Binary(equation).left)):
        return
    aliases = {term: other for term, other in loop.aliases.items() if not loop.is_modified(term)}
    difference = to_polynomial(Binary(equation).left) - to_polynomial(Binary(equation).right)
    accumulators = [
        term for term in loop.modified_integers if term in difference.atoms and term not in loop.index_terms
    ]
    if len(accumulators) != 1 or not (solution := solve_linear(difference, accumulator := accumulators[0])):
        return
    claims = []
    for path in loop.iteration_paths:
        values = path.evaluate_term(solution), replace_terms(path.evaluate_term(accumulator), {accumulator: solution})
        after, updated = (to_polynomial(simplify_sums(replace_terms(value, aliases))) for value in values)
        claims.append(build_term("$0 == $1", *(side.to_term() for side in (after - updated).split_by_sign())))
    if len(set(claims)) > 1:
        cases = zip(loop.iteration_paths, claims, strict=True)
        claims = [build_conjunction(build_implication(path.conditions, claim) for path, claim in cases)]
    yield from filter(is_known, claims[:1])


def _generalise_start(loop: LoopContext, claim: Node) -> Generalisation | None:
    """Make the argument at which the recursion starts an induction variable, if `claim` holds for smaller ones too."""
    calls = find_recursive_applications(loop.context, [claim] if canonicalise_claim(claim) != TRUE else [], loop.scope)
    function = loop.context.elaborator.resolve_callee(calls[0], loop.scope) if len(calls) == 1 else None
    if not function or calls[0] not in claim.walk():
        return None
    arguments, variable = list(get_arguments(calls[0])), make_name(loop.choose_bound_variable())
    index, *others = sorted({*range(len(arguments))} - find_static_parameters(function)) or [0]
    start, arguments[index] = arguments[index], variable
    if others or not types.is_integer(loop.infer_type(start)) or get_free_names(start).isdisjoint(loop.scope):
        return None  # a constant start is within reach of a few unfoldings, or recurses upwards
    general = replace_terms(claim, {calls[0]: replace_arguments(calls[0], arguments)})
    in_range = build_term("0 <= $0 <= $1", variable, start)
    if not loop.head_states.satisfies_formula(build_term("forall|$0: int| $1 ==> $2", variable, in_range, general)):
        return None
    parameters, facts = select_premises(loop.scope, [general, start], get_constant_facts(loop))
    statement = LemmaStatement(parameters | {variable.text: types.INT}, (*facts, in_range), (general,))
    scheme = InductionScheme((variable,), (((), ((variable.text, add_constant(variable, -1)),)),))
    return Conjecture(f"{function.name}_on_entry", statement, scheme), {variable.text: start}


def _generalise_claim(
    context: RuleContext, scope: Scope, claim: Node, facts: Sequence[Node], name_suffix: str
) -> Generalisation | None:
    """State `claim` over the parameters of one of its calls. It assumes `facts` only if the samples require them."""
    calls = [call for call in find_recursive_applications(context, [claim], scope) if call in claim.walk()]
    calls.sort(key=lambda call: call.size)
    for call in calls[: LIMITS.generalised_claim_count] if "old" not in get_free_names(claim) else ():
        if not (spec := RecursiveSpec.from_call(context, call, scope)):
            continue
        general, arguments, variables = _change_variables(spec, call, claim, scope)
        if any(arguments[parameter].kind != "name" for parameter in spec.scheme.changed):
            continue
        local_scope = {**scope, **dict.fromkeys(variables, types.INT)}
        parameters, premises = select_premises(local_scope, [general], facts)
        reads = (Index(read) for read in general.find("index") if get_free_names(read) <= parameters.keys())
        domain = [substitute_names(fact, arguments) for fact in spec.domain]
        domain += [build_term("0 <= $0 < $1.len()", read.index, read.operand) for read in reads]
        for requires in dict.fromkeys([tuple(domain), (*domain, *premises)]):
            samples = sample_states(context, parameters, requires)
            if samples and samples.satisfies_formula(general):
                statement = LemmaStatement(parameters, requires, (general,))
                name, scheme = f"{spec.function.name}_{name_suffix}", _rename_scheme(spec.scheme, arguments)
                steps = _format_nonlinear_steps(spec, statement, arguments)
                return Conjecture(name, statement, scheme, samples, steps=steps), variables
    return None


def _change_variables(
    spec: RecursiveSpec, call: Node, claim: Node, scope: Scope
) -> tuple[Node, dict[str, Node], dict[str, Node]]:
    """Rewrite `claim` so that the integer arguments of `call` are variables, as `f(i - k, k)` is `f(start, k)`.

    Return the new claim, the arguments of `call` in it by parameter, and the original value of each new variable.
    """
    arguments, variables = dict(zip(spec.parameters, get_arguments(call), strict=True)), dict[str, Node]()
    for parameter, original in list(arguments.items()):
        argument = arguments[parameter]
        if argument.kind == "name" or not types.is_integer(spec.parameters[parameter]):
            continue
        variable = make_name(make_fresh_name(parameter, {*scope, *variables}))
        difference = to_polynomial(argument) - to_polynomial(variable)
        atoms = (atom for atom in to_polynomial(argument).atoms if atom not in arguments.values() or atom == argument)
        solutions = ({atom: solution} for atom in atoms if (solution := solve_linear(difference, atom)))
        if substitution := next(solutions, None):
            variables[variable.text], claim = original, simplify_sums(replace_terms(claim, substitution))
            arguments = {name: simplify_sums(replace_terms(term, substitution)) for name, term in arguments.items()}
    return claim, arguments, variables


def _rename_scheme(scheme: InductionScheme, arguments: Arguments) -> InductionScheme:
    """Return `scheme` over the variables that `arguments` give for its parameters."""
    rename = partial(substitute_names, values=arguments)
    calls = (
        (tuple(map(rename, conditions)), tuple((arguments[name].text, rename(value)) for name, value in substitution))
        for conditions, substitution in scheme.calls
    )
    return InductionScheme(tuple(map(rename, scheme.measure)), tuple(calls))


def _format_nonlinear_steps(spec: RecursiveSpec, statement: LemmaStatement, arguments: Arguments) -> tuple[str, ...]:
    """Assert that a nonlinear closed form satisfies the recurrence of `spec`."""
    [claim] = statement.ensures
    if claim.children[:1] != (spec.apply_to(**arguments),) or not find_nonlinear_terms(claim):
        return ()
    calls = _rename_scheme(spec.scheme, arguments).calls
    instances = (Binary(substitute_names(claim, dict(changes))) for _, changes in calls)
    hypotheses = {instance.left: instance.right for instance in instances}
    recurrence = claim.with_children(
        (replace_terms(substitute_names(spec.body, arguments), hypotheses), claim.last_child)
    )
    premises = tuple(premise for premise in statement.requires if not premise.find("quant"))
    elaborate = partial(spec.context.elaborator.elaborate_term, scope=statement.parameters)
    return tuple(filter(None, [NonlinearFact(recurrence, premises).format_assertion(elaborate)]))
