import pytest

from tests.project.disk import load_crate
from verulaw.errors import BadInput
from verulaw.limits import LIMITS
from verulaw.project.load import CrateFinder, build_memory_crate


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


LAYOUT = {
    "src/lib.rs": """
        mod a; pub mod b; mod missing;
        mod inline { mod deep; #[path = "other.rs"] mod renamed; }
        #[path = "../extra/x.rs"] mod x;
        #[cfg(test)] mod tests;
        #[cfg(feature = "fast")] mod fast;
        #[cfg_attr(verus_keep_ghost, path = "ghost.rs")] mod either;
        verus! { mod r#in; }
        const TEXT: &str = include_str!("../README.md");
        include!("items.rs");
        // mod commented;
    """,
    "src/a.rs": 'mod child; #[path = "beside.rs"] mod p; mod m { #[path = "q.rs"] mod q; }',
    "src/a/child.rs": "",
    "src/a/m/q.rs": "",
    "src/beside.rs": "",
    "src/b/mod.rs": "mod child;",
    "src/b/child.rs": "",
    "src/inline/deep.rs": "",
    "src/inline/other.rs": "",
    "extra/x.rs": "mod y;",
    "extra/y.rs": "",
    "src/tests.rs": "",
    "src/fast.rs": "",
    "src/ghost.rs": "",
    "src/in.rs": "",
    "src/items.rs": "fn included() {}",
    "src/commented.rs": "",
    "README.md": "text",
}
MODULES = {
    "src/lib.rs": (),
    "src/a.rs": ("a",),
    "src/a/child.rs": ("a", "child"),
    "src/a/m/q.rs": ("a", "m", "q"),
    "src/beside.rs": ("a", "p"),
    "src/b/mod.rs": ("b",),
    "src/b/child.rs": ("b", "child"),
    "src/inline/deep.rs": ("inline", "deep"),
    "src/inline/other.rs": ("inline", "renamed"),
    "extra/x.rs": ("x",),
    "extra/y.rs": ("x", "y"),
    "src/ghost.rs": ("either",),
    "src/in.rs": ("r#in",),
    "src/items.rs": (),
}


@pytest.mark.parametrize("start", MODULES)
def test_every_file_leads_to_the_same_crate(tmp_path, start):
    write_files(tmp_path, LAYOUT)
    crate = load_crate(tmp_path / start)
    assert (crate.directory, crate.root, crate.modules) == (tmp_path, "src/lib.rs", MODULES)
    assert crate.files["README.md"] == b"text"


def test_cfg_flags_enable_a_module(tmp_path):
    write_files(tmp_path, LAYOUT)
    assert "src/fast.rs" in load_crate(tmp_path / "src/lib.rs", ["--cfg", 'feature="fast"']).modules


def test_unreachable_file_is_its_own_crate(tmp_path):
    write_files(tmp_path, LAYOUT | {"lib.rs": "fn unrelated( {"})
    assert load_crate(tmp_path / "src/commented.rs").modules == {"src/commented.rs": ()}


def test_a_root_may_have_any_name(tmp_path):
    write_files(tmp_path, {"kernel.rs": "mod memory;", "memory.rs": "mod pages;", "memory/pages.rs": ""})
    crate = load_crate(tmp_path / "memory/pages.rs")
    assert (crate.root, crate.modules["memory/pages.rs"]) == ("kernel.rs", ("memory", "pages"))


def test_links_are_followed_to_the_crate(tmp_path):
    write_files(tmp_path, {"crate/src/lib.rs": "mod a; mod b;", "crate/src/a.rs": "", "shared/b.rs": "fn f() {}"})
    (tmp_path / "link.rs").symlink_to("crate/src/a.rs")
    (tmp_path / "crate/src/b.rs").symlink_to("../../shared/b.rs")
    assert load_crate(tmp_path / "link.rs").root == "src/lib.rs"
    assert load_crate(tmp_path / "crate/src/b.rs").files["src/b.rs"] == b"fn f() {}"


def test_user_flags_override_defaults(tmp_path):
    write_files(tmp_path, {"v1.2.rs": ""})
    assert load_crate(tmp_path / "v1.2.rs").flags == ("--crate-type=lib", "--crate-name=v1_2")
    flags = ("--crate-type", "bin", "--crate-name=x")
    assert load_crate(tmp_path / "v1.2.rs", flags).flags == flags


def test_self_including_module_terminates():
    crate = build_memory_crate({"lib.rs": b'#[path = "lib.rs"] mod again; include!("lib.rs");'}, "lib.rs")
    assert crate.modules == {"lib.rs": ()}


@pytest.mark.parametrize(
    ("files", "message"),
    [({"lib.rs": b"mod a;\nfn f( {"}, "lib.rs:2:7"), ({"../x.rs": b""}, "outside"), ({"a.rs": b""}, "not among")],
)
def test_bad_crates_are_refused(files, message):
    with pytest.raises(BadInput, match=message):
        build_memory_crate(files, "lib.rs")


@pytest.mark.parametrize("target", ["lib.rs", "first.rs", "last.rs"])
def test_a_crate_above_the_size_limit_is_refused(tmp_path, target):
    (tmp_path / "lib.rs").write_text("mod first;\nmod second;\nmod last;\n")
    (tmp_path / "last.rs").write_text("fn f() {}\n")
    for name in ("first.rs", "second.rs"):
        (tmp_path / name).write_bytes(b" " * (LIMITS.max_source_bytes // 2))
    with pytest.raises(BadInput, match="more than 16 MiB"):
        CrateFinder().find_module_tree(tmp_path / target).build_crate(())
