"""The answers of the tools, and the text of prompts."""

import json

import pytest

from tests.generators.llm.problems import get_installed_vstd, make_problem
from verulaw.generators.llm.messages import clean_diagnostic, clean_expansion
from verulaw.generators.llm.prompt_builder import get_prompt_builder
from verulaw.generators.llm.response_schema import FunctionCall
from verulaw.generators.llm.static_checks import is_trivial_clause
from verulaw.generators.llm.tools import ToolDispatcher
from verulaw.proof.annotation import Annotation, AnnotationKind

SOURCE = """mod inner {
    pub open spec fn weight(n: int) -> int { n }
    proof fn lemma_weight_hidden() ensures weight(1) == 1 { }
    pub proof fn lemma_weight_public() ensures weight(2) == 2 { }
}
struct Stack { depth: u8 }
impl Stack { fn push(&mut self, own_item: u8) { } }
fn work(v: &mut Vec<u8>, i: usize, j: i8) { while i > 0 { } }
"""


@pytest.mark.verus
@pytest.mark.parametrize(
    ("tool", "argument", "expected", "unexpected"),
    [
        ("look_up", "Vec::push", "assume_specification", "own_item"),
        ("look_up", "Vec::<u8>::len", "spec_vec_len", "VecDeque"),
        ("look_up", "Stack::push", "own_item", "assume_specification"),
        ("look_up", "Stack", "depth: u8", "own_item"),
        ("look_up", "group_seq_properties", "// vstd::seq_lib::group_seq_properties", "not found"),
        ("look_up", "lemma_weight_pubic", "lemma_weight_public", "lemma_weight_hidden"),
        ("find_lemmas", "weight", "crate::inner::lemma_weight_public", "lemma_weight_hidden"),
        ("find_lemmas", "filter len", "lemma_filter_len", "internals"),
    ],
)
def test_tool_answer(tool, argument, expected, unexpected):
    call = FunctionCall(name=tool, arguments=json.dumps({"name": argument, "about": argument}))
    answer = ToolDispatcher(make_problem(SOURCE, vstd=get_installed_vstd())).run_tool(call)
    assert expected in answer and unexpected not in answer


def test_malformed_arguments_are_named():
    answer = ToolDispatcher(make_problem()).run_tool(FunctionCall(name="try_proof", arguments="{"))
    assert "JSON object with the string `code`" in answer


def test_only_trivial_clauses_are_hidden():
    problem = make_problem(SOURCE)
    [loop] = problem.function.body.find("loop")
    trivial = ["0 <= i", "i >= 0", "i == i", "i <= usize::MAX", "true"]
    texts = [*trivial, "0 <= j", "i <= 0", "0 >= i", "i <= u8::MAX", "i == 0", "0 <= i - 1", "i + 1 <= usize::MAX"]
    clauses = [Annotation(AnnotationKind.INVARIANT, "lib.rs", loop.start, loop.end, text) for text in texts]
    assert [c.text for c in clauses if is_trivial_clause(problem.symbol_table, problem.function, c)] == trivial


def test_expansion_is_in_source_syntax():
    tree = (
        "spec_vec_len((mut_ref_future(old(self))).v) == (mut_ref_current(w)).view().len() ✔\n"
        "let tmp%% = 0 in let tmp%% = i in let tmp%% = n in tmp%% <= tmp%% && tmp%% < tmp%% ==>"
    )
    assert clean_expansion(tree) == "final(self).v.len() == w@.len() ✔\n0 <= i < n ==>"
    assert clean_expansion("f(tmp%1) ✘") == ""


def test_diagnostic_omits_lines_that_the_prompt_lacks():
    rendered = "error: no\n --> lib.rs:3:5\n  |\n3 | /  while a\n4 | |    hidden,\n5 | |  { }\n  | |____^"
    assert clean_diagnostic(rendered, "while a\n{ }") == "error: no\n  | /  while a\n  | |  { }\n  | |____^"


def test_syntax_notes_follow_file_style():
    old_style = "#[verifier::deprecated_postcondition_mut_ref_style(true)]\nfn f(v: &mut u8) { }\n"
    ranges = "proof fn f(s: Seq<u8>) ensures s[..0].len() == 0 { }\n"
    prefixes = [get_prompt_builder(make_problem(code)).build_prefix() for code in (SOURCE, old_style, ranges)]
    assert ["`final(x)`" in prefix for prefix in prefixes] == [True, False, False]
    assert ["`s[a..b]`" in prefix for prefix in prefixes] == [False, False, True]
