import random
import re

import pytest

from verulaw.limits import LIMITS
from verulaw.syntax import ParseError, format_node, list_functions, parse_expression, parse_file, parse_statements
from verulaw.syntax.imports import flatten_imports
from verulaw.syntax.terms import strip_grouping
from verulaw.syntax.tokens import Tokens

SOURCE = b"""use vstd::prelude::*;
verus! {
pub struct Stack<T> { items: Vec<T>, ghost depth: nat }
pub open spec fn total(s: Seq<int>) -> int decreases s.len() when s.len() < 9 { if s.len() == 0 { 0 } else { s[0] } }
impl<T: Copy> Stack<T> where T: Sized {
    #[verifier::loop_isolation(false)]
    pub fn top(&mut self, Ghost(n): Ghost<nat>) -> (r: Option<T>)
        requires old(self).items@ =~= seq![], ({ let k = 1; k > 0 }),
        ensures r matches Some(x) ==> final(self).items@.contains(x),
    {
        let ghost before = self.items@;
        'outer: for i in it: 0..self.items.len()
            invariant forall|k: int| #![auto] 0 <= k < i ==> self.items[k] == before[k],
        {
            assert(i * i >= 0) by (nonlinear_arith) requires i >= 0;
            proof { assert forall|k: int| k > 0 implies #[trigger] (k + 1) > 0 by { lemma::<T>(k); } }
            match self.items.pop() { Some(x) if i > 1 => return Some(x), _ => { continue 'outer; } }
        }
        None
    }
}
}
"""


def format_grouping(node):
    if node.kind in ("binary", "chain", "cast", "unary", "is", "matches"):
        return f"({node.text or node.kind} {' '.join(map(format_grouping, node.children))})"
    return format_node(node)


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a ==> b ==> c", "(==> a (==> b c))"),
        ("a || b ==> c <==> d", "(<==> (==> (|| a b) c) d)"),
        ("0 <= i < n && p", "(&& (<= < 0 i n) p)"),
        ("x as int < y", "(< (cast x int) y)"),
        ("a & 1 == b >> 2", "(== (& a 1) (>> b 2))"),
        ("s@ =~= t.0.1@ + u", "(=~= s@ (+ t.0.1@ u))"),
        ("!x is Some && -y * 0int != 1", "(&& (is Some (! x)) (!= (* (- y) 0int) 1))"),
    ],
)
def test_operators_group_as_in_verus(text, tree):
    assert format_grouping(parse_expression(text)) == tree


@pytest.mark.parametrize("encode", [lambda s: s, lambda s: s.replace(b"\n", b"\r\n"), lambda s: b"\xef\xbb\xbf" + s])
def test_spans_are_byte_offsets_in_the_file_as_saved(encode):
    source = encode(SOURCE)
    total, top = list_functions(parse_file(source))
    assert (total.mode, top.mode, top.path) == ("spec", "exec", ("Stack", "top"))
    assert (
        source[top.get_clauses("requires")[0].start : top.get_clauses("requires")[0].end]
        == b"old(self).items@ =~= seq![]"
    )
    assert parse_file(source) == parse_file(SOURCE)


@pytest.mark.parametrize("text", ["match p { P::Q { RW, n: 1..=3, .. } => RW, _ => |x: u8| x }", "S { a, b: (1,) }.a"])
def test_printing_round_trips(text):
    for node in (parse_expression(text), *(function.body for function in list_functions(parse_file(SOURCE)))):
        assert strip_grouping(parse_expression(format_node(node))) == strip_grouping(node)


def generate_expression(rng, depth):
    if not depth:
        return rng.choice(["a", "v@[i]", "1", "f(x)", "*p"])
    left, right = generate_expression(rng, depth - 1), generate_expression(rng, rng.randrange(depth))
    operator = rng.choice(["+", "-", "*", "<", "<<", "==", "&&", "||", "==>", "<==", "<==>", "=~=", "&"])
    forms = [f"({left}) {operator} ({right})"] * 4 + [f"!({left})", f"({left}) as int", f"forall|k: int| {left}"]
    return rng.choice([*forms, f"({left}).len()", f"if ({left}) {{ {right} }} else {{ a }}"])


