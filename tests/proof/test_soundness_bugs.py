"""Constructs for which a Verus release is unsound: one use of each is detected, and similar harmless text is not."""

import pytest

from tests.proof.edit_cases import FILE, compare_case, split_versions
from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.guard.literal_types import find_undetermined_variables, has_hidden_default
from verulaw.proof.guard.reachability import get_crate_index
from verulaw.proof.guard.soundness_bugs import GHOST_TYPE_INFERENCE, SOUNDNESS_BUGS, find_new_uses
from verulaw.search.acceptance import Acceptance
from verulaw.search.session import Session
from verulaw.search.soundness import screen_annotations
from verulaw.semantics.symbol_table import SymbolTable
from verus_runner.releases import NEWEST_RELEASE, OLDEST_RELEASE, PINNED_RELEASE, TOOLCHAINS

GHOST_ENUM = "tracked enum Slot { Empty { ghost why: core::convert::Infallible }, Full { tracked token: u8 } } "
SIGNED_CONST = "spec fn offset<const D: i16>() -> i16 { D } "
SIZED = "trait Sized2 { spec fn size(n: int) -> int; } "
# Each case is preceded by a part of the description of the construct that it uses.
USES = [
    ("labelled `break`", "fn f() { 'a: loop { «#[verifier::loop_isolation(false)]» loop { break 'a; } } }"),
    ("omits a variant", GHOST_ENUM + "proof fn f(tracked s: Slot) { «let tracked Slot::Full { token } = s;» }"),
    ("omits a variant", GHOST_ENUM + "proof fn f(tracked s: Slot) { «match s { Slot::Full { token } => {} }» }"),
    ("union_prefer_right", "proof fn f(tracked m: &mut Map<u8, u8>) { «m.tracked_union_prefer_right(arbitrary());» }"),
    ("closures", "proof fn f() { «let a = |x: u8| x < 256; let b = |x: u8| true; assert(a == b);» }"),
    ("closures", "proof fn f() { «let a = |x: u8| (x as int) < 256; let b = |y: int| y < 256;» }"),
    ("closures", "proof fn f() { «assert(forall|p: spec_fn(u8) -> u8, q: spec_fn(u8) -> u8| p =~= q);» }"),
    ("closures", "«proof fn same<A>(a: A, b: A) requires a =~= b ensures a == b {}» fn f() {}"),
    ("closures", "proof fn f() { «calc! { (==) 1int; { assert((|x: u8| true) =~= (|x: u8| x < 256)); } 1int; }» }"),
    ("through an array", "«struct Chain { next: [Box<Chain>; 2] }» fn f() {}"),
    ("assignment inside", "proof fn f() { «let mut k = 1int; assert(k == 2) by (bit_vector) { k = 2; }» }"),
    ("assignment inside", "proof fn f() { «let mut k = 1int; assert_nonlinear_by({ k = 2; });» }"),
    (
        "use_type_invariant",
        "proof fn f(tracked t: T) { «let tracked mut u = t; use_type_invariant({ u.n = 1; &u });» }",
    ),
    ("signed_min", "proof fn f() { «assert(signed_min(8) < 0);» }"),
    ("signed_min", "use vstd::prelude::signed_min as lowest; proof fn f() { «assert(lowest(8) < 0);» }"),
    ("signed_min", "macro_rules! lowest { () => { signed_min(8) } } proof fn f() { «assert(lowest!() < 0);» }"),
    ("const generic", SIGNED_CONST + "proof fn f() { «assert(offset::<-7>() > 0);» }"),
    ("const generic", SIGNED_CONST + "const LOW: i16 = -7; proof fn f() { «assert(offset::<LOW>() > 0);» }"),
    ("float under", "type Real = f64; proof fn f(x: Real) { «let y = x; assert(y == y) by (bit_vector);» }"),
    ("float under", "proof fn f(x: f32) «by (bit_vector)» ensures x == x {}"),
    ("does not translate", "proof fn f(x: i8) { «assert(matches!(x, y if -y > 127));» }"),
    ("associated type", "proof fn f<A: Outer>() { «<A::Inner as Lawful>::law();» }"),
    ("`f32` and `f64`", "proof fn f(x: f32, y: f64) { «assert(x.ieee_is_nan() == y.ieee_is_nan());» }"),
    ("named like a module", "mod laws {} proof fn laws() { «proof fn inner() {}» }"),
    ("generates", "fn f() { «let ghost VERUS_loop_next = 1int;» }"),
    ("compute", "proof fn f() { assert(1 + 1 == 2) «by (compute_only)»; }"),
    ("compute", "proof fn f() { «assert_by_compute(true);» }"),
    ("compute", "proof fn f(x: int) { «calc! { (==) x; { assert(x == x) by (compute); } x; }» }"),
    ("type arguments", SIZED + "«proof fn g<A: Sized2, B: Sized2>(n: int) decreases A::size(n) { g::<B, A>(n); }»"),
    ("mutable reference", "«tracked struct Loan { ghost target: &'static mut u8 }» fn f() {}"),
    ("call_ensures", SIZED + "proof fn f() { «assert(call_ensures(<u8 as Sized2>::size, (1,), 1));» }"),
    ("dyn", "«struct Cycle(Box<dyn Shape>);» fn f() {}"),
    ("integer_ring", "proof fn f(x: int) «by (integer_ring)» ensures x * 1 == x {}"),
]
HARMLESS = [
    "proof fn f() { assert(1 + 1 == 2) by (compute); «assert(true);» }",
    GHOST_ENUM + "proof fn f(s: Slot) { «match s { Slot::Full { token } => {}, Slot::Empty { why } => {} }» }",
    "proof fn f(s: Seq<int>) { «assert(s.map_values(|x: int| x + 1) =~= Seq::new(s.len(), |i: int| s[i] + 1));» }",
    "proof fn f(p: spec_fn(u8) -> bool, q: spec_fn(u8) -> bool) { «assert(p =~= q);» }",
    "proof fn f(x: int) { «assert(x * x >= 0) by (nonlinear_arith) { let y = x; }» }",
    "proof fn f(tracked t: T) { «use_type_invariant(&t);» }",
    SIGNED_CONST + "proof fn f() { «assert(offset::<7>() - 1 > 0);» }",
    "fn f(ratio: f64, x: u8) { «assert(x & 1 < 2) by (bit_vector);» }",
    "«proof fn g<A>(s: Seq<A>) decreases s.len() { if s.len() > 0 { g(s.drop_last()); } }» fn f() {}",
]


