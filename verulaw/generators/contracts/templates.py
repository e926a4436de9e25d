"""Templates for the erased formulas that may be a function's postconditions or preconditions."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import combinations, combinations_with_replacement, islice, permutations, product

from verulaw.generators.contracts.body_analysis import BodySummary, PathCondition, has_literal_index
from verulaw.generators.contracts.contract_target import ContractTarget, TypedTerm
from verulaw.interpreter import State, Undefined, Unsupported
from verulaw.interpreter.integers import MACHINE_BOUNDS
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant, compute_null_space, simplify_sums, to_polynomial
from verulaw.logic.elaboration import inline_lets
from verulaw.logic.formulas import build_implication, get_conjuncts, negate_formula
from verulaw.logic.terms import build_parameter_list, is_binary
from verulaw.semantics import types
from verulaw.semantics.symbol_table import is_method
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import (
    build_term,
    get_free_names,
    make_binary,
    make_name,
    make_number,
    replace_terms,
    strip_grouping,
    substitute_names,
)
from verulaw.syntax.views import Binary, Index

ZERO = TypedTerm(make_number(0), types.LITERAL)


def _select_sequences(terms: Sequence[TypedTerm]) -> list[TypedTerm]:
    return [term for term in terms if term.is_sequence][: LIMITS.contract_term_count]


def _select_integers(terms: Sequence[TypedTerm]) -> list[Node]:
    """Return the integers among `terms`, then the lengths of the sequences."""
    lengths = [sequence.length.node for sequence in _select_sequences(terms)]
    return ([term.node for term in terms if term.is_integer] + lengths)[: LIMITS.contract_term_count]


def _matches_type(expected_type: Node, term: TypedTerm, type_variables: Sequence[str]) -> bool:
    expected_type = types.strip_references(expected_type)
    if types.is_integer(expected_type):
        return term.is_integer and (expected_type in (types.INT, types.NAT, term.type_) or term is ZERO)
    is_view_expected = types.get_type_name(expected_type) == "Seq"
    actual_type = types.get_standard_view_type(term.type_) if is_view_expected else term.type_
    if not actual_type:
        return False
    if types.is_sequence(expected_type) and types.is_integer(element_type := types.get_element_type(expected_type)):
        return (
            types.get_type_name(actual_type) == types.get_type_name(expected_type)
            and types.get_element_type(actual_type) == element_type
        )
    return types.unify_types(expected_type, actual_type, type_variables, {})


def _generate_applications(target: ContractTarget, terms: Sequence[TypedTerm]) -> Iterator[TypedTerm]:
    """Yield the crate's spec functions applied to `terms`."""
    operands = [*terms, *(sequence.length for sequence in _select_sequences(terms)), ZERO]
    for function in target.spec_functions:
        type_variables = [word.text for word in function.generics.children]
        parameter_types = target.elaborator.get_parameter_types(function)
        choices = [[term for term in operands if _matches_type(t, term, type_variables)] for t in parameter_types]
        result_type = target.elaborator.get_result_type(function)
        callee = make_name(target.symbol_table.get_call_path(function, target.function))
        for arguments in islice(product(*choices), LIMITS.contract_application_count):
            nodes = tuple(argument.node for argument in arguments)
            call = Node("method", function.name, nodes) if is_method(function) else Node("call", "", (callee, *nodes))
            yield TypedTerm(call, result_type, next((argument.guard for argument in arguments if argument.guard), NONE))


def generate_postconditions(target: ContractTarget, summary: BodySummary) -> Iterator[Node]:
    applications = list(_generate_applications(target, target.inputs))
    for output in target.outputs:
        claims = [*_generate_equations(target, summary, output, applications)]
        if output.type_ == types.BOOL:
            claims += _describe_boolean(target, summary, output.node)
        for integer in _select_integers([output]):
            claims += _describe_integer(target, summary, integer, is_length=not output.is_integer)
        if output.is_sequence:
            claims += _describe_sequence(target, summary, output)
        yield from (build_implication(filter(None, [output.guard]), claim) for claim in claims)
    for call in _generate_applications(target, [*target.outputs, *target.inputs]):
        is_unchanged = make_binary("==", call.node, target.wrap_old(call.node))
        yield build_implication(filter(None, [call.guard]), call.node if call.type_ == types.BOOL else is_unchanged)
    renaming = {}
    match target.function.body.children:
        case (*_, Node("stmt", _, (Node("name", returned_variable),))):
            renaming = {returned_variable: target.result}
    for invariant in summary.exit_invariants:
        yield from get_conjuncts(substitute_names(invariant, renaming), chains=False)
    yield from (path.build_forall(make_binary("==", place, value)) for path, place, value in summary.writes)