def test_the_printer_adds_every_parenthesis_that_is_needed():
    rng = random.Random(1)
    for _ in range(400):
        tree = strip_grouping(parse_expression(generate_expression(rng, 3)))
        assert strip_grouping(parse_expression(format_node(tree))) == tree, format_node(tree)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        (b"a // x\0 b\n c", ["a", "c"]),
        (b"a // x\r b\n c", ["a", "c"]),
        (b"a /* /* */ b */ c", ["a", "c"]),
        (b'r#"x" // "# \'"\' "~"', ['r#"x" // "#', "'\"'", '"~"']),
        (b"#!/usr/bin/env verus\na", ["a"]),
        (b"#!/**/[a]", ["#", "!", "[", "a", "]"]),
    ],
)
def test_comments_and_literals_end_where_rustc_ends_them(text, tokens):
    assert Tokens(text).texts[:-3] == tokens


def test_imports_are_flattened():
    [item] = parse_file(b"pub use a::{self, b::{c as d, *}, e,};").children
    assert [(imported.prefix, imported.path, imported.name) for imported in flatten_imports(item)] == [
        ("pub", "a", "a"),
        ("pub", "a::b::c", "d"),
        ("pub", "a::b::*", "*"),
        ("pub", "a::e", "e"),
    ]


def test_an_unreadable_body_blocks_no_other_function():
    bad, good = list_functions(parse_file(b"fn a() { let = ; } fn b() { 1 }"))
    assert (bad.body.kind, good.body.kind) == ("raw", "block")


EXCESSIVE_DEPTH = 3 * LIMITS.max_nesting


@pytest.mark.parametrize(
    "text",
    [
        "(" * EXCESSIVE_DEPTH + "a" + ")" * EXCESSIVE_DEPTH,
        "{" * EXCESSIVE_DEPTH + "}" * EXCESSIVE_DEPTH,
        "!" * EXCESSIVE_DEPTH + "a",
        "a" + " + a" * EXCESSIVE_DEPTH,
        "a" + ".f()" * EXCESSIVE_DEPTH,
        "if a {} else " * EXCESSIVE_DEPTH + "{}",
        "let " + "(" * EXCESSIVE_DEPTH + "a" + ")" * EXCESSIVE_DEPTH + " = 1;",
        "x as " + "Vec<" * EXCESSIVE_DEPTH + "u8" + ">" * EXCESSIVE_DEPTH,
        "assert(a) by {" * EXCESSIVE_DEPTH + "}" * EXCESSIVE_DEPTH,
        "m!(" * EXCESSIVE_DEPTH + "a" + ")" * EXCESSIVE_DEPTH,
        "fn f() {" * EXCESSIVE_DEPTH + "}" * EXCESSIVE_DEPTH,
    ],
    ids=lambda text: text[:12],
)
def test_deep_nesting_is_a_clean_error_or_kept_raw(text):
    try:
        [statement] = parse_statements(text)
    except ParseError as error:
        assert "nesting" in str(error)
    else:
        assert statement.find("raw")


def test_first_of_many_unmatched_brackets_is_reported():
    with pytest.raises(ParseError) as caught:
        parse_file(b"fn f() {} " + b") ] " * 20_000)
    assert caught.value.offset == 10


def test_mutated_text_raises_nothing_but_parse_errors():
    rng, pieces = random.Random(2), re.findall(rb"\w+|\s+|.", SOURCE)
    parsed_count = 0
    for _ in range(600):
        mutant = list(pieces)
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(mutant))
            mutant[index : index + rng.randint(0, 2)] = rng.choices(
                [*pieces, b"\xff", b"'", b'"', b"$"], k=rng.randint(0, 2)
            )
        try:
            tree = parse_file(b"".join(mutant))
        except ParseError as error:
            assert 0 <= error.offset <= len(b"".join(mutant))
            continue
        parsed_count += all(isinstance(format_node(function.body), str) for function in list_functions(tree))
    assert parsed_count > 200


def test_verus_macro_is_recognised_under_an_import_alias():
    [function] = list_functions(
        parse_file(b"use verus as unformatted; unformatted! { fn f() {} } other! { fn g() {} }")
    )
    assert (function.name, function.in_verus) == ("f", True)


def test_method_of_a_tuple_field_may_start_with_an_underscore():
    assert format_node(parse_expression("pair.0._size()")) == "pair.0._size()"