def find_bugs(case, release):
    before, after = (build_memory_crate({FILE: text.encode()}, FILE) for text in split_versions(case))
    return {use.bug for use in find_new_uses(before, after, release)}


class ReleaseOverride:
    """The real runner under another version, so that each installed release can test the rules for the pinned one."""

    def __init__(self, runner, release):
        self.version, self.vstd, self.verify, self._runner = str(release), runner.vstd, runner.verify, runner

    def __getattr__(self, name):
        return getattr(self._runner, name)


@pytest.mark.parametrize(("description", "case"), USES)
def test_use_is_detected_until_its_fix(description, case):
    [bug] = [bug for bug in find_bugs(case, OLDEST_RELEASE) if description in bug.construct]
    assert bug not in find_bugs(case, bug.fixed_in)
    assert f"Verus {bug.fixed_in} or later allows it" in bug.describe_rejection(OLDEST_RELEASE)


def test_every_bug_has_a_case_and_an_official_fix():
    assert {bug for _, case in USES for bug in find_bugs(case, OLDEST_RELEASE)} | {GHOST_TYPE_INFERENCE} == {
        *SOUNDNESS_BUGS
    }
    assert {bug.fixed_in for bug in SOUNDNESS_BUGS} <= {toolchain.release for toolchain in TOOLCHAINS}


@pytest.mark.parametrize("case", HARMLESS)
def test_harmless_text_is_not_detected(case):
    assert find_bugs(case, OLDEST_RELEASE) == set()


