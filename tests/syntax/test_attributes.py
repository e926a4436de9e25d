import pytest

from verulaw.project.load import build_memory_crate
from verulaw.project.targets import get_unchecked_reason
from verulaw.syntax import list_functions, parse_file
from verulaw.syntax.attributes import get_attribute_texts


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ("#[verifier::opaque]", True),
        ("# [ verifier ( opaque ) ]", True),
        ("#[verifier(inline, opaque)]", True),
        ("#[verus_verify(opaque)]", True),
        ("#[cfg_attr(all(a, b), inline, cfg_attr(c, verifier::opaque))]", True),
        ("#[verifier::opaque_outside_module]", False),
        ("#[allow(opaque)]", False),
        ('#[doc = "see #[verifier::opaque], a"]', False),
        ("#[]", False),
    ],
)
def test_every_spelling_is_recognised(attribute, expected):
    [function] = list_functions(parse_file(f"{attribute} fn f() {{}}".encode()))
    assert function.has_attribute("opaque") is expected


def test_attributes_of_a_raw_item_exclude_those_of_its_fields():
    [item] = parse_file(b'#[doc = "]"] #[cfg(a)] pub struct S(#[cfg(b)] u8);').children
    assert get_attribute_texts(item) == ['#[doc="]"]', "#[cfg(a)]"]


FILES = {
    "lib.rs": b"""#![verifier::loop_isolation(false)]
        mod plain; mod outer { #[verifier::loop_isolation(true)] mod declared; }
        #[verifier::external] mod foreign;""",
    "plain.rs": b"""verus! {
        fn inherits() {}
        #[verifier::loop_isolation(true)] impl S {
            fn in_impl() {}
            #[cfg_attr(verus_keep_ghost, verifier(loop_isolation(false)))] fn active() {}
            #[cfg_attr(test, verifier::loop_isolation(false), verifier::external_body)] fn inactive() {}
        }
        fn inner() { #![verifier::loop_isolation(true)] }
    }""",
    "outer/declared.rs": b"mod child;",
    "outer/declared/child.rs": b"verus! { fn grandchild() {} }",
    "foreign.rs": b"verus! { fn unchecked() {} }",
}


def test_innermost_active_attribute_applies_across_files():
    crate = build_memory_crate(FILES, "lib.rs")
    values = {function.name: crate.find_attribute(function, "loop_isolation").arguments for function in crate.functions}
    assert [name for name, value in values.items() if value == "false"] == ["inherits", "active", "unchecked"]
    assert [function.name for function in crate.functions if get_unchecked_reason(crate, function)] == ["unchecked"]
