import random

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.project.targets import find_function
from verulaw.semantics.modules import Namespace, get_module_path
from verulaw.semantics.scopes import ScopeAnalysis
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node, parse_expression
from verus_runner import Verdict

DEFINITIONS = """
pub mod a {
    use vstd::prelude::*;
    pub const LIMIT: u8 = 1;
    pub struct Node { pub key: u8 }
    pub type Pair<T> = (Node, T);
    pub open spec fn valid(x: int) -> bool { x < LIMIT }
    pub open spec fn only_a() -> bool { true }
    impl Node { pub open spec fn size(&self) -> int { 1 } pub const WIDTH: u8 = 8; }
}
pub mod b {
    use vstd::prelude::*;
    pub const LIMIT: u16 = 2;
    pub struct Node { pub key: u16, pub inner: super::a::Node }
    pub enum Shape { Dot, Line(Node) }
    pub open spec fn valid(x: int) -> bool { x < LIMIT }
    spec fn only_a() -> bool { false }
    impl Node { pub open spec fn size(&self) -> nat { 2 } pub const WIDTH: u16 = 16; }
    pub struct Stack<T> { pub top: T }
    impl<T> Stack<T> { pub fn push(&mut self, x: T) {} }
    impl Stack<u8> { pub open spec fn bits(&self) -> int { 8 } }
    impl Stack<u16> { pub open spec fn bits(&self) -> int { 16 } }
}
pub mod facade {
    mod hidden { use vstd::prelude::*; pub open spec fn secret() -> int { 3 } pub open spec fn buried() -> int { 4 } }
    pub use self::hidden::secret as exposed;
    pub use crate::a::*;
}
pub mod traits {
    use vstd::prelude::*;
    pub trait Weight { spec fn weight(&self) -> int; open spec fn heavy(&self) -> bool { self.weight() > 9 } }
    pub trait Mass { spec fn weight(&self) -> int; }
    impl Weight for crate::a::Node { open spec fn weight(&self) -> int { 1 } }
    impl Mass for crate::a::Node { open spec fn weight(&self) -> int { 2 } }
    impl crate::a::Node { pub open spec fn depth(&self) -> int { 0 } }
}
"""


def build_library(user_module):
    source = f"use vstd::prelude::*;\nverus! {{ {DEFINITIONS} pub mod user {{ use vstd::prelude::*; {user_module} }} }}"
    crate = build_memory_crate({"lib.rs": source.encode()}, "lib.rs")
    return SymbolTable(crate, None), find_function(crate, "lib.rs", "target")


def describe_function(function):
    owner = [format_node(function.trait or function.self_type)] if function and function.owner else []
    return function and "::".join([*function.module, *owner, function.name])


@pytest.mark.parametrize(
    ("imports", "path", "expected"),
    [
        ("use crate::b::valid;", "valid", "b::valid"),
        ("use crate::a::valid as ok;", "ok", "a::valid"),
        ("use crate::a::valid as ok;", "valid", None),
        ("use crate::{a as b, b as a};", "a::valid", "b::valid"),
        ("use crate::b::{self};", "b::valid", "b::valid"),
        ("use crate::a::*; use crate::b::valid;", "valid", "b::valid"),
        ("use crate::a::*; spec fn valid() -> bool { true }", "valid", "user::valid"),
        ("use crate::a::*; use crate::b::*;", "valid", None),
        ("use crate::a::*; use crate::b::*;", "only_a", "a::only_a"),
        ("use crate::a::*; use crate::facade::*;", "valid", "a::valid"),
        ("use a::*; use super::*;", "valid", "a::valid"),
        ("use crate::facade::*;", "exposed", "facade::hidden::secret"),
        ("#[cfg(test)] use crate::a::valid; use crate::b::*;", "valid", "b::valid"),
        ("use std::cmp::min as valid; use crate::b::*;", "valid", None),
        ("use crate::a::*; declare!{ spec fn valid() -> bool { false } }", "valid", None),
        ("use self::x as y; use self::y as x;", "x", None),
        ("", "super::facade::valid", "a::valid"),
        ("use crate::b::Node as N;", "N::size", "b::Node::size"),
        ("type Alias = crate::a::Node;", "Alias::depth", "traits::crate::a::Node::depth"),
        ("use crate::b::Stack;", "Stack::<u16>::bits", "b::Stack<u16>::bits"),
        ("use crate::b::Stack;", "Stack::bits", None),
        ("use crate::b::*;", "Vec::push", None),
        ("use crate::{a::Node, traits::Mass};", "Node::weight", "traits::Mass::weight"),
        ("use crate::{a::Node, traits::*};", "Node::weight", None),
        ("use crate::{a::Node, traits::*};", "<Node as Weight>::weight", "traits::Weight::weight"),
    ],
)
def test_function_paths_resolve_as_in_rustc(imports, path, expected):
    symbol_table, target = build_library(imports + " proof fn target() {}")
    assert describe_function(symbol_table.resolve_function(path, target)) == expected


