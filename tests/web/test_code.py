import difflib
from dataclasses import asdict

from hypothesis import given, settings
from hypothesis import strategies as st
from markupsafe import Markup

from tests.store.history import make_attempt
from verulaw.web.code import MAX_HIGHLIGHTED_CHARACTERS, highlight_diff, highlight_source

LINES = st.lists(
    st.sampled_from(["a", "", "-- b", "++ c", "@@ -1 +1 @@", "/* <b>", "*/", '"', "\\ d", "\té"]), max_size=12
)


def extract_text(line):
    return Markup(line.html.replace(" ", "~").replace("\t", "~").replace("span~", "span ")).striptags()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(LINES, LINES)
def test_a_diff_shows_each_line_under_its_number(old, new):
    diff = "".join(difflib.unified_diff([f"{x}\r\n" for x in old], [f"{x}\r\n" for x in new], "a/f", "b/f", n=1))
    lines = highlight_diff(diff)
    for line in lines:
        if line.number is not None:
            assert line.text == new[line.number - 1]
            assert extract_text(line) == line.text.replace(" ", "~").replace("\t", "~")
    kinds = [line.kind for line in lines]
    assert kinds.count("added") - kinds.count("removed") == len(new) - len(old)


def test_a_diagnostic_goes_to_the_line_that_it_quotes():
    attempt = make_attempt("a", "i < n", False)
    diagnostics = [asdict(diagnostic) for diagnostic in attempt.diagnostics]
    marked = [(line.number, line.messages) for line in highlight_diff(attempt.diff, diagnostics) if line.messages]
    assert marked == [(6, ["invariant not satisfied at end of loop body"])]
    assert not any(line.messages for line in highlight_diff(make_attempt("a", "other", False).diff, diagnostics))


def test_ghost_words_are_coloured_and_a_long_listing_stays_whole_and_escaped():
    lines = highlight_source("invariant a <b> c\n" * (MAX_HIGHLIGHTED_CHARACTERS // 10))
    assert len(lines) == MAX_HIGHLIGHTED_CHARACTERS // 10
    assert lines[0].html.startswith('<span class="kp">invariant</span>')
    assert lines[-1].html == "invariant a &lt;b&gt; c"
