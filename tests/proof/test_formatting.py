from dataclasses import replace

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.formatting import attach_formatting
from verulaw.proof.render import render_annotations
from verulaw.store.annotation_json import decode_annotation, encode_annotation

CANDIDATE = """verus! {
fn count(n: u8) {
    let mut i = 0;
    // The user's comment.
    while i < n
        invariant
            // Größe of the counter.
            i <= n,
            forall|k: int| 0 <= k < i // so far
                ==> f(k),
    {
        // The old value.
        let ghost previous = i;
        i += 1;
    }
}
}
"""
ORIGINAL = (
    CANDIDATE[: CANDIDATE.index("        invariant")] + "    {\n" + CANDIDATE[CANDIDATE.index("        i += 1") :]
)
CRATE = build_memory_crate({"lib.rs": ORIGINAL.encode()}, "lib.rs")


def extract_formatted(candidate):
    offsets = extract_annotations(CRATE, CRATE.functions[0], candidate).candidate_offsets
    return list(attach_formatting(offsets, candidate, ORIGINAL).values())


def render_text(annotations):
    return render_annotations(CRATE, annotations).files["lib.rs"].decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_and_line_breaks_survive_extraction_and_storage(newline):
    annotations = extract_formatted(CANDIDATE.replace("\n", newline))
    assert render_text(decode_annotation(encode_annotation(annotation)) for annotation in annotations) == CANDIDATE


def test_user_comment_is_not_duplicated():
    candidate = ORIGINAL.replace("    while", "    assert(i == 0); // At first.\n    while")
    text = render_text(extract_formatted(candidate))
    assert text.count("The user's comment") == text.count("// At first.") == 1


@pytest.mark.parametrize("text", ["assume(false);", "// x\rassume(false);", "i <= n\n&& assume(false)"])
def test_formatting_cannot_add_tokens(text):
    clause, *_ = extract_formatted(CANDIDATE)
    assert "assume" not in render_text([replace(clause, comment=text, layout=text)])