def test_trait_declaration_stands_for_an_impl_that_a_macro_generates():
    macro = "macro_rules! m { () => { impl Kind for crate::a::Node { spec fn kind() -> int { 1 } } } } m!();"
    symbol_table, target = build_library(f"trait Kind {{ spec fn kind() -> int; }} {macro} proof fn target() {{}}")
    assert symbol_table.resolve_function("crate::a::Node::kind", target).owner.kind == "trait"


def test_import_in_a_block_applies_only_inside_it():
    body = "valid(1); { use crate::b::valid; valid(2); }"
    symbol_table, target = build_library(f"use crate::a::valid; proof fn target() {{ {body} }}")
    callees = [symbol_table.resolve_function("valid", target, call.start) for call in target.body.find("call")]
    assert list(map(describe_function, callees)) == ["a::valid", "b::valid"]
    assert symbol_table.resolve_function("valid", target) is None


TYPED_TARGET = """
use crate::{a::Pair, b::{Node as N, Shape::*, Stack, LIMIT}, traits::Weight as _};
proof fn target<T: crate::traits::Mass>(n: N, p: Pair<bool>, v: Vec<u8>, s: &Stack<u8>, t: T) {}
"""


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("n.key", "u16"),
        ("n.inner.key", "u8"),
        ("p.0", "crate::a::Node"),
        ("n.size()", "nat"),
        ("n.inner.size()", "int"),
        ("LIMIT", "u16"),
        ("crate::a::Node::WIDTH", "u8"),
        ("N::WIDTH", "u16"),
        ("Line(n)", "crate::b::Shape"),
        ("&v[1..]", "&[u8]"),
    ],
)
def test_types_follow_imports_and_aliases(expression, expected):
    inferrer = ScopeAnalysis(*build_library(TYPED_TARGET))
    assert format_node(inferrer.infer_type(parse_expression(expression), inferrer.parameters)) == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("v.push(1)", None),
        ("s.push(1)", "b::Stack<T>::push"),
        ("s.bits()", "b::Stack<u8>::bits"),
        ("p.0.weight()", "traits::Weight::weight"),
        ("p.0.heavy()", "traits::Self::heavy"),
        ("n.heavy()", None),
        ("unknown.size()", None),
    ],
)
def test_methods_resolve_by_receiver_type(call, expected):
    inferrer = ScopeAnalysis(*build_library(TYPED_TARGET))
    assert describe_function(inferrer.resolve_callee(parse_expression(call), inferrer.parameters)) == expected


def test_method_of_a_type_parameter_resolves_through_its_bound():
    inferrer = ScopeAnalysis(*build_library(TYPED_TARGET))
    assert inferrer.resolve_callee(parse_expression("t.weight()"), inferrer.parameters).owner.text == "Mass"


def test_translated_term_names_the_same_items():
    symbol_table, target = build_library("use crate::b::*; proof fn target() {}")
    origin = symbol_table.resolve_function("crate::a::valid", target)
    term = parse_expression("valid(x) && x < LIMIT && forall|n: Node| Node::size(&n) > 0")
    assert format_node(symbol_table.translate_term(term, origin, target)) == (
        "crate::a::valid(x) && x < crate::a::LIMIT && (forall|n: crate::a::Node| crate::a::Node::size(&n) > 0)"
    )


@pytest.mark.verus
async def test_printed_paths_compile(runner):
    template = "use crate::b::*; proof fn target(n: crate::a::Node) { %s }"
    symbol_table, target = build_library(template % "")
    names = ("valid", "secret", "buried", "depth", "weight", "heavy")
    functions = [f for name in names for f in symbol_table.find_own_functions(name) if symbol_table.can_call(f, target)]
    assert "buried" not in [function.name for function in functions]
    assert [
        symbol_table.resolve_function(symbol_table.get_call_path(function, target), target) for function in functions
    ] == functions
    calls = (
        f"{symbol_table.get_call_path(f, target)}({'&n' if f.owner else '1' if f.parameters else ''})"
        for f in functions
    )
    crate = build_library(template % " ".join(f"let _ = {call};" for call in calls))[0].crate
    result = await runner.verify(crate.build_job({}, timeout=60))
    assert result.verdict is Verdict.VERIFIED, [error.rendered for error in result.errors]


def test_glob_cycles_resolve_to_the_reachable_definitions():
    rng = random.Random(3)
    for _ in range(60):
        edges = {module: rng.sample(range(7), rng.randint(0, 3)) for module in range(7)}
        defining = set(rng.sample(range(7), 2))
        modules = (
            f"pub mod m{module} {{ {' '.join(f'pub use crate::m{source}::*;' for source in sources)} fn user() {{}} "
            f"{'pub fn f() {}' if module in defining else ''} }}"
            for module, sources in edges.items()
        )
        symbol_table = SymbolTable(build_memory_crate({"lib.rs": " ".join(modules).encode()}, "lib.rs"), None)
        for module, user in enumerate(symbol_table.find_own_functions("user")):
            reached = [module]
            for current in reached:
                reached += [source for source in edges[current] if source not in reached and current not in defining]
            candidates = symbol_table.find_candidates("f", Namespace.VALUE, user)
            assert get_module_path(user) == ("crate", f"m{module}")
            assert {definition.module[1] for definition in candidates} == {f"m{n}" for n in defining & {*reached}}
