"""The guarantees of a search, checked with the real Verus."""

import pytest

from verulaw.errors import BadInput
from verulaw.events import Attempt, Outcome, Stage, Status
from verulaw.generators.protocol import Proposal
from verulaw.limits import LIMITS
from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.search import compile_gate, crate_prover
from verulaw.search.dependency_verdicts import list_failed_obligations, measure_full_baseline
from verulaw.search.pipeline import prove_crate
from verulaw.search.session import Session
from verulaw.smt.query_log import UnrecognisedLog
from verus_runner import Unavailable

pytestmark = [pytest.mark.verus, pytest.mark.anyio]

DOUBLE = """
fn double(n: u16) -> (twice: u32)
    ensures twice == 2 * n,
{
    let mut twice: u32 = 0;
    let mut left = n;
    while left > 0 {
        twice += 2;
        left -= 1;
    }
    twice
}
"""
INVARIANTS = ["twice == 2 * (n - left)", "left <= n"]
FALSE_LEMMAS = """
proof fn unsound(x: int) ensures x > x + 1 {}
use crate::unsound as renamed;
proof fn relay(x: int) ensures false { renamed(x); }
"""


def build_crate(*items, flags=(), **modules):
    def wrap_in_verus(text):
        return f"use vstd::prelude::*;\nverus! {{\n{text}}}\n"

    files = {f"{name}.rs": wrap_in_verus(text).encode() for name, text in modules.items()}
    root = "".join(f"mod {name};\n" for name in modules) + wrap_in_verus("".join(items))
    return build_memory_crate({"lib.rs": root.encode(), **files}, "lib.rs", flags)


def get_function(crate, name):
    return next(function for function in crate.functions if function.name == name)


def script_generator(*build_annotations):
    """Return a generator list that proposes one pool: all that `build_annotations` return for the target."""

    class ScriptedGenerator:
        async def propose_pools(self, problem, beam):
            annotations = (annotation for build in build_annotations for annotation in build(problem.function))
            return [] if problem.results else [Proposal(tuple(annotations), "scripted")]

    return [ScriptedGenerator]


def make_clauses(*invariants, measures=("left",)):
    clauses = [(AnnotationKind.INVARIANT, text) for text in invariants] + [
        (AnnotationKind.DECREASES, text) for text in measures
    ]
    return lambda function: [
        Annotation(kind, function.file, loop.start, loop.end, text)
        for loop in function.body.find("loop")
        for kind, text in clauses
    ]


def make_step(text):
    return lambda function: [
        Annotation(AnnotationKind.INSIDE, function.file, function.body.start, function.body.end, text)
    ]


async def prove_function(runner, crate, name, **settings):
    report = await crate_prover.prove_modularly(crate, [get_function(crate, name)], (), Session(runner, **settings))
    [outcome] = report.outcomes
    return outcome


async def prove_with_dependencies(runner, crate, names=(), files=(), **settings):
    """Return the final outcomes by function name, and the changed files."""
    events = []
    named = [get_function(crate, name) for name in names]
    report = await prove_crate(crate, named, files, Session(runner, events.append, **settings))
    published = [event for event in events if isinstance(event, Outcome)]
    assert sorted(published, key=lambda outcome: outcome.name) == sorted(report.outcomes, key=lambda o: o.name)
    return {outcome.name.rpartition("::")[2]: outcome for outcome in report.outcomes}, report.changed_files


@pytest.fixture(params=["eager baseline", "lazy baseline"])
def _baseline_mode(request, monkeypatch):
    if request.param == "lazy baseline":
        monkeypatch.setattr(LIMITS, "eager_baseline_function_count", 0)


@pytest.mark.parametrize("is_log_recognised", [True, False])
async def test_false_ill_typed_and_redundant_candidates_are_dropped(runner, monkeypatch, is_log_recognised):
    def raise_error(*arguments):
        raise UnrecognisedLog if not is_log_recognised else AssertionError("the SMT log was not recognised")

    monkeypatch.setattr(compile_gate, "VerusChecker" if is_log_recognised else "parse_queries", raise_error)
    pool = make_clauses("twice < 7", "left == true", INVARIANTS[0], "n >= 0", measures=("twice", "left"))
    outcome = await prove_function(runner, build_crate(DOUBLE), "double", generators=script_generator(pool))
    assert outcome.status is Status.PROVED
    assert {annotation.text for annotation in outcome.annotations} == {INVARIANTS[0], "left"}


async def test_unrelated_failures_and_missing_measures_do_not_block_under_no_cheating(runner):
    failing = "fn spins() { loop {} }\nproof fn echo(n: nat) { echo(n); }\nfn wrong() { assert(false); }\n"
    crate = build_crate(failing, DOUBLE, flags=("--no-cheating",))
    generators = script_generator(make_clauses(*INVARIANTS))
    outcomes, changed = await prove_with_dependencies(runner, crate, ["double"], generators=generators)
    assert [(name, outcome.status) for name, outcome in outcomes.items()] == [("double", Status.PROVED)]
    assert b"0int" not in changed["lib.rs"]


