import json

import pytest

from verulaw import api

pytestmark = pytest.mark.verus

# A line that ends in `// DROP` is expected to go. The marker is removed before the run.
MARKED_SOURCE = """use vstd::prelude::*;
verus! {
#[verifier::opaque]
pub open spec fn double(n: int) -> int { 2 * n }

proof fn lemma_double(n: int)
    ensures double(n) == n + n,
{
    reveal(double);
    assert(2 * n == n + n); // DROP
}

proof fn lemma_reflexive(n: int) // DROP
    ensures n == n, // DROP
{ // DROP
} // DROP
 // DROP
pub fn add_twice(n: u16) -> (total: u32)
    ensures total == double(n as int),
{
    let mut total: u32 = 0;
    let mut i: u16 = 0;
    while i < n
        invariant
            i <= n,
            total == 2 * i,
            total % 2 == 0, // DROP
        decreases n - i,
    {
        let ghost before = total; // DROP
        total += 2;
        i += 1;
        // The total stays even.
        assert(total == before + 2); // DROP
        proof { // DROP
            lemma_reflexive(i as int); // DROP
        } // DROP
    }
    proof {
        if n > 0 { // DROP
            assert(n * n > 0) by (nonlinear_arith) requires n > 0; // DROP
        } // DROP
        lemma_double(n as int);
    }
    total
}

pub mod checks {
    use vstd::prelude::*;
    pub fn check_sum() {
        assert(1 + 1 == 2);
    }
}
}
"""
ORIGINAL = MARKED_SOURCE.replace(" // DROP", "")
EXPECTED = "".join(line for line in MARKED_SOURCE.splitlines(keepends=True) if "// DROP" not in line)


def test_unneeded_proof_is_removed_and_written(project):
    project.file.write_bytes(b"\xef\xbb\xbf" + ORIGINAL.replace("\n", "\r\n").encode())
    result = project.run("simplify", "src/lib.rs", "--write", "--json", model_flags=())
    assert result.returncode == 0, result.stdout + result.stderr
    assert project.file.read_bytes() == b"\xef\xbb\xbf" + EXPECTED.replace("\n", "\r\n").encode()
    statuses = {target["name"].rpartition("::")[2]: target["status"] for target in json.loads(result.stdout)["targets"]}
    assert statuses == dict.fromkeys(["lemma_double", "lemma_reflexive", "add_twice"], "simplified")


def test_a_failing_function_is_open_and_unchanged(project):
    project.file.write_text(ORIGINAL.replace("total == before + 2", "total == before"))
    proofs = api.simplify(project.file, runner="local")
    statuses = {outcome.name.rpartition("::")[2]: outcome.status for outcome in proofs.outcomes}
    assert (proofs.ok, statuses) == (False, {"lemma_double": "simplified", "add_twice": "open"})
    assert [line for line in proofs.patch.splitlines() if line.startswith("-  ")] == ["-    assert(2 * n == n + n);"]


# vstd has a lemma that states `lemma_remainder`.
ATTRIBUTE_SOURCE = """#![feature(proc_macro_hygiene)]
use vstd::prelude::*;
verus! {
pub proof fn lemma_remainder(a: int, b: int, d: int)
    requires d > 0,
    ensures (a % d + b % d) % d == (a + b) % d,
{
    vstd::arithmetic::div_mod::lemma_add_mod_noop_right(a, b, d);
    vstd::arithmetic::div_mod::lemma_add_mod_noop_right(b % d, a, d);
}
}

#[verus_spec(total => ensures total == n)]
pub fn count(n: u32) -> u32 {
    let mut i = 0;
    #[verus_spec(
        invariant
            i <= n,
            i >= 0, // DROP
        decreases n - i,
    )]
    while i < n {
        proof_decl! { // DROP
            let ghost before = i; // DROP
        } // DROP
        i += 1;
        proof! { // DROP
            assert(i == before + 1); // DROP
        } // DROP
    }
    i
}
"""


def test_a_block_becomes_a_lemma_call_and_attribute_syntax_is_simplified(project):
    project.file.write_text(ATTRIBUTE_SOURCE.replace(" // DROP", ""))
    proofs = api.simplify(project.file, runner="local")
    assert proofs.ok
    proofs.write()
    *_, function = project.file.read_text().partition("#[verus_spec(total")
    expected = ATTRIBUTE_SOURCE.partition("#[verus_spec(total")[2].splitlines(keepends=True)
    assert function == "".join(line for line in expected if "// DROP" not in line)
    assert "{\n    vstd::arithmetic::div_mod::lemma_add_mod_noop(a, b, d);\n}" in project.file.read_text()


UNMEASURED_SOURCE = """use vstd::prelude::*;
macro_rules! define { ($name:ident) => { verus! { pub fn $name(n: u8) { let mut i = 0; while i < n { i += 1; } } } } }
define!(count);
verus! {
pub proof fn lemma_double(n: int) ensures 2 * n == n + n {
    assert(2 * n == n + n);
}

pub fn get_one() -> u8 { loop { return 1; } }
}
"""


@pytest.mark.parametrize(("command", "expected_status"), [(api.simplify, "simplified"), (api.stabilize, "verified")])
def test_functions_without_a_measure_are_open_and_the_others_get_a_verdict(project, command, expected_status):
    project.file.write_text(UNMEASURED_SOURCE)
    proofs = command(project.file, f"{project.file}::lemma_double", runner="local")
    statuses = {outcome.name.rpartition("lib.rs")[2]: outcome.status for outcome in proofs.outcomes}
    assert statuses == {"::lemma_double": expected_status, "::get_one": "open", "": "open"}
