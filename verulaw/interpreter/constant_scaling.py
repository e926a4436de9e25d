"""Scale down a function's large round bounds, so that its runs terminate within the step limit.

A loop up to 100,000 never reaches the code after it. With 100,000 read as 8 and 100,001 as 9 it does, and what holds
for the scaled program is a good candidate for the real one.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import gcd

from verulaw.interpreter.errors import FailureKind, Undefined, Unsupported
from verulaw.interpreter.evaluator import Interpreter
from verulaw.interpreter.literals import SCALE_TOLERANCE, Scale
from verulaw.limits import LIMITS
from verulaw.syntax import Loop, Node
from verulaw.syntax.terms import get_bound_names, get_free_names
from verulaw.syntax.views import Let, Repeat

ROUND_UNIT = 100  # a bound is scaled if it is within SCALE_TOLERANCE of a multiple of this


def scale_down_constants(interpreter: Interpreter) -> Interpreter:
    """Return a scaled interpreter if `interpreter` has no short run and a scaled one has; else `interpreter`."""
    scales = list(filter(None, (_scale_round_bounds(interpreter), _scale_sizes(interpreter))))
    if not scales or _has_short_run(interpreter):
        return interpreter
    symbol_table = interpreter.program.symbol_table
    for scale in scales:
        scaled = Interpreter(symbol_table.crate, interpreter.function, symbol_table, scale)
        if interpreter.program.has_model:
            scaled.enable_model()
        # Sizes are replaced one by one, which breaks a program that relates them by literals.
        if _has_short_run(scaled) and not (scale.replacements and any(run.failure for run in scaled.sample_runs())):
            return scaled
    return interpreter


def _scale_round_bounds(interpreter: Interpreter) -> Scale | None:
    body = interpreter.function.body
    if not (largest_bound := max(_find_round_constants(interpreter, _find_bounds(body)), default=0)):
        return None
    constants = _find_round_constants(interpreter, [body])
    ratio = LIMITS.scaled_constant_ratio
    unit = gcd(*(value for value in constants if largest_bound <= ratio * value <= ratio * largest_bound))
    return Scale(unit, 8 if unit == largest_bound else 4)


def _scale_sizes(interpreter: Interpreter) -> Scale | None:
    """Replace the large constants, such as a page size or a row length, by small ones in the same order."""
    constants = interpreter.make_input_sampler().constants
    replacements, small = dict[int, int](), 2
    sizes = (value for value in constants if LIMITS.min_scaled_size <= value <= LIMITS.max_scaled_size)
    for size in (value for value in sizes if value + 1 not in constants):
        small = 1 << small.bit_length() if size.bit_count() == 1 and small < 8 else small + 1
        replacements |= {size - 1: small - 1, size: small}
    return Scale(replacements=replacements) if replacements and interpreter.function.body.find("loop") else None


def _find_bounds(body: Node) -> list[Node]:
    """Return the loop heads, the array lengths, and the initial values of the variables in those."""
    bounds = [Loop(node).head for node in body.find("loop")] + [Repeat(node).length for node in body.find("repeat")]
    variables = frozenset().union(*map(get_free_names, bounds))
    return bounds + [
        let.value for let in map(Let, body.find("let")) if not variables.isdisjoint(get_bound_names(let.pattern))
    ]


def _find_round_constants(interpreter: Interpreter, terms: list[Node]) -> Iterator[int]:
    for node in (leaf for term in terms for leaf in term.find("lit", "name")):
        with suppress(Undefined, Unsupported):
            value = interpreter.evaluate_expression(node, {}) if node.text[0].isdigit() or node.text.isupper() else None
            if type(value) is int:
                count, remainder = divmod(value + SCALE_TOLERANCE, ROUND_UNIT)
                if count > 0 and remainder <= 2 * SCALE_TOLERANCE:
                    yield count * ROUND_UNIT


def _has_short_run(interpreter: Interpreter) -> bool:
    """Return whether one of a few runs ends, without failing, in fewer than ROUND_UNIT iterations of each loop."""
    with suppress(Unsupported):
        sampler = interpreter.make_input_sampler()
        for _ in range(LIMITS.scaling_run_count):
            inputs = sampler.sample_state(attempt_count=2)
            run = interpreter.run_function(inputs) if inputs is not None else None
            has_ended = run and (not run.abort_reason or run.abort_reason.kind is FailureKind.UNSUPPORTED)
            if run and has_ended and all(visit.iteration < ROUND_UNIT - SCALE_TOLERANCE for visit in run.visits):
                return True
    return False
