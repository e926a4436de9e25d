"""Check in one Verus run which sets of clauses imply which, independently of the function's body."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from verulaw.generators.contracts.contract_target import ContractTarget
from verulaw.limits import LIMITS
from verulaw.project.edits import Edit
from verulaw.proof.annotation import Annotation
from verulaw.proof.render import render_annotations, wrap_in_verus_macro
from verulaw.semantics.symbol_table import get_parameter_names
from verulaw.syntax import Node, format_node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.views import Parameter
from verus_runner.model import Runner, Verdict

_CALLER_PREFIX = "verulaw_implication_"


@dataclass(frozen=True)
class Implication:
    """Holds if `assumed_requires` imply `goal_requires`, and then `assumed_ensures` imply `goal_ensures`."""

    assumed_requires: Sequence[Node] = ()
    goal_requires: Sequence[Node] = ()
    assumed_ensures: Sequence[Node] = ()
    goal_ensures: Sequence[Node] = ()


def _format_query(target: ContractTarget, index: int, implication: Implication) -> str:
    """Return a stub of the function, and a caller of it that verifies if `implication` holds."""
    function, contract = target.function, target.contract
    parameters = target.symbol_table.crate.get_text(function.file, function.parameter_list)
    if function.uses_attribute_syntax:  # its `with` parameters are not in that text
        parameters = f"({', '.join(target.symbol_table.crate.get_text(function.file, p) for p in function.parameters)})"
    result = f" -> ({target.result.text}: {format_node(function.result_type)})" if function.result else ""
    signature = f"{function.generics.text}{parameters}{result} {function.bounds.text}"
    patterns = (Parameter(parameter).pattern for parameter in function.parameters)
    arguments = (
        f"{pattern.text}({name})" if pattern.kind == "variant" else name
        for name, pattern in zip(get_parameter_names(function), patterns, strict=True)
    )

    def format_header(name: str, requires: Sequence[Node], ensures: Sequence[Node]) -> str:
        groups = (("requires", requires), ("ensures", ensures))
        specs = (
            f" {keyword} {''.join(f'({format_node(c)}), ' for c in clauses)}" for keyword, clauses in groups if clauses
        )
        return f"fn {name}{signature}{''.join(specs)}"

    stub_name, caller_name = f"verulaw_stub_{index}", f"{_CALLER_PREFIX}{index}"
    stub = format_header(stub_name, implication.goal_requires, [*contract.ensures, *implication.assumed_ensures])
    caller = format_header(caller_name, [*contract.requires, *implication.assumed_requires], implication.goal_ensures)
    call = f"{'Self::' if function.owner else ''}{stub_name}({', '.join(arguments)})"
    items = f"\n#[verifier::external_body] {stub} {{ unimplemented!() }}\n{caller} {{ {call} }}\n"
    return items if function.in_verus else wrap_in_verus_macro(items)


async def check_implications(
    target: ContractTarget, runner: Runner, implications: Sequence[Implication], decreases_stubs: Collection[Annotation]
) -> list[bool | None]:
    """Return True for each implication that Verus proves, False if it does not, and None if it does not compile.

    Without the `decreases_stubs` for the measures that the crate lacks, Verus checks nothing.
    """
    function, crate, pending = target.function, target.symbol_table.crate, dict(enumerate(implications))
    if function.trait or function.owner.kind == "trait":  # no function can be added beside it
        return [False] * len(implications)
    module_flags = ("--verify-only-module", "::".join(function.module)) if function.module else ("--verify-root",)
    flags, end = (*module_flags, "--verify-function", f"*{_CALLER_PREFIX}*"), function.node.end
    while pending:
        edits = [
            Edit(function.file, end, end, _format_query(target, index, query), index)
            for index, query in pending.items()
        ]
        edited = render_annotations(crate, decreases_stubs, edits)
        result = await runner.verify(crate.build_job(edited.files, *flags, timeout=LIMITS.implication_check_seconds))
        if result.verdict is not Verdict.REJECTED:
            verified = {get_last_segment(name) for name, is_verified in result.functions.items() if is_verified}
            return [
                f"{_CALLER_PREFIX}{index}" in verified if index in pending else None
                for index in range(len(implications))
            ]
        rejected = {edited.trace_offset(span.file, span.start)[1] for error in result.errors for span in error.spans}
        pending = {i: query for i, query in pending.items() if i not in rejected} if rejected & pending.keys() else {}
    return [None] * len(implications)
