import pytest

from verulaw.syntax import format_node, parse_expression
from verulaw.syntax.terms import build_term, get_free_names, make_name, substitute_names


@pytest.mark.parametrize(
    ("text", "free"),
    [
        ("forall|k: int| k < n ==> v[k] > 0", "n v"),
        ("{ let a = a + b; let c = a; c + d }", "a b d"),
        ("x matches Some(y) && y > z", "x z"),
        ("match o { Some(v) => v + w, None => v }", "o v w"),
        ("if let Some(v) = o { v } else { u }", "o u"),
    ],
)
def test_free_names(text, free):
    assert sorted(get_free_names(parse_expression(text))) == free.split()


def test_substitution_does_not_capture():
    node = substitute_names(parse_expression("forall|k: int| k < n"), {"n": parse_expression("k + 1")})
    assert format_node(node) == "forall|j: int| j < k + 1"


def test_a_bound_name_is_not_substituted():
    assert format_node(substitute_names(parse_expression("k > 0 && exists|k: int| k < 0"), {"k": make_name("i")})) == (
        "i > 0 && (exists|k: int| k < 0)"
    )


def test_built_expressions_keep_their_grouping():
    assert format_node(build_term("$0 * $1", parse_expression("a + b"), -2)) == "(a + b) * -2"
