"""What a target gives theory exploration: the spec functions that it reaches, its facts and its operations."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, product

from verulaw.analysis.call_contracts import resolve_exec_callee
from verulaw.generators.enumeration.operators import get_sort, walk_with_scopes
from verulaw.generators.induction.recursion import INDEX_HOLE, RecursiveSpec
from verulaw.generators.invariants.goals import compute_goals
from verulaw.generators.invariants.hints.placement import instantiate_candidate
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.recursive_specs import Elaborate, find_recursive_applications, format_assertions
from verulaw.generators.rule_context import RuleContext
from verulaw.limits import LIMITS
from verulaw.logic.algebra import simplify_sums
from verulaw.logic.formulas import split_clauses
from verulaw.logic.terms import APPLICATIONS, get_arguments, remove_old, replace_arguments
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Loop, Node
from verulaw.syntax.terms import get_free_names, make_binary, make_name
from verulaw.syntax.views import Assert, Assignment, Index, MethodCall, Parameter

ScopedTerm = tuple[Node, Scope]
# The operation on a view that a method of an executable collection performs, where the names differ
_VIEW_OPERATIONS = {
    "set": "update",
    "swap": "update",
    "swap_remove": "update",
    "push_back": "push",
    "truncate": "take",
    "split_off": "skip",
    "append": "concat",
    "extend_from_slice": "concat",
}


class TargetTheory:
    """All terms are erased."""

    def __init__(self, context: RuleContext, loops: Sequence[LoopContext]) -> None:
        self._context, self._elaborator, self._loops = context, context.elaborator, loops

    def _erase_clause(self, clause: Node, scope: Scope) -> Node:
        return self._elaborator.erase_coercions(self._elaborator.normalise_term(clause, scope) or clause, scope)

    def _iter_contract(self, function: Function) -> Iterator[ScopedTerm]:
        elaborator, contract = self._elaborator, self._context.symbol_table.get_contract(function)
        scope: dict[str, Node] = {}
        for parameter in filter(None, (*function.parameters, function.result)):
            pattern = contract.result if parameter is function.result else Parameter(parameter).pattern
            scope |= elaborator.bind_pattern(pattern, elaborator.get_parameter_type(parameter, function))
        return ((elaborator.import_term(function, clause), scope) for clause in (*contract.requires, *contract.ensures))

    @cached_property
    def _formulas(self) -> list[ScopedTerm]:
        """The target's contract, loop invariants and assertions, and the contracts of its callees."""
        context, function = self._context, self._context.function
        clauses = list(self._iter_contract(function))
        for node, scope in walk_with_scopes(context.scopes, function.body, context.scopes.parameters):
            if node.kind == "assert":
                clauses.append((Assert(node).condition, scope))
            elif (callee := resolve_exec_callee(context, node, scope)) and callee is not function:
                clauses += self._iter_contract(callee)
        clauses += [(clause, loop.scope) for loop in self._loops for clause in Loop(loop.node).get_clauses("invariant")]
        return [(self._erase_clause(clause, scope), scope) for clause, scope in clauses]

    @property
    def calls(self) -> dict[Function, list[ScopedTerm]]:
        """Some calls of each spec function that the target's formulas reach through definitions, nearest first."""
        calls, _ = self._unfolded_formulas
        return calls

    @property
    def terms(self) -> list[ScopedTerm]:
        """The subterms of the target's formulas and of the definitions of `calls`."""
        _, terms = self._unfolded_formulas
        return terms

    @cached_property
    def _unfolded_formulas(self) -> tuple[dict[Function, list[ScopedTerm]], list[ScopedTerm]]:
        calls: dict[Function, list[ScopedTerm]] = {}
        pending, terms = list(self._formulas), list[ScopedTerm]()
        for formula in islice(pending, LIMITS.explored_formula_count):
            for node, scope in walk_with_scopes(self._elaborator, *formula):
                terms.append((node, scope))
                call = Node("method", "view", node.children) if node.kind == "view" else node
                function = self._elaborator.resolve_callee(call, scope) if call.kind in APPLICATIONS else None
                if not function or function.mode != "spec" or len(calls.get(function, ())) >= LIMITS.max_lemma_subjects:
                    continue
                is_reentered = function in calls and function.get_clauses("decreases")
                calls.setdefault(function, []).append((call, scope))
                if not function.in_vstd and not is_reentered and (body := self._elaborator.unfold_erased(call, scope)):
                    pending.append((body, scope))
        return calls, terms

    @cached_property
    def recursive_specs(self) -> list[RecursiveSpec]:
        recursive = (calls[0] for function, calls in self.calls.items() if function.get_clauses("decreases"))
        specs = (RecursiveSpec.from_call(self._context, call, scope) for call, scope in recursive)
        usable = list(islice((spec for spec in specs if spec and spec.scheme.calls), LIMITS.max_tree_lemma_subjects))
        return [spec for index, spec in enumerate(usable) if index < LIMITS.max_lemma_subjects or spec.tree]

    @cached_property
    def facts(self) -> list[Node]:
        """The conjuncts of the preconditions, also inside non-recursive predicates, without `old`."""
        elaborator, scope = self._elaborator, self._context.scopes.parameters
        facts = split_clauses(_strip_old(self._erase_clause(c, scope)) for c in self._context.contract.requires)
        for fact in islice(facts, LIMITS.explored_formula_count):
            if not elaborator.find_recursive_definition(fact, scope):
                facts += [part for part in split_clauses([elaborator.unfold_erased(fact, scope)]) if part not in facts]
        return facts

    @cached_property
    def operations(self) -> set[str]:
        """The names of the collection operations in the target's code, its candidates and its specifications."""
        body = self._context.function.body
        roots = [formula for formula, _ in self._formulas]
        roots += [call for loop in self._loops for call in find_loop_calls(loop)]
        tables = self._find_unspecified_variables(roots)
        roots += [f.body for f in self.calls if not f.in_vstd and not f.get_clauses("decreases")]
        names = {node.text for root in roots for node in root.find("method")}
        names |= {call.text for call in body.find("method") if MethodCall(call).receiver not in tables}
        writes = (read for assignment in body.find("assign") for read in Assignment(assignment).target.find("index"))
        if any(Index(write).operand not in tables for write in writes):
            names.add("update")
        scoped = (*self._formulas, *((spec.body, spec.parameters) for spec in self.recursive_specs))
        terms = (pair for formula in scoped for pair in walk_with_scopes(self._elaborator, *formula))
        if any(
            term.text == "+" and types.is_sequence(self._elaborator.infer_type(term, scope)) for term, scope in terms
        ):
            names.add("concat")
        return {_VIEW_OPERATIONS.get(name, name) for name in names}

    def _find_unspecified_variables(self, formulas: list[Node]) -> set[Node]:
        """Return the variables that loops write and that no function in `formulas` or in their goals is applied to."""
        goals = (goal for loop in self._loops for goal in compute_goals(loop))
        calls = (call for formula in (*formulas, *goals) for call in formula.find(*APPLICATIONS) if call.text != "len")
        applied_names = frozenset().union(*map(get_free_names, calls))
        written = (place for loop in self._loops for place in loop.write_set)
        return {place for place in written if place.kind == "name" and place.text not in applied_names}

    def find_entry_calls(self, function: Function) -> list[Node]:
        """Return the calls of `function` in the formulas and the loops' candidates, without `old`, as in `facts`."""
        in_loops = ((call, loop.scope) for loop in self._loops for call in find_loop_calls(loop))
        calls = (*self.calls[function], *in_loops)
        return [_strip_old(call) for call, scope in calls if self._elaborator.resolve_callee(call, scope) is function]

    def format_unfoldings(self, calls: Iterable[Node], scope: Scope, elaborate: Elaborate) -> Iterator[str]:
        """Equate the `calls` that recurse on a datatype with their definitions.

        The solver unfolds them by itself, but the recursive calls that it gets so match no lemma's trigger.
        """
        functions = {spec.function for spec in self.recursive_specs if spec.tree}
        unfolded = (call for call in calls if self._elaborator.resolve_callee(call, scope) in functions)
        equations = (make_binary("==", call, self._elaborator.unfold_erased(call, scope) or call) for call in unfolded)
        return format_assertions(equations, elaborate)

    def apply_other_functions(self, spec: RecursiveSpec) -> Iterator[Node]:
        """Yield calls of the other reached functions on the parameters of `spec`, and membership in their results."""
        infer_type, parameters = self._elaborator.infer_type, spec.parameters
        for function, [(call, scope), *_] in self.calls.items():
            if function is spec.function or not function.parameters or (function.in_vstd and function.owner):
                continue
            sorts = [get_sort(infer_type(argument, scope)) for argument in get_arguments(call)]
            options = [[make_name(v) for v in parameters if get_sort(parameters[v]) == sort] for sort in sorts]
            if (
                infer_type(call, scope) == types.BOOL
                and options.count([]) == 1
                and sorts[options.index([])] == types.INT
            ):
                yield replace_arguments(call, (next(iter(names), make_name(INDEX_HOLE)) for names in options))
            for application in (
                replace_arguments(call, arguments)
                for arguments in islice(product(*options), LIMITS.lemma_application_count)
            ):
                if (type_ := infer_type(application, parameters)) != types.BOOL:
                    yield application
                if type_.text == "()":
                    yield from (Node("field", str(index), (application,)) for index in range(len(type_.children)))
                if types.get_type_name(type_) in ("Seq", "Set"):
                    unused = (v for v in parameters if v not in get_free_names(application))
                    members = (v for v in unused if parameters[v] in type_.children)
                    yield from (Node("method", "contains", (application, make_name(member))) for member in members)


def find_loop_calls(loop: LoopContext) -> list[Node]:
    """Return the calls of recursive functions in the candidates of `loop` that have no constant sampled value."""
    instances = (instance for candidate in loop.candidates for instance in instantiate_candidate(loop, candidate))
    calls = dict.fromkeys(map(simplify_sums, find_recursive_applications(loop.context, instances, loop.scope)))
    return [call for call in calls if len(set(loop.head_states.evaluate_term(call) or ())) != 1]


def _strip_old(term: Node) -> Node:
    return term.rewrite(remove_old)
