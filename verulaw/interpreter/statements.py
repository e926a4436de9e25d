"""Blocks, branches, jumps and ghost statements."""

from verulaw.interpreter.builtins import is_success
from verulaw.interpreter.compiler import Compiler
from verulaw.interpreter.errors import AssumptionViolated, FailureKind, RunFailure, Unsupported
from verulaw.interpreter.functions import JumpSignal
from verulaw.interpreter.loops import compile_loop
from verulaw.interpreter.patterns import compile_condition, compile_pattern, limit_scope, restore_variables
from verulaw.interpreter.values import UNIT, Code, Data, State, Value, check_type
from verulaw.logic.terms import get_callee_path, inline_mutable_borrows
from verulaw.syntax import NONE, Node
from verulaw.syntax.terms import get_bound_names, get_condition_bindings
from verulaw.syntax.views import Arm, Assert, Assignment, Attributed, If, Jump, Let, Match, Wrapper

_PROOF_DIRECTIVES = ("reveal", "reveal_with_fuel", "reveal_strlit", "hide", "admit")


def _compile_no_op(compiler: Compiler, node: Node) -> Code:
    return lambda state: UNIT


def _compile_block(compiler: Compiler, node: Node) -> Code:
    match node:
        case Node(_, "proof") if compiler.is_exec:
            return _compile_ghost_code(compiler, node)
        case Node(_, "", (Node("stmt") as statement,)):
            return compiler.compile_node(statement)
    statements = [Attributed(child).target if child.kind == "attributed" else child for child in node.children]
    if compiler.program.has_model:
        statements = list(inline_mutable_borrows(statements))
    steps = [(get_bound_names(Let(s).pattern) if s.kind == "let" else (), compiler.compile_node(s)) for s in statements]
    label = node.text.removesuffix(":") if node.text.endswith(":") else None

    def run_block(state: State) -> Value:
        value, saved = UNIT, list[tuple[str, Value]]()
        try:
            for names, step in steps:
                for name in names:
                    saved.append((name, state.get(name)))
                value = step(state)
        except JumpSignal as jump:
            if jump.label != label:
                raise
            value = jump.value
        finally:
            if saved:
                restore_variables(state, saved)
        return value

    return run_block


def _compile_ghost_code(compiler: Compiler, node: Node) -> Code:
    """Ghost code never aborts a run. If it cannot be evaluated, the variables that it assigns become unbound."""
    code = compiler.ghost.compile_node(node.rewrite(lambda child: _erase_proof_step(compiler, child)))
    if node.kind == "let":
        variables = get_bound_names(Let(node).pattern)
    else:
        variables = [name.text for write in node.find("assign") for name in Assignment(write).target.find("name")[:1]]

    def run_ghost_code(state: State) -> Value:
        if compiler.program.try_evaluate(code, state) is None:
            for variable in variables:
                state.pop(variable, None)
        return UNIT

    return run_ghost_code


def _erase_proof_step(compiler: Compiler, node: Node) -> Node:
    """Erase a lemma call. An assert gets its offset as its text, so that equal asserts are cached separately."""
    if node.kind == "assert":
        return Node("assert", str(node.start), (Assert(node).condition, NONE, NONE), node.start, node.end)
    if node.kind == "stmt" and Wrapper(node).operand.kind == "call":
        path = get_callee_path(Wrapper(node).operand)
        callee = None if node.text else compiler.names.resolve_function(path)
        if path != "assume" and (node.text or (callee and callee.mode == "proof")):
            return NONE
    return node


def _compile_assert(compiler: Compiler, node: Node) -> Code:
    program, condition = compiler.program, compiler.ghost.compile_node(Assert(node).condition)

    def check_assertion(state: State) -> Value:
        trace = program.trace
        is_checked = trace and not trace.is_paused and not trace.first_failed_assertion
        if trace and is_checked and program.try_evaluate(condition, state) is False:
            trace.first_failed_assertion = RunFailure(FailureKind.ASSERTION, node, compiler.function)
        return UNIT

    return check_assertion


