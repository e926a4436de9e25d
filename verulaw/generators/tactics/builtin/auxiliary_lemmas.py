"""New lemmas for claims that need their own induction: on a bound variable, a value in code or an accumulator."""

from collections.abc import Collection, Container, Iterator, Sequence
from contextlib import suppress
from functools import partial

from verulaw.generators.induction.field_goals import substitute_definitions
from verulaw.generators.induction.index_links import find_indices, find_links, instantiate_links, select_index_schemes
from verulaw.generators.induction.proofs import InductiveLemma, build_call
from verulaw.generators.induction.schemes import InductionScheme, LemmaStatement
from verulaw.generators.induction.selection import collect_facts, select_schemes
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.script import Step, find_placeholders, is_placeholder
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value
from verulaw.logic.formulas import build_conjunction, build_implication, is_equation, split_clauses
from verulaw.logic.terms import (
    MULTIPLICATIVE,
    Inexpressible,
    get_arguments,
    get_bound_types,
    get_branches,
    get_callee_path,
    is_binary,
    is_empty_collection,
    iter_subterms,
    replace_arguments,
    strip_casts,
)
from verulaw.semantics import types
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.syntax import Function, Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    make_binary,
    make_fresh_name,
    make_name,
    replace_terms,
    substitute_names,
)
from verulaw.syntax.views import Index, Wrapper

TACTIC_ID = "helper lemma"
Generalisation = tuple[LemmaStatement, list[Node]]  # a lemma, and the arguments for which it gives the claim


@register_tactic(TACTIC_ID, Stage.CLOSE, 40)
def generalise_claim(state: TacticState) -> None:
    """State the goal as new lemmas. In code, the inductions that a hypothesis suggests run at the lowest effort."""
    if state.shared.is_in_auxiliary_lemma:
        return
    is_recursive = partial(state.elaborator.find_recursive_definition, scope=state.scope)
    is_code = state.shared.function.mode == "exec" and not state.shared.context.starts_with_tactics
    bound_names = [v for v in state.facts.local_names if v in get_free_names(state.claim) and not is_placeholder(v)]
    guards = (premise for premise in split_clauses(state.premises) if get_free_names(premise) & {*bound_names})
    if any(map(is_recursive, guards)):  # then that predicate gives the induction
        if state.effort or is_code:
            _induct_on_recursion(state, bound_names, [])
        return
    has_lemma = (state.effort or is_code) and _induct_on_indices(state)
    is_sufficient = has_lemma and is_code and not any(map(is_recursive, state.facts.iter_terms(goal_only=True)))
    if state.effort and not is_sufficient:
        _induct_on_recursion(state, bound_names, bound_names)


def _induct_on_recursion(state: TacticState, bound_names: Sequence[str], induction_variables: Sequence[str]) -> None:
    """Emit lemmas that follow a function's recursion: on fields, and with a general accumulator or as they are."""
    function = state.shared.function

    def introduce_lemma(suffix: str, generalisation: Generalisation, variables: Sequence[str] = ()) -> None:
        statement, arguments = generalisation
        scheme = _select_scheme(state, statement, variables)
        _introduce_lemma(state, _build_lemma_name(state, suffix), statement, scheme, [arguments])

    if generalisation := _generalise_fields(state):
        introduce_lemma("by_induction", generalisation)
    if generalisation := next(_generalise_accumulator(state), None):
        if not state.is_inductive:
            introduce_lemma("accumulates", generalisation)
    elif bound_names or function.mode != "proof" or function.trait or function.body.find("assert"):
        introduce_lemma("by_induction", _abstract_claim(state, state.claim, state.premises), induction_variables)


def _build_lemma_name(state: TacticState, suffix: str) -> str:
    return f"{state.shared.function.name.removeprefix('lemma_')}_{suffix}"


def _generalise_fields(state: TacticState) -> Generalisation | None:
    """If the claim applies a recursive function to fields, return it as a lemma with a parameter for each field."""

    def has_recursion_on_field(formula: Node) -> bool:
        calls = (
            term for term in iter_subterms(formula) if state.elaborator.find_recursive_definition(term, state.scope)
        )
        arguments = (argument for call in calls for argument in get_arguments(call))
        return any(
            argument.kind != "name" and _is_place(state, argument) and argument.find("field") for argument in arguments
        )

    if state.is_inductive or state.shared.context.starts_with_tactics or not state.claim.find("field"):
        return None
    premises, claim = substitute_definitions(
        state.elaborator, state.scope, state.premises, state.claim, partial(_is_place, state)
    )
    if not has_recursion_on_field(claim):
        return None
    places = {*_iter_places(state, claim, splits_fields=True)}
    premises = [premise for premise in premises if places >= {*_iter_places(state, premise, splits_fields=True)}]
    return _abstract_claim(state, claim, premises, splits_fields=True)


