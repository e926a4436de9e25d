"""New proof text uses range syntax (`s[..i]` for `s.take(i)`) if the file that it goes into does."""

from collections.abc import Collection

from verulaw.project.crate import Crate
from verulaw.proof.annotation import Annotation, replace_texts
from verulaw.syntax.ranges import RANGE_METHODS, resugar_ranges


def apply_range_style(
    crate: Crate, candidate: tuple[Annotation, ...], fixed: Collection[Annotation] = ()
) -> tuple[Annotation, ...]:
    """Return `candidate` in the style of each annotation's file. The annotations in `fixed` keep their text."""
    methods = {file: get_range_style_methods(crate, file) for file in {annotation.file for annotation in candidate}}
    if not any(methods.values()):
        return candidate

    def restyle_text(annotation: Annotation) -> str:
        return annotation.text if annotation in fixed else resugar_ranges(annotation.text, methods[annotation.file])

    restyled = replace_texts(candidate, restyle_text)
    return tuple(dict.fromkeys(restyled[annotation] for annotation in candidate))


def get_range_style_methods(crate: Crate, file: str) -> list[str]:
    """Return the methods that new text in `file` writes in range syntax; none unless the file mostly does so.

    A file that compiles with range syntax shows that the Verus release has it. A method name that the crate
    defines too is excluded, because its receiver may not be a `Seq`.
    """
    functions = crate.get_functions(file)
    if not any(function.source_node for function in functions):
        return []
    written_calls = [node for f in functions for node in f.verbatim.node.find("method") if node.text in RANGE_METHODS]
    all_calls = [node for f in functions for node in f.node.find("method") if node.text in RANGE_METHODS]
    if len(all_calls) < 2 * len(written_calls):
        return []
    own_methods = {function.name for function in crate.functions if function.owner}
    return [method for method in RANGE_METHODS if method not in own_methods]
