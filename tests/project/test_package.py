from verulaw.project.load import CrateFinder
from verulaw.project.targets import parse_targets, preview_targets, select_targets
from verus_runner import CargoTarget

VERUS_MANIFEST = '[package]\nname = "app"\n[package.metadata.verus]\nverify = true\n'
FILES = {
    "Cargo.toml": '[workspace]\nmembers = ["app", "plain"]\n',
    "app/Cargo.toml": VERUS_MANIFEST + '[lib]\npath = "code/root.rs"\n',
    "app/code/root.rs": '#[cfg(feature = "fast")] mod fast; #[cfg(not(feature = "fast"))] mod slow;',
    "app/code/fast.rs": 'verus! { #[cfg(feature = "fast")] fn quick() {} }',
    "app/code/slow.rs": "verus! {}",
    "app/code/forgotten.rs": "verus! {}",
    "app/src/bin/tool.rs": "verus! {}",
    "app/examples/demo.rs": "verus! {}",
    "plain/Cargo.toml": '[package]\nname = "plain"\n',
    "plain/src/lib.rs": "use vstd::prelude::*;",
}


def test_a_workspace_has_the_crates_that_cargo_verus_checks(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    symbol_table, program = (request.tree for request in parse_targets([str(tmp_path)], CrateFinder(cargo=True)))
    assert (symbol_table.root, program.root) == (tmp_path / "app/code/root.rs", tmp_path / "app/src/bin/tool.rs")
    crate = symbol_table.build_cargo_crate((), CargoTarget(("--cfg", 'feature="fast"'), (), (), None))
    assert list(crate.modules) == ["app/code/root.rs", "app/code/fast.rs"]
    [gated] = parse_targets([f"{tmp_path}/app/code/fast.rs::quick"], CrateFinder(cargo=True))
    assert (preview_targets(gated, ()).named, select_targets(gated, crate).named[0].name) == ((), "quick")
    [example] = parse_targets([str(tmp_path / "app/examples/demo.rs")], CrateFinder(cargo=True))
    assert example.tree.package.manifest == tmp_path / "app/Cargo.toml"