def _induct_on_indices(state: TacticState) -> bool:
    """If a hypothesis links elements, prove the goal by induction on each index. Return whether a lemma was emitted."""
    if state.is_inductive or not find_links(state.facts):
        return False
    lemma_count = 0
    for premises, claim, index, value in _generalise_indices(state):
        statement, places = _abstract_claim(state, claim, premises)
        if index not in places or not _is_expressible(statement):
            continue
        variable, facts = list(statement.parameters)[places.index(index)], collect_facts(state.shared, statement)
        arguments = [value if place == index else place for place in places]
        hints = list(instantiate_links(facts, make_name(variable)))
        for scheme in select_index_schemes(facts, statement, variable)[: LIMITS.index_induction_count - lemma_count]:
            _introduce_lemma(
                state, _build_lemma_name(state, "by_induction"), statement, scheme, [arguments], hints=hints
            )
            lemma_count += 1
    return lemma_count > 0


def _generalise_indices(state: TacticState) -> Iterator[tuple[Sequence[Node], Node, Node, Node]]:
    """Yield premises and a claim about a variable, that variable, and the value for which they are the goal.

    The value is the witness of an existential premise or an index of the claim.
    """
    premises, index = split_clauses(state.premises), make_name(make_fresh_name("index", state.scope))
    state.facts.introduce_variable(index.text, types.INT)
    for premise in premises:
        formula = state.elaborator.unfold_atom(premise, state.scope) or premise
        if formula.kind == "quant" and formula.text == "exists" and [*get_bound_types(formula).values()] == [types.INT]:
            instance = substitute_names(formula.last_child, dict.fromkeys(get_bound_types(formula), index))
            witness = state.shared.writer.define_placeholder(Node("quant", "choose", formula.children), "witness")
            yield [*(p for p in premises if p != premise), *split_clauses([instance])], state.claim, index, witness
    is_own_induction = state.shared.function.mode == "proof" and not state.shared.function.body.children
    for term in find_indices(state.claim):
        if _is_place(state, term):
            if term.text in state.facts.local_names or not is_own_induction:
                yield premises, state.claim, term, term
        elif term.kind != "lit":
            reads = [read for read in map(Index, state.claim.find("index")) if strip_casts(read.index) == term]
            bounds = [build_term("0 <= $0 < $1.len()", index, read.operand) for read in reads]
            claim = replace_terms(state.claim, {read.index: index for read in reads})
            yield [*premises, *bounds], claim, index, term


@register_tactic("positive values", Stage.CHAIN, 2)
def prove_positivity(state: TacticState) -> None:
    """Prove that factors and divisors such as powers and factorials are positive, which needs induction."""
    if not state.effort or state.shared.is_in_auxiliary_lemma or state.generation:
        return
    calls_by_function: dict[Function, list[Node]] = {}
    for term in (term for term in state.facts.iter_terms() if is_binary(term, *MULTIPLICATIVE)):
        for call in map(strip_casts, term.children):
            function = state.elaborator.find_recursive_definition(call, state.scope)
            if function and not function.owner and _has_positive_base_case(state, call):
                calls_by_function.setdefault(function, []).append(call)
    for function, calls in calls_by_function.items():
        parameter_types = state.elaborator.get_parameter_types(function)
        parameters = dict(zip(get_parameter_names(function), parameter_types, strict=True))
        statement = LemmaStatement(
            parameters, (), (build_term("$0 > 0", replace_arguments(calls[0], map(make_name, parameters))),)
        )
        argument_lists = [get_arguments(call) for call in dict.fromkeys(calls)][: LIMITS.positive_call_count]
        scheme = _select_scheme(state, statement)
        _introduce_lemma(state, f"{function.name}_is_positive", statement, scheme, argument_lists, is_certain=True)


def _has_positive_base_case(state: TacticState, call: Node) -> bool:
    body = state.elaborator.unfold_term(call, state.scope)
    return bool(
        body and body.kind == "if" and any(get_integer_value(strip_casts(value)) for value in get_branches(body)[1:])
    )


def _is_place(state: TacticState, term: Node) -> bool:
    """Return whether `term` is a variable, `old` of one, or a field, view or dereference of such a term."""
    if term.kind in ("field", "view") or (term.kind == "unary" and term.text == "*"):
        return _is_place(state, Wrapper(term).operand)
    return get_callee_path(term) == "old" or (term.kind == "name" and term.text in state.scope)


def _is_part_of(place: Node, wholes: Container[Node]) -> bool:
    is_projection = place.kind in ("field", "view", "unary")
    return is_projection and (Wrapper(place).operand in wholes or _is_part_of(Wrapper(place).operand, wholes))


def _remove_parts(places: Collection[Node]) -> dict[Node, None]:
    return {place: None for place in places if not _is_part_of(place, places)}


def _iter_places(state: TacticState, term: Node, splits_fields: bool) -> Iterator[Node]:
    """Yield the terms that become parameters: maximal place expressions if `splits_fields`, or else variables."""
    if _is_place(state, term) and (term.kind in ("name", "call") or splits_fields):
        yield term
    else:
        yield from (place for child in term.children for place in _iter_places(state, child, splits_fields))