def fit_polynomials(target: ContractTarget, summary: BodySummary, exit_states: Sequence[State]) -> Iterator[Node]:
    """Yield equations that give an integer output as a quadratic in the inputs, or linearly in spec functions."""
    cells = [place for _, place, _ in summary.writes if has_literal_index(place)]
    inputs = _select_integers(target.inputs)[: LIMITS.contract_polynomial_variable_count]
    calls = [call.node for call in _generate_applications(target, target.inputs) if call.is_integer][
        : LIMITS.contract_term_count
    ]
    basis = [
        make_number(1),
        *inputs,
        *(make_binary("*", *pair) for pair in combinations_with_replacement(inputs, 2)),
        *calls,
    ]
    columns = {term: column for term in basis if (column := _evaluate_column(target, term, exit_states))}
    for output in dict.fromkeys([*_select_integers(target.outputs), *cells]):
        if len(exit_states) > len(columns) + 4 and (column := _evaluate_column(target, output, exit_states)):
            for *weights, scale in compute_null_space(zip(*columns.values(), column, strict=True), len(columns) + 1):
                if scale:
                    terms = (
                        make_binary("*", make_number(-w), term) for w, term in zip(weights, columns, strict=True) if w
                    )
                    total = to_polynomial(reduce(partial(make_binary, "+"), terms, make_number(0))).to_term()
                    yield make_binary(
                        "==", output if scale == 1 else make_binary("*", make_number(scale), output), total
                    )


def _evaluate_column(target: ContractTarget, term: Node, states: Sequence[State]) -> list[int]:
    try:
        column = [target.interpreter.evaluate_expression(term, state) for state in states]
    except (Undefined, Unsupported):
        return []
    return column if all(type(value) is int for value in column) else []


def _generate_equations(
    target: ContractTarget, summary: BodySummary, output: TypedTerm, applications: Sequence[TypedTerm]
) -> Iterator[Node]:
    expected_type = types.INT if output.is_integer else types.get_standard_view_type(output.type_) or output.type_
    for term in (*applications, *target.inputs):
        if _matches_type(expected_type, term, ()):
            yield make_binary("==", output.node, term.node)
    if output.node == target.result:
        body = target.elaborator.erase_coercions(inline_lets(strip_grouping(target.function.body)), target.scope)
        yield make_binary("==", output.node, target.wrap_old(body))
        yield from (path.build_forall(make_binary("==", output.node, value)) for path, value in summary.results)


def _describe_boolean(target: ContractTarget, summary: BodySummary, output: Node) -> Iterator[Node]:
    conditions = []
    for path, branch in summary.branch_conditions:
        conditions += [
            quantify(c) for c in (branch, negate_formula(branch)) for quantify in (path.build_exists, path.build_forall)
        ]
    sequences, integers = _select_sequences(target.inputs), [term.node for term in target.inputs if term.is_integer]
    for outer, inner in permutations(sequences, 2):
        conditions.append(make_binary("==", outer.node, inner.node))
        conditions += [build_term("$0.subrange($2, $2 + $1.len()) == $1", outer.node, inner.node, n) for n in integers]
    for sequence in sequences:
        elements = (term.node for term in target.inputs if term.type_ == types.get_element_type(sequence.type_))
        conditions += [build_term("$0.contains($1)", sequence.node, element) for element in elements]
        conditions += [target.build_pairwise(sequence.node, relation) for relation in ("<", "<=")]
    yield from (output, negate_formula(output))
    for condition in conditions:
        yield from (
            make_binary("==", output, condition),
            make_binary("==>", output, condition),
            make_binary("==>", condition, output),
        )


