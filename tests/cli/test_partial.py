import json

import pytest


@pytest.mark.verus
def test_a_partial_proof_is_written_and_the_target_stays_open(project):
    header = "verus! {\npub uninterp spec fn is_lucky(n: u32) -> bool;\n"
    original = project.count.replace("verus! {\n", header).replace("total == n,", "total == n,\n        is_lucky(n),")
    project.file.write_text(original)
    result = project.run("prove", "src/lib.rs::count", "--partial", "--write", "--json")
    [target] = json.loads(result.stdout)["targets"]
    assert (result.returncode, target["status"]) == (1, "open"), result.stderr
    assert [obligation["text"] for obligation in target["open"]] == ["is_lucky(n)"]
    clauses = "\n        invariant\n            i <= n,\n        decreases n - i,\n    {"
    assert project.file.read_text() == original.replace("while i < n {", f"while i < n{clauses}"), target
