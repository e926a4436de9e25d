"""Build the prompts for a target. They share a prefix, so that a server can cache it."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from textwrap import dedent

from verulaw.generators.llm.client import Message
from verulaw.generators.llm.definitions import format_signature
from verulaw.generators.llm.examples import Example, extract_features, rank_examples
from verulaw.generators.llm.templates import render_prompt
from verulaw.generators.protocol import Problem
from verulaw.graphs import find_reachable
from verulaw.limits import LIMITS
from verulaw.project.edits import Edit, EditedFiles
from verulaw.project.slicing import compute_slice_edits
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.range_style import get_range_style_methods
from verulaw.proof.render import render_annotations
from verulaw.semantics.call_graph import CallGraph
from verulaw.semantics.premise_selection import collect_goal_symbols, select_lemmas
from verulaw.syntax import Function, format_node, list_functions, parse_file


def build_conversation(opening: str, template: str, **values: object) -> list[Message]:
    content = f"{opening}\n\n{render_prompt(template, **values)}"
    return [{"role": "system", "content": render_prompt("system")}, {"role": "user", "content": content}]


class PromptBuilder:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.context_limit = LIMITS.max_context_characters

    def build_messages(self, template: str, **values: object) -> list[Message]:
        return build_conversation(self.build_prefix(), template, name=self.problem.function.name, **values)

    def build_prefix(self) -> str:
        lemmas = self._lemma_signatures if self.context_limit > LIMITS.min_context_characters else []
        files = self._fit_files()
        return render_prompt("crate", name=self.problem.function.name, files=files, lemmas=lemmas, **self._syntax_notes)

    @cached_property
    def _syntax_notes(self) -> dict[str, object]:
        """The variables of `crate.md` that depend on the file's style. Its syntax implies a release that has it."""
        crate, function = self.problem.crate, self.problem.function
        attributes = "".join("".join(crate.get_attribute_texts(function)).split())
        has_mutable_parameter = any("&mut" in re.sub(r"'\w+|\s", "", format_node(p)) for p in function.parameters)
        mutable_result = "x" if "deprecated_postcondition_mut_ref_style(true)" in attributes else "final(x)"
        return {
            "isolates_loops": bool(function.body.find("loop")) and "loop_isolation(false)" not in attributes,
            "mutable_result": has_mutable_parameter and mutable_result,
            "ranges": bool(get_range_style_methods(crate, function.file)),
        }

    def select_examples(self, turn: int) -> list[Example]:
        """Return two examples that depend on `turn`, so that samples differ."""
        return self._ranked_examples[2 * turn % 8 :][
            : 2 if self.context_limit > 4 * LIMITS.min_context_characters else 0
        ]

    def limit_reply_tokens(self, requested: int) -> int:
        """The reply shares the context, so it shrinks with the prompt."""
        return (
            requested
            if self.context_limit == LIMITS.max_context_characters
            else min(requested, self.context_limit // 4)
        )

    def shrink_context(self, failed_limit: int) -> bool:
        """Halve the limit after a prompt built with `failed_limit` overflowed. Return False at the minimum."""
        self.context_limit = max(LIMITS.min_context_characters, min(self.context_limit, failed_limit // 2))
        return failed_limit > LIMITS.min_context_characters

    def render_target(self, annotations: Sequence[Annotation]) -> str:
        """Return the target's text with `annotations` applied, and the new items among them."""
        crate, function = self.problem.crate, self.problem.function
        items = [a for a in annotations if list(a.iterate_ancestry())[-1].kind is AnnotationKind.ITEM]
        inside = [a for a in annotations if a.file == function.file and function.node.contains_offset(a.start)]
        edited = render_annotations(crate, dict.fromkeys([*items, *inside]))
        source = edited.files.get(function.file, crate.files[function.file])
        parts = []
        for node in (rendered.node for rendered in list_functions(parse_file(source))):
            offset, owner = edited.trace_offset(function.file, node.end - 1)
            if function.node.contains_offset(offset) or owner in items:
                parts.append(_normalise_source(source[source.rfind(b"\n", 0, node.start) + 1 : node.end]))
        return "\n\n".join(parts)

    @cached_property
    def reachable_functions(self) -> list[Function]:
        """The crate's functions that the target mentions, then those that their contracts and definitions do."""
        call_graph, target = CallGraph(self.problem.symbol_table), self.problem.function

        return find_reachable([target, *call_graph.get_callees(target)], call_graph.get_visible_callees)[1:]

    @cached_property
    def _relevant_lemmas(self) -> list[Function]:
        symbol_table, function = self.problem.symbol_table, self.problem.function
        lemmas = select_lemmas(symbol_table, collect_goal_symbols(symbol_table, function), function)
        return [lemma for lemma in lemmas if lemma not in self.problem.excluded_lemmas][: LIMITS.model_lemma_count]

    @cached_property
    def _lemma_signatures(self) -> list[str]:
        return [
            format_signature(self.problem.symbol_table, callee, self.problem.function)
            for callee in self._relevant_lemmas
        ]

    @cached_property
    def _ranked_examples(self) -> list[Example]:
        return rank_examples(extract_features(self.problem.function, self.reachable_functions))

    @cached_property
    def _slice_files(self) -> dict[str, str]:
        """The slice that Verus is given, without its `external_body` attributes, which a model would copy."""
        crate, function = self.problem.crate, self.problem.function
        edits = [
            Edit(edit.file, edit.start, edit.end, "{ /* not shown */ }") if "unimplemented" in edit.text else edit
            for edit in compute_slice_edits(crate, function, ())
            if edit.end > edit.start
        ]
        edited = {**crate.files, **EditedFiles(crate.files, edits).files}
        texts = {file: _normalise_source(edited[file]) for file in crate.modules}
        return {file: text for file, text in texts.items() if re.search(r"\b(fn|struct|enum|const|type) ", text)}

    def _fit_files(self) -> dict[str, str]:
        if sum(map(len, self._slice_files.values())) <= self.context_limit:
            return self._slice_files
        parts, remaining = [], self.context_limit - LIMITS.min_context_characters // 2
        for callee in self.reachable_functions:
            text = format_signature(self.problem.symbol_table, callee, self.problem.function)
            if len(text) <= remaining:
                parts.append(text)
                remaining -= len(text)
        return {"the nearest definitions; others are left out": "\n\n".join(parts)} if parts else {}


@lru_cache(maxsize=64)
def get_prompt_builder(problem: Problem) -> PromptBuilder:
    """Return the prompt builder of `problem`, which the prover and the judge share."""
    return PromptBuilder(problem)


def _normalise_source(source: bytes) -> str:
    text = source.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return re.sub(r"\n\s*\n", "\n\n", dedent(text)).strip()