def _compile_statement(compiler: Compiler, node: Node) -> Code:
    expression = Wrapper(node).operand
    match expression:
        case Node("call", _, (Node("name", path), *_)) if path in _PROOF_DIRECTIVES:
            return compiler.compile_node(NONE)
        case Node("call", _, (Node("name", "assume"), assumption)):
            condition = compiler.ghost.compile_node(assumption)

            def check_assumption(state: State) -> Value:
                if (truth := compiler.program.try_evaluate(condition, state)) is False:
                    raise AssumptionViolated
                compiler.program.is_approximate |= truth is None
                return UNIT

            return check_assumption
    code = compiler.compile_node(expression)
    return code if not node.text or expression.kind == "assign" else lambda state: (code(state), UNIT)[1]


def _compile_let(compiler: Compiler, node: Node) -> Code:
    let = Let(node)
    if compiler.is_exec and (let.mode or get_callee_path(let.value) in ("Ghost", "Tracked")):
        return _compile_ghost_code(compiler, node)
    if not let.value:
        unbound = [(name, None) for name in get_bound_names(let.pattern)]

        def declare_variables(state: State) -> Value:
            restore_variables(state, unbound)
            return UNIT

        return declare_variables
    matches = compile_pattern(compiler, let.pattern)
    value, else_branch = compiler.compile_node(let.value), compiler.compile_node(let.else_branch)
    return lambda state: UNIT if matches(value(state), state) else else_branch(state)


def _compile_if(compiler: Compiler, node: Node) -> Code:
    view = If(node)
    test = compile_condition(compiler, view.condition)
    then_branch, else_branch = compiler.compile_node(view.then_branch), compiler.compile_node(view.else_branch)
    if not (names := get_condition_bindings(view.condition)):
        return lambda state: then_branch(state) if test(state) else else_branch(state)
    guarded_branch = limit_scope(names, lambda state: then_branch(state) if test(state) else None)
    return lambda state: else_branch(state) if (value := guarded_branch(state)) is None else value


def _compile_match(compiler: Compiler, node: Node) -> Code:
    scrutinee = compiler.compile_node(Match(node).scrutinee)
    arms = [
        (
            get_bound_names(arm.pattern),
            compile_pattern(compiler, arm.pattern),
            compiler.compile_node(arm.guard),
            compiler.compile_node(arm.body),
        )
        for arm in map(Arm, Match(node).arms)
    ]

    def run_match(state: State) -> Value:
        value = scrutinee(state)
        for names, matches, guard, body in arms:
            saved = [(name, state.get(name)) for name in names]
            try:
                if matches(value, state) and guard(state):
                    return body(state)
            finally:
                restore_variables(state, saved)
        raise Unsupported("no arm matches")

    return run_match


def _compile_jump(compiler: Compiler, node: Node) -> Code:
    label, value = Jump(node).label.text, compiler.compile_node(Jump(node).value)

    def raise_jump(state: State) -> Value:
        raise JumpSignal(node.text, label, value(state))

    return raise_jump


def _compile_try(compiler: Compiler, node: Node) -> Code:
    operand = compiler.compile_node(Wrapper(node).operand)

    def unwrap_or_return(state: State) -> Value:
        if is_success(value := check_type(operand(state), Data)):
            return value.get_field("0")
        raise JumpSignal("return", "", value)

    return unwrap_or_return


FORMS = {
    **dict.fromkeys(("none", "item", "attr", "fn", "const", "datatype", "assert_all"), _compile_no_op),
    "block": _compile_block,
    "assert": _compile_assert,
    "stmt": _compile_statement,
    "let": _compile_let,
    "if": _compile_if,
    "match": _compile_match,
    "jump": _compile_jump,
    "try": _compile_try,
    "loop": compile_loop,
}
