import json

import pytest

pytestmark = pytest.mark.verus


def test_suite_is_scored_and_resumed(project):
    rows = [
        {"id": "../text", "task": project.count, "reference": 7},
        {"id": "broken", "files": {"src/lib.rs": project.count}, "target": "src/lib.rs::missing"},
        {"id": "mislabelled", "files": {"a.rs": "use vstd::prelude::*; verus! { fn f() {} }"}, "expect": "unprovable"},
    ]
    (project.directory / "suite.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    first = json.loads(project.run("bench", "suite.jsonl", "--only=text", "--keep=kept", "--json").stdout)
    assert (first["proved"], first["provable"], first["added_decreases"]) == (1, 1, 1)
    assert "decreases" in (project.directory / "kept/_text.rs").read_text()

    result = project.run("bench", "suite.jsonl", "--json", "--jobs=2")
    tasks = {task["id"]: task for task in json.loads(result.stdout)["tasks"]}
    assert tasks["../text"] == first["tasks"][0] | {"resumed": True}
    assert (result.returncode, tasks["broken"]["status"], tasks["mislabelled"]["wrong"]) == (1, "error", True)


def test_stripped_proofs_are_found_again(project):
    project.file.write_text(project.count.replace("i < n {", "i < n invariant i <= n decreases n - i {"))
    (project.directory / "unverified.rs").write_text(project.count.replace("i < n {", "i < n decreases i {"))
    (project.directory / "trivial.rs").write_text("use vstd::prelude::*;\nverus! { fn trivial() { assert(true); } }")
    arguments = ("--sample", "1", "--seed", "7")  # this seed draws the only function that counts last
    figures = json.loads(project.run("bench", "--strip", ".", *arguments, "--json").stdout)
    assert [figures[name] for name in ("proved", "provable", "skipped", "needed_nothing")] == [1, 1, 1, 1]
