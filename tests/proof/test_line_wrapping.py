"""New proof text in a file that verusfmt formats."""

from random import Random

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.project.verusfmt import keep_formatted
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.line_wrapping import MAX_WIDTH, wrap_line
from verulaw.proof.render import render_annotations
from verulaw.syntax import parse_statements

LONG = "a_variable_whose_name_has_forty_letters_"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("assert(x < y);", "assert(x < y);"),
        (f"{LONG} + {LONG} <= {LONG},", f"{LONG} + {LONG}\n        <= {LONG},"),
        (f"lemma({LONG}, {LONG}, {LONG});", f"lemma(\n        {LONG},\n        {LONG},\n        {LONG},\n    );"),
        (f"forall|k: int| {LONG}[k] == {LONG}[k],", f"forall|k: int|\n        {LONG}[k] == {LONG}[k],"),
        (f"assert({LONG} == {LONG}) by (bit_vector);", f"assert({LONG} == {LONG})\n        by (bit_vector);"),
        ("x == if c { 1 } else { 2 },", "x == if c {\n        1\n    } else {\n        2\n    },"),
        (f'check("{LONG}, {LONG}, {LONG}");', f'check("{LONG}, {LONG}, {LONG}");'),
    ],
)
def test_lines_are_wrapped(text, expected):
    assert wrap_line(text, 4) == expected


def test_wrapping_keeps_the_syntax_tree():
    random = Random(1)

    def generate_term(depth):
        if not depth:
            return random.choice(["count", "buffer@.len()", "7"])
        form = random.choice(["{} + {}", "({} * {})", "combine({}, {})", "items[{}].get({})", "({}, {}).0"])
        return form.format(generate_term(depth - 1), generate_term(random.randrange(depth)))

    for text in (f"assert({generate_term(5)} == {generate_term(3)});" for _ in range(50)):
        wrapped = wrap_line(text, 8)
        assert parse_statements(wrapped) == parse_statements(text)
        assert ("\n" in wrapped) == (8 + len(text) > MAX_WIDTH)


@pytest.mark.parametrize(("opening", "line_count"), [("verus! {\n\n", 2), ("verus! {\n", 1)])
def test_only_a_formatted_block_is_wrapped(opening, line_count):
    source = f"{opening}fn f() {{\n    g();\n}}\n\n}} // verus!\n"
    crate = build_memory_crate({"lib.rs": source.encode()}, "lib.rs")
    [call] = crate.functions[0].body.children
    step = Annotation(AnnotationKind.BEFORE, "lib.rs", call.start, call.end, f"assert({LONG} + {LONG} < {LONG});")
    assert render_annotations(crate, [step]).files["lib.rs"].count(b"\n") == source.count("\n") + line_count


@pytest.mark.parametrize(
    ("script", "original", "expected"),
    [
        ("sed 's/  */ /g'", b"fn f() { }\n", b"fn f() { g(1); }\n"),
        ("sed 's/  */ /g'", b"fn  f() { }\n", b"fn f() {   g(1); }\n"),
        ("sed 's/1/2/'", b"fn f() { }\n", b"fn f() {   g(1); }\n"),
        ("false", b"fn f() { }\n", b"fn f() {   g(1); }\n"),
    ],
    ids=["formatted before", "unformatted before", "changes the program", "fails"],
)
def test_verusfmt_on_the_path_formats_the_result(tmp_path, monkeypatch, script, original, expected):
    executable = tmp_path / "verusfmt"
    executable.write_text(f'#!/bin/sh\n{script} "$2" > "$2.new" && mv "$2.new" "$2"\n')
    executable.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert keep_formatted({"lib.rs": original}, {"lib.rs": b"fn f() {   g(1); }\n"}) == {"lib.rs": expected}
