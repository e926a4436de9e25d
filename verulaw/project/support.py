"""Why a function that Verus verifies can take no proof text."""

import re
from functools import lru_cache

from verulaw.project.crate import Crate
from verulaw.syntax import Function
from verulaw.syntax.attribute_syntax import GHOST_MACROS, has_spec_attribute
from verulaw.syntax.attributes import get_attribute_texts
from verulaw.syntax.imports import flatten_imports, is_import
from verulaw.syntax.views import Attributed, RawItem

_LOOP_FEATURE = "proc_macro_hygiene"
_MACRO_DEFINITION = re.compile(rf"\bmacro_rules!({'|'.join(GHOST_MACROS)})\b")


def find_unsupported_reason(crate: Crate, function: Function) -> str | None:
    """Return why no proof can be written in `function`, or None if one can."""
    if function.in_verus:
        return None
    if not function.uses_attribute_syntax:
        return "it is outside `verus! { }` and has no `#[verus_spec]` or `#[verus_verify]`"
    if crate.has_inactive_spec_attribute(function):
        return "its `#[verus_spec]` is under a `cfg_attr` whose predicate is false"
    if not has_spec_attribute(function.node) and any("verus_spec" in text for text in function.attributes):
        return "its `#[verus_spec]` does not parse, or it has several"
    loop_attributes = (
        attribute.text
        for node in map(Attributed, function.body.find("attributed"))
        if node.target.kind == "loop"
        for attribute in node.attributes
    )
    if any("verus_spec" in text for text in loop_attributes):
        return "the `#[verus_spec]` of a loop does not parse, or has another `cfg_attr` predicate than its function"
    if function.body.find("loop") and not _enables_loop_attributes(crate):
        return f"`#[verus_spec]` on a loop needs `#![feature({_LOOP_FEATURE})]`; add that to {crate.root}"
    return find_macro_conflict(crate)


@lru_cache(maxsize=4)
def has_conditional_loop_feature(crate: Crate) -> bool:
    """Return whether `crate` enables attributes on loops under a `cfg_attr`, as one that builds on stable Rust must."""
    texts = get_attribute_texts(crate.get_tree(crate.root))
    return any(_LOOP_FEATURE in text and "cfg_attr" in text for text in texts)


@lru_cache(maxsize=4)
def _enables_loop_attributes(crate: Crate) -> bool:
    attributes = crate.configuration.expand_attributes(get_attribute_texts(crate.get_tree(crate.root)))
    features = (attribute.arguments for attribute in attributes if attribute.path == "feature")
    return any(_LOOP_FEATURE in text for text in (*features, *crate.flags))


@lru_cache(maxsize=4)
def find_macro_conflict(crate: Crate) -> str | None:
    """Return a reason if `proof!` or `proof_decl!` may not be Verus's macro in `crate`, and so may run its contents."""
    for file, module in crate.modules.items():
        for item in crate.configuration.select_items(crate.get_tree(file), module):
            for node in item.node.find("item") if item.node.kind in ("fn", "item") else ():
                if is_import(node):
                    names = [import_.alias for import_ in flatten_imports(node) if import_.alias in GHOST_MACROS]
                else:
                    names = _MACRO_DEFINITION.findall(RawItem(node).tokens.text)
                if names:
                    return f"the crate defines its own `{names[0]}!` ({crate.format_location(file, node.start)})"
    return None