async def test_no_cheating_applies_to_the_baseline(runner):
    crate = build_crate(
        "fn wrong() { assert(false); }\nproof fn trusted() { assume(false); }\n", flags=("--no-cheating",)
    )
    with pytest.raises(BadInput, match="no-cheating"):
        await prove_function(runner, crate, "wrong")


@pytest.mark.usefixtures("_baseline_mode")
async def test_calls_to_untrusted_lemmas_are_dropped_and_a_sound_proof_is_found(runner):
    crate = build_crate(
        FALSE_LEMMAS,
        "proof fn admitted() ensures false { admit(); }\n",
        "mod sound { use vstd::prelude::*; pub proof fn unsound(x: int) ensures x * x >= 0 {\n",
        "assert(x * x >= 0) by (nonlinear_arith); } }\n",
        "proof fn goal(x: int) ensures x * x >= 0 {}\n",
    )
    calls = ["relay(0);", "renamed(0);", "admitted();", "sound::unsound(x);"]
    outcome = await prove_function(runner, crate, "goal", generators=script_generator(*map(make_step, calls)))
    assert [annotation.text for annotation in outcome.annotations] == ["sound::unsound(x);"]


@pytest.mark.usefixtures("_baseline_mode")
async def test_failing_dependencies_are_proved_or_leave_the_target_open(runner):
    fixable = "fn fixable() -> (r: u32) ensures r == 4 { double(2) }\n"
    tainted = DOUBLE.replace("double", "tainted").replace("    twice\n", "    proof { relay(0); }\n    twice\n")
    crate, generators = build_crate(FALSE_LEMMAS, DOUBLE, fixable, tainted), script_generator(make_clauses(*INVARIANTS))
    outcomes, changed = await prove_with_dependencies(runner, crate, ["fixable", "tainted"], generators=generators)
    assert {name: outcome.status for name, outcome in outcomes.items()} == {
        "unsound": Status.OPEN,
        "double": Status.PROVED,
        "fixable": Status.VERIFIED,
        "tainted": Status.OPEN,
    }
    assert "`tainted` -> `relay` -> `unsound`, which does not verify" in outcomes["tainted"].notes[0]
    assert changed["lib.rs"].count(b"decreases left") == 2


async def test_a_file_is_open_while_a_dependency_in_another_file_fails(runner):
    lemmas = """
        macro_rules! define { ($name:ident) => { verus! { pub proof fn $name() ensures false {} } } }
        define!(generated);
        pub proof fn unsound() ensures false {}
        pub proof fn unused() ensures false {}
    """
    code = """
        proof fn direct() ensures false { crate::lemmas::unsound(); }
        proof fn through_macro() ensures false { crate::lemmas::generated(); }
        proof fn independent() {}
    """
    crate = build_crate(lemmas=lemmas, code=code)
    outcomes, _ = await prove_with_dependencies(runner, crate, files=["code.rs"], generators=script_generator())
    statuses = {name: outcome.status for name, outcome in outcomes.items()}
    assert statuses == dict.fromkeys(["unsound", "direct", "through_macro"], Status.OPEN)
    selection = (), ["code.rs"], Session(runner)
    failed = list_failed_obligations(await measure_full_baseline(crate, *selection), *selection)
    assert {function and function.name for function, _ in failed} == {"unsound", None}


@pytest.mark.parametrize(
    ("body", "expected_status"),
    [
        ("assume(x + 1 > x);", Status.PROVED),
        ("admit(); assert(x > 0);", Status.OPEN),
        ("skip(); assert(x > 0);", Status.OPEN),
        ("match x > 0 { true => {}, false => admit() } assert(x > 0);", Status.OPEN),
    ],
)
async def test_a_placeholder_is_not_a_proof(runner, body, expected_status):
    crate = build_crate(f"use vstd::prelude::admit as skip;\nproof fn claim(x: int) {{ {body} }}\n")
    outcomes, _ = await prove_with_dependencies(runner, crate, ["claim"], generators=script_generator())
    assert outcomes["claim"].status is expected_status
    assert ("assume" in outcomes["claim"].diff) == (expected_status is Status.PROVED)


async def test_nothing_is_proved_from_a_non_terminating_definition(runner):
    crate = build_crate(
        "spec fn more(n: int) -> int { more(n) + 1 }\n",
        "uninterp spec fn unknown() -> bool;\nproof fn absurd() ensures unknown() {}\n",
    )
    generators = script_generator(make_step("reveal_with_fuel(more, 3);"), make_step("assert(more(0) == more(0) + 1);"))
    assert (await prove_function(runner, crate, "absurd", generators=generators)).status is Status.OPEN


