"""Which new proof text depends on an assumption or on a failing function. No Verus run is needed."""

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.search.dependencies import Failures, get_dependency_graph
from verulaw.search.untrusted_calls import find_untrusted_annotations

SOURCE = b"""
use vstd::prelude::*;
use vstd::prelude::admit as skip;
macro_rules! call_admitted { () => { admitted() } }
macro_rules! define { ($name:ident) => { verus! { proof fn $name() { admit(); } } } }
define!(generated);
verus! {
proof fn admitted() { admit(); }
proof fn aliased() { skip(); }
proof fn through_macro() { call_admitted!(); }
pub broadcast proof fn failing() ensures #[trigger] false {}
broadcast group everything { failing }
proof fn through_group() { broadcast use everything; }
struct Token;
impl Token { proof fn method(self) { assume(false); } }
#[verifier::external_body] proof fn trusted() { admit(); }
mod other { pub proof fn admitted() {} }
mod axioms { pub broadcast proof fn ambient() { admit(); } }
broadcast use axioms::ambient;
proof fn sound() {}
proof fn goal(token: Token) {}
}
"""
CRATE = build_memory_crate({"lib.rs": SOURCE}, "lib.rs")
GOAL = CRATE.functions[-1]
FAILURES = Failures(frozenset(function for function in CRATE.functions if function.name == "failing"))


def make_step(text):
    return Annotation(AnnotationKind.INSIDE, "lib.rs", GOAL.body.start, GOAL.body.end, text)


@pytest.mark.parametrize(
    "text",
    [
        "admitted();",
        "aliased();",
        "through_macro();",
        "call_admitted!();",
        "generated();",
        "token.method();",
        "failing();",
        "through_group();",
        "broadcast use everything;",
        "axioms::ambient();",
    ],
)
def test_untrusted_dependency_is_found(text):
    step = make_step(text)
    assert list(find_untrusted_annotations(CRATE, None, [step], FAILURES)) == [step]


@pytest.mark.parametrize("text", ["sound();", "trusted();", "other::admitted();", "goal(token);"])
def test_trusted_dependency_is_allowed(text):
    assert find_untrusted_annotations(CRATE, None, [make_step(text)], FAILURES) == {}


def test_new_imports_and_lemmas_are_followed():
    renaming = Annotation(AnnotationKind.ITEM, "lib.rs", GOAL.node.start, GOAL.node.end, "use crate::admitted as fact;")
    lemma = Annotation(AnnotationKind.ITEM, "lib.rs", GOAL.node.start, GOAL.node.end, "proof fn helper() {")
    inner_call = Annotation(AnnotationKind.INSIDE, "lib.rs", GOAL.node.start, GOAL.node.end, "fact();", lemma)
    call = make_step("helper();")
    assert find_untrusted_annotations(CRATE, None, [renaming, inner_call, call]) == {
        inner_call: "it uses `admitted`, which holds `assume` or `admit()`",
        call: "it uses `helper` -> `admitted`, which holds `assume` or `admit()`",
    }


def test_a_new_module_level_broadcast_use_is_followed():
    item = Annotation(AnnotationKind.ITEM, "lib.rs", GOAL.node.start, GOAL.node.end, "broadcast use everything;")
    assert list(find_untrusted_annotations(CRATE, None, [item], FAILURES)) == [item]


@pytest.mark.parametrize(
    ("attribute", "expected"), [("", []), ("#[verus_spec]", ["helper"]), ("#[verifier(verify)]", ["helper"])]
)
def test_a_function_that_verus_ignores_has_no_dependencies(attribute, expected):
    crate = build_memory_crate(
        {"lib.rs": f"fn helper() {{}} {attribute} fn caller() {{ helper() }}".encode()}, "lib.rs"
    )
    assert [
        callee.name for callee in get_dependency_graph(crate, None).get_callees(crate.functions[-1], {})
    ] == expected
