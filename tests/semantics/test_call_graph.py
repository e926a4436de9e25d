import pytest

from verulaw.graphs import find_reachable
from verulaw.project.load import build_memory_crate
from verulaw.project.targets import find_function
from verulaw.semantics.call_graph import CallGraph
from verulaw.semantics.macro_items import find_declared_functions
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import parse_expression

LEMMAS = b"""verus! {
pub proof fn bad() {}
pub proof fn indirect() { self::bad(); }
pub mod other { pub proof fn bad() {} }
pub broadcast group inner { bad }
pub broadcast group outer { #[cfg(verus_keep_ghost)] inner, }
pub struct Good; pub struct Bad; pub struct Wrapper(pub Bad);
impl Good { pub proof fn check(&self) {} }
impl Bad { pub proof fn check(&self) { bad(); } pub fn push(&self) { bad(); } pub spec fn view(&self) -> int { bad() } }
pub trait Law { proof fn holds(&self); }
impl Law for Good { proof fn holds(&self) {} }
impl Law for Bad { proof fn holds(&self) { bad(); } }
impl Clone for Bad { fn clone(&self) -> Self { bad() } }
pub spec const VALUE: int = bad();
#[verifier::external_body] pub proof fn trusted() { bad(); }
}
macro_rules! inner_macro { () => { $crate::lemmas::bad() } }
macro_rules! outer_macro { () => { inner_macro!() } }
macro_rules! invoke { ($receiver:expr, $method:ident) => { $receiver.$method() } }
"""


def build_graph(body, module_items=""):
    source = f"""#[macro_use] mod lemmas; use lemmas::{{*, indirect as renamed}};
    verus! {{ {module_items}
    proof fn target<T: Law>(good: Good, b: Bad, w: Wrapper, t: T, v: Vec<u8>) {{ {body} }} }}"""
    crate = build_memory_crate({"lib.rs": source.encode(), "lemmas.rs": LEMMAS}, "lib.rs")
    return (
        CallGraph(SymbolTable(crate, None)),
        find_function(crate, "lib.rs", "target"),
        crate.get_functions("lemmas.rs")[0],
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("renamed();", True),
        ("use lemmas::bad as fine; fine();", True),
        ("{ use lemmas::other::bad; bad(); }", False),
        ("other::bad();", False),
        ("let bad = 1; assert(bad == 1);", False),
        ("b.check();", True),
        ("Bad::check(&b);", True),
        ("good.check(); good.holds();", False),
        ("v.push(1); Vec::push(&mut v, 1);", False),
        ("arbitrary().check();", True),
        ("w.check();", True),
        ("t.holds();", True),
        ("T::holds(&t);", True),
        ("assert(b@ > 0);", True),
        ("assert(VALUE > 0);", True),
        ("outer_macro!();", True),
        ("invoke!(b, check);", True),
        ("calc! { (==) 1; { renamed(); } 1; }", True),
        ('calc! { "bad" }', False),
        ("broadcast use outer;", True),
        ("assert(true) by { broadcast use {other::bad, lemmas::inner}; }", True),
        ("proof fn nested() { renamed(); } nested();", True),
        ("trusted();", False),
        ("use lemmas::bad as good; good();", True),
        ("use lemmas::other::bad; proof! { use lemmas::{bad}; bad(); }", True),
        ("let all: Vec<Bad> = arbitrary(); all.clone();", True),
        ("v.clone();", False),
    ],
)
def test_dependencies_are_followed_across_files(body, expected):
    graph, target, bad = build_graph(body)
    assert (bad in find_reachable([target], graph.get_callees)) is expected


def test_module_level_broadcast_use_is_a_dependency():
    graph, target, bad = build_graph("", "broadcast use outer;")
    assert graph.get_callees(target) == [bad]


def test_new_text_reports_external_paths_with_aliases_expanded():
    graph, target, _ = build_graph("", "use vstd::prelude::admit as finish;")
    references = graph.find_references(parse_expression("{ finish(); renamed(); }"), target)
    assert [reference.path for reference in references] == ["vstd::prelude::admit", "crate::lemmas::indirect"]


def test_a_long_method_chain_is_resolved():
    chain = "s" + ".next()" * 60
    source = "verus! { struct S; impl S { spec fn next(self) -> S { S } } spec fn f(s: S) -> S { " + chain + " } }"
    crate = build_memory_crate({"lib.rs": source.encode()}, "lib.rs")
    references = CallGraph(SymbolTable(crate, None)).get_references(crate.functions[-1])
    assert {reference.function.name for reference in references if reference.function} == {"next"}


def test_callees_are_direct():
    graph, target, _ = build_graph("renamed();")
    assert [function.name for function in graph.get_callees(target)] == ["indirect"]


def test_function_of_a_macro_has_only_its_own_tokens():
    macros = {
        "outer": "{($t:ty)=>{inner!($t);}}",
        "inner": "{($t:ty)=>{impl $t{spec fn size()->int{base()}proof fn lemma(){fn local(){}helper();}}}}",
    }
    functions = find_declared_functions("outer!(Key)", macros)
    assert {name: ("base" in text, "helper" in text) for name, text in functions.items()} == {
        "size": (True, False),
        "lemma": (False, True),
        "local": (False, True),
    }
