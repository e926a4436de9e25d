"""Exact evaluation gives a truth value only where Verus's semantics determines it."""

from random import Random

import pytest

from verulaw.interpreter import Interpreter, Undefined, Unsupported
from verulaw.interpreter.builtins import FUNCTIONS, METHODS
from verulaw.interpreter.exact_evaluation import evaluate_claim
from verulaw.project.load import build_memory_crate
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import parse_expression

DEFINITIONS = """
mod small { pub const LIMIT: u8 = 10; pub open spec fn abs(n: int) -> int { LIMIT as int } }
mod large { pub const LIMIT: u8 = 200; }
use large::LIMIT; use small::{abs, LIMIT as MAX};
const SHIFT: u64 = 12; const PAGE: u64 = (1 << SHIFT); const MASK: u8 = !0xf;
struct Point { x: int, y: int }
enum Reading { Signed(int), Count(nat) }
trait Peak { spec fn max(self) -> int; } impl Peak for Seq<u8> { spec fn max(self) -> int { 77 } }
spec fn fib(n: nat) -> nat decreases n { if n < 2 { n } else { fib((n - 1) as nat) + fib((n - 2) as nat) } }
spec fn down(n: int) -> int decreases n when n >= 0 { if n <= 0 { 0 } else { down(n - 1) } }
spec fn twice(n: int) -> int { 2 * n }
"""


def make_library(items=""):
    code = f"verus! {{ {DEFINITIONS} {items} proof fn f(n: int) {{ let twice = |k: int| k; }} }}"
    return SymbolTable(build_memory_crate({"lib.rs": code.encode()}, "lib.rs"), None)


def evaluate_text(text, items=""):
    symbol_table = make_library(items)
    return evaluate_claim(symbol_table, symbol_table.crate.functions[-1], parse_expression(text))


@pytest.mark.parametrize(
    "text",
    [
        "fib(30) == 832040 && down(3) == 0",
        "LIMIT == 200 && MAX == 10 && abs(-1) == 10",
        "Point { x: 3, y: 4 } == Point { y: 4, x: 3 }",
        "(seq![8int] + seq![9int])[0] == 8",
        "seq![1int, 2, 3][1..] == seq![2int, 3] && seq![1int, 2, 3][..=1] == seq![1int, 2]",
        "PAGE == 4096 && MASK == 240 && 1usize << 4 == 16",
        "forall|k: nat| k < 20 ==> fib(k) <= 4181",
        "1u64 << 40 == 1099511627776 && 7 as usize == 7",
    ],
)
def test_a_determined_claim_is_true_and_its_negation_false(text):
    assert evaluate_text(text) is True and evaluate_text(f"!({text})") is False


@pytest.mark.parametrize(
    "text",
    [
        "n == n",
        "twice(2) == 4",
        "down(-1) == 0",
        "300 as u8 == 44",
        "3usize << 31 > 0",
        "usize::MAX > u32::MAX",
        "(choose|k: int| 0 <= k < 2) == 0",
        "forall|k: int| k < 1000",
        "forall|k: int| 0 <= k as u8 < 3 ==> k < 3",
        "Reading::Signed(4)->Count_0 == 4",
        "seq![1u8].max() == 1",
        "seq![1int][1] == 0",
        "set![1int, 2].choose() == 1",
        "fib(100000) > 0",
    ],
)
def test_an_unspecified_or_approximated_claim_has_no_value(text):
    assert evaluate_text(text) is None


def test_a_declared_word_size_makes_usize_exact():
    assert evaluate_text("usize::MAX == u64::MAX", "global size_of usize == 8;") is True


def test_ill_typed_expressions_raise_only_the_interpreters_own_exceptions():
    random, symbol_table = Random(0), make_library()
    interpreter = Interpreter(symbol_table.crate, symbol_table.crate.functions[-1], symbol_table)
    leaves = [
        *("0", "2", "-1", "true", "unbound", "None", "Some(1)", "(1, 2)", "(0..3)", "(1..)", "|k| k", "|j, k| j"),
        *("seq![1, 2]", "seq![Some(1), None]", "set![1]", "Map::empty().insert(1, 2)", "Multiset::singleton(1)"),
        *("Point { x: 1, y: 2 }", "Reading::Count(1)"),
    ]
    templates = [
        *(f"$ {symbol} $" for symbol in ("+", "-", "*", "/", "<", "<=", "==", "&", "<<", ">>", "&&", "has", "..")),
        *("$[$]", "$.x", "$->0", "$@", "!$", "-$", "$ as nat", "$ as u8", "$ is Some", "$ matches Some(k)", "$($)"),
        *("$ matches (j, k)", "$ matches 1..=2", "fib($)", "fib($, $)", "[$; $]", "Point { x: $, ..$ }", "$ < $ < $"),
        *("forall|k: int| $ <= k < $ ==> $", "exists|k: int| $.contains(k)"),
    ]
    calls = [*(f"$.{name}" for table in METHODS.values() for name in table), *FUNCTIONS]

    def generate_text(depth):
        if not depth:
            return random.choice(leaves)
        call = f"{random.choice(calls)}({', '.join('$' * random.randrange(3))})"
        first, *rest = random.choice((call, random.choice(templates))).split("$")
        return first + "".join(f"({generate_text(random.randrange(depth))}){text}" for text in rest)

    evaluated_count = 0
    for _ in range(4000):
        try:
            interpreter.evaluate_expression(parse_expression(generate_text(2)), {}, 300)
        except (Undefined, Unsupported):
            continue
        evaluated_count += 1
    assert evaluated_count > 100
