"""The claims behind a failed obligation, each with the insertion point of its proof."""

from collections.abc import Iterator, Sequence
from functools import partial

from verulaw.analysis.call_contracts import build_std_precondition, resolve_exec_callee
from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.partial_evaluation import resolve_branches
from verulaw.analysis.write_sets import compute_write_set
from verulaw.generators.protocol import FailedObligation
from verulaw.generators.tactics.hypotheses import instantiate_contract, translate_code
from verulaw.generators.tactics.insertion import InsertionPoint, find_point_before, find_tail_point, get_scope
from verulaw.limits import LIMITS
from verulaw.logic.coercion import coerce_term
from verulaw.logic.formulas import TRUE, fold_constants, split_clauses
from verulaw.logic.products import is_nonlinear
from verulaw.logic.terms import APPLICATIONS, build_cast
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.ghost import find_innermost, find_node_path
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Loop, Node, format_node
from verulaw.syntax.terms import build_term, get_bound_names, get_free_names, make_binary, make_name, replace_terms
from verulaw.syntax.views import Arm, Cast, Jump, Range
from verus_runner.model import Failure

Claims = Iterator[tuple[InsertionPoint, Node]]


class ObligationExtractor:
    def __init__(self, context: FunctionContext, guesses_casts: bool = True) -> None:
        """`guesses_casts` adds to a postcondition the claims that no cast truncates, which may be false."""
        self._guesses_casts = guesses_casts
        self.context, self.elaborator = context, context.elaborator
        self.function, self.body = context.function, context.function.body

    def _find_point_before(self, node: Node | FailedObligation) -> InsertionPoint:
        return find_point_before(self.context, node.start, node.end)

    def extract_obligation_claims(self, obligation: FailedObligation) -> list[tuple[InsertionPoint, Node]]:
        """Return the claims of `obligation`. An inexpressible one is `true`, so its point gets setup steps."""
        if obligation.annotation:
            return []
        if obligation.failure is Failure.RESOURCES:
            return list(self.extract_postconditions(self.context.contract.ensures, self.body))
        return list(self._extract_claims(obligation)) or [(self._find_point_before(obligation), TRUE)]

    def _extract_claims(self, obligation: FailedObligation) -> Claims:
        path = find_node_path(self.body, obligation.start, obligation.end)
        clause_offset = obligation.clause[1] if obligation.clause else -1
        if obligation.failure is Failure.POSTCONDITION:
            clauses = self.context.contract.ensures
            declaration = self.context.symbol_table.get_trait_declaration(self.function)
            sources = self.function.get_clauses("ensures") + (declaration.get_clauses("ensures") if declaration else [])
            failed = [
                clause
                for clause, source in zip(clauses, sources, strict=False)
                if source.contains_offset(clause_offset)
            ]
            yield from self._extract_cast_bounds() if self._guesses_casts else ()
            yield from self.extract_postconditions(
                failed or clauses, find_innermost(path, "jump") or self.body, obligation
            )
        elif obligation.failure in (Failure.LOOP_ENTRY, Failure.LOOP_STEP, Failure.LOOP_EXIT):
            for loop in map(Loop, self.body.find("loop")):
                for clause in loop.get_clauses("invariant", "invariant_except_break", "ensures"):
                    if clause.contains_offset(clause_offset):
                        yield from self._extract_loop_claims(loop, clause, obligation.failure)
        elif obligation.failure is Failure.ASSERTION:
            yield from self._extract_assertion(find_innermost(path, "assert", "assert_all"))
        else:
            point = self._find_point_before(obligation)
            operation = find_innermost(path, *APPLICATIONS, "index", "binary", "assign")
            yield from (
                (point, claim) for claim in self.extract_preconditions(operation, get_scope(self.context, point))
            )

    def _extract_cast_bounds(self) -> Claims:
        """Claim that the operand of each narrowing cast fits. Truncation is no error, but leaves the result unknown."""
        if self.function.mode != "exec" or not any(map(is_nonlinear, self.body.find("binary"))):
            return
        for cast in self.body.find("cast"):
            point, operand = self._find_point_before(cast), Cast(cast).operand
            scope = get_scope(self.context, point)
            source, target = (
                types.get_integer_bounds(self.context.scopes.infer_type(node, scope)) for node in (operand, cast)
            )
            if not source or not target or source[1] <= 2 * target[1] + 1:
                continue
            if claim := translate_code(
                self.context, build_term("$0 <= $1 <= $2", target[0], operand, target[1]), scope
            ):
                yield point, claim

    def extract_postconditions(
        self, clauses: Sequence[Node], exit_node: Node, obligation: FailedObligation | None = None
    ) -> Claims:
        """Claim `clauses` at each exit in `exit_node`, or only at those that contain `obligation`."""
        result = self.context.contract.result
        result_type = self.elaborator.get_result_type()
        exits = list(self._iter_exits(exit_node, bool(result_type)))
        failed = [
            (p, value) for p, value in exits if obligation and p.start <= obligation.start and obligation.end <= p.end
        ]
        for point, value in failed or exits:
            scope, values = get_scope(self.context, point), {}
            if value and result.kind == "bind" and (term := translate_code(self.context, value, scope, result_type)):
                values = {result.text: coerce_term(self.elaborator, term, result_type, scope)}
            must_follow = value and (not values or compute_write_set(self.context, value.start, value.end))
            if tail_point := find_tail_point(self.context, value) if must_follow else None:
                point, scope, values = tail_point, get_scope(self.context, tail_point), {}
            for clause in split_clauses(clauses):
                is_expressible = tail_point or values or get_free_names(clause).isdisjoint(get_bound_names(result))
                claim = (is_expressible and self.elaborator.normalise_term(clause, scope, values)) or TRUE
                if types.get_type_name(result_type) in ("Option", "Result") or value.kind == "tuple":
                    claim = resolve_branches(claim).rewrite(fold_constants)
                if types.get_type_name(result_type) == "Option":
                    claim = claim.rewrite(partial(_annotate_none, result_type))
                yield point, claim

    def _iter_exits(self, node: Node, has_value: bool) -> Iterator[tuple[InsertionPoint, Node]]:
        """Yield the insertion point and the returned expression of each exit through `node`."""
        match node:
            case Node("jump"):
                yield self._find_point_before(node), Jump(node).value
            case _ if not has_value:
                yield from ((InsertionPoint.at_end(block), NONE) for block in _find_final_blocks(node))
            case Node("block", _, (*_, Node("stmt", _, (tail,)))):
                yield from self._iter_exits(tail, True)
            case Node("if" | "match"):
                for branch in filter(None, _get_branch_bodies(node)):
                    yield from self._iter_exits(branch, True)
            case _ if node.kind not in ("block", "loop"):
                yield self._find_point_before(node), node

    def extract_candidate_claims(self, candidate: Annotation, failure: Failure) -> Claims:
        """Claim the loop clause `candidate` where it failed with `failure`."""
        for loop in self.body.find("loop"):
            if loop.start == candidate.start and (clause := candidate.get_term()):
                yield from self._extract_loop_claims(Loop(loop), clause, failure)

    def _extract_loop_claims(self, loop: Loop, clause: Node, failure: Failure) -> Claims:
        positions = [call for call in clause.find("method") if call.text == "index" and len(call.children) == 1]
        if positions and failure is Failure.LOOP_ENTRY:  # the ghost iterator is not yet in scope
            clause = replace_terms(clause, dict.fromkeys(positions, build_term("0int")))
            if not get_free_names(clause).isdisjoint(get_free_names(positions[0])):
                return
        elif failure is Failure.LOOP_STEP:
            clause = replace_terms(clause, {position: build_term("$0 + 1", position) for position in positions})
        body_end = InsertionPoint.at_end(loop.body)
        if failure is Failure.LOOP_EXIT:
            points = [self._find_point_before(jump) for jump in loop.body.find("jump") if jump.text != "return"]
        else:
            points = [self._find_point_before(loop.node) if failure is Failure.LOOP_ENTRY else body_end]
        if failure is Failure.LOOP_STEP and (claims := list(self._claim_before_increments(loop, clause))):
            yield from claims
            return
        for point in points:
            scope, values = get_scope(self.context, point), {}
            if loop.pattern.kind == "bind" and loop.head.kind == "range" and failure is not Failure.LOOP_EXIT:
                counter = loop.pattern.text
                first_value = translate_code(self.context, Range(loop.head).lower, scope)
                value = first_value if failure is Failure.LOOP_ENTRY else build_term("$0 + 1", counter)
                if not value:
                    continue
                counter_type = get_scope(self.context, body_end).get(counter, NONE)
                values = {counter: coerce_term(self.elaborator, value, counter_type, scope)}
            yield point, self.elaborator.normalise_term(clause, scope, values) or TRUE

    def _claim_before_increments(self, loop: Loop, clause: Node) -> Claims:
        """Claim the next value of `clause` before the increments that end the body, if calls took those variables.

        After the increments, no term stands for the arguments in the contracts of those calls.
        """
        increments: dict[str, Node] = {}
        point = InsertionPoint.at_end(loop.body)
        scope = get_scope(self.context, point)
        for statement in reversed(loop.body.children):
            match statement:
                case Node("stmt", _, (Node("assign", "+=" | "-=" as op, (Node("name", variable), amount)),)) if (
                    amount.kind in ("lit", "name") and increments.keys().isdisjoint((variable, amount.text))
                ):
                    increments[variable] = make_binary(op[0], make_name(variable), amount)
                    point = InsertionPoint.at_node(AnnotationKind.BEFORE, statement)
                case _:
                    break
        calls = (call for call in loop.body.find(*APPLICATIONS) if resolve_exec_callee(self.context, call, scope))
        if loop.keyword != "for" and any(increments.keys() & get_free_names(call) for call in calls):
            values = {
                v: coerce_term(self.elaborator, term, scope.get(v, NONE), scope) for v, term in increments.items()
            }
            claim = self.elaborator.normalise_term(clause, scope, values) or TRUE
            yield point, replace_terms(claim, {build_cast(values[v], types.INT): increments[v] for v in increments})

    def _extract_assertion(self, assertion: Node) -> Claims:
        match assertion:
            case Node("assert", "", (claim, _, body)):
                pass
            case Node("assert_all", _, (Node("quant", _, (_, _, quantified)), conclusion, body)):
                claim = conclusion or quantified
            case _:
                return
        point = InsertionPoint.at_end(body) if body else self._find_point_before(assertion)
        yield point, self.elaborator.normalise_term(claim, get_scope(self.context, point)) or TRUE

    def extract_preconditions(self, operation: Node, scope: Scope) -> list[Node]:
        """Return the preconditions of a call, an index expression or an arithmetic operation."""
        if operation.kind in APPLICATIONS:
            code = build_std_precondition(self.context, operation, scope)
            claim = code and translate_code(self.context, code, scope)
            return instantiate_contract(self.context, operation, scope) or ([claim] if claim else [])
        if not operation:
            return []
        left, right = (translate_code(self.context, operand, scope) for operand in operation.children)
        if not left or not right:
            return []
        if operation.kind == "index":
            return [build_term("0 <= $1 < $0.len()", left, right)]
        op = operation.text.rstrip("=")
        if op in ("/", "%"):
            return [build_term("$0 != 0", right)]
        operand_types = (
            types.strip_references(self.context.scopes.infer_type(operand, scope)) for operand in operation.children
        )
        type_ = next(filter(types.get_integer_bounds, operand_types), NONE)
        if op not in ("+", "-", "*") or not type_:
            return []
        minimum = f"{type_.text}::MIN" if type_.text[0] == "i" else 0
        return [build_term("$0 <= $1 <= $2", minimum, make_binary(op, left, right), f"{type_.text}::MAX")]


def _annotate_none(option_type: Node, term: Node) -> Node:
    """Nothing else determines the type of a `None` whose payload is read."""
    match term:
        case Node("method" | "arrow", _, (Node("name", "None"), *arguments)) if option_type.children:
            return term.with_children((make_name(f"None::<{format_node(option_type.last_child)}>"), *arguments))
    return term


def _get_branch_bodies(conditional: Node) -> list[Node]:
    _, *branches = conditional.children
    return [Arm(branch).body if branch.kind == "arm" else branch for branch in branches]


def _find_final_blocks(block: Node) -> list[Node]:
    """Return the branches that `block` ends in, if they are few: each has more hypotheses than their join."""
    match block.children:
        case (*_, Node("stmt", _, (Node("if" | "match") as last,))):
            branches = _get_branch_bodies(last)
            if all(branch.kind == "block" for branch in branches):
                blocks = [inner for branch in branches for inner in _find_final_blocks(branch)]
                return blocks if len(blocks) <= LIMITS.exit_branch_count else [block]
    return [block]