def _describe_integer(target: ContractTarget, summary: BodySummary, output: Node, is_length: bool) -> Iterator[Node]:
    inputs = _select_integers(target.inputs)
    for other in (*inputs, make_number(0), make_number(1)):
        yield from (make_binary(relation, output, other) for relation in ("==", "<=", "<", ">=", ">"))
        yield from (make_binary("==", output, add_constant(other, offset)) for offset in (1, -1))
    for left, right in permutations(inputs, 2):
        yield from (make_binary("==", output, make_binary(symbol, left, right)) for symbol in "+-*")
        yield build_term("$0 == $1 || $0 == $2", output, left, right)
    for path, branch in summary.branch_conditions:
        if filtered := _build_filter(target, path, branch):
            yield build_term("$0 == $1.len()", output, filtered)
        for condition in (branch, negate_formula(branch)) if len(path.ranges) == 1 and not is_length else ():
            [span] = path.ranges
            is_in_range = substitute_names(span.bounds, {span.variable: output})
            yield is_in_range
            yield make_binary("==>", is_in_range, substitute_names(condition, {span.variable: output}))
            yield make_binary("==", is_in_range, path.build_exists(condition))
            yield path.add_guard(make_binary("<", make_name(span.variable), output)).build_forall(
                negate_formula(condition)
            )
    for sequence in () if is_length else _select_sequences(target.inputs):
        yield build_term("$0.contains($1)", sequence.node, output)
        for relation, bound in product(("<=", ">="), (output, build_term("$0[$1]", sequence.node, output))):
            yield target.build_forall(sequence.length.node, f"$1[$0] {relation} $2", sequence.node, bound)


def _build_filter(target: ContractTarget, path: PathCondition, condition: Node) -> Node:
    """Return the term for the elements that satisfy `condition`, in a loop that reads one sequence at its index."""
    if len(path.ranges) != 1:
        return NONE
    index, element = make_name(path.ranges[0].variable), make_name(target.index_names[-1].replace("k_", "x"))
    read = next((read for read in map(Index, condition.find("index")) if read.index == index), None)
    element_type = types.get_element_type(target.elaborator.infer_type(read.operand, target.scope)) if read else NONE
    if not read or not element_type or element.text in target.scope:
        return NONE
    parameters = build_parameter_list({element.text: element_type})
    closure = Node("closure", "", (parameters, NONE, Node("list"), replace_terms(condition, {read.node: element})))
    return Node("method", "filter", (read.operand, closure))


def _describe_sequence(target: ContractTarget, summary: BodySummary, output: TypedTerm) -> Iterator[Node]:
    items, length, element_type = output.node, output.length.node, types.get_element_type(output.type_)
    element_writes = [
        (path, Index(place).index, value) for path, place, value in summary.writes if place.kind == "index"
    ]
    sources = [
        term.node for term in _select_sequences(target.inputs) if types.get_element_type(term.type_) == element_type
    ]
    yield from (target.build_pairwise(items, relation) for relation in ("<", "<=", "!="))
    yield from (build_term("$0 == $1 + $2", items, *pair) for pair in permutations(sources, 2))
    for source in sources:
        for template in ("$0.to_multiset() == $1.to_multiset()", "$0 == $1.reverse()", "$0 == $1.drop_last()"):
            yield build_term(template, items, source)
        yield target.build_forall(length, "$1.contains($2[$0])", source, items)
        yield from (
            build_term("$0 == $1.push($2)", items, source, value) for path, value in summary.pushes if not path.ranges
        )
        for index in _select_integers(target.inputs):
            yield from (
                build_term(f"$0 == $1.{method}($2)", items, source, index) for method in ("take", "skip", "remove")
            )
        for path, index, value in element_writes:
            if not path.ranges:
                yield build_term("$0 == $1.update($2, $3)", items, source, index, value)
    yield from (
        path.build_forall(build_term("$0[$1] == $2", items, index, value)) for path, index, value in element_writes
    )
    for path, value in summary.pushes:
        if len(path.ranges) == 1:
            [span] = path.ranges
            yield path.build_forall(
                build_term(
                    "$0[$1] == $2", items, simplify_sums(make_binary("-", make_name(span.variable), span.low)), value
                )
            )
            yield build_term("$0 == $1", length, simplify_sums(make_binary("-", span.high, span.low)))
            yield path.build_forall(build_term("$0.contains($1)", items, value))
            filters = (_build_filter(target, path, guard) for guard in path.guards)
            yield from (make_binary("==", items, filtered) for filtered in filters if filtered)