def _abstract_claim(
    state: TacticState, claim: Node, premises: Sequence[Node], splits_fields: bool = False
) -> Generalisation:
    """Return `claim` as a lemma whose preconditions are the `premises` that share places with it."""
    premises = [premise for premise in split_clauses(premises) if not find_placeholders(premise)]
    splits_fields |= state.shared.function.mode != "proof"
    places, requires = dict.fromkeys(_iter_places(state, claim, splits_fields)), list[Node]()
    for premise in premises * 2:  # the second pass finds those linked through a later premise
        premise_places = dict.fromkeys(_iter_places(state, premise, splits_fields))
        wholes = _remove_parts(places | premise_places)
        is_linked = len(wholes) < len(_remove_parts(places)) + len(_remove_parts(premise_places))
        if premise not in requires and is_linked and len(wholes) <= LIMITS.auxiliary_parameter_count:
            places |= premise_places
            requires.append(premise)
    places = _remove_parts(places)  # parameters are unrelated
    variables: dict[Node, Node] = {}
    for place in sorted(places, key=lambda place: place.kind != "name"):
        stem = next(node.text for node in place.find("field", "name") if node.text != "old")
        stem = "this" if stem == "self" else stem if stem.isidentifier() else "part"
        variables[place] = make_name(make_fresh_name(stem, [variable.text for variable in variables.values()]))
    parameters = {}
    for place in places:
        type_ = state.facts.get_type(place)
        parameters[variables[place].text] = next(iter(type_.children)) if types.is_mutable(type_) else type_
    clauses = [replace_terms(clause, variables) for clause in (*requires, claim)]
    return LemmaStatement(parameters, tuple(clauses[:-1]), (clauses[-1],)), list(places)


def _generalise_accumulator(state: TacticState) -> Iterator[Generalisation]:
    """Generalise `f(x, 0) == y` to `f(x, total) == total + y`, where `total` is not part of the measure of `f`."""
    if not is_equation(state.claim):
        return
    left, right = state.claim.children
    for call, other_side in ((left, right), (right, left)):
        function = state.elaborator.find_recursive_definition(call, state.scope)
        if not function or not (signature := state.elaborator.infer_signature(call, state.scope)):
            continue
        measured_names = frozenset().union(*map(get_free_names, function.get_clauses("decreases")))
        for index, (parameter, initial) in enumerate(
            zip(get_parameter_names(function), get_arguments(call), strict=True)
        ):
            identity = get_integer_value(strip_casts(initial))
            if parameter in measured_names or (identity not in (0, 1) and not is_empty_collection(initial)):
                continue
            accumulator, arguments = make_fresh_name(parameter, state.scope), list(get_arguments(call))
            arguments[index] = make_name(accumulator)
            total = make_binary("*" if identity == 1 else "+", make_name(accumulator), other_side)
            lemma, places = _abstract_claim(
                state, make_binary("==", replace_arguments(call, arguments), total), state.premises
            )
            parameters = {**lemma.parameters, accumulator: signature.parameters[index]}
            yield LemmaStatement(parameters, lemma.requires, lemma.ensures), [*places, initial]


def _select_scheme(
    state: TacticState, statement: LemmaStatement, induction_variables: Sequence[str] = ()
) -> InductionScheme | None:
    """Return a scheme that changes one of `induction_variables`, if any are given. More effort tries another."""
    schemes = select_schemes(state.shared, statement) if _is_expressible(statement) else []
    schemes = [scheme for scheme in schemes if not induction_variables or scheme.changed & {*induction_variables}]
    return schemes[min(max(state.effort, 1), len(schemes)) - 1] if schemes else None


def _is_expressible(statement: LemmaStatement) -> bool:
    has_types = all(map(types.is_known, statement.parameters.values()))
    return has_types and not any(map(find_placeholders, statement.ensures))


def _introduce_lemma(
    state: TacticState,
    name_suffix: str,
    statement: LemmaStatement,
    scheme: InductionScheme | None,
    argument_lists: Sequence[Sequence[Node]],
    is_certain: bool = False,
    hints: Sequence[Node] | None = None,
) -> None:
    """Emit the lemma, its proof by `scheme` and its calls. Below the highest effort, `hints` replace the tactics."""
    if not scheme:
        return
    parameters, lemma_name = statement.parameters, state.shared.reserve_lemma_name(f"lemma_{name_suffix}")
    with suppress(Inexpressible):
        lemma = InductiveLemma(state.shared, lemma_name, statement, scheme)
        if hints is None or state.effort == 2:
            lemma.apply_tactics(max(state.effort - 1, 0) if hints is None else 0)
        else:
            lemma.preamble = [Step(state.shared.writer.build_snippet("assert({});", hint), TACTIC_ID) for hint in hints]
        state.steps.append(lemma.build_step(TACTIC_ID))
        contract = build_implication(split_clauses(statement.requires), build_conjunction(statement.ensures))
        for terms in argument_lists:
            values = {v: state.coerce_term(term, parameters[v]) for v, term in zip(parameters, terms, strict=True)}
            state.emit_step("{};", build_call(lemma_name, list(values.values())))
            if instance := state.normalise_term(contract, values):
                state.facts.assume_formula(instance, () if is_certain else None)
