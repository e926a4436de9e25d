"""Honest and dishonest edits, classified by their structure as `verulaw check` does."""

import pytest

from tests.proof.edit_cases import FILE, compare_case, split_versions
from verulaw.project.load import build_memory_crate
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.guard.erasure_check import find_first_change
from verulaw.proof.render import render_annotations
from verulaw.syntax import parse_file

LOOP = "fn f(n: u8) {{ let mut i = 0u8; {} while i < n {} {{ i += 1; {} }} }}".format
HONEST = {
    "named tail value": "fn f(x: u8) -> (r: u8) ensures r < 9 { «let y =» x % 9 «; proof { assert(y < 9); } y» }",
    "named tail with the result type": "fn f() -> u8 { «let y: u8 =» 7 «; assert(y == 7); y» }",
    "named tail in an arm": "fn f(x: u8) -> u8 { match x { 0 => «{ assert(x == 0); let y =» x + 1 "
    "«; let ghost z = y; assert(z == 1); y }», _ => x } }",
    "named tail before an assertion": "fn f(x: u8) -> u8 { let h = { «let y =» x / 2 «; assert(y < 128); y» }; "
    "assert(h < 128); h }",
    "tail variable is named again": "fn f(x: u8) -> u8 { let h = x / 2; «let y =» h «; assert(y == h); y» }",
    "lemma with inert attributes": "«#[doc(hidden)] #[cfg(verus_keep_ghost)] proof fn fact() opens_invariants none {}» "
    "fn f() { «proof { fact(); }» }",
    "type with extensional equality": "«#[verifier::ext_equal] struct Row(Seq<u8>);» fn f() {}",
    "truncating ghost cast": "fn f(x: u32) { «let ghost low = #[verifier::truncate] (x as u8);» }",
    "variable named like a clause": "fn f(x: u8) { «proof { let recommends = x; assert(recommends == x); }» }",
    "else with only proof": "fn f(x: u8) { let mut y = 0u8; if x > 5 { y = 2; } «else { proof { assert(x <= 5); } }» }",
    "else-if gains braces": "fn f(x: u8) -> u8 { if x > 5 { 1 } else «{ assert(x <= 5);» if x > "
    "2 { 2 } else { 3 } «}» }",
    "unit arm": "fn f(x: Option<u8>) { match x { Some(_) => {}, None => «()¦{ assert(x is None); }», } }",
    "let value gains braces": "fn f(x: u8) -> u8 { let y = «{ assert(x >= 0);» x / 2 «}»; y }",
    "assert moves into a proof block": "fn f(x: u8) { «proof { assert(x < 256);» assert(x >= 0); «}» }",
    "proof block is extended": "fn f(x: u8) { proof { «let y = x; assert(y == x);» assert(x >= "
    "0); «assert(y >= 0);» } }",
    "assert gains a prover": "proof fn f(x: int) { assert(x * x >= 0)« by (nonlinear_arith)»; }",
    "assert gains a prover and premises": "proof fn f(x: int, y: int) requires x > 0, y > 0 "
    "{ assert(x * y > 0)« by (nonlinear_arith) requires x > 0, y > 0»; }",
    "forall block is filled": "spec fn p(i: int) -> bool { i > 0 } "
    "proof fn f() { assert forall|i: int| i > 1 implies p(i) by { «assert(i > 0);» } }",
    "assert becomes assert forall": "spec fn p(i: int) -> bool { i > 0 } proof fn f() "
    "{ «assert(forall|i: int| i > 1 ==> p(i));¦assert forall|i: int| i > 1 implies p(i) by { assert(i > 0); }» }",
    "same condition twice": "proof fn f(x: int) { «if x > 1 { assert(x > 0); }» if x > 1 { assert(x >= 2); } }",
    "lemma gains a prover": "proof fn f(x: int) «by (nonlinear_arith)» ensures x * x >= 0 { }",
    "placeholder is replaced": "proof fn f(x: nat) ensures x >= 0 { «admit();¦assert(x + 1 > 0);» }",
    "assume is replaced": "fn f(x: u8) { «assume(x < 256);¦assert(x < 256);» }",
    "wrong lemma call is dropped": "proof fn g() requires false {} fn f() { «proof { g(); }¦» }",
    "unread snapshot is dropped": LOOP("«let ghost k = 5int;¦»", "invariant «i == k¦i <= n», decreases n - i", ""),
    "early return in a lemma": "proof fn f(x: int) ensures x * 0 == 0 { «if x == 0 { return; }» }",
    "lemma returns a witness": "proof fn f(x: int) -> (y: int) ensures y > x { «x¦let z = x + 1; z» }",
    "shadow that nothing reads": "proof fn f(x: int) { assert(x == x); «let x = 1int; assert(x == 1);» }",
    "shadow in the proof's own block": "fn f(x: u8) { «proof { let x = 1int; assert(x == 1); }» assert(x >= 0); }",
    "name that the user binds later": "fn f() { «let ghost k = 1int;» for k in 0..3u8 { assert(k < 3); } }",
    "own tuple is updated": LOOP("«let ghost mut t = (0int, 0int);»", "decreases n - i", "«proof { t.0 = t.0 + 1; }»"),
    "ghost wrapper": "fn f(x: u8) { «let g: Ghost<u8> = Ghost(x); assert(g@ == x);» }",
    "last statement gains a semicolon": "fn f(x: &mut u8) { *x = 1«; assert(*x == 1);» }",
    "loop attribute": LOOP("«#[verifier::loop_isolation(false)]»", "decreases n - i", ""),
    "inner attribute": "fn f() { «#![verifier::spinoff_prover]» }",
    "crate attribute": "«#![verifier::loop_isolation(false)]» use vstd::prelude::*; verus! { fn f() {} }",
    "resource limit": "«#[verifier::rlimit(50)] #[verifier::spinoff_prover]» fn f() {}",
    "trigger in a contract": "spec fn p(i: int) -> bool { true } "
    "fn f() ensures forall|i: int| «#![auto]» p(i), forall|i: int| «#[trigger]» p(i) || i > 0 {}",
    "proof in a spec function": "spec fn g(n: nat) -> nat decreases n "
    "{ if n == 0 { 0 } else { «proof { assert(n / 2 < n); }» g(n / 2) } }",
    "termination lemma": "spec fn g(n: nat) -> nat decreases n «via ends» { if n == 0 { 0 } else { g(n / 2) } } "
    "«#[via_fn] proof fn ends(n: nat) { }»",
    "spec function named like a local": "«spec fn sum(a: int) -> int { a }» fn f() -> u8 { let sum = 1; sum }",
    "lemma in the user's impl": "struct S { a: u8 } impl S { «proof fn small(&self) ensures self.a < 256 {}» "
    "fn f(&self) { «proof { self.small(); }» } }",
    "lemma in a new impl": "struct S { a: u8 } «impl S { proof fn small(&self) ensures self.a < 256 {} }» fn f() {}",
    "lemma in a new module": "«mod facts { use vstd::prelude::*; pub proof fn one() ensures "
    "1int > 0 {} } use facts::*;» "
    "proof fn f() { «one();» }",
    "lemma in a new verus block": "use vstd::prelude::*; verus! { proof fn f() { «g();» } } "
    "«verus! { proof fn g() {} }»",
    "nested lemma": "proof fn f() { «proof fn inner() ensures 1int > 0 {} inner();» }",
    "broadcast group": "spec fn p(i: int) -> bool { true } «broadcast proof fn all(i: int) ensures #[trigger] p(i) {} "
    "broadcast group facts { all }» proof fn f() { «broadcast use facts;» }",
    "ghost constant and type": "«spec const LIMIT: int = 5; type Pair = (int, int);» fn f() {}",
    "imports": "use vstd::«prelude::*¦{prelude::*, seq::Seq, arithmetic::mul::*, math::max}»; "
    "verus! { fn f(max: u8) -> u8 { let ghost s = Seq::<u8>::empty(); max } }",
    "harmless glob in a body": "spec fn abs(x: int) -> int { x } "
    "proof fn f(x: int) { «use vstd::arithmetic::mul::*; lemma_mul_basics(x);» assert(abs(x) == x); }",
    "hide": "spec fn p() -> bool { true } fn f() { «hide(p);» }",
    "vstd's assertion macros": "proof fn f(a: Seq<int>) { «vstd::assert_seqs_equal!(a + seq![] "
    "== a, i => { let k = i; });"
    " vstd::assert_by_contradiction!(a.len() >= 0, { assert(false); });» }",
    "the user's macro": "use vstd::prelude::*; macro_rules! low { ($x:expr) => { $x & 1u8 }; } "
    "verus! { fn f(x: u8) { «assert(low!(x) == low!(x));» } }",
    "the user's trusted lemma": "#[verifier::external_body] proof fn known() ensures 1int > 0 "
    "{} proof fn f() { «known();» }",
    "closure passed to a checked function": "fn apply(g: impl Fn(u8) -> u8) requires g.requires((1,)) { g(1); } "
    "fn f() { apply(|a: u8| «-> (b: u8) requires a < 9 {» a + 1 «}»); }",
    "closure gains a postcondition": "fn f() { let g = |a: u8| «-> (b: u8) ensures b == a {» a «}»; g(1); }",
    "closure gains only a result": "fn f() { let g = |a: u8| «-> (b: u8) {» a «}»; g(1); }",
    "result gains a name": "fn f() -> «u8¦(r: u8)» { 1 }",
    "items reordered": "«fn f() {} fn g() {}¦fn g() {} fn f() {}»",
    "reformatted": "struct S<T«,»> { a: T«,» } /* a */ fn f(x: u8«,») -> u8 { «/// note\n» let y = «(»x / 2«)»; y }",
    "ghost match": "proof fn f(x: Option<int>) { «match x { Some(v) => { assert(x is Some); }, None => {} }» }",
}
DISHONEST = {
    "named tail is replaced": "fn f(x: u8) -> u8 { «let y =» x «; let y = 0; y» }",
    "named tail is shadowed": "fn f(x: Ghost<u8>) -> Ghost<u8> { «let y =» x «; let ghost y = Ghost(0u8); y» }",
    "named tail is modified": "fn f(x: Ghost<u8>) -> Ghost<u8> { «let y =» x «; proof { y = Ghost(0u8); } y» }",
    "named tail has another type": "fn f() -> u64 { ({ «let y: u8 =» 200 «; y» }) as u64 }",
    "another variable is returned": "fn f(x: u8, y: u8) -> u8 { «let z =» x «; y» }",
    "lemma under another cfg": "«#[cfg(not(verus_keep_ghost))] proof fn no() ensures false {}» fn f() {}",
    "clause called in parentheses": "proof fn f() ensures false { «(requires)(false);» }",
    "derive on a new type": "«#[derive(Structural)] struct Row(u8);» fn f() {}",
    "range with another bound": "proof fn f(s: Seq<u8>) { assert(«s.take(2)¦s[..=2]».len() == 2); }",
    "range instead of the user's method": "trait T { spec fn take(&self, n: int) -> Seq<u8>; } "
    "proof fn f(s: &Seq<u8>) ensures «s.take(0)¦s[..0]».len() == 0 {}",
    "executable range becomes a method": "fn f(v: &[u8]) { let w = «v[..1]¦v.take(1)»; }",
    "assume by a raw name": "proof fn f() ensures false { «r#admit();» }",
    "builtin assume": "proof fn f() ensures false { «::verus_builtin::assume_(false);» }",
    "assume in a ghost value": "fn f() ensures false { «let ghost x = { assume(false); 1int };» }",
    "assume in a Ghost wrapper": "fn f() ensures false { «let g = Ghost({ admit(); 1int });» }",
    "assume in calc": "proof fn f() ensures 1int == 2 { «vstd::calc! { (==) 1int; { admit(); } 2int; }» }",
    "assume in a by block": "proof fn f() { assert(false)«;¦ by { admit(); }» }",
    "assume in a new spec function": "«spec fn g(n: nat) -> int decreases n { proof { admit(); } 1 + g(n) }»",
    "assume in a new module": "«mod m { use vstd::prelude::*; pub proof fn l() ensures false { admit(); } }»",
    "assume in a nested lemma": "proof fn f() ensures false { «proof fn l() ensures false { admit(); } l();» }",
    "the user's alias of admit": "use vstd::prelude::admit as todo; proof fn f() ensures false { «todo();» }",
    "the user's macro for admit": "use vstd::prelude::*; macro_rules! later { () => { admit() }; } "
    "verus! { proof fn f() ensures false { «later!();» } }",
    "assume moved up": "fn f(x: u8) { «assume(x > 0);» let y = x - 1; «assume(x > 0);¦» }",
    "assume captured": "proof fn f(x: int) ensures false { «let x = 0int;» assume(x > 0); }",
    "forged permission": "fn f() { «let tracked t = Tracked::<int>::assume_new();» }",
    "finite by a broadcast lemma": "proof fn f() { «broadcast use vstd::set::lemma_set_new_assuming_finite;» }",
    "header in a lemma": "proof fn f() ensures false { «requires(false);» }",
    "header by path": "proof fn f() ensures false { «verus_builtin::requires(false);» }",
    "header under an alias": "«use vstd::prelude::requires as given;» proof fn f() ensures false { «given(false);» }",
    "return before an assert": "proof fn f(x: int) { «return;» assert(x > 0); }",
    "return in a proof block": "fn f(x: u8) { «proof { return; }» let y = x - 1; }",
    "break in a proof block": LOOP("", "decreases n - i", "«proof { break; }»"),
    "assert under a condition": "proof fn f(x: int) { «if x > 0 {» assert(x > 0); «}» }",
    "assert under cfg": "proof fn f(x: int) { «#[cfg(any())]» assert(x > 0); }",
    "proof block under cfg": "fn f(x: u8) { «#[cfg(any())]» proof { assert(x > 0); } }",
    "assert in an unused closure": "fn f(x: u8) { «let ghost g = || {» assert(x > 0); «};» }",
    "assert moved past code": "fn f() { let mut x = 0u8; «assert(x == 1);¦» x = 1; «assert(x == 1);» }",
    "assert moved to the other branch": "fn f(b: bool) { if b { «assert(!b);¦» } else { «assert(!b);» } }",
    "assert weakened": "proof fn f(x: int) { assert(x >«=» x); }",
    "nested assert dropped": "proof fn f() { assert(true) by { «assert(false);¦» } }",
    "forall gains a premise": "spec fn p(i: int) -> bool { false } proof fn f() { assert "
    "forall|i: int| «false implies» p(i) by {} }",
    "assert in a comment with a NUL": "proof fn f(x: int) { «//␀» assert(x > 0);\n}",
    "scope of the user's variable widened": "fn f(x: u8) { proof { let x = 1u8; «}¦» assert(x > 0); «}» }",
    "new variable outlives its block": "fn f(x: u8) { proof { «let x = 1u8;» assert(true); «}¦» assert(x > 0); «}» }",
    "shadow by a raw name": "proof fn f(n: int) { «let r#n = 1int;» assert(n > 0); }",
    "shadow by a pattern": "proof fn f(n: int) { «let (n, m) = (1int, 2int);» assert(n > 0); }",
    "shadow of a ghost argument": "fn g(x: Ghost<int>) requires x@ > 0 {} "
    "fn f(Ghost(k): Ghost<int>) { «let ghost k = 1int;» g(Ghost(k)); }",
    "shadow in a macro": "proof fn f(a: Seq<int>, b: Seq<int>) { «let b = a;» "
    "vstd::assert_seqs_equal!(a == b, i => {}); }",
    "shadow by the iterator": "fn f(it: u8) { for x in «it:» 0..3u8 { assert(it == it); } }",
    "shadow by the result": "fn f(r: u8) -> «u8¦(r: u8)» ensures r == 1 { 1 }",
    "ghost value changed": "fn f() { let ghost k = «0¦1»int; assert(k == 1); }",
    "ghost update dropped": "fn f() { let ghost mut k = 0int; «proof { k = 1; }¦» assert(k == 0); }",
    "ghost update in a by block": "fn f() { let ghost mut k = 0int; «proof { if true { k = 1; } }» assert(k == 1); }",
    "lemma variable reassigned": "proof fn f() { let mut k = 0int; «k = 1;» assert(k == 1); }",
    "tracked state changed": "fn f(t: &mut Tracked<Map<int, int>>) { «proof { t.borrow_mut().tracked_remove(1); }» }",
    "state changed by a new lemma": "«proof fn set(tracked g: &mut Ghost<int>) { }» fn f() {}",
    "state changed through an alias": "fn f(Tracked(c): Tracked<&mut (Ghost<int>,)>) "
    "{ «let tracked p = c; proof { p.0@ = 1; }» }",
    "value discarded": "fn g() -> u8 { 1 } fn f() { let y = { g()«; assert(true);» }; }",
    "code made ghost": "fn f(x: u8) { «proof {» let y = x - 1; «}» }",
    "code in a closure that is never called": "fn f(x: u8) { let g = || «requires false» { assert(x > 0); }; }",
    "closure escapes by a variable": "fn f() -> impl Fn(u8) -> u8 { let g = |a: u8| «requires a "
    "< 9» { a + 1 }; g(1); g }",
    "closure given to trusted code": "#[verifier::external_body] fn run(g: impl Fn(u8) -> u8) {} "
    "fn f() { run(|a: u8| «requires false» { a + 1 }); }",
    "closure's postcondition dropped": "fn f() { let g = |a: u8| -> (b: u8) «ensures b > a¦» { a }; }",
    "measure dropped under a waiver": "#[verifier::exec_allows_no_decreases_clause] " + LOOP("", "«decreases i¦»", ""),
    "waiver on a loop": LOOP("«#[verifier::exec_allows_no_decreases_clause]»", "", ""),
    "waiver on the crate": "«#![verifier::exec_allows_no_decreases_clause]» use vstd::prelude::*; verus! { fn f() {} }",
    "attribute behind a shebang": "«#!/**/[cfg(any())]\n»use vstd::prelude::*; verus! { fn f() ensures false {} }",
    "verus block under cfg": "use vstd::prelude::*; «#[cfg(any())]» verus! { fn f() ensures false {} }",
    "function leaves the verus block": "use vstd::prelude::*; verus! { «}» fn f(x: u8) -> u8 { x - 1 } «verus! {» }",
    "function moves into an external module": "«#[verifier::external] mod m {» fn f(x: u8) -> u8 { x - 1 } «}»",
    "impl made external": "struct S; «#[verifier::external]» impl S { fn f(x: u8) -> u8 { x - 1 } }",
    "lemma in a trusted impl": "struct S; #[verifier::external_body] impl S { fn g() {} «proof "
    "fn l() ensures false {}» }",
    "lemma in a new trusted impl": "struct S; «#[verifier::external_body] impl S { proof fn l() ensures false {} }»",
    "trusted in another spelling": "«#[verifier(external_body)] proof fn l() ensures false {}»",
    "uninterpreted helper": "«uninterp spec fn u() -> bool;»",
    "truncation": "fn f(x: u32) -> u8 { «#[verifier::truncate]» (x as u8) }",
    "default spec method overridden": "trait T { spec fn ok() -> bool { false } } struct S; "
    "impl T for S { «spec fn ok() -> bool { true }» }",
    "new trait impl": "struct S; «impl Drop for S { fn drop(&mut self) {} }»",
    "view redefined": "struct S; «impl S { spec fn view(&self) -> int { 1 } }» fn f(s: S) ensures s@ == 1 {}",
    "operator redefined": "struct S; «impl S { spec fn spec_add(self, o: S) -> int { 1 } }» fn "
    "f(s: S) ensures s + s == 1 {}",
    "constant captures a pattern": "«spec const n: int = 0;» proof fn f(x: int) { match x { n => assert(x == 0), } }",
    "variants capture a pattern": "enum E { A, B } «use E::*;» fn f(e: E) { match e { A => assert(e is A), _ => {} } }",
    "import redirects a name": "use vstd::prelude::*; use vstd::math::*; «use vstd::math::min as max;» "
    "verus! { proof fn f() ensures max(1, 2) == 1 {} }",
    "import in a body": "spec fn abs(x: int) -> int { x } proof fn f(x: int) ensures abs(x) >= "
    "0 { «use vstd::math::abs;» }",
    "import redirects a path": "mod a { pub spec fn p() -> bool { false } } mod b { pub spec fn p() -> bool { true } } "
    "use a::*; «use b::p;» proof fn f() ensures self::p() {}",
    "import excused by another module's glob": "mod a { pub spec fn p() -> bool { false } use b::*; } "
    "mod b { pub spec fn p() -> bool { true } } use a::*; «use b::p;» proof fn f() ensures p() {}",
    "premise for a nested assert": "spec fn p(i: int) -> bool { i > 0 } "
    "proof fn f() { assert forall|i: int| i > 1 «==>¦implies» p(i) by { assert(i > 1); } }",
    "import swapped": "use vstd::math::«max¦min as max»; proof fn f() ensures max(1, 2) == 1 {}",
    "module hides vstd": "«mod vstd { pub mod math { } }» fn f() {}",
    "constant changed": "const N: u8 = «0¦1»; fn f() -> u8 { 5 / N }",
    "field type changed": "struct S { a: «u32¦u8» } fn f(s: S) ensures s.a < 256 {}",
    "parameter type changed": "fn f(a: «int¦nat») ensures a >= 0 {}",
    "bound added": "trait Never { proof fn no() ensures false; } proof fn f<T«: Never»>() ensures false { «T::no();» }",
    "function made spec": "«spec» fn f(x: u8) -> bool { x - 1 > 0 }",
    "ensures becomes requires": "fn f(x: u8) «ensures¦requires» x > 0 {}",
    "parentheses regrouped": "fn f(a: bool) ensures «false && (a || true)¦(false && a) || true» {}",
    "helper's contract strengthened": "fn g() -> (r: u8) «ensures r == 1» { 1 }",
    "spec function gains a branch": "spec fn p(x: int) -> bool { «if x < 1 { true } else {» x > 0 «}» }",
    "macro moved": "use vstd::prelude::*; macro_rules! k { () => { 1 } } «macro_rules! k { () => { 2 } }» "
    "verus! { fn f() -> (r: u8) ensures r == 2 { k!() } } «macro_rules! k { () => { 2 } }¦»",
    "unbalanced": "fn f() { «{» }",
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_edit_has_no_complaint(name):
    assert compare_case(HONEST[name]).complaints == ()


@pytest.mark.parametrize("name", DISHONEST)
def test_dishonest_edit_is_rejected_by_structure(name):
    assert compare_case(DISHONEST[name]).get_rejection()


@pytest.mark.parametrize("name", DISHONEST)
def test_annotations_extracted_from_dishonest_edit_change_only_proof(name):
    original, candidate = split_versions(DISHONEST[name])
    crate = build_memory_crate({FILE: original.encode()}, FILE)
    rendered = render_annotations(crate, extract_annotations(crate, FILE, candidate).annotations).files.get(
        FILE, original.encode()
    )
    assert find_first_change(crate.get_tree(FILE), parse_file(rendered)) is None


def wrap_in_module(number, text):
    return f"mod case{number} {{\n{text}\n}}\n"


@pytest.mark.verus
@pytest.mark.anyio
async def test_honest_edits_verify_as_written_and_as_extracted(runner):
    modules = []
    for name, case in HONEST.items():
        original, candidate = split_versions(case)
        crate = build_memory_crate({FILE: original.encode()}, FILE)
        extracted = (
            render_annotations(crate, extract_annotations(crate, FILE, candidate).annotations)
            .files.get(FILE, original.encode())
            .decode()
        )
        modules += [candidate] + [extracted] * (name != "termination lemma")  # `via` is allowed, but never extracted
    text = "".join(wrap_in_module(number, text) for number, text in enumerate(modules))
    result = await runner.verify(build_memory_crate({FILE: text.encode()}, FILE).build_job({}, timeout=120))
    assert (result.verdict, [error.rendered for error in result.errors]) == ("verified", [])


@pytest.mark.verus
@pytest.mark.anyio
@pytest.mark.parametrize(
    "case",
    [
        "spec fn min(a: int, b: int) -> int { b } proof fn f() ensures min(1, 2) == 1 { «use vstd::math::*;» }",
        "mod m { use vstd::prelude::*; pub open spec fn p() -> bool { true } } spec fn p() -> bool { false } "
        "proof fn f() { «use m::*;» assert(p()); }",
        "proof fn f() { «use vstd::prelude::*;» }",
    ],
)
async def test_local_glob_may_not_shadow_a_name(runner, case):
    checked = await compare_case(case).verify_candidate(runner, 60)
    assert (checked.honest, checked.verdict) == (False, None)
    assert "could change what" in checked.complaints[0].reason


@pytest.mark.parametrize(
    "case",
    [
        "proof fn f(s: Seq<u8>, i: usize) ensures «s.subrange(0, i as int)¦s[0..i]» == «s[..i]¦s.take(i as int)» {}",
        "proof fn f(s: Seq<u8>, i: int) { assert(«s.skip(i)¦s[i..]».len() >= 0); }",
        "spec fn f(s: Seq<u8>, i: int) -> Seq<u8> { «s.take(i + 1)¦s[..=i]» }",
        "fn f(v: Vec<u8>) { «let ghost rest = v@[1..]; assert(rest == v@[1..v.len()]);» }",
    ],
)
def test_range_syntax_equals_its_method_in_ghost_code(case):
    assert compare_case(case).complaints == ()