@pytest.mark.parametrize(
    ("claim", "is_allowed"),
    [
        ("cube(3) == 27", True),
        ("cube(3) == 28", False),
        ("cube(n) >= 0", False),
        ("hidden(1) == hidden(1) + 0 * n", False),
    ],
)
def test_screening_allows_only_claims_that_evaluate_to_true(claim, is_allowed):
    items = "spec fn cube(x: int) -> int { x * x * x } uninterp spec fn hidden(x: int) -> int; proof fn f(n: int) {}"
    crate = build_memory_crate({FILE: split_versions(items)[0].encode()}, FILE)
    function = crate.functions[-1]
    step = Annotation(
        AnnotationKind.INSIDE, FILE, function.body.start, function.body.end, f"assert({claim}) by (compute);"
    )
    assert (not screen_annotations(SymbolTable(crate, None), function, [step], PINNED_RELEASE)) == is_allowed
    assert not screen_annotations(SymbolTable(crate, None), function, [step], NEWEST_RELEASE)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let mut i = 0; while i < v.len() invariant p(i) { i += 1; } 0", []),
        ("let mut i = 0; while i < n invariant p(i) { i += 1; } let mut i = 0; assert(p(i)); 0", ["i"]),
        ("let mut sum = 0; assert(p(sum)); sum", []),
        ("let a = 7; let b = a + 1; assert(p(b)); a as u64", ["b"]),
        ("let mut w = Vec::new(); w.push(3); assert(q(w@)); 0", ["w"]),
        ("let mut w = Vec::new(); w.push(n); assert(q(w@)); 0", []),
        ("for k in 0..9 invariant p(k) {} for j in 0..n invariant p(j) {} 0", ["k"]),
        ("let a = 1; let b = n << a; assert(p(a) && p(b)); 0", ["a"]),
        ("match 200 { m => { assert(p(m)); } } 0", ["m"]),
    ],
)
def test_variables_that_executable_code_does_not_determine(body, expected):
    crate = build_memory_crate(
        {FILE: split_versions(f"fn f(v: Vec<u8>, n: u64) -> u64 {{ {body} }}")[0].encode()}, FILE
    )
    variables = find_undetermined_variables(crate.functions[0], get_crate_index(crate))
    assert [variable.name for variable in variables] == expected


def test_literal_from_a_macro_is_a_hidden_default():
    text = "macro_rules! top { () => { 255 } } fn f() { let a = top!(); assert(p(a)); }"
    crate = build_memory_crate({FILE: split_versions(text)[0].encode()}, FILE)
    [variable] = find_undetermined_variables(crate.functions[0], get_crate_index(crate))
    assert has_hidden_default(variable, get_crate_index(crate))


@pytest.mark.verus
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("fn f() -> u64 { let a = 200; «let ghost g: u8 = a;» a as u64 }", "verified as `u8` but is `i32`"),
        ("fn f() -> u64 { let g = || «-> (r: u8) {» 200 «}»; g() as u64 }", "verified as `u8` but is `i32`"),
        ("fn f() { let mut i = 0; while i < 9 «invariant 0 <= i <= 9, decreases 9 - i» { i += 1; } }", None),
        ("proof fn f(x: int) { «assert(x + 1 > x) by (compute);» }", None),
        (
            "#[verifier::opaque] spec fn same(x: int) -> int { x } "
            "proof fn f(x: int) { «assert(same(x) == x) by (compute);» }",
            "not confirmed",
        ),
    ],
)
async def test_check_confirms_types_and_claims_with_verus(runner, case, reason):
    result = await compare_case(case).verify_candidate(ReleaseOverride(runner, PINNED_RELEASE), 60)
    assert result.accepted == (reason is None), result.complaints
    assert reason is None or (not result.honest and reason in result.complaints[0].reason)


@pytest.mark.verus
@pytest.mark.anyio
async def test_acceptance_rejects_a_stored_proof_that_uses_a_bug(runner):
    crate = build_memory_crate({FILE: split_versions("proof fn f() ensures false {}")[0].encode()}, FILE)
    [function] = crate.functions
    step = Annotation(
        AnnotationKind.INSIDE, FILE, function.body.start, function.body.end, "let k: nat = signed_min(8);"
    )
    session = Session(ReleaseOverride(runner, PINNED_RELEASE))
    submission = await Acceptance(crate, session, [], None).submit_proof(function, (step,), False)
    assert "Verus 0.2026.10.18 or later allows it" in submission.refusal
