"""Functions that a `macro_rules!` declares."""

import pytest

from verulaw.errors import BadInput, InternalError
from verulaw.events import Status
from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.guard import find_violation
from verulaw.proof.render import render_annotations
from verulaw.search.dependency_verdicts import list_failed_obligations, measure_full_baseline
from verulaw.search.macro_expansion import MacroExpansion
from verulaw.search.pipeline import prove_crate
from verulaw.search.session import Session
from verulaw.syntax.macro_rules import MacroRules
from verus_runner import Verdict

COUNTERS = b"""use vstd::prelude::*;
macro_rules! counters {
    ($($count:ident, $low:ident: $word:ty);*) => { $( verus! {
        fn $count(limit: $word) -> (total: $word)
            ensures total == limit,
        {
            let mut total: $word = 0;
            while total < limit {
                total += 1;
            }
            total
        }

        proof fn $low(value: $word)
            ensures value & <$word>::MAX == value,
        {
        }
    } )* };
}
counters!(count_bytes, low_bytes: u8; count_words, low_words: u32);
verus! {
fn caller() -> (total: u8) ensures total == 3 { count_bytes(3) }
}
"""


def load_source(source):
    return build_memory_crate({"lib.rs": source}, "lib.rs")


@pytest.mark.parametrize(
    ("rules", "arguments", "expected"),
    [
        ("($a:ident, $t:ty) => { fn $a(x: $t) {} }", "f, Vec<Map<u8, u8>>", "fn f(x: Vec<Map<u8, u8>>) {}"),
        ("($e:expr) => { $e * $crate::N }", "1 + 2", "(1+2) * crate::N"),
        ("($($n:literal),+ $(,)?) => { $($n)+* }", "1, -2,", "1+ -2"),
        ("($($k:ident: [$($v:tt)*])*) => { $($($k $v)*)* }", "a: [1 (2)] b: [3]", "a 1 a (2) b 3"),
        ("(signed $t:ty) => { a }; ($v:vis $t:ty) => { $v $t }", "pub(crate) u8", "pub(crate) u8"),
        ("($a:ident) => { $a }", "1", None),
        ("($($a:ident)*) => { $a }", "x y", None),
    ],
)
def test_invocation_is_expanded_by_the_first_matching_rule(rules, arguments, expected):
    pieces = MacroRules(f"macro_rules! m {{ {rules} }}".encode()).expand_invocation(arguments.encode())
    assert (pieces and " ".join(b"".join(piece.text for piece in pieces).decode().split())) == expected


@pytest.mark.parametrize("other_use", [b"fn f() { counters!(a, b: u8); }", b"use counters as more;", b"counters!(1);"])
def test_macro_with_a_use_that_the_guard_cannot_see_is_not_expanded(other_use):
    assert [len(group) for group in MacroExpansion(load_source(COUNTERS)).group_functions().values()] == [2, 2]
    assert not MacroExpansion(load_source(COUNTERS + other_use)).group_functions()


def test_guard_refuses_a_proposed_macro_edit():
    crate = load_source(COUNTERS)
    for node in crate.get_tree("lib.rs").walk():
        assert find_violation(crate, [Annotation(AnnotationKind.MACRO_EDIT, "lib.rs", node.start, node.end, "true")])


@pytest.mark.verus
async def test_one_proof_serves_every_expansion(runner):
    crate = load_source(COUNTERS)
    report = await prove_crate(crate, (), ["lib.rs"], Session(runner))
    assert [(o.name, o.status, o.notes) for o in report.outcomes] == [("lib.rs", Status.PROVED, ())]
    [outcome] = report.outcomes
    assert render_annotations(crate, outcome.annotations).files == report.changed_files
    assert (await runner.verify(crate.build_job(report.changed_files, timeout=60))).verdict is Verdict.VERIFIED


@pytest.mark.verus
async def test_function_that_is_false_in_one_expansion_stays_open(runner):
    crate = load_source(
        COUNTERS.replace(b"<$word>::MAX", b"0xFF").replace(b"while total < limit", b"total = limit; if false")
    )
    report = await prove_crate(crate, (), ["lib.rs"], Session(runner, timeout=5))
    assert not report.is_complete and not report.changed_files
    assert "no single proof" in report.outcomes[0].notes[0]


@pytest.mark.verus
async def test_loop_without_a_measure_fails_although_its_stub_passes(runner):
    function = b"verus! { fn get_one() -> u8 { loop { return 1; } } }"
    session, crate = Session(runner), load_source(b"use vstd::prelude::*;" + function)
    baseline = await measure_full_baseline(crate, (), ["lib.rs"], session)
    [(failing, obligation)] = list_failed_obligations(baseline, (), ["lib.rs"], session)
    assert (failing.name, obligation.message) == ("get_one", "could not prove termination")

    macro = b"macro_rules! define { () => { %s } } define!();" % function.replace(b"get_one", b"generated")
    crate = load_source(b"use vstd::prelude::*;" + function + macro)  # the function's error hides the macro's
    with pytest.raises(BadInput, match="loop must have a decreases clause"):
        await measure_full_baseline(crate, (), ["lib.rs"], session)


@pytest.mark.verus
async def test_macro_stub_that_does_not_compile_is_not_blamed_on_the_user(runner, monkeypatch):
    def make_broken_stub(file, owner):
        return Annotation(AnnotationKind.DECREASES, file, owner.start, owner.end, "undefined_name")

    monkeypatch.setattr("verulaw.search.decreases_stubs.make_decreases_stub", make_broken_stub)
    with pytest.raises(InternalError, match=r"rejects the `decreases` stubs.*undefined_name"):
        await measure_full_baseline(load_source(COUNTERS), (), ["lib.rs"], Session(runner))
