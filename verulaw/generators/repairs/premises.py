"""The facts that may hold at a statement, as candidate preconditions of a lemma. The solver filters them.

They are in static single assignment form: a fact about a variable that is modified later refers to a ghost snapshot.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from verulaw.analysis.call_contracts import erase_expression, instantiate_postconditions, resolve_exec_callee
from verulaw.analysis.forward_analysis import derive_values
from verulaw.analysis.program_facts import Assumption, Binding, Execution, LoopSummary, collect_facts
from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, is_known
from verulaw.analysis.write_sets import compute_write_set, find_modified_variables, get_root_name
from verulaw.generators.repairs.context import RewriteContext
from verulaw.logic.formulas import build_conjunction, build_implication, negate_formula
from verulaw.logic.terms import get_arguments, is_old_call
from verulaw.proof.annotation import Annotation
from verulaw.proof.ghost import (
    find_node_path,
    get_mentioned_names,
    get_mode,
    get_proved_formula,
    get_variables,
    unwrap_statement,
)
from verulaw.semantics import types
from verulaw.syntax import NONE, Loop, Node
from verulaw.syntax.terms import build_term, make_binary, make_name, replace_terms, substitute_names
from verulaw.syntax.views import Let, Range, Wrapper


class Premises:
    def __init__(self, context: RewriteContext, statement: Node, is_after: bool = False) -> None:
        """Collect the facts before `statement`, or with `is_after` those after it."""
        self.snapshots: dict[str, Annotation] = {}  # the `let` of each snapshot, by its name
        self.scope = dict(context.scopes.get_scope_at(statement.start))  # with the snapshots
        self._context, self._snapshot_types = context, dict[str, Node]()
        self._renaming: dict[str, Node] = {}  # the snapshot of each variable that the current statement modifies
        mutable_names = (name for name, type_ in context.scopes.parameters.items() if types.is_mutable(type_))
        self._formulas = [*context.contract.requires, *(build_term("*$0 == *old($0)", n) for n in mutable_names)]
        for fact in collect_facts(context, statement.start, statement.end, statement.end if is_after else None):
            match fact:
                case Execution(executed):
                    self._execute_statement(executed)
                case Assumption(expression, is_true):
                    condition = self._convert_to_spec(_strip_outer_marks(expression), expression)
                    self._add_formulas([condition and (condition if is_true else negate_formula(condition))])
                case Binding(target, value):
                    self._add_formulas(self._instantiate_exec_call(target, value, fact.offset))
                case LoopSummary(loop, is_inside):
                    self._add_loop_facts(loop, is_inside)
        if is_after:
            self.scope = dict(context.scopes.extend_scope_by_statement(statement, self.scope))
        self.scope |= self._snapshot_types

    @property
    def formulas(self) -> list[Node]:
        """The facts whose variables are all in scope, the latest first."""
        out_of_scope = get_variables(self._context.function.node).difference(self.scope)
        return [f for f in dict.fromkeys(self._formulas[::-1]) if out_of_scope.isdisjoint(get_mentioned_names(f))]

    def _add_formulas(self, formulas: Iterable[Node | None]) -> None:
        self._formulas += filter(None, formulas)

    def _add_loop_facts(self, loop: Loop, is_inside: bool) -> None:
        if is_inside:
            isolation = self._context.symbol_table.crate.find_attribute(self._context.function, "loop_isolation")
            modified = find_modified_variables(self._context, loop.node.start, loop.node.end)
            inherited = self._formulas if isolation and isolation.arguments == "false" else []
            self._formulas = [formula for formula in inherited if modified.isdisjoint(get_mentioned_names(formula))]
        self._add_formulas(loop.get_clauses("invariant", "invariant_except_break" if is_inside else "ensures"))
        if loop.keyword == "while" and not is_inside and loop.head.kind != "iflet":
            self._add_formulas([(guard := self._convert_to_spec(loop.head, loop.head)) and negate_formula(guard)])
        if is_inside and (counter := get_loop_counter(loop)):
            bounds = build_term("$0 <= $1 < $2", Range(loop.head).lower, counter, Range(loop.head).upper)
            self._add_formulas([self._convert_to_spec(bounds, loop.body)])

    def _execute_statement(self, statement: Node) -> None:
        """A write to a field may preserve a fact about the whole variable, so that fact stays a candidate."""
        context, self._renaming = self._context, {}
        scope = context.scopes.get_scope_at(statement.start)
        for variable in sorted(find_modified_variables(context, statement.start, statement.end).intersection(scope)):
            name, step, type_ = context.declare_snapshot(variable, statement)
            self.snapshots[name], self._snapshot_types[name], self._renaming[variable] = step, type_, make_name(name)
        written = compute_write_set(context, statement.start, statement.end)
        parents = {get_root_name(place) for place in written if place.kind == "field"}
        preserved = [formula for formula in self._formulas if parents & get_mentioned_names(formula)]
        self._formulas = list(dict.fromkeys([*map(self._rename_variables, self._formulas), *preserved]))
        if statement.kind != "let" or not self._is_ghost(Let(statement).value or statement):
            self._add_formulas(self._describe_writes(statement))
        self._add_formulas(self._read_steps([statement], {}))

    def _describe_writes(self, statement: Node) -> Iterator[Node | None]:
        """Yield the value of each place after `statement`, on each of its paths."""
        ends = SymbolicExecutor(self._context).execute_block([statement], [SymbolicState()])
        states = [state for state in ends if not state.jump]
        for place in dict.fromkeys(place for state in states for place in state.store):
            values = [self._rename_variables(state.store.get(place, place)) for state in states]
            cases = []
            for state, value in zip(states, values, strict=True):
                conditions = map(self._rename_variables, state.known_conditions if len(set(values)) > 1 else ())
                pairs = [*derive_values(place, value, {}), *[(place, value)] * (value.kind == "method")]
                equations = (make_binary("==", *pair) for pair in dict.fromkeys(pairs) if is_known(pair[1]))
                facts = filter(None, (self._elaborate_term(equation, statement) for equation in equations))
                premise = self._elaborate_term(build_conjunction(conditions), statement)
                cases += [build_implication([premise], fact) for fact in facts if premise]
            yield from cases if len(states) == 1 else [build_conjunction(cases)] * bool(cases)

    def _read_steps(self, statements: Sequence[Node], values: Mapping[str, Node]) -> Iterator[Node | None]:
        """Yield what the ghost steps in `statements` establish. `values` defines the variables of outer blocks."""
        for node in map(unwrap_statement, statements):
            formulas: Iterable[Node | None] = ()
            match node:
                case Node("let", _, (Node("bind", name) | Node("modified", _, (Node("bind", name), *_)), _, value, _)):
                    if value and self._is_ghost(value):
                        values = {**values, name: substitute_names(self._rename_variables(value), values)}
                        yield make_binary("==", make_name(name), values[name])
                case Node("assert", _, (claim, *_)):
                    formulas = [claim]
                case Node("assert_all"):
                    formulas = [get_proved_formula(node)]
                case Node("call" | "method") if self._is_ghost(node):
                    formulas = self._instantiate_lemma(node)
                case Node("block", _, children):
                    yield from self._read_steps(children, values)
                case Node("if", _, (condition, then_branch, else_branch)) if condition.kind != "iflet":
                    if guard := self._convert_to_spec(condition, condition):
                        guard = substitute_names(self._rename_variables(guard), values)
                        for premise, branch in ((guard, then_branch), (negate_formula(guard), else_branch)):
                            steps = filter(None, self._read_steps([branch], values))
                            yield from (build_implication([premise], formula) for formula in steps)
            yield from (substitute_names(formula, values) for formula in formulas if formula)

    def _instantiate_lemma(self, call: Node) -> Iterator[Node | None]:
        context, scope = self._context, self._context.scopes.get_scope_at(call.start)
        if (lemma := context.elaborator.resolve_callee(call, scope)) and not lemma.result:
            for clause in context.symbol_table.get_contract(lemma).ensures:
                yield context.elaborator.instantiate_clause(lemma, clause, get_arguments(call), scope)

    def _instantiate_exec_call(self, target: Node, call: Node, offset: int) -> Iterator[Node | None]:
        """Yield the postconditions of `call`, in the statement that ends at `offset`."""
        context = self._context
        if function := resolve_exec_callee(context, call, context.scopes.get_scope_at(call.start)):
            statement = next(n for n in find_node_path(context.function.body, call.start, offset) if n.end == offset)
            erased = [erase_expression(context, argument) for argument in get_arguments(call)]
            pairs = zip(erased, context.elaborator.get_parameter_types(function), strict=False)
            arguments = [term if types.is_mutable(type_) else self._rename_variables(term) for term, type_ in pairs]
            previous = {build_term("old($0)", term): self._rename_variables(term) for term in erased}
            result = make_name(target.text if target.kind in ("bind", "name") else "?")
            for clause in filter(is_known, instantiate_postconditions(context, function, arguments, result)):
                yield self._elaborate_term(replace_terms(clause, previous), statement)

    def _rename_variables(self, term: Node) -> Node:
        """Return `term` with the value that it had before the current statement."""
        entry_values = {node: node for node in term.walk() if is_old_call(node)}
        return replace_terms(term, {make_name(name): new for name, new in self._renaming.items()} | entry_values)

    def _elaborate_term(self, term: Node, statement: Node) -> Node | None:
        """Return the erased `term` as a spec in the scope after `statement`."""
        scopes = self._context.scopes
        scope = scopes.extend_scope_by_statement(statement, scopes.get_scope_at(statement.start))
        return self._context.elaborator.elaborate_term(term, {**scope, **self._snapshot_types})

    def _convert_to_spec(self, formula: Node, source: Node) -> Node | None:
        """Return `formula`, which has the mode and the scope of the node `source`, as a spec."""
        if self._is_ghost(source):
            return formula
        scope = self._context.scopes.get_scope_at(source.start)
        return self._context.elaborator.elaborate_term(erase_expression(self._context, formula, scope), scope)

    def _is_ghost(self, node: Node) -> bool:
        return get_mode(find_node_path(self._context.function.node, node.start, node.end)) != "exec"


def get_loop_counter(loop: Loop) -> Node:
    """Return the variable of a `for` loop over `lower..upper`, or NONE."""
    is_range = loop.keyword == "for" and loop.head.kind == "range" and Range(loop.head).operator == ".."
    return make_name(loop.pattern.text) if is_range and loop.pattern.kind == "bind" else NONE


def _strip_outer_marks(node: Node) -> Node:
    """The premise of an `assert forall` may have trigger marks, which mean nothing outside it."""
    if node.kind == "trigger":
        return _strip_outer_marks(Wrapper(node).operand)
    return node if node.kind == "quant" else node.with_children(map(_strip_outer_marks, node.children))
