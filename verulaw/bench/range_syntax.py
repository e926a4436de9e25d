"""Rewrite a task's calls of `subrange`, `take` and `skip` to range syntax."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from verulaw.bench.tasks import Task
from verulaw.errors import BadInput
from verulaw.project.edits import Edit, EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.syntax import Node, ParseError
from verulaw.syntax.ranges import RANGE_METHODS, resugar_ranges, starts_ghost_code


def rewrite_to_range_syntax(task: Task) -> Task:
    """Rewrite every call in ghost code, except calls of a method name that the task defines itself."""
    try:
        crate = build_memory_crate(task.files, task.root)
    except (BadInput, ParseError):
        return task  # the prover reports the error
    methods = set(RANGE_METHODS) - {function.name for function in crate.functions if function.owner}
    edits = [
        Edit(function.file, call.start, call.end, resugar_ranges(crate.get_text(function.file, call), methods))
        for function in crate.functions
        for call in _find_outermost_calls(function.node, methods)
    ]
    return replace(task, files={**task.files, **EditedFiles(task.files, edits).files})


def _find_outermost_calls(root: Node, methods: Collection[str]) -> Iterator[Node]:
    stack = [(root, False)]
    while stack:
        node, is_ghost = stack.pop()
        is_ghost = is_ghost or starts_ghost_code(node)
        if is_ghost and node.kind == "method" and node.text in methods:
            yield node
        else:
            stack += [(child, is_ghost) for child in node.children]
