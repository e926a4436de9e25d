"""Verus's per-function results as a second witness, since a function that was skipped has no errors either."""

from collections.abc import Collection, Iterable

from verulaw.semantics.modules import Namespace
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Function
from verus_runner.model import Result


def check_solver_tally(
    symbol_table: SymbolTable, result: Result, functions: Iterable[Function], failing: Collection[Function]
) -> str:
    """Return why `result` does not confirm that `functions` verify, or ''. `failing` are the known failures."""
    for function in functions:
        names = [name for name in result.checked if is_verus_name(symbol_table, function, name)]
        if not names and function.mode != "spec":
            return f"Verus did not check `{function.name}`"
        for name in names:  # the methods of two trait impls can share a name
            if result.functions.get(name) is False and not any(
                is_verus_name(symbol_table, other, name) for other in failing
            ):
                return f"Verus counts `{function.name}` as failed"
    return ""


def is_verus_name(symbol_table: SymbolTable, function: Function, verus_name: str) -> bool:
    """Return whether `verus_name`, a path that starts with a crate's name, is what Verus calls `function`.

    Verus names an associated function after its self type, in the module that declares the type, or else after its
    impl block, as in `module::impl&%0::name`.
    """
    *qualifiers, name = _strip_raw_prefixes(verus_name.split("::")[1:]) or ("",)
    name = name.removeprefix("_VERUS_VERIFIED_")  # the copy that takes the `with` parameters of a `#[verus_spec]`
    if name != function.name.removeprefix("r#"):
        return False
    if function.owner.kind != "impl":
        return (*qualifiers, name) == _strip_raw_prefixes(function.path)
    impl_index = next((index for index, segment in enumerate(qualifiers) if segment.startswith("impl&%")), None)
    if impl_index is not None:
        return tuple(qualifiers[:impl_index]) == _strip_raw_prefixes(function.module)
    self_type = symbol_table.resolve_path(function.self_type.text, Namespace.TYPE, function)
    if self_type and self_type.path[0] == "crate":
        return tuple(qualifiers) == _strip_raw_prefixes(self_type.path[1:])
    type_name = self_type.name if self_type else function.self_type.text.rpartition("::")[2]
    return qualifiers[-1:] == [type_name] or not type_name.isidentifier()  # another crate's type, or a slice


def _strip_raw_prefixes(segments: Iterable[str]) -> tuple[str, ...]:
    return tuple(segment.removeprefix("r#") for segment in segments)