async def test_flags_that_skip_verification_never_give_a_pass(runner):
    crate = build_crate("fn wrong() { assert(false); }\n", flags=("--no-verify",))
    with pytest.raises((BadInput, Unavailable)):
        await prove_function(runner, crate, "wrong")


async def test_the_solver_tally_identifies_functions_by_path(runner):
    crate = build_crate(
        "pub struct Local; type Alias = Local;\n",
        "trait Check { fn check(&self); fn provided(&self) { assert(1 < 2); } }\n",
        "impl Alias { fn aliased() { assert(1 < 2); } }\n",
        *(
            f"impl Check for {type_} {{ fn check(&self) {{ assert(1 < 2); }} }}\n"
            for type_ in ("u8", "Vec<u8>", "[u8]", "(u8, u8)", "Seq<u8>", "&Local")
        ),
        other="use crate::Local as Renamed; impl Renamed { fn r#match() { assert(1 < 2); } }\n",
    )
    named = [function for function in crate.functions if function.body]
    assert (await crate_prover.prove_modularly(crate, named, (), Session(runner))).is_complete
    crate = build_crate(
        "fn twin() { assert(false); }\n", flags=("--verify-module", "other"), other="fn twin() { assert(1 < 2); }\n"
    )
    with pytest.raises(BadInput, match="did not check `twin`"):
        await crate_prover.prove_modularly(crate, crate.get_functions("lib.rs"), (), Session(runner))


async def test_a_stub_that_does_not_compile_is_an_internal_error_of_its_target_alone(runner, monkeypatch):
    def make_broken_stub(file, holder):
        text = "undefined_name" if crate.find_function_at(file, holder.start).name == "spins" else "0int"
        return Annotation(AnnotationKind.DECREASES, file, holder.start, holder.end, text)

    monkeypatch.setattr("verulaw.search.decreases_stubs.make_decreases_stub", make_broken_stub)
    crate, generators = build_crate("fn spins() { loop {} }\n", DOUBLE), script_generator(make_clauses(*INVARIANTS))
    outcomes, _ = await prove_with_dependencies(runner, crate, files=["lib.rs"], generators=generators)
    assert outcomes["spins"].is_internal_error
    assert outcomes["double"].status is Status.PROVED


async def test_a_cached_proof_is_verified_again_and_a_stale_one_is_refused(runner):
    crate, events = build_crate(DOUBLE), []
    valid, stale = (
        tuple(make_clauses(*texts)(get_function(crate, "double"))) for texts in (INVARIANTS, ["twice == 0"])
    )
    replayed = await prove_function(runner, crate, "double", get_cached_proof=lambda key: valid, listen=events.append)
    assert replayed.status is Status.PROVED
    attempts = [(event.origin, event.stage) for event in events if isinstance(event, Attempt)]
    assert attempts == [("replay", Stage.ACCEPTED)]
    refused = await prove_function(
        runner, crate, "double", get_cached_proof=lambda key: stale, generators=script_generator()
    )
    assert refused.status is Status.OPEN


async def test_an_open_target_lists_open_obligations_and_proved_clauses(runner):
    generators = script_generator(make_clauses("left <= n"))
    outcome = await prove_function(runner, build_crate(DOUBLE), "double", generators=generators)
    assert {obligation.text for obligation in outcome.open} == {"twice += 2", "twice == 2 * n"}
    assert [clause.partition(": ")[2] for clause in outcome.established] == ["invariant left <= n", "decreases left"]


async def test_call_style_headers_are_clauses(runner):
    crate = build_crate(
        "spec fn depth(n: nat) -> nat { decreases(n); if n == 0 { 0 } else { depth((n - 1) as nat) } }\n",
        "fn identity(n: u8) -> u8 { requires(n > 0); ensures(|r: u8| r == n); n }\n",
        DOUBLE.replace("while left > 0 {", "while left > 0 { decreases(left); identity(1);"),
        "fn countdown(n: u8) { let mut left = n; while left > 0 { invariant([left <= n]); left -= 1; } }\n",
    )
    generators = script_generator(make_clauses(*INVARIANTS))
    outcomes, _ = await prove_with_dependencies(runner, crate, files=["lib.rs"], generators=generators)
    assert {name: [clause.text for clause in outcome.annotations] for name, outcome in outcomes.items()} == {
        "double": [INVARIANTS[0]],
        "countdown": ["left"],
    }


async def test_a_missing_measure_is_added_although_nothing_repeats(runner):
    source = b"""use vstd::prelude::*; verus! {
    spec fn never(n: nat) -> nat { if n < 0 { never(n) } else { 0 } }
    proof fn unreachable_call(n: nat) { if n < 0 { unreachable_call(n); } }
    fn get_one() -> u8 { loop { return 1; } }
    }"""
    report = await prove_crate(build_memory_crate({"lib.rs": source}, "lib.rs"), (), ["lib.rs"], Session(runner))
    assert [(outcome.status, "decreases" in outcome.diff) for outcome in report.outcomes] == [(Status.PROVED, True)] * 3
