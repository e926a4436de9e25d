import subprocess

import pytest

from tests.project.disk import load_crate
from verulaw.errors import BadInput
from verulaw.project.history import ChangesSinceCommit

SOURCE = """verus! {
spec fn limit() -> int { 10 }
fn helper()
    ensures true,
{
    let inside = 1;
}
fn uses_limit() { assert(limit() > 0); }
fn uses_helper() {
    let doomed = 1;
    helper();
}
}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "lib.rs").write_text(SOURCE)
    for arguments in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m."]):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True)
    return tmp_path / "lib.rs"


@pytest.mark.parametrize(
    ("old", "new", "affected"),
    [
        ("", "", []),
        ("{ 10 }", "{ 0 }", ["limit", "uses_limit"]),
        ("inside = 1", "inside = 2", ["helper"]),
        ("ensures true", "ensures false", ["helper", "uses_helper"]),
        ("    let doomed = 1;\n", "", ["uses_helper"]),
    ],
)
def test_change_affects_its_dependents(file, old, new, affected):
    file.write_text(SOURCE.replace(old, new))
    crate = load_crate(file)
    assert [
        function.name for function in ChangesSinceCommit(file, "HEAD").find_affected_functions(crate, crate.functions)
    ] == affected


def test_a_reference_is_never_an_option(file):
    with pytest.raises(BadInput, match="git cannot compare"):
        ChangesSinceCommit(file, "--output=written")
    assert not (file.parent / "written").exists()
