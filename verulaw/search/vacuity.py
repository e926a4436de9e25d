"""Detection of an unsatisfiable precondition, under which a function verifies whatever its body does."""

from verulaw.limits import LIMITS
from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.ghost import get_mentioned_names
from verulaw.proof.render import render_annotations
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function
from verulaw.syntax.type_parser import INTEGER_TYPES
from verulaw.syntax.views import Parameter
from verus_runner.model import Runner, Verdict


async def find_vacuity_reason(crate: Crate, function: Function, runner: Runner, timeout: float) -> str:
    """Return why the `requires` of `function` is rejected, or an empty string. `crate` must verify."""
    postcondition = Annotation(AnnotationKind.ENSURES, function.file, function.node.start, function.node.end, "false")
    result = await runner.verify(crate.build_job(render_annotations(crate, [postcondition]).files, timeout=timeout))
    if result.verdict is Verdict.VERIFIED:  # the body's own lemma calls help Verus to derive the contradiction
        return f"the `requires` of `{function.name}` is unsatisfiable: Verus also proves `ensures false` from it"
    if _has_only_scalar_inputs(function) and _find_satisfying_input(SymbolTable(crate, runner.vstd), function) is False:
        return f"the `requires` of `{function.name}` may be unsatisfiable: no input that satisfies it was found"
    return ""


def _has_only_scalar_inputs(function: Function) -> bool:
    """The sampler solves constraints on scalars, but may miss a valid collection or struct."""
    names = {name for clause in function.get_clauses("requires") for name in get_mentioned_names(clause)}
    return all(
        Parameter(parameter).type_.text in (*INTEGER_TYPES, "bool")
        for parameter in function.parameters
        if any(binding.text in names for binding in parameter.find("bind"))
    )


def _find_satisfying_input(symbol_table: SymbolTable, function: Function) -> bool | None:
    """Return whether a sampled input satisfies the `requires` of `function`, or None if it cannot be evaluated."""
    from verulaw.interpreter import Interpreter, Undefined, Unsupported

    try:
        interpreter = Interpreter(symbol_table.crate, function, symbol_table)
        sampler = interpreter.make_input_sampler()
        if any(
            sampler.sample_state(boundary_probability=0.5 * (attempt % 2)) is not None
            for attempt in range(LIMITS.satisfiability_sample_count)
        ):
            return True
        for state in interpreter.sample_states(interpreter.compiled_function.parameters, [], 1):
            for clause in function.get_clauses("requires"):
                interpreter.evaluate_expression(clause, state)
            return False
    except (Undefined, Unsupported):
        pass
    return None
