import pytest

from verulaw.errors import BadInput
from verulaw.project.load import CrateFinder
from verulaw.project.targets import parse_targets, preview_targets

SOURCE = """verus! {
fn run() {
}

impl Job {
    fn run() {}
}
#[verifier::external_body]
fn trusted() {}
}
"""


def select_paths(target, buffers=None):
    [request] = parse_targets([target], CrateFinder(buffers=buffers))
    return [function.path for function in preview_targets(request, ()).named]


@pytest.fixture(params=[SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n")], ids=["plain", "bom-crlf"])
def source_path(request, tmp_path):
    path = tmp_path / "lib.rs"
    path.write_bytes(request.param.encode())
    return path


@pytest.mark.parametrize(("suffix", "expected"), [("2", ("run",)), ("3", ("run",)), ("6:8", ("Job", "run"))])
def test_a_line_selects_its_function(source_path, suffix, expected):
    assert select_paths(f"{source_path}:{suffix}") == [expected]


@pytest.mark.parametrize(
    ("line", "message"),
    [(0, "not in a function"), (4, "not in a function"), (99, "not in a function"), (9, "does not check `trusted`")],
)
def test_a_line_without_a_checked_function_is_bad_input(source_path, line, message):
    with pytest.raises(BadInput, match=message):
        select_paths(f"{source_path}:{line}")


def test_an_unsaved_buffer_replaces_the_file(source_path):
    assert select_paths(f"{source_path}:1", {source_path: b"verus! { fn unsaved() {} }"}) == [("unsaved",)]
