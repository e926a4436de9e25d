import pytest

from verulaw.project.load import build_memory_crate
from verulaw.syntax import Loop, format_node


def parse_function(text):
    return build_memory_crate({"lib.rs": f"verus! {{ {text} }}".encode()}, "lib.rs").functions[0]


@pytest.mark.parametrize(
    ("header", "keyword", "expected"),
    [
        ("decreases(n);", "decreases", ["n"]),
        ("decreases((n, m));", "decreases", ["n", "m"]),
        ("hide(g); ::verus_builtin::decreases(n);", "decreases", ["n"]),
        ("requires([n > 0, m > 0]);", "requires", ["n > 0", "m > 0"]),
        ("ensures(|r: u8| { [r > 0] });", "ensures", ["r > 0"]),
        ("g(); decreases(n);", "decreases", []),
        ("model::requires(n);", "requires", []),
    ],
)
def test_header_calls_are_read_as_clauses(header, keyword, expected):
    function = parse_function(f"fn f(n: u8, m: u8) -> u8 {{ {header} n }}")
    assert list(map(format_node, function.get_clauses(keyword))) == expected


def test_loop_header_calls_are_read_as_clauses():
    [loop] = parse_function("fn f(n: u8) { loop { invariant([n > 0]); decreases(n); } }").body.find("loop")
    assert list(map(format_node, Loop(loop).get_clauses("invariant", "decreases"))) == ["n > 0", "n"]


def test_ensures_closure_names_the_result():
    assert format_node(parse_function("fn f() -> u8 { ensures(|r: u8| r > 0); 1 }").result) == "r: u8"


def test_header_calls_are_not_statements_of_a_crate_function():
    function = parse_function("spec fn f(n: nat) -> nat { decreases(n); f(n) }")
    assert list(map(format_node, function.body.children)) == ["f(n)"]
    assert len(function.verbatim.body.children) == 2
    assert function.verbatim.get_clauses("decreases") == function.get_clauses("decreases")