def compute_round_bound(type_name: str, factor_count: int) -> int:
    """Return the largest power of ten whose `factor_count`-th power fits `type_name` with one digit to spare."""
    return int(10 ** max(1, (len(str(MACHINE_BOUNDS[type_name][1])) - 2) // factor_count))


def _generate_obligation_clauses(summary: BodySummary) -> Iterator[Node]:
    """Yield each obligation at the last iteration of its loops, then each for all iterations.

    One that reads a variant's field keeps its guards, since no caller with another variant could prove it.
    """
    for path, obligation in (pair for pair in summary.obligations if not pair[1].find("arrow")):
        for span in reversed(path.ranges):
            if any(span.variable in get_free_names(read) for read in obligation.find("index")):
                break
            if is_binary(obligation, "<"):
                obligation = make_binary("<=", add_constant(Binary(obligation).left, 1), Binary(obligation).right)
            obligation = simplify_sums(substitute_names(obligation, {span.variable: add_constant(span.high, -1)}))
        else:
            yield obligation
    for path, obligation in summary.obligations:
        used_names = frozenset().union(*map(get_free_names, (obligation, *path.guards)))
        ranges = tuple(span for span in path.ranges if span.variable in used_names)
        if not obligation.find("arrow"):
            yield PathCondition(ranges).build_forall(obligation)
        yield PathCondition(ranges, path.guards).build_forall(obligation)


def generate_preconditions(target: ContractTarget, summary: BodySummary) -> Iterator[Node]:
    """The body's obligations come first, so that they win a tie with the generic templates."""
    yield from _generate_obligation_clauses(summary)
    integers, type_names = _select_integers(target.inputs), sorted(summary.arithmetic_types)
    yield from (
        make_binary(relation, n, make_number(low))
        for n in integers
        for relation, low in ((">=", 0), (">", 0), (">", 1))
    )
    yield from (make_binary(relation, *pair) for pair in permutations(integers, 2) for relation in ("<=", "<"))
    yield from (make_binary("==", *pair) for pair in combinations(integers, 2))
    yield from (
        make_binary("==", sequence.length.node, make_number(0)) for sequence in _select_sequences(target.inputs)
    )
    yield from (path.build_exists(condition) for path, condition in summary.branch_conditions if path.ranges)
    for call in _generate_applications(target, target.inputs):
        if call.type_ == types.BOOL:
            yield call.node
        elif call.is_integer:
            yield from (make_binary("<=", call.node, make_name(f"{type_name}::MAX")) for type_name in type_names)
            yield from (
                make_binary("==", integer, call.node) for integer in integers if integer not in call.node.children
            )
    yield from (term.node for term in target.inputs if term.type_ == types.BOOL)
    bounds = sorted(
        {compute_round_bound(t, factor_count) for t in type_names for factor_count in (1, 2, 3)}, reverse=True
    )
    for term in target.inputs:
        type_, length = types.get_element_type(term.type_) if term.is_sequence else term.type_, term.length.node
        templates = [f"-{bound} <= $0 <= {bound}" if type_.text[:1] == "i" else f"$0 <= {bound}" for bound in bounds]
        if term.is_integer:
            yield from (build_term(template, term.node) for template in templates)
        elif term.is_sequence and types.is_integer(type_):
            templates += ["$0 >= 0", "$0 > 0", "$0 < $1.len()"]
            yield from (
                target.build_forall(length, template.replace("$0", "$1[$0]"), term.node) for template in templates
            )
            yield from (target.build_pairwise(term.node, relation) for relation in ("<=", "<"))
        elif term.is_sequence and types.is_sequence(type_):
            yield from (
                target.build_forall(length, "$1[$0].len() >= $2", term.node, n) for n in (*integers, make_number(1))
            )
