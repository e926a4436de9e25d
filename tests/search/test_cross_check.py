"""A confirmed counterexample overrules a Verus run that accepts wrong code."""

import pytest

from verulaw.events import Status
from verulaw.generators.defaults import get_default_generators
from verulaw.generators.refuter import Refuter
from verulaw.project.load import build_memory_crate
from verulaw.search.check import CandidateChecker
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session

pytestmark = [pytest.mark.verus, pytest.mark.anyio]

# The false trusted lemma has the effect of a soundness bug in Verus.
SOURCE = b"""use vstd::prelude::*;
verus! {
#[verifier::external_body] proof fn halving_is_exact(n: u8) ensures n / 2 * 2 == n { }
fn round_down(n: u8) -> (r: u8)
    ensures r == n,
{
    proof { halving_is_exact(n); }
    let mut i = 0u8;
    while i < 3 MEASURE { i += 1; }
    n / 2 * 2
}
}
"""


async def test_prove_reports_the_counterexample_and_no_proof(runner):
    crate = build_memory_crate({"lib.rs": SOURCE.replace(b"MEASURE ", b"")}, "lib.rs")
    generators = [generator for generator in get_default_generators() if generator is not Refuter]
    report = await prove_modularly(crate, crate.functions[-1:], (), Session(runner, generators=generators))
    [outcome] = report.outcomes
    assert outcome.status is Status.REFUTED and not report.changed_files
    assert outcome.counterexample.inputs == {"n": "1"} and "overrules Verus" in outcome.counterexample.confirmed_by


async def test_check_rejects_the_candidate(runner):
    crate = build_memory_crate({"lib.rs": SOURCE.replace(b"MEASURE ", b"")}, "lib.rs")
    checked = await CandidateChecker(crate, "lib.rs", SOURCE.replace(b"MEASURE", b"decreases 3 - i")).verify_candidate(
        runner, 60
    )
    [complaint] = checked.complaints
    assert not checked.accepted and complaint.line == 5
    assert "n = 1" in complaint.reason and "overrules Verus" in complaint.reason
