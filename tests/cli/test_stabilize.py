import json
import re

import pytest

from verulaw import api

pytestmark = pytest.mark.verus

# The quantifier about `weight` is a matching loop. Each function with an rlimit exhausts it, and needs another repair.
SOURCE = """use vstd::prelude::*;
verus! {
pub uninterp spec fn weight(node: int) -> int;
pub uninterp spec fn depth(node: int) -> int;

pub open spec fn is_heap() -> bool {
    forall|n: int| #[trigger] weight(n) >= weight(2 * n + 1) + weight(2 * n + 2)
}

pub open spec fn is_path() -> bool {
    forall|n: int| n > 0 ==> #[trigger] depth(n) == depth(n - 1) + 1
}

#[verifier::rlimit(0.05)]
pub proof fn lemma_hidden(node: int)
    requires is_heap(), is_path(), weight(node) > 0,
    ensures depth(14) == depth(0) + 14,
{
}

#[verifier::opaque]
pub open spec fn is_tree() -> bool { is_heap() }

#[verifier::opaque]
pub open spec fn is_rooted() -> bool { weight(0) >= weight(1) + weight(2) }

proof fn lemma_unfold_tree()
    requires is_tree(),
    ensures is_rooted(), forall|n: int| #[trigger] weight(n) >= weight(2 * n + 1) + weight(2 * n + 2),
{
    reveal(is_tree);
    reveal(is_rooted);
}

#[verifier::rlimit(0.05)]
pub proof fn lemma_scoped(node: int)
    requires is_tree(), is_path(),
    ensures is_rooted(), weight(node) > 0 ==> depth(14) == depth(0) + 14,
{
    lemma_unfold_tree();
    assert(is_rooted());  // only this needs the lemma
}

#[verifier::rlimit(0.05)]
pub proof fn lemma_nonlinear(a: int, b: int, d: int)
    requires d > 0,
    ensures (a + b) % d == (a % d + b % d) % d,
{
    assert((a + b) % d == (a % d + b % d) % d) by (nonlinear_arith)
        requires d > 0;
}

#[verifier::rlimit(0.05)]
pub fn push_node(v: &mut Vec<u8>, node: u8)
    requires
        is_path(),
        weight(node as int) > 0,
        old(v).len() == 14,
        forall|n: int| #[trigger] weight(n) >= weight(2 * n + 1) + weight(2 * n + 2),
    ensures depth(final(v).len() as int) == depth(0) + 15,
{
    let ghost before = v@;
    v.push(node);
    assert(depth(v.len() as int) == depth(0) + 15) by {
        // The vector grew by one.
        assert(v.len() == 15);
    }
}

pub proof fn lemma_stable(n: int)
    ensures n + 0 == n,
{
}
}
"""
UNSTABLE = ["lemma_hidden", "lemma_scoped", "lemma_nonlinear", "push_node"]


def get_targets(result):
    return {target["name"].rpartition("::")[2]: target for target in json.loads(result.stdout)["targets"]}


def test_each_repair_is_written_and_passes_the_check(project):
    project.file.write_bytes(SOURCE.replace("\n", "\r\n").encode())
    result = project.run("stabilize", "src/lib.rs", "--write", "--json", "--seeds=2", model_flags=())
    assert result.returncode == 0, result.stdout + result.stderr
    targets = get_targets(result)
    assert {name: target["status"] for name, target in targets.items()} == dict.fromkeys(UNSTABLE, "stabilized")
    assert project.file.read_bytes().count(b"\n") == project.file.read_bytes().count(b"\r\n")
    text = project.file.read_text()
    assert "{\n    hide(is_heap);\n}" in text
    assert "    assert(is_rooted()) by {\n        lemma_unfold_tree();\n    }  // only this" in text
    assert "lemma_add_mod_noop(a, b, d);" in text
    assert "proof fn lemma_push_node_step(" in text
    assert re.findall("//.*", text) == re.findall("//.*", SOURCE)
    assert set(re.findall(r"rlimit\(.*\)", text)) == {"rlimit(0.05)"}
    assert api.stabilize(project.file, check=True, seeds=4, runner="local").ok


def test_check_names_the_unstable_functions_and_changes_nothing(project):
    project.file.write_text(SOURCE.replace("n + 0 == n", "n + 1 == n"))
    result = project.run("stabilize", "src/lib.rs", "--check", "--json", model_flags=())
    targets = get_targets(result)
    assert (result.returncode, json.loads(result.stdout)["patch"], [*targets]) == (1, "", [*UNSTABLE, "lemma_stable"])
    assert targets["lemma_scoped"]["open"][0]["message"] == "exhausts its rlimit with 3 of 3 Z3 seeds (0, 1, 2)"
    assert targets["lemma_stable"]["open"][0]["kind"] == "postcondition"


def test_prove_repairs_a_function_that_fails_by_rlimit(project):
    project.file.write_text(SOURCE)
    proofs = api.prove(f"{project.file}::lemma_scoped", runner="local", no_model=True)
    [outcome] = proofs.outcomes
    assert (outcome.status, {annotation.kind for annotation in outcome.annotations}) == ("proved", {"remove", "inside"})


def test_bad_arguments_are_rejected(project):
    result = project.run("stabilize", "src/lib.rs", "--check", "--write", model_flags=())
    assert (result.returncode, "--check only reports" in result.stderr) == (2, True)
    with pytest.raises(api.BadInput, match="`seeds` must be a positive integer"):
        api.stabilize(project.file, seeds=0)
