"""Which modules baseline and acceptance runs verify, and when a cached verdict replaces a run."""

from dataclasses import replace

import pytest

from tests.search.test_crate_prover import (
    build_crate,
    get_function,
    make_step,
    prove_with_dependencies,
    script_generator,
)
from verulaw.events import Status
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.search.annotated_crate import AnnotatedCrate
from verulaw.search.module_scope import WHOLE_CRATE, ModuleScope, build_filter_flags
from verulaw.search.scope_analysis import compute_acceptance_scope
from verulaw.search.verdict_cache import VerdictCache, is_cache_trusted

LEMMAS = """
pub uninterp spec fn holds(x: int) -> bool;
pub axiom fn base() ensures holds(0);
pub proof fn relay() ensures holds(0) { base(); }
"""
MODULES = {
    "lemmas": LEMMAS,
    "specs": "pub open spec fn zero() -> int { 0 }\n",
    "limits": "pub const LIMIT: u8 = 3;\n",
    "generated": "define!(made);\n",
    "code": "pub proof fn goal() ensures crate::lemmas::holds(crate::specs::zero()) {}\n",
}
CODE = frozenset([("code",)])


def make_item(text):
    return lambda function: [
        Annotation(AnnotationKind.ITEM, function.file, function.node.start, function.node.end, text)
    ]


def make_clause(kind, text):
    return lambda function: [Annotation(kind, function.file, function.node.start, function.node.end, text)]


@pytest.mark.parametrize(
    ("build_proof", "expected_scope"),
    [
        (make_step("assert(true);"), ModuleScope(CODE)),
        (make_step("crate::lemmas::relay();"), ModuleScope(CODE, frozenset([("lemmas",)]))),
        (make_step("assert(crate::limits::LIMIT > 0);"), ModuleScope(CODE, frozenset([("limits",)]))),
        (make_item("proof fn helper() { crate::lemmas::relay(); }"), ModuleScope(CODE, frozenset([("lemmas",)]))),
        (make_item("use vstd::seq_lib::*;"), ModuleScope(CODE)),
        (make_item("pub use vstd::seq_lib::*;"), WHOLE_CRATE),
        (make_item("pub broadcast proof fn helper() {}"), ModuleScope(CODE)),
        (make_item("mod inner { proof fn helper() {} }"), WHOLE_CRATE),
        (make_clause(AnnotationKind.REQUIRES, "true"), WHOLE_CRATE),
    ],
)
def test_the_scope_of_a_proof(build_proof, expected_scope):
    crate = build_crate(**MODULES)
    proof = build_proof(goal := get_function(crate, "goal"))
    assert compute_acceptance_scope(AnnotatedCrate(crate, None, proof), {goal: proof}) == expected_scope


def test_a_filter_includes_the_submodules_that_a_macro_may_declare():
    flags = build_filter_flags(build_crate(**MODULES), [(), ("code",), ("generated",)])
    assert flags == ["--verify-root", "--verify-only-module", "code", "--verify-module", "generated"]


class FixedInputs:
    def hash_inputs(self, job):
        return repr(job.flags)


def compute_key(code, flags=()):
    crate = build_crate(flags=flags, lemmas=LEMMAS, code=code)
    return VerdictCache(crate, {}, crate.build_job({}, timeout=1), FixedInputs())._compute_key(("lemmas",))


@pytest.mark.parametrize(
    ("template", "is_visible"),
    [
        ("fn f() { let x = N; }", False),
        ("proof fn f() { assert(seq![N].len() == 1); }", False),
        ("fn f() ensures N > 0 {}", True),
        ("fn f() { ensures(N > 0); }", True),
        ("use verus_builtin::ensures as e; fn f() { e(N > 0); }", True),
        ("fn f() { contract!(N); }", True),
        ("spec fn f() -> int { N }", True),
        ("const fn f() -> u8 { N }", True),
        ("proof fn f(n: nat) decreases n { g(N); }", True),
        ("fn f() { impl T for S { const C: u8 = N; } }", True),
        ("#[verifier::external_fn_specification] fn f() { g::<N>() }", True),
        ("#[verifier::exec_allows_no_decreases_clause] fn f() { g(N) }", True),
    ],
)
def test_a_key_covers_what_is_visible_of_other_modules(template, is_visible):
    assert (compute_key(template.replace("N", "1")) != compute_key(template.replace("N", "22"))) == is_visible


def test_a_key_covers_the_flags_and_needs_all_included_files():
    assert compute_key("") != compute_key("", ("--rlimit", "1"))
    assert compute_key('include!(concat!(env!("OUT_DIR"), "/a.rs"));') is None


def test_the_cache_is_not_used_in_ci_or_inside_the_repository(tmp_path, monkeypatch):
    (tmp_path / "repository/.git").mkdir(parents=True)
    crate = replace(build_crate(), directory=tmp_path / "repository/crate")
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("VERULAW_CACHE", str(tmp_path / "repository/cache"))
    assert not is_cache_trusted(crate)
    monkeypatch.setenv("VERULAW_CACHE", str(tmp_path / "cache"))
    assert is_cache_trusted(crate)
    monkeypatch.setenv("CI", "true")
    assert not is_cache_trusted(crate)


class RecordingRunner:
    def __init__(self, runner):
        self._runner, self.filters = runner, []

    def __getattr__(self, name):
        return getattr(self._runner, name)

    async def verify(self, job):
        if "--verify-only-module" in job.flags:
            self.filters.append(job.flags[job.flags.index("--verify-only-module") + 1 :: 2])
        return await self._runner.verify(job)


@pytest.mark.verus
@pytest.mark.anyio
async def test_a_cached_dependency_is_skipped_until_it_changes(runner, tmp_path, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("VERULAW_CACHE", str(tmp_path))
    runner, generators = RecordingRunner(runner), script_generator(make_step("crate::lemmas::relay();"))
    modules = {name: MODULES[name] for name in ("specs", "code")} | {"unrelated": "fn wrong() { assert(false); }\n"}
    for lemmas, expected_status, expected_filter in [
        (LEMMAS, Status.PROVED, ("code", "lemmas")),
        (LEMMAS, Status.PROVED, ("code",)),
        (LEMMAS.replace("{ base(); }", "{}"), Status.OPEN, ("code", "lemmas")),
    ]:
        crate = build_crate(lemmas=lemmas, **modules)
        runner.filters.clear()
        outcomes, _ = await prove_with_dependencies(
            runner, crate, ["goal"], generators=generators, caches_verdicts=True
        )
        assert (outcomes["goal"].status, max(runner.filters, key=len)) == (expected_status, expected_filter)


@pytest.mark.verus
@pytest.mark.anyio
async def test_a_new_recursion_through_a_cached_module_is_refused(runner, tmp_path, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("VERULAW_CACHE", str(tmp_path))
    crate = build_crate(
        code="pub proof fn goal(n: nat) ensures false decreases n, 1int {}\n",
        lemmas="pub proof fn relay(n: nat) ensures false decreases n, 0int { crate::code::goal(n); }\n",
    )
    await prove_with_dependencies(
        runner, crate, files=["lemmas.rs"], generators=script_generator(), caches_verdicts=True
    )
    generators = script_generator(make_step("crate::lemmas::relay(n);"))
    outcomes, _ = await prove_with_dependencies(runner, crate, ["goal"], generators=generators, caches_verdicts=True)
    assert outcomes["goal"].status is Status.OPEN
