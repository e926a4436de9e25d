"""Evaluation of bit-vector terms on sampled values of their variables. It filters conjectures and proves nothing."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random

from verulaw.interpreter.integers import wrap_integer
from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value
from verulaw.logic.formulas import get_conjuncts
from verulaw.logic.terms import Inexpressible, get_branches, is_binary
from verulaw.semantics import types
from verulaw.syntax import NONE, Node

Column = tuple[int, ...]  # the value of a term in each sample; a Boolean is 0 or 1

_MAX_SHIFT = 128
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "+": operator.add, "-": operator.sub, "*": operator.mul,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "&&": operator.and_, "||": operator.or_, "==>": operator.le, "<==>": operator.eq,
    "/": lambda a, b: b and a // b,
    "%": lambda a, b: a % b if b else a,
    "<<": lambda a, b: a << b if 0 <= b < _MAX_SHIFT else 0,
    ">>": lambda a, b: a >> b if 0 <= b < _MAX_SHIFT else 0,
}  # fmt: skip


class BitSamples:
    """Each variable gets values that satisfy those `premises` in which no other variable occurs."""

    def __init__(
        self,
        get_type: Callable[[Node], Node],
        get_constant: Callable[[Node], int | None],
        premises: Iterable[Node] = (),
        rows: Sequence[Mapping[Node, int]] = (),
    ) -> None:
        """If there are `rows`, each is one sample, and fixes the values of its variables."""
        self._get_type, self._get_constant = get_type, get_constant
        self._premises = [conjunct for premise in premises for conjunct in get_conjuncts(premise)]
        self._columns: dict[Node, Column] = {
            name: tuple(row[name] for row in rows) for name in (rows[0] if rows else ())
        }
        self._row_count = len(rows) or LIMITS.bit_sample_count

    def find_variables(self, term: Node) -> list[Node]:
        return [name for name in dict.fromkeys(term.find("name")) if self._get_constant(name) is None]

    def evaluate_term(self, term: Node) -> Column:
        """Raise Inexpressible if `term` is outside the bit-vector fragment."""
        return self._get_column(term, self._columns, self._row_count)

    def is_valid(self, formula: Node) -> bool:
        return all(self.evaluate_term(formula))

    def _get_column(self, term: Node, columns: dict[Node, Column], row_count: int) -> Column:
        if term not in columns:
            columns[term] = tuple(self._compute_column(term, columns, row_count))
        return columns[term]

    def _compute_column(self, term: Node, columns: dict[Node, Column], row_count: int) -> Iterable[int]:
        def evaluate_operand(operand: Node) -> Column:
            return self._get_column(operand, columns, row_count)

        match term:
            case Node("lit", "true" | "false"):
                return [int(term.text == "true")] * row_count
            case Node("lit") if (value := get_integer_value(term)) is not None:
                return [value] * row_count
            case Node("name"):
                constant = self._get_constant(term)
                return self.sample_variable(term) if constant is None else [constant] * row_count
            case Node("trigger", _, (operand,)):
                return evaluate_operand(operand)
            case Node("call", _, (Node("name", "add" | "sub" | "mul" as name), left, right)):
                values = map(getattr(operator, name), evaluate_operand(left), evaluate_operand(right))
                return _wrap_values(
                    values, next(filter(types.get_integer_bounds, map(self._get_type, (left, right))), NONE)
                )
            case Node("cast", _, (operand, type_)):
                return _wrap_values(evaluate_operand(operand), type_)
            case Node("unary", "!", (operand,)) if self._get_type(operand) == types.BOOL:
                return (1 - value for value in evaluate_operand(operand))
            case Node("unary", "!", (operand,)):
                return _wrap_values(map(operator.invert, evaluate_operand(operand)), self._get_type(operand))
            case Node("if"):
                return (a if test else b for test, a, b in zip(*map(evaluate_operand, get_branches(term)), strict=True))
            case Node("chain"):
                return map(min, zip(*map(evaluate_operand, get_conjuncts(term)), strict=True))
            case Node("binary", symbol, (left, right)) if symbol in _OPERATORS:
                values = map(_OPERATORS[symbol], evaluate_operand(left), evaluate_operand(right))
                return _wrap_values(values, self._get_type(left)) if symbol == "<<" else values
        raise Inexpressible

    def sample_variable(self, variable: Node) -> Sequence[int]:
        type_, random, row_count = self._get_type(variable), Random(variable.text), self._row_count
        low, high = types.get_integer_bounds(type_) or (0, 1)
        premises = [premise for premise in self._premises if self.find_variables(premise) == [variable]]
        width = (high - low).bit_length()
        values = [_sample_bits(random, width) for _ in range(row_count * (8 if premises else 1))]
        stated = (node for premise in premises if is_binary(premise, "||") for node in premise.find("lit", "name"))
        values += filter(None, map(self._get_constant, stated))  # random values may miss one that a disjunction lists
        column = tuple(_wrap_values(values, type_))
        for premise in premises:
            truths = self._get_column(premise, {variable: column}, len(column))
            column = tuple(value for value, is_true in zip(column, truths, strict=True) if is_true) or column
        return random.choices(column, k=row_count) if premises else column


def _sample_bits(random: Random, width: int) -> int:
    """Return `width` bits. Extreme numbers, masks, powers of two and aligned numbers are frequent."""
    length = random.randint(0, width)
    return random.choice(
        (
            random.getrandbits(width),
            random.getrandbits(width),
            random.getrandbits(length),
            random.randrange(width),
            (1 << length) - 1,
            (1 << width) - 1 - random.getrandbits(length // 8),
            1 << random.randrange(width),
            random.choice((0, 1, 1 << width - 1, (1 << width) - 1)),
            random.getrandbits(length) << random.randint(0, width - length),
        )
    )


def _wrap_values(values: Iterable[int], type_: Node) -> Iterable[int]:
    if not (bounds := types.get_integer_bounds(type_)):
        return values
    return (wrap_integer(value, bounds) for value in values)
