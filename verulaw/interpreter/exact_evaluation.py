"""Exact evaluation of closed claims, which confirms `by (compute)` independently of Verus's own interpreter."""

from verulaw.interpreter.errors import Undefined, Unsupported
from verulaw.interpreter.evaluator import Interpreter
from verulaw.limits import LIMITS
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function, Node


def evaluate_claim(symbol_table: SymbolTable, function: Function, claim: Node) -> bool | None:
    """Return the truth value of `claim`, whose names resolve in `function`, or None if it could not be evaluated.

    That includes a claim that reads a local variable, or depends on an unspecified value or on an unbounded quantifier.
    """
    interpreter = Interpreter(symbol_table.crate, function, symbol_table)
    interpreter.program.is_exact = True
    try:
        value = interpreter.evaluate_expression(claim, {}, LIMITS.exact_evaluation_steps)
    except (Undefined, Unsupported):
        return None
    return value if type(value) is bool and not interpreter.program.is_approximate else None
