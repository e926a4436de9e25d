import pytest

from verulaw.errors import BadInput
from verulaw.project.load import CrateFinder, build_memory_crate
from verulaw.project.targets import (
    find_function,
    format_target_name,
    get_unchecked_reason,
    parse_targets,
    preview_targets,
)

SOURCE = b"""
mod below;
verus! {
fn free() {}
fn len() {}
struct A<T>(T); struct B;
impl A<u8> { fn len() {} fn twice() {} }
impl A<u16> { fn twice() {} }
trait Size { fn size(); }
trait Weight { fn size(); }
impl Size for B { fn size() {} }
impl Weight for B { fn size() {} }
mod one { fn same() {} }
mod two { fn same() {} }
#[cfg(feature = "x")] fn either() {}
#[cfg(not(feature = "x"))] fn either() { 1; }
#[verifier::external_body] fn trusted() {}
}
#[cfg(test)] mod tests { fn free() {} verus! { fn hidden() {} } }
fn plain() {}
"""
CRATE = build_memory_crate({"lib.rs": SOURCE, "below.rs": b"verus! { fn deep() {} fn free() {} }"}, "lib.rs")


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("free", "lib.rs::free"),
        ("crate::free", "lib.rs::free"),
        ("len", "lib.rs::len"),
        ("A::len", "lib.rs::A::len"),
        ("A<u16>::twice", "lib.rs::A<u16>::twice"),
        ("Size::size", "lib.rs::<B as Size>::size"),
        ("<B as Weight>::size", "lib.rs::<B as Weight>::size"),
        ("two::same", "lib.rs::two::same"),
        ("either", "lib.rs::either"),
        ("deep", "below.rs::deep"),
        ("below::free", "below.rs::free"),
    ],
)
def test_names_resolve_to_unique_targets(name, full):
    assert format_target_name(CRATE, find_function(CRATE, "lib.rs", name)) == full


def test_every_checked_function_has_a_name_that_finds_it():
    for function in CRATE.functions:
        if not get_unchecked_reason(CRATE, function):
            assert find_function(CRATE, *format_target_name(CRATE, function).split("::", 1)) is function


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("same", r"(?s)ambiguous.*one::same.*two::same"),
        ("B::size", r"(?s)ambiguous.*<B as Size>::size"),
        ("fre", r"no function `fre` in lib.rs; there are\n.*lib.rs::free"),
        ("plain", "outside `verus!"),
        ("trusted", "external_body"),
        ("hidden", r"cfg\(test\)"),
    ],
)
def test_bad_names_are_explained(name, message):
    with pytest.raises(BadInput, match=message):
        find_function(CRATE, "lib.rs", name)


def preview_requests(targets):
    return [preview_targets(request, ()) for request in parse_targets(targets, CrateFinder())]


def test_directory_yields_crates_and_standalone_files(tmp_path):
    files = {
        "a/src/lib.rs": "mod m; #[cfg(test)] mod tests;",
        "a/src/m.rs": "verus! { fn f() {} }",
        "a/src/tests.rs": "verus! {}",
        "a/src/old.rs": "use crate::m;\nverus! {}",
        "a/build.rs": "fn main() {}",
        "a/target/CACHEDIR.TAG": "",
        "a/target/out.rs": "verus! {}",
        "lone.rs": "verus! {}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    selections = preview_requests([str(tmp_path), f"{tmp_path}/a/src/m.rs::f"])
    assert [(selection.files, len(selection.named)) for selection in selections] == [
        (("src/lib.rs", "src/m.rs"), 1),
        (("lone.rs",), 0),
    ]
    for target, message in [("a/src/tests.rs", "cfg"), ("a/target", "no Verus code"), ("no.rs::f", "no file")]:
        with pytest.raises(BadInput, match=message):
            preview_requests([f"{tmp_path}/{target}"])
